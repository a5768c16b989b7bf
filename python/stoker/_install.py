"""`stoker.install()`: every plain DataLoader that is made meanwhile is Stoker's."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch.utils.data.dataloader

from stoker._loader.dataloader import adopt

_Stock = torch.utils.data.dataloader.DataLoader
_NUM_WORKERS_PLACE = list(inspect.signature(_Stock.__init__).parameters).index("num_workers") - 1

_wrapped = False
_installed = False


def _wrap_constructor() -> None:
    """The class stays the same object, so earlier imports of it and `isinstance` checks go on working."""
    stock_init = _Stock.__init__

    @functools.wraps(stock_init)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        stock_init(self, *arguments, **options)
        # A subclass may rely on torch's private attributes, so it is left alone.
        if _installed and type(self) is _Stock:
            adopt(self)
            if len(arguments) <= _NUM_WORKERS_PLACE and "num_workers" not in options and self.timeout == 0:
                self.num_workers = None  # type: ignore[assignment]
                self._plan_epoch()  # type: ignore[attr-defined]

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
