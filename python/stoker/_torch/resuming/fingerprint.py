"""Tells whether an IterableDataset, which has no indices, gives the same batches again."""

from __future__ import annotations

import collections
import contextlib
import itertools
import types
import zlib
from collections.abc import Iterable

import numpy as np
import torch

# This runs for every batch, so it only looks at a sample of a large one.
_MOST_PARTS = 256
_MOST_VALUES = 1024


def _stride(length: int) -> int:
    return length // _MOST_VALUES | 1  # Odd, so that it does not keep to one column.


def _bytes_of(part: object) -> bytes:
    if isinstance(part, torch.Tensor):
        if not part.is_cpu:  # Reading it would wait for the card.
            return b""
        with contextlib.suppress(RuntimeError, TypeError):  # Not every layout and type can be read so.
            places = torch.arange(0, part.numel(), _stride(part.numel()), device="cpu")
            return part.detach().take(places).view(torch.uint8).numpy().tobytes()
    elif isinstance(part, np.ndarray):
        return b"" if part.dtype.hasobject else part.flat[:: _stride(part.size)].tobytes()
    elif isinstance(part, (str, bytes)):
        return ascii(part[:: _stride(len(part))]).encode()
    elif isinstance(part, (int, float, np.generic)):
        return str(part).encode()
    return b""


def _inside(part: object) -> Iterable[object]:
    if isinstance(part, dict):
        return part.values()
    if isinstance(part, (list, tuple)):
        return part
    if isinstance(part, np.ndarray) and part.dtype.hasobject:
        return part.flat
    is_data = not isinstance(part, (torch.Tensor, type, types.ModuleType))
    return getattr(part, "__dict__", {}).values() if is_data else ()


def fingerprint(batch: object) -> int:
    checksum, parts = 0, collections.deque([batch])
    for _ in range(_MOST_PARTS):
        if not parts:
            break
        part = parts.popleft()
        checksum = zlib.crc32(_bytes_of(part), checksum)
        parts += itertools.islice(_inside(part), _MOST_PARTS // 8)
    return checksum
