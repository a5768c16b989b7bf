"""Ordinary tensors whose memory has been used before, since fresh pages cost a fault each."""

from __future__ import annotations

import math
import os
import sys
import threading
from typing import NamedTuple

import torch

import stoker._engine._core as core

# malloc reuses what is smaller.
_LEAST_BYTES = 96 << 10
_MOST_STORAGES = 1024
_MOST_BYTES = 2 << 30
_CAN_REUSE = hasattr(torch._C, "_storage_Use_Count") and hasattr(torch.UntypedStorage, "resizable")


class _Entry(NamedTuple):
    storage: torch.UntypedStorage
    address: int
    nbytes: int


class _Pool:
    """A storage is free again when no tensor, array or name refers to it. It holds no more than was once in use."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._free: list[_Entry] = []
        self._lent: list[_Entry] = []
        self._lent_bytes = 0

    def take(self, nbytes: int) -> torch.UntypedStorage:
        entry = self._take_free(nbytes)
        if entry is None:
            self._collect()
            entry = self._take_free(nbytes) or self._allocate(nbytes)
        self._lent.append(entry)
        self._lent_bytes += entry.nbytes
        while len(self._lent) > _MOST_STORAGES or self._lent_bytes > _MOST_BYTES:  # The script keeps them.
            self._lent_bytes -= self._lent.pop(0).nbytes
        return entry.storage if entry.nbytes == nbytes else entry.storage[:nbytes]

    def _take_free(self, nbytes: int) -> _Entry | None:
        """The latest of that size, or else the smallest that is not much larger."""
        best = None
        for at in range(len(self._free) - 1, -1, -1):
            size = self._free[at].nbytes
            if size == nbytes:
                return self._free.pop(at)
            if nbytes < size <= 4 * nbytes and (best is None or size < self._free[best].nbytes):
                best = at
        return None if best is None else self._free.pop(best)

    def _collect(self) -> None:
        lent, self._lent = self._lent, []
        for entry in lent:
            if torch._C._storage_Use_Count(entry.storage._cdata) > 1 or sys.getrefcount(entry.storage) > 2:
                self._lent.append(entry)
                continue
            self._lent_bytes -= entry.nbytes
            # It may have been moved to shared memory, resized, or lent to NumPy.
            if (entry.storage.data_ptr(), entry.storage.nbytes()) == entry[1:] and entry.storage.resizable():
                self._free.append(entry)

    def _allocate(self, nbytes: int) -> _Entry:
        outgrown = [at for at, entry in enumerate(self._free) if nbytes // 4 <= entry.nbytes < nbytes]
        if outgrown or len(self._free) > _MOST_STORAGES:
            del self._free[outgrown[0] if outgrown else 0]
        storage = torch.UntypedStorage(nbytes, device="cpu")
        return _Entry(storage, storage.data_ptr(), nbytes)


_pool = _Pool()


def planar_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def empty(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """`strides` leave no gaps."""
    nbytes, pool = math.prod(shape) * dtype.itemsize, _pool
    if nbytes < _LEAST_BYTES or not _CAN_REUSE:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    with pool.lock:
        return torch.empty(0, dtype=dtype, device="cpu").set_(pool.take(nbytes), 0, shape, strides)


def clear() -> None:
    """Tensors that are alive keep their memory."""
    global _pool
    _pool = _Pool()
    core.free_idle_arrays()


os.register_at_fork(after_in_child=clear)
