"""One rank's measurements of its loader under one set of options."""

from __future__ import annotations

import contextlib
import gc
import itertools
import multiprocessing
import os
import sys
import time
import traceback
from typing import NamedTuple, cast

from stoker._fetch.cache import Cache
from stoker._settings.arguments import FrameworkLoader
from stoker._tune.timing import ContinuingSampler, Epochs, LoaderFailedError, Timing, time_batches
from stoker._tune.trying.batches import bytes_in, checksum_of, samples_in
from stoker._tune.trying.cache_size import Filling
from stoker._tune.trying.subject import BaseSubject, Options


class Reading(NamedTuple):
    rate: float = 0
    start_share: float = 0  # Of an epoch's time, at most: what starting its workers takes.
    batch_seconds: float = 0
    busy_cores: float = 0
    memory_bytes: int | None = None
    batch_bytes: int = 0
    native_calls: int = 0
    error: str = ""


def _read_each_process(file: str) -> list[str]:
    texts = []
    for pid in (os.getpid(), *(child.pid for child in multiprocessing.active_children())):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/{file}", errors="replace") as opened:
            texts.append(opened.read())
    return texts


def _cpu_seconds() -> float:
    """Of this process and its workers, with those that have ended."""
    ticks = sum(int(field) for text in _read_each_process("stat") for field in text.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def _memory_bytes() -> int | None:
    """A page that this process and its workers share counts once."""
    lines = [line for text in _read_each_process("smaps_rollup") for line in text.splitlines()]
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:")) or None


class Meter:
    def __init__(self, subject: BaseSubject) -> None:
        self._subject = subject
        # A row with --cache goes round and round the batches that filled it, as a later epoch would find them.
        self._cache: Cache | None = None
        self._cached_batches: list[object] = []

    def _fixed_if(
        self, fix: bool, stand_in: FrameworkLoader, options: Options
    ) -> contextlib.AbstractContextManager[object]:
        cache = self._cache if options.cache_bytes else None
        return self._subject.under_fix(stand_in, cache) if fix else contextlib.nullcontext()

    def _order_under(self, options: Options) -> ContinuingSampler | None:
        order = self._subject.order
        if order is None or not options.cache_bytes:
            return order
        again = ContinuingSampler(self._cached_batches, self._subject.makes_batches)
        again.length = order.length
        return again

    def _size_of(self, order: ContinuingSampler | None, batch: object) -> int:
        if order is not None:
            return order.sizes.popleft()
        return samples_in(batch, self._subject.batch_size) if self._subject.batch_size else 1

    def fill_cache(self, options: Options, batches: int) -> Filling:
        """Makes a cache of `options`' size, and loads that many batches through it: the same ones each time."""
        subject, samples = self._subject, 0
        self.drop_cache()
        self._cache = Cache(f"try {os.getpid()} {time.monotonic_ns()}", options.cache_bytes)
        self._cache.take_complaint("")  # The job's own output is no place for it.
        if (pixels := self._cache.pixels) is None:
            return Filling()
        order, empty_bytes = None, pixels.used_bytes
        try:
            if subject.order is not None:
                self._cached_batches = self._cached_batches or list(itertools.islice(subject.order, batches))
                order = ContinuingSampler(self._cached_batches, subject.makes_batches)
            stand_in = subject.stand_in(options, order)
            with subject.traces_removed(), self._fixed_if(True, stand_in, options):
                epoch = subject.begin(stand_in)
                try:
                    samples = sum(self._size_of(order, batch) for batch in itertools.islice(epoch, batches))
                finally:
                    subject.end(epoch)
        except Exception:  # Another row's trial shows the error.
            return Filling()
        if order is not None:  # A sampler may give an index twice.
            groups = (
                cast("list[list[object]]", self._cached_batches) if subject.makes_batches else [self._cached_batches]
            )
            samples = len({repr(index) for group in groups for index in group})
        return Filling(samples, pixels.used_bytes - empty_bytes)

    def drop_cache(self) -> None:
        self._cache = None
        gc.collect()

    def time(self, options: Options, seconds: float, most_seconds: float, with_memory: bool) -> Reading:
        gc.collect()  # Or an earlier trial's batches would count as this one's memory.
        try:
            with self._subject.traces_removed():
                return self._time(options, seconds, most_seconds, with_memory)
        except LoaderFailedError as failure:
            error = failure.__cause__ or failure
            if options == Options():  # The script's own error, which goes where its tracebacks go.
                traceback.print_exception(type(error), error, error.__traceback__)
                sys.stderr.flush()
            return Reading(error=type(error).__name__)

    def _time(self, options: Options, seconds: float, most_seconds: float, with_memory: bool) -> Reading:
        subject = self._subject
        sizes: list[int] = []

        def step(batch: object) -> None:
            if not sizes:
                sizes.append(bytes_in(batch))
            subject.step(batch)

        order = self._order_under(options)
        stand_in = subject.stand_in(options, order)
        epochs = Epochs(lambda: subject.begin(stand_in), lambda batch: self._size_of(order, batch), subject.end)
        with self._fixed_if(options.fix, stand_in, options), contextlib.closing(epochs):
            start, cpu_before = time.perf_counter(), _cpu_seconds()
            timing = time_batches(epochs, step, seconds, start + most_seconds, subject.round_size(stand_in))
            busy_cores = (_cpu_seconds() - cpu_before) / (time.perf_counter() - start)
            memory_bytes = _memory_bytes() if with_memory else None
        rate, start_share = self._over_epochs(options, timing, epochs.first_length)
        batch_seconds = timing.seconds / timing.batches
        native_calls = subject.native_calls(stand_in)
        return Reading(rate, start_share, batch_seconds, busy_cores, memory_bytes, sizes[0], native_calls)

    def _over_epochs(self, options: Options, timing: Timing, ended_after: int | None) -> tuple[float, float]:
        """The rate with the workers' start counted once in each epoch, and the share of the time that this takes."""
        subject = self._subject
        rate, batch_seconds = timing.samples / timing.seconds, timing.seconds / timing.batches
        if not subject.workers_under(options) or subject.is_persistent or options.persistent_workers:
            return rate, 0
        if ended_after is not None:  # Whole epochs were timed, with their starts.
            return rate, min(timing.first_batch_seconds / (ended_after * batch_seconds), 1)
        if subject.order is None or not subject.order.length:
            return rate, 0
        start_seconds = max(timing.warm_up_seconds - timing.warm_up_batches * batch_seconds, 0)
        share = start_seconds / (start_seconds + subject.order.length * batch_seconds)
        return rate * (1 - share), share

    def compare(self, options: Options, count: int) -> str:
        """How the first batches under these options compare with stock's at that setting, from the same seeds."""
        try:
            order = self._order_under(options)
            indices = None if order is None else list(itertools.islice(order, count))
            stock = self._checksums(options, indices, count, is_stock=True)
            if not stock or None in stock:
                return "unchecked"
            if self._checksums(options, indices, count, is_stock=False) == stock:
                return "stock"
            is_repeatable = all(self._checksums(options, indices, count, is_stock=True) == stock for _ in range(2))
        except Exception:  # Timing the same setting shows the error.
            return "unchecked"
        return "different" if is_repeatable else "unrepeatable"

    def _checksums(
        self, options: Options, indices: list[object] | None, count: int, is_stock: bool
    ) -> list[bytes | None]:
        subject = self._subject
        stand_in = subject.stand_in(options, indices)
        with subject.traces_removed(), subject.same_seeds(), self._fixed_if(not is_stock, stand_in, options):
            epoch = subject.begin(stand_in)
            try:
                return [checksum_of(batch) for batch in itertools.islice(epoch, count)]
            finally:
                subject.end(epoch)
