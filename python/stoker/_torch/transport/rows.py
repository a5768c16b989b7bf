"""Makes each sample in the row of the batch where `default_collate` will put it, so that stacking copies nothing.

A dataset asks for its tensors in much the same order in every fetch, so each fetch learns their places for the next. A
wrong guess costs only the usual copy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import torch

_ALIGNMENT = 64  # torch's own, on which a BLAS's rounding may depend.
_LEAST_BYTES = 16 << 10
_MISSES_ALLOWED = 4


class _Stack(NamedTuple):
    number: int
    shape: tuple[int, ...]
    dtype: torch.dtype


class _Batch:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor, self._storage = tensor, tensor.untyped_storage()
        self._row_bytes = tensor.nbytes // len(tensor)
        self._own_uses = self._uses()
        self.is_stacked = False

    def _uses(self) -> int:
        return torch._C._storage_Use_Count(self._storage._cdata)

    def row(self, number: int) -> torch.Tensor:
        storage: Any = self._storage[number * self._row_bytes : (number + 1) * self._row_bytes]
        storage._stoker_memory = None  # Like a block, it cannot grow.
        return torch.empty(0, dtype=self.tensor.dtype, device="cpu").set_(storage, 0, self.tensor.shape[1:])

    def holds(self, samples: Sequence[torch.Tensor]) -> bool:
        tensor, first = self.tensor, samples[0]
        if self.is_stacked or (len(samples), *first.shape) != tensor.shape or first.dtype is not tensor.dtype:
            return False
        if tensor.is_inference() != torch.is_inference_mode_enabled():
            return False
        addresses = range(tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, self._row_bytes)
        return all(each.data_ptr() == address for each, address in zip(samples, addresses))

    def has_live_rows(self) -> bool:
        return self._uses() > self._own_uses


class Rows:
    """For one fetcher whose `collate_fn` is torch's own, which writes into nothing."""

    def __init__(self, empty_batch: Callable[[tuple[int, ...], torch.dtype], torch.Tensor]) -> None:
        self.is_off = not hasattr(torch._C, "_storage_Use_Count")
        self.is_collating = False
        self._empty_batch = empty_batch
        # By the number of the request in its fetch.
        self._places: dict[int, tuple[_Stack, int]] = {}
        self._next_places: dict[int, tuple[_Stack, int]] = {}
        self._requests: dict[int, int] = {}  # By the address that each was given.
        self._request = 0
        self._batches: dict[_Stack, _Batch] = {}
        self._credit = _MISSES_ALLOWED

    def expects_samples(self) -> bool:
        return bool(self._places) and not self.is_off

    def empty_sample(
        self, shape: tuple[int, ...], dtype: torch.dtype, elsewhere: Callable[[], torch.Tensor]
    ) -> torch.Tensor:
        """For a contiguous tensor."""
        nbytes = math.prod(shape) * dtype.itemsize
        if nbytes < _LEAST_BYTES or nbytes % _ALIGNMENT:
            return elsewhere()
        self._request += 1
        stack, row = self._places.get(self._request, (None, 0))
        if stack is None or (stack.shape[1:], stack.dtype) != (shape, dtype):
            sample = elsewhere()
        else:
            if stack not in self._batches:
                self._batches[stack] = _Batch(self._empty_batch(stack.shape, dtype))
            sample = self._batches[stack].row(row)
        self._requests[sample.data_ptr()] = self._request
        return sample

    def stacked(self, samples: Sequence[torch.Tensor]) -> torch.Tensor | None:
        """Of contiguous tensors of one shape and type. None unless they already lie in their batch."""
        requests = [self._requests.get(each.data_ptr(), 0) for each in samples]
        if not self.is_collating or not all(requests) or len(set(requests)) < len(requests):
            return None
        stack = _Stack(requests[0], (len(samples), *samples[0].shape), samples[0].dtype)
        self._next_places.update({request: (stack, row) for row, request in enumerate(requests)})
        for batch in self._batches.values():
            if batch.holds(samples):
                batch.is_stacked = True
                return batch.tensor
        return None

    def end_fetch(self) -> None:
        """A sample that the dataset has kept must not see what the loop writes into its batch."""
        batches = self._batches.values()
        for batch in batches:
            if batch.has_live_rows():
                self.is_off = True
                if batch.is_stacked:
                    copy = self._empty_batch(tuple(batch.tensor.shape), batch.tensor.dtype).copy_(batch.tensor)
                    batch.tensor.data = copy
        if batches:
            self._credit = min(self._credit + (1 if all(each.is_stacked for each in batches) else -1), _MISSES_ALLOWED)
        self.is_off |= self._credit <= 0
        self._places, self._next_places = self._next_places, {}
        self._requests, self._batches, self._request = {}, {}, 0
