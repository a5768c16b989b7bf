"""Blocks of shared memory that a worker lends to the training process, and uses again.

Stock makes a new segment for every tensor, and both processes fault in each of its pages. A block has no name in any
file system and, once it is mapped, no descriptor, so nothing is left after a kill.
"""

from __future__ import annotations

import itertools
import mmap
import os
import weakref
from multiprocessing import reduction
from typing import Callable, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

import stoker._engine._core as core

# Below this, copying costs less than a block's bookkeeping.
LEAST_BYTES = 64 << 10
_HEADER_BYTES = mmap.PAGESIZE
# The header's words. The training process writes the first two, and the worker the third.
_RETURNED, _RETIRED, _ORPHANED = range(3)
_MOST_BLOCKS = 256
_MOST_DESCRIPTORS = 16
_BATCHES_UNTIL_IDLE = 16

Memory = npt.NDArray[np.uint8]

_numbers = itertools.count()
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(before=_count_fork)


class _Mapping:
    def __init__(self, fd: int, capacity: int) -> None:
        memory = core.map_shared(fd, _HEADER_BYTES + capacity)
        self.header, self.pages = memory[:_HEADER_BYTES].view(np.uint32), memory[_HEADER_BYTES:]


class _Descriptor(Protocol):
    def detach(self) -> int: ...


class Loan(NamedTuple):
    name: tuple[int, int]
    capacity: int
    nbytes: int
    handle: _Descriptor | None  # A block's descriptor travels with its first loan.


class Borrower:
    """The training process's side, for as long as the workers' iterator lives."""

    def __init__(self) -> None:
        self._mappings: dict[tuple[int, int], _Mapping] = {}

    def receive(self, loan: Loan) -> Memory:
        if loan.handle is not None:
            fd = loan.handle.detach()
            try:
                self._mappings[loan.name] = _Mapping(fd, loan.capacity)
            finally:
                os.close(fd)
        mapping = self._mappings[loan.name]
        memory = mapping.pages[: loan.nbytes]
        weakref.finalize(memory, _give_back, mapping, os.getpid(), _forks).atexit = False
        return memory

    def forget(self, names: list[tuple[int, int]]) -> None:
        """A batch that the loop still holds keeps its own block."""
        for name in names:
            self._mappings.pop(name, None)


def _give_back(mapping: _Mapping, pid: int, forks: int) -> None:
    if pid != os.getpid():
        return
    # A process that was forked meanwhile shares the block, and may still be reading its copy of the tensor.
    mapping.header[_RETIRED] |= forks != _forks
    mapping.header[_RETURNED] += 1
    if not mapping.header[_RETIRED] and mapping.header[_RETURNED] == mapping.header[_ORPHANED]:
        core.discard_pages(mapping.pages)


class Block:
    def __init__(self, capacity: int) -> None:
        self.name = os.getpid(), next(_numbers)
        self.capacity = capacity
        self.loans = self.populated = self.last_batch = 0
        self.in_use: Callable[[], Memory | None] = lambda: None
        fd = core.make_memory_file("stoker-batch")
        self._close = weakref.finalize(self, os.close, fd)
        self._fd = fd
        os.ftruncate(fd, _HEADER_BYTES + capacity)
        self.mapping = _Mapping(fd, capacity)

    def is_free(self) -> bool:
        header = self.mapping.header
        return bool(header[_RETURNED] == self.loans and self.in_use() is None and not header[_RETIRED])

    def has_descriptor(self) -> bool:
        """Until its first loan."""
        return self._close.alive

    def lend(self, nbytes: int) -> Loan:
        handle = reduction.DupFd(self._fd) if self.has_descriptor() else None
        self._close()
        self.loans += 1
        return Loan(self.name, self.capacity, nbytes, handle)


class Lender:
    """A worker's side."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._batch = 0
        self.has_time = False  # Whether the worker waits longer than it works, and so can afford page faults.

    def allocate(self, nbytes: int, to_lend_now: bool = False) -> Memory | None:
        """None if the system refuses another block, or the script keeps too many that were never lent."""
        fitting = (each for each in self._blocks if nbytes <= each.capacity <= 4 * nbytes and each.is_free())
        block = max(fitting, key=lambda each: (min(each.populated, nbytes), each.last_batch), default=None)
        if block is None:
            if not to_lend_now and sum(each.has_descriptor() for each in self._blocks) >= _MOST_DESCRIPTORS:
                return None
            try:
                # Untouched pages cost nothing, and the room lets batches of varying size share blocks.
                block = Block(2 * nbytes)
            except OSError:
                return None
            self._blocks.append(block)
        memory = block.mapping.pages[:nbytes]
        if nbytes > block.populated:
            core.populate_pages(memory[block.populated // mmap.PAGESIZE * mmap.PAGESIZE :])
            block.populated = nbytes
        elif self.has_time and nbytes < block.populated:
            core.discard_pages(block.mapping.pages[-(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE :])
            block.populated = nbytes
        block.in_use, block.last_batch = weakref.ref(memory), self._batch
        return memory

    def block_at(self, address: int) -> Block | None:
        for block in self._blocks:
            memory = block.in_use()
            if memory is not None and memory.ctypes.data == address:
                return block
        return None

    def end_batch(self) -> list[tuple[int, int]]:
        """Returns the blocks that will not be lent again: those long idle, and those that the loop keeps."""
        self._batch += 1
        old = [each for each in self._blocks if each.last_batch < self._batch - _BATCHES_UNTIL_IDLE]
        dropped = [
            each for each in old if each.is_free() or each.mapping.header[_RETIRED] or len(self._blocks) > _MOST_BLOCKS
        ]
        self._blocks = [each for each in self._blocks if each not in dropped]
        return [each.name for each in dropped]

    def rest(self) -> None:
        """Gives the memory of the free blocks back to the system."""
        for block in self._blocks:
            if block.populated and block.is_free():
                core.discard_pages(block.mapping.pages)
                block.populated = 0

    def close(self) -> None:
        """The training process gives back the rest, each when it has finished with it."""
        for block in self._blocks:
            block.mapping.header[_ORPHANED] = block.loans
        self.rest()
