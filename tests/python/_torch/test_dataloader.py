"""`stoker.DataLoader` against torch's."""

import copy
import gc
import inspect
import pickle
import random
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch.utils import data
from torchvision import datasets, transforms
from torchvision.transforms import v2

import stoker
from support.images import MEAN, STD, assert_same, next_draws, seed_everything

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*pin_memory")


def epochs(kind, dataset, count=2, **options):
    seed_everything(7)
    loader = kind(
        dataset,
        **{
            name: value() if name in ("generator", "sampler", "batch_sampler") else value
            for name, value in options.items()
        },
    )
    return [list(loader) for _ in range(count)], next_draws(), len(loader)


def check(dataset, native=True, **options):
    assert stoker.DataLoader(dataset).plan.native == native, stoker.DataLoader(dataset).plan
    assert_same(epochs(stoker.DataLoader, dataset, **options), epochs(data.DataLoader, dataset, **options))


class EagerBatches:
    """Shuffles in `iter()`, which stock calls twice with workers."""

    def __len__(self):
        return 3

    def __iter__(self):
        order = random.sample(range(24), 24)
        return iter([order[:2], np.array(order[2:11]), torch.tensor(order[11:])])


class Named(NamedTuple):
    images: torch.Tensor
    labels: list


def collate_named(samples):
    return Named(torch.stack([image for image, _ in samples]), [label for _, label in samples])


OPTIONS = {
    "plain": {},
    "shuffled": {"batch_size": 5, "shuffle": True},
    "drop_last": {"batch_size": 5, "shuffle": True, "drop_last": True, "pin_memory": True},
    "generator": {"batch_size": 7, "shuffle": True, "generator": lambda: torch.Generator().manual_seed(1)},
    "unbatched": {"batch_size": None, "shuffle": True},
    "weighted": {"batch_size": 4, "sampler": lambda: data.WeightedRandomSampler(range(1, 25), 30)},
    "negative": {"batch_size": 2, "sampler": lambda: [-1, 0, -24]},
    "eager": {"batch_sampler": EagerBatches},
    "collate": {"batch_size": 5, "collate_fn": collate_named},
}


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 0}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}], ids=str
)
@pytest.mark.parametrize("name", OPTIONS)
def test_same_batches_as_stock(validation_set, name, workers):
    check(validation_set, **OPTIONS[name], **workers)


class Numbers(data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return {"noise": torch.rand(40_000), "index": int(index), "worker": data.get_worker_info() is not None}


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(10))

    def __len__(self):
        return 10


@pytest.mark.parametrize("workers", [{}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}], ids=str)
def test_other_datasets_run_as_stock(workers):
    check(Numbers(), native=False, batch_size=5, shuffle=True, **workers)
    check(Numbers(), native=False, batch_sampler=EagerBatches, **workers)
    check(Stream(), native=False, batch_size=3, **workers)


def test_takes_every_argument_in_stocks_order():
    ours, theirs = (list(inspect.signature(kind.__init__).parameters) for kind in (stoker.DataLoader, data.DataLoader))
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": -1},
        {"timeout": -1},
        {"timeout": 1},
        {"prefetch_factor": 2},
        {"persistent_workers": True},
        {"num_workers": 1, "prefetch_factor": 0},
        {"sampler": [0], "shuffle": True},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_size": None, "drop_last": True},
        {"batch_size": 0},
        {"sampler": [0, 99]},
        {"sampler": ["a"]},
        {"batch_sampler": [[]]},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # From stock's half-made iterator.
def test_same_errors_as_stock(validation_set, options):
    with pytest.raises(Exception) as theirs:  # noqa: PT011
        list(data.DataLoader(validation_set, **options))
    with pytest.raises(theirs.type):
        list(stoker.DataLoader(validation_set, **options))
    del theirs
    gc.collect()


def test_transforms_raise_their_own_errors(validation_set):
    validation_set.transform = transforms.Compose([transforms.RandomCrop(500), transforms.ToTensor()])
    with pytest.raises(ValueError, match="Required crop size"):
        list(stoker.DataLoader(validation_set))
    validation_set.transform = transforms.ToTensor()
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        list(stoker.DataLoader(validation_set, batch_size=4))


def test_subsets_and_concatenations(validation_set, folder):
    other = datasets.ImageFolder(folder, v2.Compose([v2.Resize((32, 32)), v2.ToImage(), v2.ToDtype(torch.float32)]))
    other.target_transform = lambda label: label + 100
    joined = data.ConcatDataset([data.Subset(validation_set, torch.tensor([3, 1, 20])), other])
    check(data.Subset(joined, [0, -1, 5, 2, 26, 3]), batch_size=4, shuffle=True)
    check(data.random_split(validation_set, [0.5, 0.5])[1], batch_size=5)


