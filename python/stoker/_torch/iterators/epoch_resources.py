"""The threads, memory and settings that the native batches of one epoch share."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable

import torch
from torch.utils.data import default_collate

import stoker._engine._core as core
from stoker._tensors import buffers
from stoker._torch.device.link import Link
from stoker._torch.device.packing import Packing
from stoker._torch.iterators.epoch_settings import EpochSettings
from stoker._torch.resuming.epoch import Epoch
from stoker._torch.skipping import SkipLimit
from stoker._torch.sources import Images, Item, Leaf

# A sample's dataset, its row there, its path or place in memory, and its raw target.
Located = tuple[Leaf, int, Item, object]


class EpochResources:
    def __init__(
        self, settings: EpochSettings, images: Images, threads: int, epoch: Epoch, pin: bool, link: Link | None
    ) -> None:
        loader, additions = settings.loader, settings.additions
        self.images = images
        self.key = epoch.key
        self.keys_by_index = not epoch.keyed_by_rank
        self.collate: Callable[..., object] = loader.collate_fn
        self.batched: bool = loader._auto_collation
        self.meter = additions.meter
        self.skip_limit = SkipLimit(self.meter, loader.dataset) if additions.skips_bad_files else None
        self.last_good: Located | None = None
        self.threads = threads
        self._pillow_thread_count = max(threads, settings.plan.workers)
        self._link = link if self.collates_in_place else None
        self.packing = Packing.of(images, additions.batch_format, link is not None) if self.collates_in_place else None
        self._pool = settings.pool
        self.pixel_cache = None if settings.cache is None else settings.cache.pixels
        self.counts = settings.plan.counts
        self._pin = pin and self.collates_in_place
        self.start_threads()

    def start_threads(self) -> None:
        self.engine = core.Engine(self.threads, self.pixel_cache)
        self._pillow_threads: ThreadPoolExecutor | None = None

    @property
    def collates_in_place(self) -> bool:
        return self.batched and self.collate is default_collate

    def allocate(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        if self._link is not None:
            return self._link.allocate(shape, dtype)
        if self._pin:
            # Only torch's allocator knows when a copy from pinned memory is still in flight.
            return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=True)
        return buffers.tensor_on(self._pool.take(buffers.byte_count(shape, dtype)), shape, dtype)

    def in_background(self, work: Callable[..., torch.Tensor], *arguments: object) -> Future[torch.Tensor]:
        if self._pillow_threads is None:
            self._pillow_threads = ThreadPoolExecutor(self._pillow_thread_count, "stoker-pillow")
        return self._pillow_threads.submit(work, *arguments)

    def close(self) -> None:
        self.engine.close()
        if self._pillow_threads is not None:
            self._pillow_threads.shutdown(cancel_futures=True)
