"""PaddlePaddle's DataLoader, as `--workers` and the other settings see it."""

from __future__ import annotations

import contextlib
import multiprocessing
import shutil
import sys
from collections.abc import Iterator
from typing import Callable, Literal

import paddle

from stoker._fetch import patches
from stoker._reach import is_a
from stoker._settings.applying import auto_workers_of
from stoker._settings.arguments import Arguments, Loader
from stoker._settings.refusals import Refusal
from stoker._workers.auto import first_processes

_READER = "paddle.io.reader"
_ROOMY_BYTES = 1 << 30


def _making_iterators(
    original: Callable[[paddle.io.DataLoader], Iterator[object]],
) -> Callable[[paddle.io.DataLoader], Iterator[object]]:
    def make(loader: paddle.io.DataLoader) -> Iterator[object]:
        auto = auto_workers_of(loader)
        if auto is None:
            return original(loader)
        from stoker._paddle.elastic import ElasticIterator

        return ElasticIterator(loader, auto)

    return make


def _has_shared_memory() -> bool:
    with contextlib.suppress(OSError):
        return shutil.disk_usage("/dev/shm").free >= _ROOMY_BYTES
    return False


class PaddleLoader(Loader):
    loader: paddle.io.DataLoader
    iterable_class: type = paddle.io.IterableDataset
    adapts_by_itself = False

    def __init__(self, loader: paddle.io.DataLoader) -> None:
        self.loader, self.dataset = loader, loader.dataset

    def read(self) -> Arguments:
        loader = self.loader
        dependent = {"use_shared_memory": loader.use_shared_memory}
        return Arguments(loader.num_workers, loader._persistent_workers, loader.pin_memory, dependent)

    def write(self, wanted: Arguments, own: Arguments) -> None:
        loader = self.loader
        if wanted.workers == "auto":
            patches.lasting(sys.modules[_READER], "_DataLoaderIterMultiProcess", _making_iterators)
        if loader._iterator is not None:  # Its own thread keeps it alive.
            loader._iterator._try_shutdown_all()
        loader.num_workers = first_processes() if wanted.workers == "auto" else wanted.workers
        loader._persistent_workers, loader._iterator = wanted.persistent, None
        # With no workers, Paddle forgets whether the script turned this off. The batches are the same either way.
        shares = own.dependent["use_shared_memory"] if own.workers else _has_shared_memory()
        loader.use_shared_memory = bool(wanted.workers) and shares

    def is_being_iterated(self) -> bool:
        return False  # Its own thread holds it too, so that cannot be told.

    def start_method(self) -> str:
        return multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]

    def has_device(self) -> bool:
        return bool(paddle.get_device() != "cpu")

    def is_on_device(self, thing: object) -> bool:
        return is_a(thing, paddle.Tensor) and not thing.place.is_cpu_place()

    def contents_mark(self, thing: object) -> object:
        return thing.inplace_version if is_a(thing, paddle.Tensor) else None

    def refusal_of_count(self, count: int | Literal["auto"]) -> Refusal | None:
        if count == "auto" and (_READER not in sys.modules or len(self.loader.places) > 1):
            return Refusal("own-iterator", type(self.loader).__name__)
        return None

    def refusal_of_pinning(self) -> Refusal | None:
        return Refusal("pins-by-itself")
