"""What a habit is written with.

A habit is a generator that does what some real script does, and yields whatever that script could look at. Its working
folder is its own, and has `photos`, `large` and `mixed`: folders of classes of images, which it must not change.
"""

import functools
import glob
import multiprocessing.util
import os
import pickle
import random
import re
import zlib

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

from support.images import MEAN, STD

LARGE = 160  # A float image of this side comes from the pool, and four of them travel in a shared block.


def habit(function=None, *, native="Image.load", leaves_early=False):
    """`native` is a call that must have run natively. Workers that are left early get as far as they happen to."""
    if function is None:
        return functools.partial(habit, native=native, leaves_early=leaves_early)
    function.native, function.leaves_early = native, leaves_early
    return function


def sample_habit(function=None, *, native="Image.load", folder="photos"):
    """A habit of a `__getitem__`, which is given each file's path. Its result is looked at inside the fetch."""
    if function is None:
        return functools.partial(sample_habit, native=native, folder=folder)
    return habit(lambda: iter(loader(Files(function, folder), collate_fn=describe)), native=native)


def paths(folder="photos"):
    return sorted(glob.glob(f"{folder}/*/*"))


def rgb(path):
    return Image.open(path).convert("RGB")


def recipe(side=24, *more):
    steps = [T.RandomResizedCrop(side), T.RandomHorizontalFlip(), *more, T.ToTensor(), T.Normalize(MEAN, STD)]
    return T.Compose(steps)


def photos(transform=None, **options):
    return ImageFolder("photos", transform or recipe(), **options)


def large(transform=None, **options):
    return ImageFolder("large", transform or recipe(LARGE), **options)


class Files(Dataset):
    def __init__(self, make_sample, folder="photos"):
        self.make_sample, self.paths = make_sample, paths(folder)

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.make_sample(self.paths[index])


class HandWritten(Dataset):
    def __init__(self, transform=None, folder="photos"):
        self.transform, self.paths = transform or recipe(), paths(folder)

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(rgb(self.paths[index])), index


def loader(dataset, workers=0, **options):
    return DataLoader(dataset, num_workers=workers, **{"batch_size": 4, **options})


def with_and_without_workers(dataset, **options):
    for workers in (0, 1):
        yield from loader(dataset, workers, **options)


def attempt(function, *arguments, **options):
    """Its result, or its error."""
    try:
        return function(*arguments, **options)
    except Exception as error:
        return error


def past_errors(batches):
    """Each batch or error of a loop that goes on regardless."""
    iterator = iter(batches)
    while not isinstance(batch := attempt(next, iterator), StopIteration):
        yield batch


def _digest(data):
    return f"{zlib.crc32(data):08x}"


def generator_states():
    states = torch.get_rng_state().numpy().tobytes(), pickle.dumps(random.getstate()), repr(_numpy_state()).encode()
    return "generators " + " ".join(map(_digest, states))


def _numpy_state():
    _, words, *rest = np.random.get_state()
    return words.tobytes(), rest


def print_generators_at_exit(worker=None):
    multiprocessing.util.Finalize(None, lambda: os.write(1, f"{generator_states()}\n".encode()), exitpriority=1)


def _without_addresses(text):
    return re.sub(r"0x[0-9a-fA-F]{6,}|pid=\d+", "...", text)


def _describe_tensor(tensor):
    if tensor.is_nested or tensor.is_meta:
        return describe(tensor.unbind()) if tensor.is_nested else repr(tensor)
    if tensor.layout is not torch.strided or tensor.is_quantized:
        return f"{tensor.layout} {describe(tensor.dequantize() if tensor.is_quantized else tensor.to_dense())}"
    plain = tensor.detach().as_subclass(torch.Tensor).resolve_conj()
    bits = plain.clone(memory_format=torch.contiguous_format).flatten()
    bits = bits.as_strided(bits.shape, (1,)).view(torch.uint8).numpy().tobytes()
    layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    return f"{tensor.dtype} {layout} {tensor.requires_grad} {tensor.is_inference()} {_digest(bits)}"


def _contents(value):
    if isinstance(value, torch.Tensor):
        return _describe_tensor(value)
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {value.strides} {value.flags.writeable} {_digest(value.tobytes())}"
    if isinstance(value, Image.Image):
        return f"{value.mode} {value.size} {value.format} {_digest(value.tobytes())} {describe(value.info)}"
    if isinstance(value, BaseException):
        # A worker's error quotes its traceback, in which Stoker's frames may show.
        return _without_addresses(" | ".join(line for line in str(value).splitlines() if not line.startswith(" ")))
    if isinstance(value, bytes):
        return _digest(value)
    if isinstance(value, dict):
        return ", ".join(f"{key!r}: {describe(item)}" for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return ", ".join(map(describe, value))
    return describe(vars(value)) if hasattr(value, "__dict__") and not callable(value) else repr(value)


def describe(value):
    """Equal for two values only if their structure, types, layout and bits are."""
    return repr(value) if type(value) in (int, str) else f"{type(value).__qualname__}({_contents(value)})"
