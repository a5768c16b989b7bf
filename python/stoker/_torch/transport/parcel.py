"""A worker's batch, of any type, pickled apart from its tensors' memory.

Only storages are handled here. Types, views, strides and shared references go through torch's own pickling.
"""

from __future__ import annotations

import ctypes
import io
import pickle
import threading
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch

import stoker._engine._core as core
from stoker._fetch.blocks import LEAST_BYTES, Borrower, Lender, Loan
from stoker._probe.signals import raise_if_from_handler
from stoker._tensors.storages import storage_on

_opening = threading.local()


def _storage_at(place: int) -> torch.UntypedStorage:
    storage: torch.UntypedStorage = _opening.storages[place]
    return storage


def _may_have_other_users(storage: torch.UntypedStorage) -> bool:
    """PyTorch 2.1 cannot count them."""
    return not hasattr(torch._C, "_storage_Use_Count") or torch._C._storage_Use_Count(storage._cdata) > 1


class Parcel:
    """It takes the batch out of `box`, to see which storages nothing else in the worker holds."""

    def __init__(self, box: list[object], lender: Lender) -> None:
        self._pickled, storages = _pickle(box[0])
        box.clear()
        self.nbytes = len(self._pickled) + sum(storage.nbytes() for storage in storages)
        self.largest_copied = 0  # The size of the largest storage that was not made in a block.
        self._parts = [self._pack(storage, lender) for storage in storages]
        self.has_tensors = bool(storages)
        self.stock_bytes = sum(part.nbytes() for part in self._parts if isinstance(part, torch.UntypedStorage))

    def _pack(self, storage: torch.UntypedStorage, lender: Lender) -> Loan | bytes | torch.UntypedStorage:
        nbytes = storage.nbytes()
        block = lender.block_at(storage.data_ptr()) if nbytes >= LEAST_BYTES else None
        if block is None:
            self.largest_copied = max(self.largest_copied, nbytes)
            # Stock moves it to shared memory once and for all, after which each side sees the other's writes.
            if _may_have_other_users(storage) or storage.is_shared():
                return storage
            if nbytes < LEAST_BYTES:
                return ctypes.string_at(storage.data_ptr(), nbytes)
            copy = lender.allocate(nbytes, to_lend_now=True)
            if copy is None:
                return storage
            core.concatenate([storage.data_ptr()], nbytes, copy.ctypes.data)
            block = lender.block_at(copy.ctypes.data)
        try:
            return storage if block is None else block.lend(nbytes)
        except OSError:  # There is no socket to pass a descriptor through.
            return storage

    def open(self, borrower: Borrower) -> object:
        outer = getattr(_opening, "storages", None)
        _opening.storages = [_unpack(part, borrower) for part in self._parts]
        try:
            return pickle.loads(self._pickled)
        finally:
            _opening.storages = outer


def _unpack(part: Loan | bytes | torch.UntypedStorage, borrower: Borrower) -> torch.UntypedStorage:
    if isinstance(part, Loan):
        return storage_on(borrower.receive(part))
    if not isinstance(part, bytes):
        return part
    # Aligned by torch, since a BLAS may round differently at another alignment.
    memory = torch.empty(len(part), dtype=torch.uint8, device="cpu").numpy()
    memory[:] = np.frombuffer(part, np.uint8)
    return storage_on(memory)


def _pickle(batch: object) -> tuple[bytes, list[torch.UntypedStorage]]:
    storages: list[torch.UntypedStorage] = []
    places: dict[int, int] = {}
    file = io.BytesIO()
    pickler = ForkingPickler(file)
    reducers: Any = pickler.dispatch_table
    as_stock = reducers[torch.UntypedStorage]

    def reduce(storage: torch.UntypedStorage) -> object:
        if storage.device.type != "cpu":
            return as_stock(storage)
        if storage._cdata not in places:
            places[storage._cdata] = len(storages)
            storages.append(storage)
        return _storage_at, (places[storage._cdata],)

    reducers[torch.UntypedStorage] = reduce
    pickler.dump(batch)
    return file.getvalue(), storages


def pack(box: list[object], lender: Lender) -> Parcel | None:
    """None, with the batch still in its box, if it cannot be pickled: the queue then fails in its own way."""
    try:
        return Parcel(box, lender)
    except Exception as error:
        raise_if_from_handler(error)
        if not box:
            raise
        return None