def test_samples_of_different_sizes(validation_set):
    validation_set.transform = v2.Compose([v2.Resize(30), v2.ToImage()])
    check(validation_set)
    check(validation_set, batch_size=None)
    check(validation_set, batch_size=5, collate_fn=list)


@pytest.mark.parametrize("target", [float, str, lambda label: (label, torch.eye(3)[label]), np.int32])
def test_target_transforms(validation_set, target):
    validation_set.target_transform = target
    check(validation_set, batch_size=5)


def in_memory(kind, images, targets, transform):
    dataset = kind.__new__(kind)
    vars(dataset).update(data=images, targets=targets, transform=transform, target_transform=None)
    return dataset


def test_datasets_in_memory():
    pixels = torch.randint(256, (50, 32, 32, 3), dtype=torch.uint8)
    padded = [transforms.Pad(4, padding_mode="reflect"), transforms.CenterCrop(36), transforms.ToTensor()]
    cifar = in_memory(
        datasets.CIFAR100,
        pixels.numpy(),
        list(range(50)),
        transforms.Compose([*padded, transforms.Normalize(MEAN, STD)]),
    )
    mnist = in_memory(
        datasets.FashionMNIST, pixels[..., 0], torch.arange(50), transforms.Compose([transforms.Resize(20), *padded])
    )
    tensors = data.TensorDataset(pixels.permute(0, 3, 1, 2), torch.rand(50, dtype=torch.float64))
    for dataset in (cifar, mnist, tensors, data.Subset(tensors, range(49, 0, -2))):
        check(dataset, batch_size=20, shuffle=True)
        check(dataset, batch_size=20, shuffle=True, collate_fn=collate_named, num_workers=1)


def test_a_tensor_dataset_indexed_by_lists():
    dataset = data.TensorDataset(torch.arange(12))
    check(dataset, sampler=lambda: data.BatchSampler(range(12), 4, False))


class OwnFolder(datasets.ImageFolder):
    def __getitem__(self, index):
        return (*super().__getitem__(index), index)


def test_the_plan_says_why_it_is_stock(folder, validation_set):
    grey = datasets.ImageFolder(
        folder, validation_set.transform, loader=lambda path: datasets.folder.pil_loader(path).rotate(3)
    )
    blurred = datasets.ImageFolder(
        folder, transforms.Compose([validation_set.transform, transforms.GaussianBlur(3, 1)])
    )
    for dataset, word in [
        (OwnFolder(folder, validation_set.transform), "OwnFolder"),
        (grey, "loader"),
        (blurred, "GaussianBlur"),
    ]:
        loader = stoker.DataLoader(dataset)
        assert word in str(loader.plan)
        assert loader.num_workers == 0
        check(dataset, native=False, batch_size=5)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 1, "persistent_workers": True}], ids=str)
def test_changes_between_epochs_take_effect(validation_set, workers):
    loader = stoker.DataLoader(validation_set, batch_size=6, **workers)
    list(loader)
    changes = [
        lambda: setattr(validation_set.transform.transforms[1], "size", (16, 16)),
        lambda: validation_set.samples.pop(),
        lambda: validation_set.transform.transforms.append(transforms.Lambda(torch.neg)),
    ]
    for change in changes:
        change()
        assert_same(list(loader), list(data.DataLoader(validation_set, batch_size=6)))
    assert not loader.plan.native


def test_augmentation_depends_on_the_seed_and_not_on_the_threads(training_set):
    runs = [epochs(stoker.DataLoader, training_set, batch_size=5, num_workers=count) for count in (0, 1, 5)]
    assert_same(runs[0], runs[1])
    assert_same(runs[0], runs[2])
    for options in ({}, {"num_workers": 2, "persistent_workers": True}):
        first, second = epochs(stoker.DataLoader, training_set, batch_size=5, **options)[0]
        assert not torch.equal(first[0][0], second[0][0])


def test_draws_follow_torchvisions_distributions():
    """Each output's corner pixels give away its crop and flip; the two samples must pass a Kolmogorov-Smirnov test."""
    y, x = np.mgrid[:180, :240].astype(np.uint8)
    images = np.broadcast_to(np.dstack([x, y, 0 * x + 100]), (3000, 180, 240, 3))
    crop = transforms.RandomResizedCrop(16, interpolation=transforms.InterpolationMode.NEAREST)
    blue = transforms.RandomApply([transforms.ColorJitter(brightness=0.5)], 0.3)

    def features(kind, steps):
        dataset = in_memory(
            datasets.CIFAR10, images, [0] * 3000, transforms.Compose([*steps, transforms.PILToTensor()])
        )
        batch = epochs(kind, dataset, count=1, batch_size=3000)[0][0][0][0].long()
        first, last = batch[:, :, 0, 0], batch[:, :, -1, -1]
        return torch.cat([first, last - first], dim=1).T

    for steps in ([crop, transforms.RandomHorizontalFlip()], [transforms.RandomCrop(8), blue]):
        for ours, theirs in zip(features(stoker.DataLoader, steps), features(data.DataLoader, steps)):
            levels = torch.arange(-255, 256)[:, None]
            assert ((ours <= levels).float().mean(1) - (theirs <= levels).float().mean(1)).abs().max() < 0.05


