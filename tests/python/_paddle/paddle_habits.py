"""What Paddle scripts do with their loaders. It prints all that they could see, for `test_paddle.py` to compare.

Its argument is a folder of classes of images.
"""

import gc
import glob
import os
import random
import sys
import zlib

import albumentations as A
import cv2
import numpy as np
import paddle
from paddle.io import DataLoader, Dataset, IterableDataset
from paddle.vision import datasets
from paddle.vision import transforms as T

PATHS = sorted(glob.glob(f"{sys.argv[1]}/*/*"))
# For samples that are tensors. With a second batch to make, stock's worker now and then crashes.
ONE_BATCH = {"batch_size": len(PATHS), "num_workers": 1}


def describe(value):
    if isinstance(value, paddle.Tensor):
        facts = value.dtype, value.shape, value.strides, value.place, value.stop_gradient
        return f"{facts} {zlib.crc32(value.numpy().tobytes())}"
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    return (type(value), [describe(item) for item in value]) if isinstance(value, (list, tuple)) else value


def planes(path):
    image = cv2.resize(cv2.imread(path), (160, 150))
    return (np.float32(image) * np.random.rand()).transpose(2, 0, 1)


class Files(Dataset):
    def __init__(self, make_sample=planes):
        self.make_sample = make_sample

    def __len__(self):
        return len(PATHS)

    def __getitem__(self, index):
        return self.make_sample(PATHS[index])


class Stream(IterableDataset):
    def __iter__(self):
        return map(planes, PATHS[:10])


def opencv_in_every_kind_of_loader():
    dataset = Files(lambda path: {"image": planes(path), "name": path, "more": [random.random(), np.int64([1, 2])]})
    for options in ({"num_workers": 0}, {"use_shared_memory": False}, {"use_buffer_reader": False}):
        yield from DataLoader(dataset, batch_size=5, shuffle=True, **{"num_workers": 2, **options})
    yield from DataLoader(Stream(), batch_size=4, num_workers=1)
    yield from DataLoader(Files(), batch_size=None, num_workers=1)


def pillow_and_paddles_own_transforms():
    for last, options in (T.ToTensor(), ONE_BATCH), (T.Transpose(), {"batch_size": 4, "num_workers": 1}):
        steps = T.Compose([T.RandomResizedCrop(128), T.RandomHorizontalFlip(), last, T.Normalize([0.5] * 3, [0.2] * 3)])
        yield from DataLoader(datasets.DatasetFolder(sys.argv[1], transform=steps), **options)


def albumentations():
    steps = A.Compose([A.RandomResizedCrop((128, 128)), A.HueSaturationValue(), A.Normalize()], seed=0)
    yield from DataLoader(Files(lambda path: steps(image=cv2.imread(path))), batch_size=4, num_workers=1)


def every_type_and_layout():
    def make_sample(path):
        image = cv2.imread(path)[:150, :140]
        types = ["bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "float64", "complex64"]
        arrays = [*map(image.astype, types), image[::-1, :, ::-1], np.asfortranarray(image)]
        tensor = paddle.to_tensor(np.float32(image))
        return *arrays, tensor, tensor.transpose([2, 0, 1]), tensor[3:], tensor.astype("bfloat16")

    yield from DataLoader(Files(make_sample), **ONE_BATCH)


def batches_are_kept_and_written_to():
    loader, kept = DataLoader(Files(), batch_size=1, num_workers=1), []
    for _ in range(2):
        for number, batch in enumerate(loader):
            batch.scale_(2)
            kept += [batch, batch[0, 1:], batch.detach()][number % 4 :][:1]
    del loader, batch
    gc.collect()
    return kept


def a_collate_that_reuses_its_array():
    buffer = np.zeros((4, 3, 150, 160), np.float32)

    def collate(samples):
        buffer[:] += paddle.io.dataloader.collate.default_collate_fn(samples)
        return buffer, buffer[1:], buffer

    for batch in DataLoader(Files(), batch_size=4, num_workers=1, collate_fn=collate):
        yield batch
        batch[0].zero_()
        yield batch


def an_early_break_and_persistent_workers():
    yield next(iter(DataLoader(Files(), batch_size=2, num_workers=2)))
    loader = DataLoader(Files(), batch_size=8, num_workers=1, persistent_workers=True)
    for _ in range(2):
        yield from loader


def a_file_is_missing():
    try:
        list(DataLoader(Files(lambda path: planes(path + ".absent")), batch_size=2, num_workers=1))
    except SystemError as error:
        yield type(error)


def shared_blocks():
    with open("/proc/self/maps") as maps:
        rows = [line.split()[0].split("-") for line in maps if "stoker-batch" in line]
    return [range(int(start, 16), int(end, 16)) for start, end in rows]


def batches_in_blocks():
    """Of arrays, and of tensors."""
    for make_sample in (planes, lambda path: paddle.to_tensor(planes(path))):
        loader = DataLoader(Files(make_sample), **ONE_BATCH)
        yield sum(any(batch.data_ptr() in block for block in shared_blocks()) for batch in loader)


HABITS = [
    opencv_in_every_kind_of_loader,
    pillow_and_paddles_own_transforms,
    albumentations,
    every_type_and_layout,
    batches_are_kept_and_written_to,
    a_collate_that_reuses_its_array,
    an_early_break_and_persistent_workers,
    a_file_is_missing,
]

if __name__ == "__main__":
    cv2.setNumThreads(0)
    for habit in HABITS:
        for seed in (random.seed, np.random.seed, paddle.seed):
            seed(0)
        for seen in habit():
            print(habit.__name__, describe(seen), flush=True)
        print(habit.__name__, random.random(), np.random.rand(), paddle.rand([1]).item(), flush=True)
    print("torch" in sys.modules, [name for name in os.listdir("/dev/shm") if f"_{os.getpid()}_" in name])
    print(*batches_in_blocks())
