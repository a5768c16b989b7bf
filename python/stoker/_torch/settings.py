"""torch's DataLoader and its subclasses, as `--workers` and the other settings see them."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import sys
from traceback import walk_stack
from typing import Literal

import torch
from torch.utils.data import dataloader

from stoker._reach import is_a
from stoker._settings.arguments import Arguments, Loader
from stoker._settings.refusals import Refusal
from stoker._torch.install import patch_iterators
from stoker._workers.auto import first_processes
from stoker._workers.elastic import LOOKAHEAD

_CONTEXT = "_DataLoader__multiprocessing_context"
_DEPENDENT = ("prefetch_factor", "timeout", "worker_init_fn", _CONTEXT)


def _with_count(init: object, own: int, count: int) -> object:
    """Trainers bind the count to their `worker_init_fn`, to seed the ranks apart."""
    if type(init) is functools.partial and init.keywords.get("num_workers") == own != count:
        return functools.partial(init.func, *init.args, **{**init.keywords, "num_workers": count})
    return init


class TorchLoader(Loader):
    loader: dataloader.DataLoader[object]
    iterable_class: type = torch.utils.data.IterableDataset

    def __init__(self, loader: dataloader.DataLoader[object]) -> None:
        self.loader, self.dataset = loader, loader.dataset
        self.adapts_by_itself = hasattr(type(loader), "_workers_asked")

    def read(self) -> Arguments:
        fields = vars(self.loader)
        dependent = {name: fields.get(name) for name in _DEPENDENT}
        return Arguments(fields["num_workers"], fields["persistent_workers"], fields["pin_memory"], dependent)

    def write(self, wanted: Arguments, own: Arguments) -> None:
        count, fields = wanted.workers, dict(own.dependent)
        if count == "auto" and not self.adapts_by_itself:
            count = first_processes()
            patch_iterators()
        if count == 0:
            fields.update({"prefetch_factor": None, "timeout": 0, _CONTEXT: None})
        elif count is not None and fields["prefetch_factor"] is None:
            fields["prefetch_factor"] = 2
        # Under "auto" it has to be the same on every machine.
        fields["worker_init_fn"] = _with_count(fields["worker_init_fn"], own.processes, wanted.processes)
        # Past `__setattr__`, which refuses `persistent_workers`.
        vars(self.loader).update(fields, persistent_workers=wanted.persistent, pin_memory=wanted.pinned, _iterator=None)
        self.loader.num_workers = count  # type: ignore[assignment]  # Only `stoker.DataLoader` is given "auto" or None.

    def is_being_iterated(self) -> bool:
        # Lightning holds on to the iterator of its sanity check until it has the next one.
        if any(frame.f_globals.get("__name__", "").endswith(".combined_loader") for frame, _ in walk_stack(None)):
            return False
        fields = vars(self.loader)
        alone = {"_iterator": object()}
        is_held = sys.getrefcount(fields["_iterator"]) > sys.getrefcount(alone["_iterator"])
        return is_held and getattr(fields["_iterator"], "_rcvd_idx", 0) < getattr(fields["_iterator"], "_send_idx", 0)

    def start_method(self) -> str:
        context = self.loader.multiprocessing_context
        method = multiprocessing.get_start_method(allow_none=True) if context is None else context.get_start_method()
        return method or multiprocessing.get_all_start_methods()[0]

    def has_device(self) -> bool:
        accelerator = getattr(torch, "accelerator", torch.cuda)
        return bool(accelerator.is_available())

    def is_on_device(self, thing: object) -> bool:
        device = thing.device if is_a(thing, torch.Tensor) else thing
        return type(device) is torch.device and device.type != "cpu"

    def contents_mark(self, thing: object) -> object:
        with contextlib.suppress(RuntimeError):  # Tensors of inference mode count no versions.
            if is_a(thing, torch.Tensor) and not thing.is_shared():
                return thing._version
        return None

    def refusal_of_count(self, count: int | Literal["auto"]) -> Refusal | None:
        kind = type(self.loader)
        if count and not self.loader.num_workers and self.start_method() == "fork" and not torch.empty(0).is_cpu:
            return Refusal("device", "torch.get_default_device()")
        if count != "auto":
            return self._refusal_of_state(count)
        if self.adapts_by_itself:
            return None
        maker = next(base for base in kind.__mro__ if "_get_iterator" in vars(base))
        if maker is not dataloader.DataLoader:
            return Refusal("own-iterator", maker.__name__)
        # As in timm's and Ultralytics' loaders, whose one iterator serves every epoch.
        if kind.__len__ is not dataloader.DataLoader.__len__ and not hasattr(self.loader._index_sampler, "__len__"):
            with contextlib.suppress(TypeError, AttributeError):
                if len(self.loader) < LOOKAHEAD:
                    return Refusal("endless-sampler")
        return None

    def _refusal_of_state(self, count: int) -> Refusal | None:
        """torchdata's loader keeps a state for each worker."""
        state = vars(self.loader).get("next_iter_state")
        if not isinstance(state, dict):
            return None
        saved = len(state.get("_snapshot", {}).get("_worker_snapshots", ()))
        return None if saved == count else Refusal("saved-state", str(saved))

    def refusal_of_pinning(self) -> Refusal | None:
        return None if self.has_device() else Refusal("no-accelerator")
