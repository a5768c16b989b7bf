"""A sampler's indices as numbers, which key random draws and go into checksums."""

from __future__ import annotations

import array
import operator
import zlib
from collections.abc import Iterable


def _number(index: object) -> int:
    """The same in every process, which `hash` is not."""
    index = index.tolist() if hasattr(index, "tolist") else index
    if isinstance(index, (list, tuple)):
        return zlib.crc32(numbers_of(index))
    if isinstance(index, dict):
        return zlib.crc32(numbers_of(list(index.items())))
    if hasattr(index, "__index__"):
        return (operator.index(index) + 2**63) % 2**64 - 2**63
    return zlib.crc32(ascii(index).encode()) if isinstance(index, (str, bytes, float, slice, range)) else 0


def numbers_of(indices: Iterable[object]) -> array.array[int]:
    """One for each index. A whole number stands for itself."""
    plain = indices.tolist() if hasattr(indices, "tolist") else listed(indices)
    try:
        return array.array("q", plain)
    except (TypeError, OverflowError):
        return array.array("q", map(_number, plain))


def listed(indices: object, is_batched: bool = True) -> list[int]:
    """What a sampler gave for one fetch, as a new list. An index that is no whole number fails where it is used."""
    return list(indices) if is_batched else [indices]  # type: ignore[call-overload,list-item]
