"""`stoker.install()`: every plain DataLoader that is made meanwhile is Stoker's."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch.utils.data.dataloader

from stoker._torch.dataloader import adopt, default_sampler

_Stock = torch.utils.data.dataloader.DataLoader
_ARGUMENT_NAMES = list(inspect.signature(_Stock.__init__).parameters)[1:]

_wrapped = False
_installed = False


def _wrap_constructor() -> None:
    """The class stays the same object, so earlier imports of it and `isinstance` checks go on working."""
    stock_init = _Stock.__init__

    @functools.wraps(stock_init)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        # A subclass may rely on torch's private attributes, so it is left alone.
        if not _installed or type(self) is not _Stock:
            stock_init(self, *arguments, **options)
            return
        given = {**dict(zip(_ARGUMENT_NAMES, arguments)), **options}
        sampler = None
        if given.get("sampler") is None and given.get("batch_sampler") is None:
            sampler = default_sampler(given.get("dataset"), given.get("shuffle"), given.get("generator"))
        if sampler is None:
            stock_init(self, *arguments, **options)
        else:
            stock_init(self, **{**given, "sampler": sampler, "shuffle": None})
        loader: Any = self
        adopt(loader)
        if "num_workers" not in given and loader.timeout == 0:
            loader.num_workers = None
            loader._plan_epoch()

    _Stock.__init__ = init  # type: ignore[method-assign]


def install() -> None:
    """From now on, `torch.utils.data.DataLoader(...)` makes a `stoker.DataLoader`. Calling it again does nothing."""
    global _wrapped, _installed
    # The wrapper is never taken off: another library may have wrapped it in turn.
    if not _wrapped:
        _wrap_constructor()
    _wrapped = _installed = True


def uninstall() -> None:
    """Loaders that are made from now on are torch's again. Those made before stay Stoker's."""
    global _installed
    _installed = False
