"""How batches are put together, and what the loop does with them."""

import collections
import copy
import dataclasses
import io
import multiprocessing

import numpy as np
import torch
from harness import (
    LARGE,
    Files,
    HandWritten,
    attempt,
    habit,
    large,
    loader,
    paths,
    recipe,
    rgb,
    with_and_without_workers,
)
from torch.utils import data
from torchvision import transforms as T
from torchvision import tv_tensors
from torchvision.transforms import functional as F
from torchvision.transforms import v2

Pair = collections.namedtuple("Pair", "image label")


@dataclasses.dataclass
class Batch:
    images: torch.Tensor
    first: torch.Tensor
    labels: list


class Tagged(torch.Tensor):
    pass


def hand_written():
    return HandWritten(recipe(LARGE), "large")


@habit
def every_batch_is_kept():
    yield [list(loader(dataset, workers)) for dataset in (large(), hand_written()) for workers in (0, 2)]


@habit
def only_views_and_arrays_are_kept():
    for workers in (0, 1):
        views = [torch.Tensor.numpy, torch.Tensor.detach, lambda x: x[1, :, 5], np.from_dlpack, lambda x: x.data] * 3
        yield [view(images) for (images, _), view in zip(list(loader(large(), workers))[:1] * 5, views)]
        yield [views[at](images) for at, (images, _) in enumerate(loader(large() + large(), workers))]


@habit
def batches_are_written_into():
    for images, labels in with_and_without_workers(large()):
        yield images, labels
        images.mul_(0).unsqueeze_(0).requires_grad_()
        labels += 1
        yield images, labels


@habit
def batches_outlive_their_loader():
    batches = loader(large(), 2, persistent_workers=True)
    first = list(batches)
    yield from batches
    del batches
    yield from loader(large(), 2)
    yield first


@habit
def a_graph_holds_the_batches():
    weight = torch.ones(1, requires_grad=True)
    sum((images * weight).mean() for images, _ in with_and_without_workers(large() + large())).backward()
    yield weight.grad


@habit
def batches_are_saved_and_copied():
    for batch in with_and_without_workers(large()):
        torch.save(batch, file := io.BytesIO())
        yield torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(batch), file.tell()


def _add_up(queue, results):
    results.put([float(images.sum()) for images in list(iter(queue.get, None))])


@habit(leaves_early=True)
def batches_go_on_to_another_process():
    queue, results = multiprocessing.SimpleQueue(), multiprocessing.SimpleQueue()
    process = multiprocessing.Process(target=_add_up, args=(queue, results))
    process.start()
    arrays = []
    for images, labels in loader(large() + large(), 1):
        arrays.append((images.numpy(), labels.numpy()))
        queue.put(images)
        labels.share_memory_()
    queue.put(None)
    yield results.get(), arrays
    process.join()


@habit
def kept_batches_feed_the_next_loader():
    kept = [images for images, _ in loader(large(), 2)]
    yield from loader(kept, 2, batch_size=None)
    yield from loader(data.TensorDataset(kept[0]), 1)


@habit
def samples_are_cached_as_tensors():
    cache, transform = {}, recipe(LARGE)
    dataset = Files(lambda path: cache.setdefault(path, transform(rgb(path))), "large")
    for workers in (1, 0):
        batches = loader(dataset, workers, persistent_workers=bool(workers))
        yield list(batches), list(batches)


@habit
def samples_are_written_into():
    def cut_out(tensor):
        tensor[:, :9] = 0
        tensor.numpy()[0] += 1
        return tensor

    yield from with_and_without_workers(large(T.Compose([recipe(LARGE), cut_out])))


@habit
def a_late_sample_is_cached_and_the_loop_writes_into_its_batch():
    cache, transform = {}, recipe(LARGE)

    def keep_one(path):
        if path == paths("large")[-2]:
            return cache.get(path) if path in cache else cache.setdefault(path, transform(rgb(path)))
        return transform(rgb(path))

    for workers in (1, 0):
        batches = loader(Files(keep_one, "large"), workers, persistent_workers=bool(workers))
        yield from [*map(torch.Tensor.neg_, batches), *batches]


