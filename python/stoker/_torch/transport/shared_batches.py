"""Batches from worker processes, in shared memory that is used again.

Stock makes a new shared segment for every tensor, and both processes fault in each of its pages. Here a worker keeps a
few blocks, stacks its samples straight into one, and sends only a reference. The block's first byte says who has it.
"""

from __future__ import annotations

import itertools
import mmap
import os
import weakref
from multiprocessing import reduction
from typing import Any, Callable

import numpy as np
import torch
from torch.utils.data._utils import collate

import stoker._engine._core as core
from stoker._torch import buffers

_FREE, _LENT, _RETIRED = 0, 1, 2
_HEADER_BYTES = 64
# Below this, stock's fresh pages cost little.
_MIN_BYTES = 128 << 10
# Blocks beyond those in flight: for the batches that the loop holds. Past that, tensors travel as stock's do.
_SPARE_BLOCKS = 4
_LARGE_TENSORS_PER_BATCH = 2
_MAX_FIELDS = 12

_tokens = itertools.count()
_mappings_by_token: weakref.WeakValueDictionary[int, Mappings] = weakref.WeakValueDictionary()
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(before=_count_fork)


class Mappings:
    """The training process's view of its workers' blocks, for as long as their iterator lives."""

    def __init__(self) -> None:
        self.token = next(_tokens)
        self.blocks: dict[tuple[int, int], mmap.mmap] = {}
        _mappings_by_token[self.token] = self

    def forget(self, worker_pid: int) -> None:
        """A batch that the loop still holds keeps its own block."""
        for name in list(self.blocks):
            if name[0] == worker_pid:
                self.blocks.pop(name, None)


def _give_back(block: mmap.mmap, pid: int, forks: int) -> None:
    # A process that was forked meanwhile shares the block, and may still be reading its copy of the tensor.
    if pid == os.getpid():
        block[0] = _FREE if forks == _forks else _RETIRED


def _receive(
    token: int, name: tuple[int, int], handle: Any, dropped: list[tuple[int, int]], shape: Any, dtype: torch.dtype
) -> torch.Tensor:
    """Runs in the training process, as the batch is unpickled."""
    blocks = _mappings_by_token[token].blocks
    for old in dropped:
        blocks.pop(old, None)
    if handle is not None:
        fd = handle.detach()
        try:
            blocks[name] = mmap.mmap(fd, 0)
        finally:
            os.close(fd)
    memory = np.frombuffer(blocks[name], np.uint8, buffers.byte_count(shape, dtype), _HEADER_BYTES)
    weakref.finalize(memory, _give_back, blocks[name], os.getpid(), _forks).atexit = False
    return buffers.tensor_on(memory, shape, dtype)


