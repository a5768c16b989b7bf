"""Keeps a loader Stoker's when Accelerate builds a new one from its attributes.

Scripts import Accelerate's functions by name, so wrapping those would miss some calls. But each of them reads the old
loader's `num_workers` and hands it to a constructor, so that value carries the old loader there.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from types import FrameType, ModuleType
from typing import Any, Callable, Literal, Protocol

import torch.utils.data.dataloader

from stoker._torch.resuming.progress import Progress

_Stock = torch.utils.data.dataloader.DataLoader
_MODULE = "accelerate.data_loader"
_OWN_DEFAULTS = {"on_error": "raise", "cache": None, "device": None, "dtype": None, "channels_last": False}


class _OwnLoader(Protocol):
    """What is needed here of `stoker.DataLoader`."""

    _progress: Progress

    @property
    def _workers_asked(self) -> int | Literal["auto"] | None: ...

    def load_state_dict(self, state: Mapping[str, object]) -> None: ...


class _Workers(int):
    loader: _OwnLoader
    make: Callable[..., _OwnLoader]
    is_for_prepare: bool

    def has_own_options(self) -> bool:
        differs = any(getattr(self.loader, name) != default for name, default in _OWN_DEFAULTS.items())
        return differs or self.loader._workers_asked == "auto"


def count_for(reader: FrameType | None, loader: _OwnLoader, count: int, make: Callable[..., _OwnLoader]) -> int:
    """`count` itself, unless the frame that reads it is about to make the loader again, which `make` then does."""
    while reader is not None and reader.f_globals.get("__name__") == _MODULE:
        if reader.f_code.co_name in ("prepare_data_loader", "skip_first_batches"):
            workers = _Workers(count)
            workers.make = make
            workers.loader, workers.is_for_prepare = loader, reader.f_code.co_name == "prepare_data_loader"
            if hasattr(sys.modules[_MODULE], "DataLoaderAdapter"):
                _patch(sys.modules[_MODULE])
                return workers
            if workers.has_own_options():
                raise RuntimeError("this Accelerate would drop stoker.DataLoader's own options: it takes 0.34 or later")
        reader = reader.f_back
    return count


class _MakesEitherLoader(type):
    def __call__(cls, *arguments: Any, **options: Any) -> _Stock[object] | _OwnLoader:
        workers = options.get("num_workers")
        if not isinstance(workers, _Workers):
            return _Stock(*arguments, **options)
        old = workers.loader
        own = {name: getattr(old, name) for name in _OWN_DEFAULTS}
        new = workers.make(*arguments, **{**options, **own, "num_workers": old._workers_asked})
        if workers.is_for_prepare:
            new.load_state_dict(old._progress.pending_state() or {})
        return new

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Stock)


class _Adapter(Protocol):
    """Accelerate's wrapper round a loader."""

    use_stateful_dataloader: bool
    base_dataloader: object
    dl_state_dict: object


def _patch(module: ModuleType) -> None:
    if isinstance(module.DataLoader, _MakesEitherLoader):
        return
    adapt, fetch = module.DataLoaderAdapter.__init__, module.DataLoaderDispatcher._fetch_batches

    @functools.wraps(adapt)
    def adapting(
        self: _Adapter, dataset: object, use_stateful_dataloader: bool = False, *rest: object, **options: object
    ) -> None:
        workers = options.get("num_workers")
        is_stokers = isinstance(workers, _Workers)
        # Stoker's loader has a state too, but only torchdata's asks the dataset for one, and so can make it seek.
        wants_torchdata = use_stateful_dataloader and hasattr(dataset, "state_dict")
        if isinstance(workers, _Workers) and wants_torchdata and not workers.has_own_options():
            is_stokers, options["num_workers"] = False, workers.loader._workers_asked or 0
        adapt(self, dataset, use_stateful_dataloader and not is_stokers, *rest, **options)
        self.use_stateful_dataloader = use_stateful_dataloader

    @functools.wraps(fetch)
    def fetching(self: _Adapter, *arguments: object, **options: object) -> object:
        """It takes a batch for each rank ahead of the loop, and corrects only torchdata's state for that."""
        loader = self.base_dataloader
        before = loader.state_dict() if hasattr(loader, "_progress") and hasattr(loader, "state_dict") else None
        batches = fetch(self, *arguments, **options)
        if before is not None:
            self.dl_state_dict = before
        return batches

    module.DataLoaderAdapter.__init__, module.DataLoaderDispatcher._fetch_batches = adapting, fetching
    vars(module)["DataLoader"] = _MakesEitherLoader("DataLoader", (), {})
