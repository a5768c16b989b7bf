"""Puts back what a dataset's code keeps outside the dataset: in globals, on its class, or in an `lru_cache`."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any, Callable

import torch

from stoker._torch.snapshot.contents import refiller
from stoker._torch.snapshot.discovery import is_a, is_users, named_by, names_in
from stoker._tune.reachable import reachable

_ABSENT = object()


def _rebind(owner: Any, name: str, value: Any) -> None:
    """`owner` is a class, or a module's globals."""
    is_class = isinstance(owner, type)
    if (vars(owner) if is_class else owner).get(name, _ABSENT) is value:
        return
    if value is _ABSENT:
        delattr(owner, name) if is_class else owner.pop(name)
    else:
        setattr(owner, name, value) if is_class else owner.update({name: value})


def _restorers(owner: Any, names: tuple[str, ...]) -> Iterator[Callable[[], object]]:
    for name in names:
        value = (vars(owner) if isinstance(owner, type) else owner).get(name, _ABSENT)
        yield functools.partial(_rebind, owner, name, value)
        if type(value) in (dict, list):
            yield refiller(value)
        elif is_a(value, functools._lru_cache_wrapper) and not value.cache_info().currsize:
            yield value.cache_clear


@contextlib.contextmanager
def globals_kept(dataset: Any) -> Iterator[None]:
    """Workers that are forked later would share a file that was left open there, and read each other's bytes."""
    parts = [dataset, *(each for each in reachable(dataset) if is_a(each, torch.utils.data.Dataset))]
    with contextlib.ExitStack() as stack:
        for part in parts:
            methods = [getattr(part, name, None) for name in ("__getitem__", "__getitems__", "__iter__")]
            named = (each for _, each in named_by(methods))
            for function in {each for each in named if is_a(each, types.FunctionType) and is_users(each)}:
                for owner in (function.__globals__, *filter(is_users, type(part).__mro__)):
                    for restore in _restorers(owner, names_in(function.__code__)):
                        stack.callback(restore)
        yield
