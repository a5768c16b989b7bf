"""A stand-in for a dataset that shares its data, but keeps to itself whatever it opens."""

from __future__ import annotations

import copy
import sys
import types
from typing import Any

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
_never_freed: list[Any] = []


def _is_shared(thing: Any) -> bool:
    data = (getattr(sys.modules[module], name) for module in _DATA if module in sys.modules for name in _DATA[module])
    return isinstance(thing, (*_CODE, *data))


def twin_of(thing: Any, twins: dict[int, Any] | None = None, depth: int = 0) -> Any:
    """Workers that are forked from a dataset with an open file share its offset, and read each other's bytes."""
    twins = {} if twins is None else twins
    if id(thing) in twins or depth > _DEEPEST or _is_shared(thing):
        return twins.get(id(thing), thing)
    is_container = isinstance(thing, (list, dict))
    if not (is_container or hasattr(thing, "__dict__")):
        return thing
    try:
        twin = twins[id(thing)] = copy.copy(thing)
    except Exception:  # An open file, a connection or a lock.
        return thing
    if twin is thing:
        return thing
    if hasattr(type(twin), "__del__"):
        _never_freed.append(twin)
    fields = twin if is_container else vars(twin)
    if len(fields) <= _LONGEST_CONTAINER:
        for key in range(len(fields)) if isinstance(fields, list) else list(fields):
            fields[key] = twin_of(fields[key], twins, depth + 1)
    return twin
