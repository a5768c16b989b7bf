"""Puts back what a dataset's code keeps outside the dataset: in globals, on its class, or in an `lru_cache`."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Callable

import torch

from stoker._reach import is_a
from stoker._torch.snapshot.contents import refiller
from stoker._torch.snapshot.discovery import is_users, named_by, names_in
from stoker._tune.reachable import reachable

_ABSENT = object()


def _look_up(owner: type | dict[str, object], name: str) -> object:
    """`owner` is a class, or a module's globals."""
    return (vars(owner) if isinstance(owner, type) else owner).get(name, _ABSENT)


def _rebind(owner: type | dict[str, object], name: str, value: object) -> None:
    if _look_up(owner, name) is value:
        return
    if value is _ABSENT:
        delattr(owner, name) if isinstance(owner, type) else owner.pop(name)
    else:
        setattr(owner, name, value) if isinstance(owner, type) else owner.update({name: value})


def _restorers(owner: type | dict[str, object], names: tuple[str, ...]) -> Iterator[Callable[[], object]]:
    for name in names:
        value = _look_up(owner, name)
        yield functools.partial(_rebind, owner, name, value)
        if type(value) is dict or type(value) is list:
            yield refiller(value)
        elif is_a(value, functools._lru_cache_wrapper) and not value.cache_info().currsize:
            yield value.cache_clear


@contextlib.contextmanager
def globals_kept(dataset: object) -> Iterator[None]:
    """Workers that are forked later would share a file that was left open there, and read each other's bytes."""
    parts = [dataset, *(each for each in reachable(dataset) if is_a(each, torch.utils.data.Dataset))]
    with contextlib.ExitStack() as stack:
        for part in parts:
            methods = [getattr(part, name, None) for name in ("__getitem__", "__getitems__", "__iter__")]
            named = (each for _, each in named_by(methods))
            for function in {each for each in named if is_a(each, types.FunctionType) and is_users(each)}:
                owners: list[type | dict[str, object]] = [function.__globals__, *filter(is_users, type(part).__mro__)]
                for owner in owners:
                    for restore in _restorers(owner, names_in(function.__code__)):
                        stack.callback(restore)
        yield