def test_a_random_collate_fn_leaves_the_global_generators_alone(validation_set):
    def mix(samples):
        return v2.RandomChoice([v2.MixUp(num_classes=3), v2.CutMix(num_classes=3)])(*data.default_collate(samples))

    ours = epochs(stoker.DataLoader, validation_set, batch_size=8, shuffle=True, collate_fn=mix)
    assert_same(ours, epochs(stoker.DataLoader, validation_set, batch_size=8, shuffle=True, collate_fn=mix))
    assert ours[1] == epochs(data.DataLoader, validation_set, batch_size=8, shuffle=True)[1]
    assert ours[0][0][0][1].shape == (8, 3)


def test_batch_memory_is_reused_but_never_while_a_view_lives(validation_set):
    loader = stoker.DataLoader(validation_set, batch_size=2)
    views = [images[1, :, 3:5].numpy() for images, _ in loader]
    addresses = {images.data_ptr() for _ in range(5) for images, _ in loader}
    assert len(addresses) < 20
    del loader
    for number, view in enumerate(views):
        assert np.array_equal(view, validation_set[2 * number + 1][0][:, 3:5])


def test_an_endless_sampler_is_read_lazily(validation_set):
    batches = iter(stoker.DataLoader(validation_set, batch_sampler=iter(lambda: [0, 1], None)))
    assert [len(next(batches)[0]) for _ in range(20)] == [2] * 20


def test_stats(validation_set):
    loader = stoker.DataLoader(validation_set, batch_size=5, num_workers=2)
    list(loader)
    stats = loader.stats()
    assert (stats.samples, stats.batches, stats.workers, stats.skipped) == (24, 5, 2, [])
    assert 0 < stats.input_wait_share <= 1
    assert stats.samples_per_second == pytest.approx(24 / stats.seconds)
    assert min(stats.read_seconds, stats.decode_seconds, stats.transform_seconds, stats.collate_seconds) > 0
    assert "decoding" in str(stats)
    stock = stoker.DataLoader(Numbers(), batch_size=5)
    list(stock)
    assert (stock.stats().samples, stock.stats().decode_seconds) == (24, None)


def test_a_loader_can_be_pickled_and_copied_while_in_use(validation_set):
    loader = stoker.DataLoader(validation_set, batch_size=5)
    expected = list(loader)
    assert_same(list(pickle.loads(pickle.dumps(loader))), expected)
    assert_same(list(copy.deepcopy(loader)), expected)


class Backwards(data.TensorDataset):
    def _default_sampler(self, shuffle, generator):
        return range(len(self))[::-1] if shuffle else None


def test_a_dataset_can_choose_its_sampler(request):
    torch.manual_seed(0)
    stocks = next(iter(data.DataLoader(Backwards(torch.arange(3)), 3, True)))[0].tolist()
    stoker.install()
    request.addfinalizer(stoker.uninstall)
    for kind, shuffled in ((stoker.DataLoader, [2, 1, 0]), (data.DataLoader, stocks)):
        torch.manual_seed(0)
        orders = [
            next(iter(kind(Backwards(torch.arange(3)), 3, *arguments)))[0].tolist()
            for arguments in ([True], [False], [None, [1, 0, 2]])
        ]
        assert orders == [shuffled, [0, 1, 2], [1, 0, 2]]


def test_a_cache_that_has_no_effect_warns_once():
    loader = stoker.DataLoader(Numbers(), 12, cache="1MiB")
    with pytest.warns(UserWarning, match="cache= has no effect.*Numbers") as caught:
        list(loader), list(loader)
    assert len(caught) == 1


def test_ranks_on_one_host_share_its_cores(validation_set, monkeypatch):
    monkeypatch.setattr(stoker._engine._core, "usable_cores", lambda: 48.0)
    assert stoker.DataLoader(validation_set).num_workers == 16
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")
    assert stoker.DataLoader(validation_set).num_workers == 6


def test_a_collate_fn_gets_other_numbers_from_numpy_than_from_torch(validation_set):
    def draws(_):
        return torch.randint(256, (8,)).tolist(), np.random.randint(256, size=8).tolist()

    loader = stoker.DataLoader(validation_set, 8, collate_fn=draws)
    assert loader.plan.native
    assert all(from_torch != from_numpy for from_torch, from_numpy in loader)
