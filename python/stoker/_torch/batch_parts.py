"""The tensors and other things inside a batch's containers."""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Mapping, MutableMapping
from typing import Callable

import torch


def _fields(value: object) -> Mapping[object, object] | None:
    """What a container holds, by key, place or name. None for anything else."""
    # A type with its own `to` knows what belongs on a device: a PackedSequence keeps its sizes on the host.
    if isinstance(value, torch.Tensor) or (hasattr(type(value), "to") and not isinstance(value, collections.UserDict)):
        return None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def parts_of(batch: object) -> list[object]:
    """In order, without the numbers and strings."""
    if batch is None or isinstance(batch, (str, bytes, int, float)):
        return []
    fields = _fields(batch)
    return [batch] if fields is None else [part for value in fields.values() for part in parts_of(value)]


def with_parts(batch: object, replace: Callable[[object], object]) -> object:
    """The same containers round what `replace` makes of each part. The batch itself is left as it is."""
    if batch is None or isinstance(batch, (str, bytes, int, float)):
        return batch
    fields = _fields(batch)
    if fields is None:
        return replace(batch)
    changed = {key: new for key, old in fields.items() if (new := with_parts(old, replace)) is not old}
    if not changed:
        return batch
    if isinstance(batch, tuple):
        values = {**fields, **changed}.values()
        make: Callable[..., object] = type(batch)
        return make(*values) if hasattr(batch, "_fields") else make(values)
    if isinstance(batch, Mapping) and not isinstance(batch, MutableMapping):
        return {**batch, **changed}
    rebuilt = copy.copy(batch)
    for key, value in changed.items():
        if isinstance(rebuilt, (list, MutableMapping)):
            rebuilt[key] = value  # type: ignore[call-overload]  # A list's keys are its places.
        else:
            object.__setattr__(rebuilt, str(key), value)  # The dataclass may be frozen.
    return rebuilt
