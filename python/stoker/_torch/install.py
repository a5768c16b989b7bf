"""`stoker.install()`: what `--fix` does, from inside the script, and a plan, statistics and a state for each loader."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Mapping
from typing import Callable

import torch.utils.data.dataloader
from torch.utils.data.dataloader import _BaseDataLoaderIter

from stoker._fetch import patches
from stoker._fetch.counts import Counts
from stoker._settings.applying import auto_workers_of
from stoker._torch import policy
from stoker._torch.fetch import hooks
from stoker._torch.iterators.additions import Additions
from stoker._torch.iterators.choice import stock_iterator
from stoker._torch.plan import Plan, make_plan
from stoker._torch.resuming.progress import Progress
from stoker._torch.stats import Meter, Stats

_Stock = torch.utils.data.dataloader.DataLoader

_installed = False
_loaders: weakref.WeakSet[_Stock[object]] = weakref.WeakSet()


class _Methods:
    """A loader's own, since trainers go by whether its class has them. It does not keep the loader's workers alive."""

    def __init__(self, loader: _Stock[object]) -> None:
        self.loader = weakref.ref(loader)
        _loaders.add(loader)
        _patch()

    def __reduce__(self) -> tuple[object, ...]:
        return _Methods, (self.loader(),)

    def _living_loader(self) -> _Stock[object]:
        loader = self.loader()
        if loader is None:
            raise ReferenceError("the loader that this method belongs to no longer exists")
        return loader

    def stats(self) -> Stats:
        loader = self._living_loader()
        return _additions_of(loader).meter.stats(loader.num_workers, vars(loader)["_stoker_counts"])

    def state_dict(self) -> dict[str, object]:
        loader = self._living_loader()
        return dict(_additions_of(loader).progress.save(loader, sys._getframe(1)))

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        loader = self._living_loader()
        _additions_of(loader).progress.load(loader, state, sys._getframe(1))
        loader._iterator = None


def _additions_of(loader: _Stock[object]) -> Additions:
    return Additions(vars(loader)["_meter"], vars(loader)["_progress"])


def _add_methods(loader: _Stock[object]) -> None:
    methods = _Methods(loader)
    vars(loader).update(_meter=Meter(), _progress=Progress(), _stoker_counts=Counts(), _stoker_methods=methods)
    vars(loader).update(stats=methods.stats, state_dict=methods.state_dict, load_state_dict=methods.load_state_dict)


def _init(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def init(self: _Stock[object], *arguments: object, **options: object) -> None:
        original(self, *arguments, **options)
        # A subclass may have names, or iterators, of its own. Its fetches are served all the same.
        if _installed and type(self) is _Stock:
            _add_methods(self)

    return init


def _get_iterator(
    original: Callable[[_Stock[object]], _BaseDataLoaderIter],
) -> Callable[[_Stock[object]], _BaseDataLoaderIter]:
    @functools.wraps(original)
    def get_iterator(self: _Stock[object]) -> _BaseDataLoaderIter:
        methods, auto = vars(self).get("_stoker_methods"), auto_workers_of(self)
        if methods is None and auto is None:
            return original(self)
        if methods is not None and methods.loader() is not self:  # It is a shallow copy.
            _add_methods(self)
        # `--fix` adds no attribute to a loader.
        additions = Additions(Meter(), Progress()) if methods is None else _additions_of(self)
        return stock_iterator(self, additions, auto, self.check_worker_number_rationality)

    return get_iterator


class _PlanGetter:
    """Not a property, which would keep a script from setting an attribute of that name."""

    def __get__(self, loader: _Stock[object] | None, owner: type) -> Plan:
        if loader is None or "_stoker_methods" not in vars(loader):
            raise AttributeError(f"{owner.__name__!r} object has no attribute 'plan'")
        return make_plan(loader, policy.for_epoch(loader), loader.num_workers, vars(loader)["_stoker_counts"])


def patch_iterators() -> None:
    """`--workers auto` needs this much too."""
    patches.beneath_probe(_Stock, "_get_iterator", _get_iterator)


def _patch() -> None:
    hooks.patch()
    patches.lasting(_Stock, "__init__", _init)
    patch_iterators()
    patches.lasting(_Stock, "plan", lambda _: _PlanGetter())


def install() -> None:
    """Makes Stoker work inside every PyTorch DataLoader from now on, as `stoker run --fix` does.

    Each loader keeps its class, its workers and its random draws, and gives the same batches. A plain DataLoader that
    is made afterwards also gets `plan`, `stats()`, `state_dict()` and `load_state_dict()`, which work as they do for
    `stoker.DataLoader`. Calling it again does nothing.
    """
    global _installed
    _patch()
    hooks.serve_all("install")
    _installed = True


def uninstall() -> None:
    """Undoes `install()` for the loaders that are made from now on.

    A plain DataLoader that was made in between keeps its methods and its speed. Calling it again does nothing.
    """
    global _installed
    _installed = False
    if hooks.stop_serving_all("install") and not _loaders:
        patches.undo_all()
