"""Finds what a setting would break in a loader. When in doubt, the loader stays as the script made it."""

from __future__ import annotations

import functools
import io
import multiprocessing
import pickle
import sys
import threading
import types
import weakref
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from stoker._reach import CUDA, PLAIN, Reach, is_a
from stoker._settings.arguments import Arguments, FrameworkLoader, Loader
from stoker._settings.refusals import Refusal
from stoker._workers.own_generators import is_own_generator

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

# By package. Files are found by their descriptors, so these are the classes that hide theirs, or that need a thread.
_HANDLES = {
    "socket": ("socket",),
    "sqlite3": ("Connection", "Cursor"),
    "h5py": ("File", "Group", "Dataset"),
    "tables": ("File", "Node"),
    "netCDF4": ("Dataset", "Variable"),
    "lmdb": ("Environment", "Transaction"),
    "builtins": ("Environment", "Transaction", "generator"),  # LMDB's C classes name no module.
    "cv2": ("VideoCapture",),
    "decord": ("VideoReader",),
    "av": ("Container",),
    "soundfile": ("SoundFile",),
    "rasterio": ("DatasetBase",),
    "psycopg": ("Connection",),
    "psycopg2": ("connection",),
    "grpc": ("Channel",),
    "concurrent": ("ThreadPoolExecutor", "ProcessPoolExecutor"),
    "multiprocessing": ("Pool",),
    "subprocess": ("Popen",),
    "queue": ("Queue",),
}
_SAMPLED_ELEMENTS = 256

# Pickling a large dataset takes seconds, so each loader's is tried once.
_pickling: weakref.WeakKeyDictionary[FrameworkLoader, Refusal | None] = weakref.WeakKeyDictionary()


def _is_handle(thing: object) -> bool:
    if is_a(thing, io.IOBase):
        try:
            return bool(thing.fileno() > 2)
        except (OSError, ValueError, AttributeError):  # It is in memory, or closed.
            return False
    if is_a(thing, threading.Thread):
        return bool(thing.is_alive())
    bases = [(str(base.__module__).partition(".")[0], base.__name__) for base in type(thing).__mro__]
    if any(package in ("torch", "paddle") and name == "DataLoader" for package, name in bases):
        return bool(vars(thing).get("num_workers"))  # A worker may start no workers of its own.
    return any(name in _HANDLES.get(package, ()) for package, name in bases)


class _TrialPickler(pickle.Pickler):
    def __init__(self) -> None:
        super().__init__(types.SimpleNamespace(write=len), pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, thing: object) -> tuple[type, tuple[()]]:
        """These pickle only as a process starts, or are large and sure to pickle."""
        package = str(type(thing).__module__).partition(".")[0]
        is_sure = package == "multiprocessing" or type(thing).__name__ in ("Tensor", "ndarray", "memmap", "SharedList")
        return (tuple, ()) if is_sure else NotImplemented


def _main_is_guarded() -> bool:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
            return "__file__" not in frame.f_globals or "__main__" in frame.f_code.co_consts
        frame = frame.f_back
    return True


def _is_shared(thing: object) -> bool:
    if str(type(thing).__module__).startswith("multiprocessing."):
        return True
    return type(thing).__name__ == "Tensor" and hasattr(thing, "is_shared") and bool(thing.is_shared())


class _WebDataset(Protocol):
    pipeline: list[object]
    nsamples: int


def _is_webdataset(dataset: object) -> TypeGuard[_WebDataset]:
    return any(base.__module__ == "webdataset.pipeline" for base in type(dataset).__mro__)


def _webdataset_shares(pipeline: _WebDataset, reach: Reach) -> bool:
    """Its code asks about the workers whether or not it splits among them."""
    stages = {getattr(stage, "__name__", type(stage).__name__) for stage in pipeline.pipeline}
    splits = any(name.startswith(("split_by_worker", "ResampledShard")) for name in stages)
    splits |= any(names & {"get_worker_info", "pytorch_worker_info"} for _, names in reach.user_functions)
    return splits and pipeline.nsamples <= 0  # `with_epoch` counts in each worker.


