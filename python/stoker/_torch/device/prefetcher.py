"""Takes one iterator's batches to the device, each while the step before it runs."""

from __future__ import annotations

import collections
import contextlib
import os
import warnings
import weakref
from typing import Any, NamedTuple

import torch

from stoker._torch.batch_parts import parts_of, with_parts
from stoker._torch.device.batch_format import BatchFormat
from stoker._torch.device.link import Event, Link
from stoker._torch.device.packed_images import PackedImages

# Past this many unfinished groups of copies, the loop waits for the bus rather than pin more memory.
_MOST_IN_FLIGHT = 8

_InFlight = collections.deque[tuple[Event, list[torch.Tensor]]]


class _Sent(NamedTuple):
    original: torch.Tensor  # Kept, so that its id stays its own.
    copy: torch.Tensor
    event: Event


def _is_plain_host_tensor(part: Any) -> bool:
    return (
        isinstance(part, torch.Tensor)
        and part.device.type == "cpu"
        and part.layout is torch.strided
        and not (part.requires_grad or part.is_nested or part.is_quantized)
    )


def _wait_for_all(in_flight: _InFlight, pid: int) -> None:
    # A forked child cannot reach the device, and after a fault there nothing is being copied.
    with contextlib.suppress(RuntimeError):
        while in_flight and pid == os.getpid():
            in_flight[0][0].synchronize()
            in_flight.popleft()


class DevicePrefetcher:
    """Only copies run on the side stream. All arithmetic is queued on the loop's own, in its turn."""

    def __init__(self, link: Link, batch_format: BatchFormat) -> None:
        self.link = link
        self._format = batch_format
        self._sent: dict[int, _Sent] = {}
        # Holding a tensor is what keeps its buffer from being used for another batch.
        self._in_flight: _InFlight = collections.deque()
        weakref.finalize(self, _wait_for_all, self._in_flight, os.getpid()).atexit = False

    def send(self, batch: Any) -> None:
        """Starts to copy a batch, or some of it, that the next `deliver` will be given."""
        while self._in_flight and (len(self._in_flight) >= _MOST_IN_FLIGHT or self._in_flight[0][0].query()):
            self._in_flight[0][0].synchronize()
            self._in_flight.popleft()
        found = [each for part in parts_of(batch) for each in (part.tensors if type(part) is PackedImages else [part])]
        new = list(
            {id(each): each for each in found if _is_plain_host_tensor(each) and id(each) not in self._sent}.values()
        )
        if new:
            copies, event = self.link.start_copies(new)
            self._in_flight.append((event, new))
            self._sent.update({id(each): _Sent(each, copy, event) for each, copy in zip(new, copies)})

    def deliver(self, batch: Any) -> Any:
        self.send(batch)
        try:
            moved = with_parts(batch, self._receive)
        finally:
            self._sent.clear()
        return moved if any(type(part) is PackedImages for part in parts_of(batch)) else self._format.apply(moved)

    def close(self) -> None:
        """Lets go of what was sent ahead. The prefetcher can be used again."""
        self._sent.clear()

    def _receive(self, part: Any) -> Any:
        if type(part) is PackedImages:
            return part.unpack([self._receive(each) for each in part.tensors])
        sent = self._sent.get(id(part))
        if sent is not None:
            self.link.hand_over(sent.copy, sent.event)
            return sent.copy
        if callable(getattr(type(part), "to", None)):
            moved = part.to(self.link.device)
            return part if moved is None else moved
        if any(isinstance(each, torch.Tensor) for each in parts_of(getattr(part, "__dict__", None))):
            name = type(part).__name__
            warnings.warn(f"the tensors in {name} stay on the host: give it a method `to(device)`", stacklevel=2)
        return part
