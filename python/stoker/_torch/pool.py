"""Ordinary tensors whose memory has been used before, since fresh pages cost a fault each."""

from __future__ import annotations

import math
import os
import sys
import threading

import torch

# malloc reuses what is smaller.
_LEAST_BYTES = 128 << 10
_MOST_SIZES = 8
_MOST_STORAGES = 1024
_MOST_BYTES_OF_A_SIZE = 1 << 30


class _Shelf:
    """Storages of one size. One is free again when no tensor, array or name refers to it."""

    def __init__(self, nbytes: int) -> None:
        self._nbytes = nbytes
        self._most = max(4, min(_MOST_STORAGES, _MOST_BYTES_OF_A_SIZE // nbytes))
        self._free: list[tuple[torch.UntypedStorage, int]] = []
        self._lent: list[tuple[torch.UntypedStorage, int]] = []

    def take(self) -> torch.UntypedStorage:
        if not self._free:
            lent, self._lent = self._lent[-self._most :], []
            for entry in lent:
                if torch._C._storage_Use_Count(entry[0]._cdata) > 1 or sys.getrefcount(entry[0]) > 2:
                    self._lent.append(entry)
                elif entry[0].data_ptr() == entry[1] and entry[0].nbytes() == self._nbytes and entry[0].resizable():
                    self._free.append(entry)  # Unless it was moved to shared memory, resized or lent to NumPy.
        if self._free:
            entry = self._free.pop()
        else:
            storage = torch.UntypedStorage(self._nbytes, device="cpu")
            entry = storage, storage.data_ptr()
        self._lent.append(entry)
        return entry[0]


_lock = threading.RLock()
_shelves: dict[int, _Shelf] = {}
_CAN_REUSE = hasattr(torch._C, "_storage_Use_Count") and hasattr(torch.UntypedStorage, "resizable")


def planar_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def empty(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """`strides` leave no gaps."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < _LEAST_BYTES or not _CAN_REUSE:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    with _lock:
        shelf = _shelves[nbytes] = _shelves.pop(nbytes, None) or _Shelf(nbytes)
        if len(_shelves) > _MOST_SIZES:
            del _shelves[next(iter(_shelves))]
        return torch.empty(0, dtype=dtype, device="cpu").set_(shelf.take(), 0, shape, strides)


def clear() -> None:
    """Tensors that are alive keep their memory."""
    global _shelves
    _shelves = {}


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    clear()


os.register_at_fork(after_in_child=_after_fork)
