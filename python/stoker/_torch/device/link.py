"""The way to a device. Every stream and event of the loader is in this file."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

import torch


def pinnable(tensor: torch.Tensor) -> torch.Tensor:
    """An expanded tensor cannot be pinned as it is."""
    is_dense = tensor.layout is torch.strided and not tensor.is_nested
    return tensor.contiguous() if is_dense and 0 in tensor.stride() else tensor


class Event(Protocol):
    def query(self) -> bool: ...

    def synchronize(self) -> None: ...


class Link(Protocol):
    device: torch.device

    def selected(self) -> AbstractContextManager[object]:
        """Makes the device this thread's current one, so that pinning puts no context on another."""

    def allocate(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """Host memory that can be copied from as it is."""

    def start_copies(self, tensors: list[torch.Tensor]) -> tuple[list[torch.Tensor], Event]:
        """Returns at once. Until the event, the tensors are being read and their copies hold anything."""

    def after_copies(self) -> AbstractContextManager[object]:
        """What is queued inside follows the copies, and has finished on leaving. The loop's kernels are not awaited."""

    def hand_over(self, tensor: torch.Tensor) -> None:
        """For a tensor that was made here, and that the loop will use."""


class CudaLink:
    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        with self.selected():
            self._side = torch.cuda.Stream(self.device)
        # A forked child aborts if it frees a pinned tensor or an event, as it would in collecting its parent's garbage.
        os.register_at_fork(after_in_child=gc.freeze)

    def selected(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device)

    def allocate(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        with self.selected():
            return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=True)

    def start_copies(self, tensors: list[torch.Tensor]) -> tuple[list[torch.Tensor], Event]:
        # The copies are allocated on the side stream. Memory of the loop's stream might still be in use by its kernels.
        with self.selected(), torch.cuda.stream(self._side):
            # torch's allocator keeps what is pinned here until it has been read.
            pinned = [pinnable(each).pin_memory() for each in tensors]
            return [each.to(self.device, non_blocking=True) for each in pinned], self._side.record_event()

    @contextlib.contextmanager
    def after_copies(self) -> Iterator[None]:
        with self.selected(), torch.cuda.stream(self._side):
            yield
        self._side.synchronize()

    def hand_over(self, tensor: torch.Tensor) -> None:
        # Or the allocator would give this memory to a later copy as soon as Python drops it, with kernels yet to run.
        tensor.record_stream(torch.cuda.current_stream(self.device))


# One for the whole process: torch caches device memory for each stream apart.
_cuda_link = functools.cache(CudaLink)


def open_link(device: torch.device | None) -> Link | None:
    """None where batches stay on the host. Plain "cuda" is the device that is current now."""
    if device is None or device.type == "cpu":
        return None
    return _cuda_link(torch.cuda.current_device() if device.index is None else device.index)
