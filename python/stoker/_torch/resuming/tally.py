"""Which of an epoch's batches the loop has received."""

from __future__ import annotations

import array
import collections
import itertools
import zlib
from collections.abc import Iterable
from typing import NamedTuple


class Count(NamedTuple):
    """The unbroken run of batches from the epoch's start, and those that overtook the batch after it."""

    batches: int = 0
    samples: int = 0
    checksum: int = 0  # Of the run's indices, however they were batched, or of a stream's contents.
    early: tuple[int, ...] = ()


class Tally:
    """A batch's number is its place in the epoch. Its turn is its place among those that this iterator hands out."""

    def __init__(self, count: Count) -> None:
        self.count = self.count_before_last = count
        self._beyond_run: collections.deque[array.array[int]] = collections.deque()
        self._numbers: dict[int, int] = {}
        self._turns = itertools.count()

    @property
    def outstanding_turns(self) -> Iterable[int]:
        return self._numbers.keys()

    def batch_at(self, turn: int) -> tuple[int, array.array[int]]:
        """An outstanding batch's number and indices."""
        number = self._numbers[turn]
        return number, self._beyond_run[number - self.count.batches]

    def take(self, indices: array.array[int]) -> bool:
        """Notes the sampler's next batch. False if the loop has received it already, before the state was saved."""
        number = self.count.batches + len(self._beyond_run)
        self._beyond_run.append(indices)
        if number in self.count.early:
            self._extend_run(set(self.count.early))
            return False
        self._numbers[next(self._turns)] = number
        return True

    def receive(self, turn: int, contents: int | None = None) -> int:
        """Returns the batch's size. `contents` stands in for indices that say nothing."""
        number, indices = self.batch_at(turn)
        del self._numbers[turn]
        if contents is not None:
            indices[0] = contents
        self.count_before_last = self.count
        self._extend_run({*self.count.early, number})
        return len(indices)

    def _extend_run(self, received: set[int]) -> None:
        batches, samples, checksum, _ = self.count
        while self._beyond_run and batches in received:
            received.remove(batches)
            indices = self._beyond_run.popleft()
            batches, samples, checksum = batches + 1, samples + len(indices), zlib.crc32(indices, checksum)
        self.count = Count(batches, samples, checksum, tuple(sorted(received)))
