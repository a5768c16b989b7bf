"""The iterator of the threaded tier."""

from __future__ import annotations

import collections
import itertools
import os
import time
import warnings
from collections.abc import Iterator
from typing import NoReturn, Protocol

import torch
from torch.utils.data import default_collate
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import DataLoader

from stoker._tensors import buffers
from stoker._torch.device.packed_images import PackedImages
from stoker._torch.device.prefetcher import DevicePrefetcher
from stoker._torch.iterators.epoch_resources import EpochResources, Located
from stoker._torch.iterators.epoch_settings import EpochSettings
from stoker._torch.iterators.threaded_batch import ThreadedBatch
from stoker._torch.keys import listed
from stoker._torch.plan import Plan
from stoker._torch.resuming.order import batches_settled_at_start
from stoker._torch.sources import Images
from stoker._torch.stats import STAGES
from stoker._torch.tensor_source import Tensors
from stoker._workers.auto import Footprint, Reading

# Python runs signal handlers, Ctrl-C's among them, between waits.
_WAIT_SLICE_SECONDS = 0.05
# With small batches, this many samples for each thread are kept in hand.
_SAMPLES_AHEAD_PER_THREAD = 8
_SCRATCH_BYTES_PER_THREAD = 16 << 20


class _Loader(Protocol):
    """What the iterator asks of `stoker.DataLoader` between epochs."""

    _iterator: object

    def _plan_epoch(self) -> Plan: ...

    def _epoch_settings(self, plan: Plan) -> EpochSettings: ...

    def _get_iterator(self) -> Iterator[object]: ...


def _can_pin(loader: DataLoader[object]) -> bool:
    if not loader.pin_memory:
        return False
    if getattr(torch, "accelerator", torch.cuda).is_available():
        return True
    warnings.warn("pin_memory is set, but no accelerator is found, so batches will not be pinned", stacklevel=5)
    return False


