"""Takes one iterator's batches to the device, each while the step before it runs."""

from __future__ import annotations

import collections
import contextlib
import os
import warnings
import weakref
from typing import TYPE_CHECKING, NamedTuple

import torch

from stoker._torch.batch_parts import parts_of, with_parts
from stoker._torch.device import link
from stoker._torch.device.batch_format import BatchFormat
from stoker._torch.device.packed_images import PackedImages

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

# Past this many unfinished groups of copies, the loop waits for the bus rather than pin more memory.
_MOST_IN_FLIGHT = 8

_InFlight = collections.deque[tuple[link.Event, list[torch.Tensor]]]


class _Sent(NamedTuple):
    original: torch.Tensor  # Kept, so that its id stays its own.
    copy: torch.Tensor


def _is_plain_host_tensor(part: object) -> TypeGuard[torch.Tensor]:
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
    """A batch is finished when it is delivered, since a script's own prefetcher may read it on any stream."""

    def __init__(self, opened: link.Link, batch_format: BatchFormat) -> None:
        self.link = opened
        self._format = batch_format
        self._sent: dict[int, _Sent] = {}
        # Kept for a step, after which such a prefetcher has had the loop's stream wait for its own.
        self._delivered: list[torch.Tensor] = []
        # Holding a tensor is what keeps its buffer from being used for another batch.
        self._in_flight: _InFlight = collections.deque()
        weakref.finalize(self, _wait_for_all, self._in_flight, os.getpid()).atexit = False

    @classmethod
    def of(cls, batch_format: BatchFormat) -> DevicePrefetcher | None:
        """None where batches stay on the host."""
        opened = link.open_link(batch_format.device)
        return None if opened is None else cls(opened, batch_format)

    def send(self, batch: object) -> None:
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
            self._sent.update({id(each): _Sent(each, copy) for each, copy in zip(new, copies)})

    def deliver(self, batch: object) -> object:
        self._delivered = []
        self.send(batch)
        parts = list(parts_of(batch))
        is_packed = any(type(part) is PackedImages for part in parts)
        # Any other tensor may still be in the making, on the loop's stream.
        all_were_sent = all(id(part) in self._sent for part in parts if isinstance(part, torch.Tensor))
        try:
            with self.link.after_copies():
                batch = with_parts(batch, self._receive)
                if all_were_sent and not is_packed:
                    batch = self._format.apply(batch)
        finally:
            self._sent.clear()
        originals = {id(part) for part in parts}
        self._delivered = [
            part for part in parts_of(batch) if isinstance(part, torch.Tensor) and id(part) not in originals
        ]
        for tensor in self._delivered:
            self.link.hand_over(tensor)
        batch = with_parts(batch, self._move)
        return batch if is_packed or all_were_sent else self._format.apply(batch)

    def close(self) -> None:
        """Lets go of what was sent ahead. The prefetcher can be used again."""
        self._sent.clear()
        self._delivered = []

    def _receive(self, part: object) -> object:
        if type(part) is PackedImages:
            return part.unpack([self._sent[id(each)].copy if id(each) in self._sent else each for each in part.tensors])
        return self._sent[id(part)].copy if id(part) in self._sent else part

    def _move(self, part: object) -> object:
        if callable(getattr(type(part), "to", None)) and hasattr(part, "to"):
            moved = part.to(self.link.device)
            return part if moved is None else moved
        if any(isinstance(each, torch.Tensor) for each in parts_of(getattr(part, "__dict__", None))):
            name = type(part).__name__
            warnings.warn(f"the tensors in {name} stay on the host: give it a method `to(device)`", stacklevel=2)
        return part