@habit
def samples_change_their_ways_from_batch_to_batch():
    transform, count = recipe(LARGE), iter(range(1000))

    def views(path):
        first, second, step = transform(rgb(path)), transform(rgb(path)), next(count) // 8
        first = first.resize_(4, LARGE, LARGE)[:3] if step == 1 else first
        if step == 2:
            data.default_collate([first, second]).zero_()
        return (second, first) if step == 3 else (first, first) if step == 4 else (first, second)

    yield list(with_and_without_workers(data.ConcatDataset([Files(views, "large")] * 5)))


@habit
def a_second_view_is_sometimes_the_first():
    transform, count = recipe(LARGE), iter(range(1000))

    def views(path):
        clean = transform(rgb(path))
        return clean, transform(rgb(path)) if next(count) % 4 else clean

    yield from with_and_without_workers(data.ConcatDataset([Files(views, "large")] * 3))


@habit
def samples_are_made_in_inference_mode():
    yield from with_and_without_workers(HandWritten(torch.inference_mode()(recipe(LARGE).__call__), "large"))


@habit
def large_images_are_padded():
    def pad(batch):
        padded, ignored = batch[0].new_full((len(batch), 3, 451, 333), 7), torch.ones(4, 1001, 1003, dtype=torch.int16)
        for image, place in zip(batch, padded):
            place[:, 1 : image.shape[1] + 1, : image.shape[2]].copy_(image)
        labels = ignored.long().new(3, 451, 433).fill_(255)
        labels[1, 2:, :401].copy_(torch.arange(449 * 401).reshape(449, 401) << 20)
        filled = [attempt(ignored.to(dtype).new(5, 1001, 1003).fill_, -3) for dtype in (torch.uint8, torch.bfloat16)]
        padded[0, :, 5:].copy_(padded[0, :, :-5].clone())
        return (
            padded,
            ignored,
            labels,
            filled,
            attempt(padded[1, :, 5:].copy_, padded[1, :, :-5]),
            padded._version > len(batch),
        )

    for convert in (T.ToTensor(), v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])):
        yield from loader(Files(T.Compose([rgb, T.Resize((450, 331)), convert]), "large"), 1, collate_fn=pad)


@habit
def mixup_in_collate_fn():
    mix = v2.RandomChoice([v2.MixUp(num_classes=3), v2.CutMix(num_classes=3)])
    yield from with_and_without_workers(large(), collate_fn=lambda batch: mix(*data.default_collate(batch)))


@habit
def decoding_in_collate_fn():
    transform = recipe(LARGE)
    yield from with_and_without_workers(
        paths("large"), collate_fn=lambda batch: torch.stack([transform(rgb(path)) for path in batch])
    )


@habit
def padding_in_collate_fn():
    def pad(batch):
        padded = torch.zeros(len(batch), 3, 200, 240)
        for image, place in zip(batch, padded):
            place[:, : image.shape[1], : image.shape[2]].copy_(image)
        return padded, padded[:, 0] == 0

    yield list(with_and_without_workers(Files(lambda path: F.to_tensor(rgb(path)), "large"), collate_fn=pad))


@habit
def collate_fn_grows_what_it_made():
    def grow(batch):
        images = torch.stack([image for image, _ in batch])
        return images.resize_(len(batch) + 1, *images.shape[1:])[:-1].clone()

    def grow_to_fit(batch):
        images = torch.stack([image for image, _ in batch])
        return torch.zeros(images.shape).resize_as_(doubled := torch.cat([images, images])).copy_(doubled)

    for collate in (grow, grow_to_fit):
        yield from loader(hand_written(), 1, collate_fn=collate)


def _framed(image: torch.Tensor):
    frame = torch.zeros(3, 300, 300)
    frame[:, : image.shape[1], : image.shape[2]].copy_(image)
    return torch.stack([frame, image.new_zeros([3, 300, 300])])