class ThreadedIterator:
    """Takes indices from the sampler when stock would, and keeps the next few batches with the engine."""

    def __init__(self, settings: EpochSettings) -> None:
        self._pending: collections.deque[ThreadedBatch] = collections.deque()
        self._resources: EpochResources | None = None
        self._prefetcher: DevicePrefetcher | None = None
        self._start(settings, first=True)

    def _reset(self, loader: _Loader, first_iter: bool = False) -> None:
        """torch's hook for the later epochs of persistent workers."""
        self.close()
        plan = loader._plan_epoch()
        if plan.is_threaded:
            self._start(loader._epoch_settings(plan), first=False)
        else:
            loader._iterator = loader._get_iterator()

    def _start(self, settings: EpochSettings, first: bool) -> None:
        began = time.perf_counter()
        loader, plan, additions = settings.loader, settings.plan, settings.additions
        assert plan.source is not None
        self._source = plan.source
        self._auto = settings.auto
        self._threads = plan.workers if self._auto is None else self._auto.workers
        self._meter = additions.meter
        self._timeout = loader.timeout
        self._collate = loader.collate_fn
        self._format = additions.batch_format
        self._prefetcher = DevicePrefetcher.of(self._format)
        self._pin = self._prefetcher is None and _can_pin(loader)
        self._lookahead = settings.lookahead
        # Beyond stock's lookahead, indices are taken only where that cannot show.
        self._settled = batches_settled_at_start(loader) if self._auto is not None else 0
        self._prefetch = (loader.prefetch_factor or 2) + (self._prefetcher is not None)  # One more is on the bus.
        self._upcoming: collections.deque[object] = collections.deque()
        self._epoch = additions.progress.new_epoch(loader, same_workers=not first)
        # The calls that torch's iterators make, in their order, so that the generators give the same samples.
        self._indices = iter(self._epoch)
        if self._epoch.seed is None:
            self._epoch.take_seed(int(torch.empty((), dtype=torch.int64).random_(generator=loader.generator).item()))
            if self._lookahead:
                self._indices = iter(self._epoch)
        self._position = self._epoch.samples
        self._pid = os.getpid()
        if isinstance(self._source, Images):
            link = None if self._prefetcher is None else self._prefetcher.link
            self._resources = EpochResources(settings, self._source, self._threads, self._epoch, self._pin, link)
        if self._auto is not None:
            self._auto.begin_epoch()
        if self._lookahead:
            self._fill(self._lookahead)
        self._meter.start_epoch(began)

    def __iter__(self) -> Iterator[object]:
        return self

    def __len__(self) -> int:
        return len(self._epoch)

    def __getstate__(self) -> NoReturn:
        raise NotImplementedError("a loader's iterator cannot be pickled; use loader.state_dict()")

    def close(self) -> None:
        """Ends the threads, and lets go of the batches that were made ahead."""
        self._pending.clear()
        self._prefetcher = None
        resources, self._resources = self._resources, None
        if resources is not None and self._pid == os.getpid():
            resources.close()

    _shutdown_workers = close  # Training scripts call this on torch's iterator.

    def stoker_info(self) -> dict[str, float]:
        """What `stoker run` reports of this loader."""
        return {"threads": self._threads, **dict.fromkeys(STAGES, 0.0), **self._meter.stages}

    def __next__(self) -> object:
        began = time.perf_counter()
        try:
            batch = self._next_tensors(self._source) if isinstance(self._source, Tensors) else self._next_images()
            return self._finished(batch)
        finally:
            self._meter.count_wait(began)

    def _finished(self, batch: object) -> object:
        """The batch in the loader's format, and where it belongs."""
        if self._prefetcher is not None:
            batch = self._prefetcher.deliver(batch)
            if self._pending:
                self._prefetcher.send(self._pending[0].images_if_made())
            return batch
        if type(batch) is list and batch and type(batch[0]) is PackedImages:
            batch[0] = batch[0].unpack(batch[0].tensors)
        else:
            batch = self._format.apply(batch)
        return pin_memory(batch) if self._pin else batch

    def _fill(self, lookahead: int) -> None:
        while len(self._pending) + len(self._upcoming) < lookahead:
            try:
                self._upcoming.append(next(self._indices))
            except StopIteration:
                break
        enough = _SAMPLES_AHEAD_PER_THREAD * self._threads
        while self._resources is not None and (
            self._upcoming or self._epoch.batches + len(self._pending) < self._settled
        ):
            if len(self._pending) >= self._prefetch and sum(map(len, self._pending)) >= enough:
                break
            self._upcoming.extend(itertools.islice(self._indices, not self._upcoming))
            if not self._upcoming:
                break
            indices = self._upcoming[0]
            self._pending.append(ThreadedBatch(self._resources, indices, self._position))
            self._position += len(listed(indices, self._resources.batched))
            self._upcoming.popleft()

    def _finish(self) -> StopIteration:
        self._epoch.finished = True
        self.close()
        return StopIteration()

    def _next_tensors(self, tensors: Tensors) -> object:
        self._fill(max(self._lookahead, 1))
        if not self._upcoming:
            raise self._finish()
        indices, size = listed(self._upcoming.popleft()), self._epoch.advance()
        self._fill(self._lookahead)
        self._meter.count_batch(size)
        try:
            columns = tensors.gather(indices)
        except TypeError:  # Not whole numbers: a tensor also takes lists and slices.
            return self._collate([tensors.whole[index] for index in indices])
        return columns if self._collate is default_collate else self._collate(list(zip(*columns)))

    def _next_images(self) -> object:
        if self._resources is not None and self._pid != os.getpid():
            self._restart_after_fork(self._resources)
        self._fill(max(self._lookahead, 1))
        if not self._pending:
            raise self._finish()
        late_seconds = self._wait_for(self._pending[0])
        current, size = self._pending.popleft(), self._epoch.advance()
        self._adapt(current, late_seconds)
        self._fill(self._lookahead)
        batch = current.collect(self._find_spare)
        self._meter.count_batch(size)
        for later in self._pending:
            later.start_fallbacks()
        return batch

    def _adapt(self, batch: ThreadedBatch, late_seconds: float) -> None:
        if self._auto is None or self._resources is None:
            return
        read, decode, transform = batch.read_decode_transform_seconds
        reading = Reading(late_seconds, read + decode + transform, read, len(batch), len(self._pending) + 1)
        wanted = self._auto.observe(reading, self._footprint)
        if wanted != self._threads:
            self._threads = self._resources.threads = self._resources.engine.set_threads(wanted)
            if self._threads < wanted:
                self._auto.never_exceed(self._threads)

    def _footprint(self) -> Footprint:
        assert isinstance(self._source, Images)
        recipes = [leaf.recipe for leaf in self._source.leaves]
        sample = max(buffers.byte_count((each.channels, *(each.size or ())), each.dtype) for each in recipes)
        return Footprint(_SCRATCH_BYTES_PER_THREAD + _SAMPLES_AHEAD_PER_THREAD * sample)

    def _wait_for(self, batch: ThreadedBatch) -> float:
        """Returns the seconds that it took."""
        if batch.wait(0):
            return 0
        began = time.monotonic()
        while not batch.wait(min(_WAIT_SLICE_SECONDS, self._timeout or 1)):
            if self._timeout and time.monotonic() > began + self._timeout:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        return time.monotonic() - began

    def _find_spare(self) -> Located | None:
        """A good sample from the coming batches, for an epoch that starts with a batch of nothing but bad files."""
        self._fill(max(self._lookahead, _SAMPLES_AHEAD_PER_THREAD))
        for later in self._pending:
            self._wait_for(later)
            for sample in later.good_samples():
                return sample
        return None

    def _restart_after_fork(self, resources: EpochResources) -> None:
        """The child has none of the threads, so it starts its own and asks for the outstanding batches again."""
        self._pid = os.getpid()
        resources.start_threads()
        self._pending = collections.deque(
            ThreadedBatch(resources, each.indices, each.position) for each in self._pending
        )
