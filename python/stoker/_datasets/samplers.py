"""Orders that take no memory for each sample.

They derive from torch's samplers, because trainers go by those classes to tell whether the data is split already, and
whose generator the ranks must share.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import torch
from torch.utils.data import DistributedSampler, RandomSampler

import stoker._engine._core as core
from stoker._cores import number_in_environment
from stoker._datasets.index import Index
from stoker._torch.ranks import is_distributed

_ROWS_AT_A_TIME = 1024


class _Dataset(Protocol):
    _block_size: int
    _index: Index

    def __len__(self) -> int: ...

    def _has_indexed_samples(self) -> bool: ...


def _shuffled(dataset: _Dataset, key: int, count: int, rank: int = 0, ranks: int = 1) -> Iterator[int]:
    """`count` rows for this rank."""
    order = core.Order(len(dataset), key, dataset._block_size)
    if dataset._block_size:
        # Each rank takes a stretch of its own, so that no two read the same block.
        yield from _by_windows(dataset, order, rank * count, (rank + 1) * count)
        return
    for first in range(0, count, _ROWS_AT_A_TIME):
        yield from order.rows(rank + first * ranks, min(first + _ROWS_AT_A_TIME, count) * ranks, ranks)


def _by_windows(dataset: _Dataset, order: core.Order, first: int, end: int) -> Iterator[int]:
    """While the samples of one window are drawn, a thread reads the next one's blocks from end to end."""
    size = order.window_size
    reader = ThreadPoolExecutor(1, "stoker-blocks")
    reads: collections.deque[Future[None]] = collections.deque()

    def read_ahead(place: int) -> None:
        if place < end and dataset._has_indexed_samples():
            reads.append(reader.submit(order.read_window_ahead, place, dataset._index.native))
        if len(reads) > 2:  # Resuming steps over windows faster than they can be read.
            reads.popleft().cancel()

    try:
        read_ahead(first)
        for start in range(first - first % size, end, size):
            read_ahead(start + size)
            yield from order.rows(max(start, first), min(start + size, end), 1)
    finally:
        reader.shutdown(wait=False, cancel_futures=True)


class KeyedSampler(RandomSampler):
    """The order that `shuffle=True` gives one of Stoker's datasets in `stoker.DataLoader`.

    It draws one key for each epoch, and computes a permutation from it that takes no memory. Like torch's
    `RandomSampler`, whose arguments it has, it does not split the dataset across ranks.
    """

    data_source: _Dataset

    def __iter__(self) -> Iterator[int]:
        key = int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=self.generator).item())
        yield from _shuffled(self.data_source, key, len(self))


class KeyedDistributedSampler(DistributedSampler[int]):
    """The sampler that a dataset's `sampler()` returns, which also describes the arguments.

    It behaves as torch's `DistributedSampler` does, but gives another order. Call `set_epoch` before each epoch. A rank
    or a number of ranks that is not given is looked up at each use, since a sampler is often made before the ranks are
    started.
    """

    dataset: _Dataset  # type: ignore[assignment]

    def __init__(
        self, dataset: _Dataset, num_replicas: int | None, rank: int | None, shuffle: bool, seed: int, drop_last: bool
    ) -> None:
        if (num_replicas is not None and num_replicas < 1) or (
            rank is not None and not 0 <= rank < (num_replicas or rank + 1)
        ):
            raise ValueError(f"expected 0 <= rank < num_replicas, but got rank={rank} and num_replicas={num_replicas}")
        self.dataset, self._num_replicas, self._rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0

    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        """The number of ranks that share the dataset."""
        if self._num_replicas is not None:
            return self._num_replicas
        return torch.distributed.get_world_size() if is_distributed() else number_in_environment("WORLD_SIZE") or 1

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The rank of this process."""
        rank, ranks = self._rank, self.num_replicas
        if rank is None:
            rank = (
                0 if ranks == 1 else torch.distributed.get_rank() if is_distributed() else number_in_environment("RANK")
            )
        if rank is None or rank >= ranks:
            raise ValueError(
                f"the rank is {rank}, of {ranks}: pass rank= and num_replicas=, or start the process group first"
            )
        return rank

    @property
    def num_samples(self) -> int:  # type: ignore[override]
        """The number of samples that each rank gets in an epoch."""
        size = len(self.dataset)
        return size // self.num_replicas if self.drop_last else -(-size // self.num_replicas)

    @property
    def total_size(self) -> int:  # type: ignore[override]
        """The number of samples that all ranks together get in an epoch."""
        return self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[int]:
        if self.shuffle and self.num_samples:
            key = core.derive_key(self.seed % 2**64, self.epoch)
            return _shuffled(self.dataset, key, self.num_samples, self.rank, self.num_replicas)
        size = len(self.dataset)
        return (place % size for place in range(self.rank, self.total_size, self.num_replicas))