@habit
def collate_fn_compiles_a_function():
    def collate_with(compiler):
        count = iter(range(1000))

        def collate(batch):
            frame = compiler(_framed) if next(count) else _framed
            return torch.stack([frame(image) for image, _ in batch])

        return collate

    for compiler in (torch.compile(backend="eager", fullgraph=True), torch.jit._script.script):
        yield from loader(hand_written(), 1, collate_fn=collate_with(compiler))


@habit
def collate_fn_remembers_the_last_batch():
    last = []

    def with_last(batch):
        last[:] = [*last[-1:], torch.stack([image for image, _ in batch])]
        return tuple(last)

    yield from loader(hand_written(), 1, collate_fn=with_last)


@habit
def lists_of_samples_as_in_detection():
    yield from with_and_without_workers(large(T.ToTensor()), collate_fn=lambda batch: tuple(zip(*batch)))


@habit
def a_class_of_its_own():
    def collate(batch):
        images = torch.stack([image for image, _ in batch])
        return Batch(images, images[0], [label for _, label in batch])

    for batch in with_and_without_workers(large(), collate_fn=collate):
        batch.first.zero_()
        yield batch


@habit
def nested_samples():
    transform = recipe()

    def sample(path):
        ordered = collections.OrderedDict(path=path, box=np.arange(4.0), flag=True, empty=torch.zeros(0, 4))
        return {"pair": Pair(transform(rgb(path)), np.int16(3)), "more": ordered, "bytes": b"a", "list": [0.5, 1]}

    yield from with_and_without_workers(Files(sample))


@habit
def unusual_tensors():
    def collate(batch):
        images = data.default_collate(batch)[0]
        corner = images[:, 0, :4, :4]
        layouts = images.to(memory_format=torch.channels_last), images[:1].expand(3, -1, -1, -1), corner.to_sparse()
        types = images.bfloat16(), torch.complex(corner, corner).conj(), corner.to("meta"), torch.tensor(3)
        return layouts, types, images.as_subclass(Tagged), tv_tensors.Image(images), torch.nn.Parameter(corner)

    yield from loader(large(), 1, collate_fn=collate)


@habit
def interleaved_samples_are_stacked():
    transform = T.Compose([T.Resize((320, 320)), T.PILToTensor()])
    for collate in (None, lambda batch: torch.stack([image for image, _ in batch])):
        yield from with_and_without_workers(HandWritten(transform), collate_fn=collate)


@habit
def numpy_batches():
    dataset = Files(lambda path: np.asarray(rgb(path)), "large")
    yield from with_and_without_workers(dataset, collate_fn=np.stack)
    yield from with_and_without_workers(dataset)


@habit
def no_batching():
    yield from with_and_without_workers(large(), batch_size=None)
    yield from loader(large(), batch_size=1)


@habit
def other_options_of_the_loader():
    yield from loader(large(), 2, prefetch_factor=1, timeout=60, pin_memory=True)


@habit(native="TensorDataset")
def tensor_datasets():
    shapes = (), (1,), (1, 5, 5), (3, 1, 1), (3, 160, 160)
    columns = [torch.rand(12, *shape) for shape in shapes]
    dataset = data.TensorDataset(*columns, columns[2] > 0.5, columns[2].half(), columns[2].to(torch.uint16))
    for batch in with_and_without_workers(dataset, shuffle=True, batch_size=11):
        yield batch
        batch[0].zero_()
    yield columns


@habit(native=None)
def tensor_datasets_of_other_layouts():
    images = torch.rand(9, 3, 4, 4)
    columns = (
        images.to(memory_format=torch.channels_last),
        images.mT,
        images.to(torch.float8_e4m3fn),
        images.cfloat().conj(),
    )
    for column in (*columns, torch.zeros(9, 0)):
        yield from loader(data.TensorDataset(column))
    yield from loader(data.TensorDataset(images.requires_grad_()))


@habit
def shared_through_the_file_system():
    torch.multiprocessing.set_sharing_strategy("file_system")
    yield list(loader(large(), 1))


@habit
def batches_are_aligned():
    yield [[tensor.data_ptr() % 64 for tensor in batch] for batch in list(loader(large() + large(), 1))]