class Checks:
    """Of one loader, at one moment. `own` has the arguments that the script gave it."""

    def __init__(self, view: Loader, own: Arguments) -> None:
        self._view, self.own = view, own
        self._roots = {"dataset": view.dataset, "collate_fn": view.loader.collate_fn}

    @functools.cached_property
    def _reach(self) -> Reach:
        return Reach(self._roots)

    @functools.cached_property
    def _names_in_init(self) -> set[str]:
        return Reach({"worker_init_fn": self._view.loader.worker_init_fn}).names

    def of_workers(self, count: int | Literal["auto"]) -> Refusal | None:
        if count == self.own.workers:
            return None
        if is_a(self._view.dataset, self._view.iterable_class):
            if count == "auto" or max(count, self.own.processes) > 1:
                repeated = self._repeated("dataset", self._view.dataset, 0)
                if repeated is not None and not {"get_worker_info", "dataset", "num_workers"} <= self._names_in_init:
                    return Refusal("repeated", repeated)
            if count == "auto":
                return Refusal("count-decides")
        if refusal := self._view.refusal_of_count(count):
            return refusal
        if count == 0:
            return Refusal("worker-init") if {"get_worker_info", "dataset"} <= self._names_in_init else None
        if self.own.processes > 1:  # The script already has several workers.
            return None
        return self._of_processes() or (None if count == "auto" else self._of_generators())

    def _repeated(self, path: str, dataset: object, depth: int) -> str | None:
        """The iterable, at or beneath this one, that every worker would run whole."""

        def is_inner(thing: object) -> bool:
            return thing is not dataset and is_a(thing, self._view.iterable_class)

        reach = Reach({path: dataset}, is_inner)
        if _is_webdataset(dataset):
            return None if _webdataset_shares(dataset, reach) else type(dataset).__name__
        if {"get_worker_info", "num_workers"} <= reach.names or hasattr(type(dataset), "apply_sharding"):
            return None
        inner = [part for part in reach.parts if is_inner(part[1])]
        if not inner or depth > 32:
            return type(dataset).__name__
        return next(filter(None, (self._repeated(*part, depth + 1) for part in inner)), None)

    def _of_processes(self) -> Refusal | None:
        if multiprocessing.current_process().daemon:
            return Refusal("daemon")
        method = self._view.start_method()
        if method != "fork":
            if self.own.processes:
                return None
            return self._of_pickling() if _main_is_guarded() else Refusal("unguarded", method)
        if not self.own.processes and (user := self._user_of_device()):
            return Refusal("device", user)
        return next((Refusal("handle", path) for path, thing in self._reach.parts if _is_handle(thing)), None)

    def _of_pickling(self) -> Refusal | None:
        loader = self._view.loader
        if loader not in _pickling:
            _pickling[loader] = None
            for name, thing in {**self._roots, "worker_init_fn": loader.worker_init_fn}.items():
                try:
                    _TrialPickler().dump(thing)
                except Exception:
                    _pickling[loader] = Refusal("unpicklable", name)
                    break
        return _pickling[loader]

    def _user_of_device(self) -> str | None:
        has_device = self._view.has_device()
        for path, thing in self._reach.parts:
            if self._view.is_on_device(thing) or (has_device and type(thing) is str and CUDA.fullmatch(thing)):
                return path
        return next((name for name, names in self._reach.user_functions if has_device and "cuda" in names), None)

    def _of_generators(self) -> Refusal | None:
        seeds_it = any(names & {"seed", "manual_seed"} for _, names in self._reach.user_functions)
        if self.own.processes or seeds_it or "get_worker_info" in self._reach.names | self._names_in_init:
            return None
        return next((Refusal("generator", path) for path, thing in self._reach.parts if is_own_generator(thing)), None)

    def of_persistence(self, workers: int | Literal["auto"] | None) -> Refusal | None:
        if not workers:
            return Refusal("no-workers")
        for path, thing in self._reach.parts:
            if hasattr(type(thing), "set_epoch") and hasattr(thing, "set_epoch"):
                kept = Reach({path: thing.set_epoch}).parts
                if not any(_is_shared(each) and "epoch" in where for where, each in kept):
                    return Refusal("set-epoch", path)
        return None

    def of_pinning(self) -> Refusal | None:
        if refusal := self._view.refusal_of_pinning():
            return refusal
        user = None if self.own.pinned else self._user_of_device()
        return None if user is None else Refusal("not-host-memory", user)

    def marks(self) -> list[tuple[str, object]]:
        """Equal for as long as workers that were started now would see what the script sees."""
        return [(path, self._mark(thing)) for path, thing in self._reach.parts]

    def _mark(self, thing: object) -> object:
        if is_a(thing, PLAIN):
            return repr(thing) if is_a(thing, float) else thing  # NaN does not equal itself.
        if type(thing) is list or type(thing) is dict or type(thing) is set:
            return id(thing), len(thing)
        if type(thing) is np.ndarray:
            return id(thing), thing.flat[:: thing.size // _SAMPLED_ELEMENTS + 1].tobytes()
        return id(thing), self._view.contents_mark(thing)

    def change_since(self, marks: list[tuple[str, object]]) -> Refusal | None:
        now = self.marks()
        changed = next((new[0] for old, new in zip(marks, now) if old != new), None)
        if changed is None and len(marks) == len(now):
            return None
        return Refusal("changed", changed or "dataset")
