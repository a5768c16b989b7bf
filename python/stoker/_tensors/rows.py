"""Makes each sample in the row of the batch where `default_collate` will put it, so that stacking copies nothing.

A dataset asks for its tensors in much the same order in every fetch, so each fetch learns their places for the next. A
wrong guess costs only the usual copy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Callable, NamedTuple

import torch

import stoker._engine._core as core
from stoker._tensors import pool

_ALIGNMENT = 64  # torch's own, on which a BLAS's rounding may depend.
_LEAST_BYTES = 16 << 10
_MISSES_ALLOWED = 4


class _Stack(NamedTuple):
    number: int  # Its own in the fetch, since two stacks may share some of their samples but never a row.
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
        storage, tensor = self._storage[number * self._row_bytes : (number + 1) * self._row_bytes], self.tensor
        return torch.empty(0, dtype=tensor.dtype, device="cpu").set_(storage, 0, tensor.shape[1:], tensor.stride()[1:])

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
        self.is_off = not hasattr(torch._C, "_storage_Use_Count") or not hasattr(torch.UntypedStorage, "resizable")
        self.is_collating = False
        self._empty_batch = empty_batch
        # By the number of the request in its fetch.
        self._places: dict[int, tuple[_Stack, int]] = {}
        self._next_places: dict[int, tuple[_Stack, int]] = {}
        self._requests: dict[int, int] = {}  # By the address that each was given.
        self._request = self._stacks = self._most_places = 0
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
        storage = sample.untyped_storage()
        # A row cannot grow, and nor can the part of an earlier batch that the pool may give.
        if not storage.resizable():
            vars(storage)["_stoker_memory"] = None
        self._requests[sample.data_ptr()] = self._request
        return sample

    def stacked(self, samples: Sequence[torch.Tensor]) -> torch.Tensor | None:
        """Of contiguous tensors of one shape and type. None unless they already lie in their batch."""
        requests = [self._requests.get(each.data_ptr(), 0) for each in samples]
        if not self.is_collating or not all(requests) or len(set(requests)) < len(requests):
            return None
        self._stacks += 1
        stack = _Stack(self._stacks, (len(samples), *samples[0].shape), samples[0].dtype)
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
        if len(self._places) > self._most_places and not self.is_off:
            self._most_places = len(self._places)
            pool.clear()  # It holds samples that no later fetch will ask it for.
            core.trim_heap()
        self._requests, self._batches, self._request, self._stacks = {}, {}, 0, 0
