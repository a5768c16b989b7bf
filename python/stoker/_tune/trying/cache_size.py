"""What `--cache` would need to hold a dataset, and the room that there is for it."""

from __future__ import annotations

from typing import NamedTuple

import stoker._engine._core as core


class Filling(NamedTuple):
    """What some samples' images took in a cache that had room for them."""

    samples: int = 0
    used_bytes: int = 0


def room_bytes() -> int:
    return int(core.cache_room_bytes(core.available_memory() or 0))
