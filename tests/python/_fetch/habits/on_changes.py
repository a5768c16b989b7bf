"""Changes to a dataset, a transform or torch's settings, between and within epochs."""

import copy
import multiprocessing
import os
import pathlib
import pickle
import shutil

import numpy as np
import torch
from harness import (
    Files,
    HandWritten,
    habit,
    large,
    loader,
    past_errors,
    paths,
    photos,
    recipe,
    rgb,
    with_and_without_workers,
)
from torch.utils import data
from torchvision import transforms as T
from torchvision import tv_tensors
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from support.images import MEAN, STD, picture


def changing(change, make=recipe):
    """Changes the transform after every batch, for a dataset that Stoker knows and for one that it does not."""
    for dataset in (photos(make()), HandWritten(make())):
        for step, batch in enumerate(loader(dataset + dataset)):
            yield batch
            if step % 2:
                change(dataset.transform, step)


@habit
def progressive_resizing():
    yield from changing(lambda compose, step: setattr(compose.transforms[0], "size", (20 + step, 20 + step)))


@habit
def a_chance_is_annealed():
    yield from changing(lambda compose, step: setattr(compose.transforms[1], "p", step / 8))


@habit
def a_step_is_inserted():
    yield from changing(lambda compose, step: compose.transforms.insert(1, T.RandomVerticalFlip()))


@habit
def a_step_is_replaced():
    yield from changing(lambda compose, step: compose.transforms.__setitem__(0, T.CenterCrop(10 + step)))


@habit
def the_mean_is_changed_in_place():
    for kind in (list, np.array, torch.tensor):
        yield from changing(
            lambda compose, step: compose.transforms[-1].mean.__setitem__(0, step / 9),
            lambda kind=kind: T.Compose([T.RandomCrop(20), T.ToTensor(), T.Normalize(kind(MEAN), STD)]),
        )


@habit
def a_nested_step_is_changed():
    yield from changing(
        lambda compose, step: setattr(compose.transforms[2].transforms[0], "brightness", (0.1, step)),
        lambda: recipe(24, T.RandomApply(torch.nn.ModuleList([T.ColorJitter(0.4)]), 0.9)),
    )


@habit
def the_magnitude_grows():
    yield from changing(
        lambda compose, step: setattr(compose.transforms[2], "magnitude", 3 * step), lambda: recipe(24, T.RandAugment())
    )


@habit
def a_hook_is_added_to_a_step():
    yield from changing(lambda compose, step: compose.transforms[-1].register_forward_hook(lambda *all: all[2] + 1))


@habit
def the_transform_is_swapped_between_epochs():
    dataset = photos()
    batches = loader(dataset, 2)
    for side in (24, 30):
        dataset.transform = recipe(side)
        yield from batches


@habit
def persistent_workers_keep_the_old_transform():
    dataset = large()
    batches = loader(dataset, 2, persistent_workers=True, shuffle=True)
    for side in (24, 30):
        yield from batches
        dataset.transform = recipe(side)


@habit
def persistent_workers_read_a_shared_size():
    side, transform = multiprocessing.Value("i", 20), recipe()

    def sample(path):
        transform.transforms[0].size = side.value, side.value
        return transform(rgb(path))

    batches = loader(Files(sample), 2, persistent_workers=True)
    for side.value in (20, 28):
        yield from batches


@habit
def worker_init_fn_changes_the_dataset():
    def init(worker):
        data.get_worker_info().dataset.transform.transforms[0].size = (20 + worker, 20)

    yield from loader(photos(), 2, worker_init_fn=init)


@habit
def target_transform_changes_the_transform():
    def relabel(label):
        dataset.transform.transforms[1].p = 1 - dataset.transform.transforms[1].p if label == 2 else 0.0
        return label

    dataset = photos(target_transform=relabel)
    yield from loader(dataset + dataset)


@habit
def samples_are_relabelled_and_pruned():
    dataset = photos()
    for step, batch in enumerate(loader(dataset)):
        dataset.samples[-1 - step] = dataset.samples[step][0], 9
        yield batch
    dataset.samples = dataset.samples[::2]
    yield from loader(dataset)


@habit
def samples_become_an_array_of_strings():
    dataset = photos()
    dataset.samples = np.array(dataset.samples)
    yield from loader(dataset)


@habit
def a_subset_is_redrawn():
    subset = data.Subset(photos(), list(range(12)))
    for batch in loader(subset):
        np.random.shuffle(subset.indices)
        yield batch


@habit
def the_file_loader_is_swapped():
    dataset = large()
    for step, batch in enumerate(loader(dataset)):
        if step == 3:
            dataset.loader = lambda path: rgb(path).rotate(90)
        yield batch


@habit
def the_class_is_swapped():
    class WithIndex(ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    dataset = photos()
    yield from loader(dataset)
    dataset.__class__ = WithIndex
    yield from loader(dataset)


@habit
def files_are_rewritten_between_epochs():
    shutil.copytree("large", "mine")
    dataset = ImageFolder("mine", recipe())
    for epoch in range(3):
        yield from loader(dataset)
        for path in paths("mine")[::4]:
            before = os.stat(path)
            picture(230, 190, 50 + epoch).save(path)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@habit
def copies_of_a_dataset_go_their_own_way():
    dataset = photos()
    yield from loader(dataset)
    for twin in (copy.copy(dataset), copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset))):
        twin.transform.transforms[1].p = 1.0
        yield from loader(twin)


@habit
def a_transform_is_made_for_each_sample():
    yield from loader(Files(lambda path: recipe(int(torch.randint(9, 20, ())))(rgb(path))), batch_size=None)


@habit
def the_default_type_comes_and_goes():
    yield from loader(photos())
    datasets = photos(), HandWritten()
    for dtype in (torch.float64, torch.float32):
        torch.set_default_dtype(dtype)
        for dataset in datasets:
            yield from loader(dataset)


@habit
def the_default_device_comes_and_goes():
    dataset = photos()
    with torch.device("cpu"):
        yield from loader(dataset)
    yield from loader(dataset)


@habit
def inference_mode_comes_and_goes():
    for dataset in (large(), HandWritten(recipe(160), "large")):
        with torch.inference_mode():
            yield from with_and_without_workers(dataset)
        yield from loader(dataset)


@habit
def autocast_round_the_loop():
    with torch.autocast("cpu"), torch.no_grad():
        yield from loader(photos())


@habit
def the_return_type_of_v2_is_set():
    dataset = photos(v2.Compose([v2.ToImage(), v2.RandomCrop(20), v2.ToDtype(torch.float32, scale=True)]))
    yield from loader(dataset)
    with tv_tensors.set_return_type("TVTensor"):
        yield from with_and_without_workers(dataset)
    yield from loader(dataset)


@habit
def paths_of_every_kind():
    shutil.copytree("photos", folder := os.fsdecode(b"caf\xe9 \xe4\xb8\xad"))
    dataset = ImageFolder(folder, recipe())
    samples = dataset.samples
    for kind in (str, pathlib.Path, os.fsencode, lambda path: None, lambda path: path + "\0"):
        dataset.samples = [(kind(path), label) for path, label in samples]
        yield from past_errors(loader(dataset))
