"""torch's storages on memory that Stoker owns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from stoker._fetch.blocks import Memory


def storage_on(memory: Memory) -> torch.UntypedStorage:
    storage: torch.UntypedStorage = torch.from_numpy(memory).untyped_storage()
    # `share_memory_` and torch's queues move it, where stock's is shared already. Arrays on it still read `memory`.
    vars(storage)["_stoker_memory"] = memory
    return storage
