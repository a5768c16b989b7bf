"""A stand-in for a dataset that shares its data, but keeps to itself whatever it opens."""

from __future__ import annotations

import copy
import sys
import types
from typing import TypeVar, cast

T = TypeVar("T")

_DEEPEST = 8
_LONGEST_CONTAINER = 256  # Beyond that, it holds samples.
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType)
_DATA = {
    "numpy": ["ndarray"],
    "torch": ["Tensor"],
    "torch.nn": ["Module"],
    "paddle": ["Tensor"],
    "paddle.nn": ["Layer"],
}

# Their `__del__` might close a file that the original had opened already.
_never_freed: list[object] = []


def _is_shared(thing: object) -> bool:
    data = (getattr(sys.modules[module], name) for module in _DATA if module in sys.modules for name in _DATA[module])
    return isinstance(thing, (*_CODE, *data))


def private_copy(thing: T, copies: dict[int, object] | None = None, depth: int = 0) -> T:
    """Workers that are forked from a dataset with an open file share its offset, and read each other's bytes."""
    copies = {} if copies is None else copies
    if id(thing) in copies or depth > _DEEPEST or _is_shared(thing):
        return cast("T", copies.get(id(thing), thing))
    is_container = isinstance(thing, (list, dict))
    if not (is_container or hasattr(thing, "__dict__")):
        return thing
    try:
        copied = copies[id(thing)] = copy.copy(thing)
    except Exception:  # An open file, a connection or a lock.
        return thing
    if copied is thing:
        return thing
    if hasattr(type(copied), "__del__"):
        _never_freed.append(copied)
    fields = copied if isinstance(copied, (list, dict)) else vars(copied)
    if len(fields) > _LONGEST_CONTAINER:
        return copied
    if isinstance(fields, list):
        for place in range(len(fields)):
            fields[place] = private_copy(fields[place], copies, depth + 1)
    else:
        for key in list(fields):
            fields[key] = private_copy(fields[key], copies, depth + 1)
    return copied
