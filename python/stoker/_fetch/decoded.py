"""What a library's own decoder made of a file, kept in the cache as bytes."""

from __future__ import annotations

import os
import time

import numpy as np

import stoker._engine._core as core
from stoker._fetch.counts import Counts

_MOST_BYTES = 1 << 28
# Files are stamped by the kernel's tick, or on some file systems to two seconds.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 3_000_000_000
_now_ns = time.time_ns  # Bound now, since tests replace it.


class Decoded:
    """`decoding` is all else that the result depends on."""

    def __init__(self, cache: core.PixelCache, file: bytes, *decoding: object) -> None:
        self._cache, self._key = cache, core.PixelCache.key_of(file, repr(decoding))

    def read(self, counts: Counts) -> bytes | None:
        kept = self._cache.read_planes(self._key)
        counts.looked_up(1, kept is not None)
        return kept

    def has_room_for(self, size: int) -> bool:
        return size <= _MOST_BYTES and self._cache.has_room_for(size)

    def keep(self, header: bytes, pixels: bytes | memoryview) -> None:
        self._cache.keep(self._key, np.frombuffer(b"".join((header, pixels)), np.uint8).reshape(1, -1, 1))


def stamp_of(file: int | str | os.PathLike[str]) -> object:
    """Of a path or a descriptor. Two are equal only if nothing changed in between, not even for a moment."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return object()
    changed = status.st_ctime_ns
    is_fresh = abs(_now_ns() - changed) < (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS)
    return object() if is_fresh else (status.st_ino, status.st_size, changed, status.st_mtime_ns)
