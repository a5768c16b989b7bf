"""The format of a loader's `state_dict()`. It holds only what `torch.load` accepts by default."""

from __future__ import annotations

from typing import TypedDict

from torch import Tensor

from stoker._tensors.generators import GeneratorStates


class SavedSampler(TypedDict):
    epoch: int | None
    state: object  # What its own `state_dict` gave, or None.


SavedOrder = TypedDict(
    "SavedOrder", {"global": GeneratorStates, "generators": list[Tensor], "samplers": list[SavedSampler]}
)


class SavedPlace(TypedDict):
    """How far an epoch had got. `tally.Count` describes the first four fields."""

    batches: int
    samples: int
    checksum: int | None  # Version 1 has none.
    early: tuple[int, ...]
    complete: bool
    at_iter: SavedOrder | None
    at_first_index: SavedOrder | None


class SavedEpoch(SavedPlace):
    layout: dict[str, int | None]
    share: list[int]
    unordered_stream: bool


class SavedLoader(TypedDict):
    version: int
    rank: int
    now: SavedOrder
    shuffles: bool
    seed: int | None
    number: int
    keyed_by_rank: bool
    epoch: SavedEpoch | None  # None between epochs.
