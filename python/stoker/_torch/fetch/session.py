"""What one iterator's fetches share in one process, and what happens round each of them."""

from __future__ import annotations

import _thread
import contextlib
import multiprocessing.util
import signal
import threading
import time
from collections.abc import Iterator
from typing import Callable

import torch
from torch.utils.data._utils.fetch import _BaseDatasetFetcher

from stoker._fetch.blocks import Lender
from stoker._fetch.cache import Cache
from stoker._fetch.counts import Counts
from stoker._tensors import pool
from stoker._tensors.collating import BatchScope, has_torch_modes
from stoker._tensors.rows import Rows
from stoker._torch import policy
from stoker._torch.keys import listed
from stoker._torch.tensor_source import Tensors, stacks_tensors
from stoker._torch.transport import parcel
from stoker._torch.transport.own_collates import allocating_in_blocks

# After this many fetches in a row with nothing for Stoker to do, it looks at only one in so many.
_MOST_IDLE_FETCHES = 4
_ONE_IN = 64
_LARGE_BATCH_BYTES = 1 << 20
_IDLE_SECONDS = 2.0
_sleep, _now = time.sleep, time.monotonic  # Bound now, since tests replace them.


class Session:
    def __init__(self, threads: int, sends_batches: bool, cache: Cache | None) -> None:
        self.scope = BatchScope(threads, None if cache is None else cache.pixels)
        self.scope.lender = Lender() if sends_batches else None
        self.fetches_to_skip = 0
        self.busy = threading.Lock()
        self._rows = Rows(self.scope.empty_batch)
        self._idle_fetches = 0
        self._sent_tensors = False
        self._last_fetch = 0.0
        self._last_batch: float | None = None

    def fetch(self, fetcher: _BaseDatasetFetcher, indices: object, original: Callable[..., object]) -> object:
        scope, now = self.scope, _now()
        if scope.lender is not None and self._last_batch is not None:
            scope.lender.has_time = now - self._last_batch > self._last_batch - self._last_fetch
        self._last_fetch = now
        with scope, allocating_in_blocks(scope, self._rows):
            batch = _known_batch(fetcher, indices, scope)
            if batch is not NotImplemented:
                return batch
            with self._making_rows(fetcher):
                return original(fetcher, indices)

    @contextlib.contextmanager
    def _making_rows(self, fetcher: _BaseDatasetFetcher) -> Iterator[None]:
        rows, collate = self._rows, fetcher.collate_fn
        if rows.is_off or not fetcher.auto_collation or not stacks_tensors(collate):
            yield
            return

        def collate_rows(samples: object) -> object:
            rows.is_collating = True
            return collate(samples)

        self.scope.rows, fetcher.collate_fn = rows, collate_rows
        try:
            yield
        finally:
            self.scope.rows, fetcher.collate_fn, rows.is_collating = None, collate, False
            rows.end_fetch()

    def take_counts(self) -> Counts | None:
        counts = self.scope.counts
        if not counts:
            self._idle_fetches += 1
            self.fetches_to_skip = _ONE_IN if self._idle_fetches >= _MOST_IDLE_FETCHES and not self._sent_tensors else 0
            return None
        self._idle_fetches, self.scope.counts = 0, Counts()
        return counts

    def pack(self, box: list[object]) -> parcel.Parcel | None:
        lender = self.scope.lender
        assert lender is not None
        packed = parcel.pack(box, lender)
        self._sent_tensors = packed is not None and packed.has_tensors
        if packed is not None and packed.largest_copied >= _LARGE_BATCH_BYTES:
            least = self.scope.least_block_bytes or packed.largest_copied
            self.scope.least_block_bytes = min(least, packed.largest_copied // 2)
        if self._last_batch is None and packed is not None and packed.nbytes >= _LARGE_BATCH_BYTES:
            self._watch_for_idleness(lender)
        if self._last_batch is not None:
            self._last_batch = _now()
        return packed

    def _watch_for_idleness(self, lender: Lender) -> None:
        """A worker that outlives its epoch gives its memory back."""

        def watch() -> None:
            while True:
                _sleep(_IDLE_SECONDS / 2)
                with self.busy:
                    if _now() - (self._last_batch or 0) > _IDLE_SECONDS:
                        lender.rest()
                        pool.clear()

        self._last_batch = _now()
        multiprocessing.util.Finalize(None, lender.close, exitpriority=0)  # A forked worker runs no atexit handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))  # The thread inherits it.
        try:
            with contextlib.suppress(RuntimeError):
                _thread.start_new_thread(watch, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _known_batch(fetcher: _BaseDatasetFetcher, indices: object, scope: BatchScope) -> object:
    if fetcher.auto_collation and type(indices) not in (list, tuple, range):
        return NotImplemented
    source = policy.for_fetch(fetcher.dataset, fetcher.auto_collation, scope).source
    if source is None:
        return NotImplemented
    if isinstance(source, Tensors):
        return _gather(source, listed(indices), scope) if stacks_tensors(fetcher.collate_fn) else NotImplemented
    from stoker._torch.fetch.known_batch import make_batch

    return make_batch(source, indices, fetcher.auto_collation, fetcher.collate_fn, scope)


def _gather(source: Tensors, indices: list[int], scope: BatchScope) -> object:
    columns = source.dataset.tensors
    # With a side of 1, or another layout, the strides of a stack are torch's to decide.
    plain = all(
        each.is_cpu
        and not (each.requires_grad or each.is_quantized)
        and each.stride() == pool.planar_strides(each.shape)
        for each in columns
    )
    if not plain or not indices or not columns or has_torch_modes() or len({len(each) for each in columns}) > 1:
        return NotImplemented
    try:
        rows = source.rows(indices)
    except (TypeError, IndexError):
        return NotImplemented
    scope.counts.ran("TensorDataset", len(indices))
    return [
        torch.index_select(each, 0, rows, out=scope.empty_batch((len(rows), *each.shape[1:]), each.dtype))
        for each in columns
    ]
