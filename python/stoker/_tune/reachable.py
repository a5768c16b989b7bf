"""A bounded walk over what a user's object holds."""

from __future__ import annotations

import collections
import functools
import sys
import types
from collections.abc import Iterator

import torch

_MOST_OBJECTS = 2000
_LARGEST_CONTAINER = 32


def reachable(dataset: object) -> Iterator[object]:
    """The objects that a dataset holds or that its functions name, nearest first, without walking its samples."""
    queue = collections.deque([dataset])
    seen: set[int] = set()
    while queue and len(seen) < _MOST_OBJECTS:
        thing = queue.popleft()
        if id(thing) in seen or isinstance(thing, (str, bytes, int, float, type, type(sys), torch.Tensor)):
            continue
        seen.add(id(thing))
        yield thing
        if isinstance(thing, (list, tuple, dict)):
            if len(thing) <= _LARGEST_CONTAINER:
                queue += thing.values() if isinstance(thing, dict) else thing
        elif isinstance(thing, functools.partial):
            queue += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, types.FunctionType):
            if not (thing.__module__ or "").startswith(("torch", "PIL", "numpy", "stoker")):
                queue += [thing.__globals__.get(name) for name in thing.__code__.co_names]
                queue += [cell.cell_contents for cell in thing.__closure__ or () if "empty" not in repr(cell)]
        elif type(thing).__module__ == "stoker._compile":  # By name, since that module needs Pillow.
            queue.append(getattr(thing, "original", None))
        else:
            queue += getattr(thing, "__dict__", {}).values()
            queue += [getattr(type(thing), name, None) for name in ("__getitem__", "__iter__", "__call__")]
