"""PaddlePaddle's loader."""

from __future__ import annotations

import collections
import contextlib
import random
from collections.abc import Iterator
from typing import Callable

import numpy as np
import paddle

from stoker._cores import number_in_environment
from stoker._settings.arguments import FrameworkLoader
from stoker._tune.timing import ContinuingSampler
from stoker._tune.trying.subject import BaseSubject


class Subject(BaseSubject):
    framework = "paddle"

    def __init__(self, loader: paddle.io.DataLoader, begin: Callable[[FrameworkLoader], Iterator[object]]) -> None:
        super().__init__(loader, begin)
        self.workers, self.depth = int(loader.num_workers), loader.prefetch_factor
        size = getattr(loader.batch_sampler, "batch_size", None)
        self.batch_size = size if isinstance(size, int) else None
        self.makes_batches, self.is_persistent = loader.auto_collate_batch, bool(loader._persistent_workers)
        # Without batches, Paddle has no sampler to replace.
        has_order = self.makes_batches and not isinstance(loader.dataset, paddle.io.IterableDataset)
        self.order = ContinuingSampler(loader.batch_sampler, batched=True) if has_order else None

    def ranks_expected(self) -> int:
        return number_in_environment("PADDLE_LOCAL_SIZE") or 1

    @contextlib.contextmanager
    def same_seeds(self) -> Iterator[None]:
        for seed in (random.seed, np.random.seed, paddle.seed):
            seed(0)
        yield

    def end(self, epoch: paddle.io.dataloader.dataloader_iter._DataLoaderIterBase) -> None:
        if epoch._num_workers and not epoch._shutdown:
            # A batch that has been made and is never taken would stay in /dev/shm.
            epoch._sampler_iter = iter(())
            with contextlib.suppress(Exception):
                collections.deque(epoch, maxlen=0)
        elif not epoch._num_workers and epoch._thread is not None:
            # Paddle would sleep for a second before it looked at its thread again.
            epoch._exit_thread_expectedly()
            epoch._thread.join()
        epoch._try_shutdown_all()