class _Block:
    """A worker's piece of shared memory. It has no name in any file system, so nothing is left after a kill."""

    def __init__(self, number: int, capacity: int) -> None:
        self.name = (os.getpid(), number)
        self.capacity = capacity
        self.announced = False
        self.fd = core.make_memory_file("stoker-batch")
        weakref.finalize(self, os.close, self.fd)
        os.ftruncate(self.fd, _HEADER_BYTES + capacity)
        self.memory = mmap.mmap(self.fd, 0)
        self._in_use: Callable[[], Any] = lambda: None

    def is_free(self) -> bool:
        return self.memory[0] == _FREE and self._in_use() is None

    def tensor(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        memory = np.frombuffer(self.memory, np.uint8, buffers.byte_count(shape, dtype), _HEADER_BYTES)
        self._in_use = weakref.ref(memory)
        return buffers.tensor_on(memory, shape, dtype)


class Reference:
    """Unpickles as the tensor in a block."""

    def __init__(self, lender: SharingCollate, block: _Block, tensor: torch.Tensor) -> None:
        self._lender, self._block, self._shape, self._dtype = lender, block, tuple(tensor.shape), tensor.dtype
        self.nbytes = buffers.byte_count(self._shape, self._dtype)
        block.memory[0] = _LENT

    def __reduce__(self) -> tuple[Any, ...]:
        block, lender = self._block, self._lender
        handle = None if block.announced else reduction.DupFd(block.fd)
        block.announced = True
        dropped = [lender.dropped.pop() for _ in range(len(lender.dropped))]
        return _receive, (lender.token, block.name, handle, dropped, self._shape, self._dtype)


def _is_plain(tensor: Any) -> bool:
    return (
        isinstance(tensor, torch.Tensor)
        and type(tensor).__module__.partition(".")[0] in ("torch", "torchvision")
        and tensor.dtype in buffers.DTYPES
        and tensor.device.type == "cpu"
        and tensor.layout is torch.strided
        and not (tensor.requires_grad or tensor.is_nested)
    )


class SharingCollate:
    """Wraps the `collate_fn` in a worker."""

    def __init__(self, own: Callable[[Any], Any], token: int, batches_in_flight: int) -> None:
        self.token = token
        self.dropped: list[tuple[int, int]] = []
        self._own = own
        self._max_blocks = (batches_in_flight + _SPARE_BLOCKS) * _LARGE_TENSORS_PER_BATCH
        self._blocks: list[_Block] = []
        self._made = 0
        self._block_at: dict[int, _Block] = {}

    def __call__(self, samples: Any) -> Any:
        # Through torch's table, so that a user's function that calls `default_collate` stacks in place too.
        table = collate.default_collate_fn_map
        self._stack_as_stock = table[torch.Tensor]
        table[torch.Tensor] = self._stack
        try:
            return self._lend(self._own(samples))
        finally:
            table[torch.Tensor] = self._stack_as_stock
            self._block_at.clear()

    def _allocate(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor | None:
        size = buffers.byte_count(shape, dtype)
        if size < _MIN_BYTES:
            return None
        block = next((each for each in self._blocks if each.is_free() and size <= each.capacity <= 4 * size), None)
        if block is None:
            self._drop([each for each in self._blocks if each.memory[0] == _RETIRED])
            if len(self._blocks) >= self._max_blocks:
                self._drop([each for each in self._blocks if each.is_free()][:1])
            if len(self._blocks) >= self._max_blocks:
                return None
            try:
                # Untouched pages cost nothing, and the room lets batches of varying size share blocks.
                block = _Block(self._made, 2 * size)
            except OSError:  # Out of descriptors.
                return None
            self._made += 1
            self._blocks.append(block)
        tensor = block.tensor(shape, dtype)
        self._block_at[tensor.data_ptr()] = block
        return tensor

    def _drop(self, blocks: list[_Block]) -> None:
        for block in blocks:
            self._blocks.remove(block)
            self.dropped.append(block.name)

    def _stack(self, samples: Any, *, collate_fn_map: Any = None) -> Any:
        first = samples[0]
        if first.numel() * first.element_size() * len(samples) < _MIN_BYTES:
            return self._stack_as_stock(samples, collate_fn_map=collate_fn_map)
        alike = all(_is_plain(each) and each.dtype == first.dtype and each.shape == first.shape for each in samples)
        out = self._allocate((len(samples), *first.shape), first.dtype) if alike else None
        if out is None:
            return self._stack_as_stock(samples, collate_fn_map=collate_fn_map)
        torch.stack(list(samples), out=out)
        return out

    def _lend(self, value: Any) -> Any:
        """Replaces the large tensors in plain containers by references. Any other travels as stock's do."""
        if type(value) in (list, tuple):
            if len(value) > _MAX_FIELDS:  # Samples or tokens, not the fields of a batch.
                return value
            return type(value)(map(self._lend, value))
        if type(value) is dict:
            return {key: self._lend(item) for key, item in value.items()}
        if type(value) is not torch.Tensor or not _is_plain(value) or not value.is_contiguous() or vars(value):
            return value
        block = self._block_at.pop(value.data_ptr(), None)
        if block is None:
            copy = None if value.is_shared() else self._allocate(tuple(value.shape), value.dtype)
            if copy is None:
                return value
            block = self._block_at.pop(copy.copy_(value).data_ptr())
        return Reference(self, block, value)
