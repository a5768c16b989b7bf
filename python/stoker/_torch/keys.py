"""A sampler's indices as numbers, which key random draws and go into checksums."""

from __future__ import annotations

import array
import operator
import zlib
from typing import Any


def _number(index: Any) -> int:
    """The same in every process, which `hash` is not."""
    index = index.tolist() if hasattr(index, "tolist") else index
    if isinstance(index, (list, tuple)):
        return zlib.crc32(numbers_of(index))
    if isinstance(index, dict):
        return zlib.crc32(numbers_of(list(index.items())))
    if hasattr(index, "__index__"):
        return (operator.index(index) + 2**63) % 2**64 - 2**63
    return zlib.crc32(ascii(index).encode()) if isinstance(index, (str, bytes, float, slice, range)) else 0


def numbers_of(indices: Any) -> array.array[int]:
    """One for each index. A whole number stands for itself."""
    indices = indices.tolist() if hasattr(indices, "tolist") else list(indices)
    try:
        return array.array("q", indices)
    except (TypeError, OverflowError):
        return array.array("q", map(_number, indices))
