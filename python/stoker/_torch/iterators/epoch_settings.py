"""What `stoker.DataLoader` has settled for one epoch on threads."""

from __future__ import annotations

from typing import NamedTuple

from torch.utils.data.dataloader import DataLoader

import stoker._engine._core as core
from stoker._fetch.cache import Cache
from stoker._torch.iterators.additions import Additions
from stoker._torch.plan import Plan
from stoker._workers.auto import AutoWorkers


class EpochSettings(NamedTuple):
    loader: DataLoader[object]
    plan: Plan
    additions: Additions
    auto: AutoWorkers | None
    lookahead: int  # The batches of indices that stock takes ahead, which shows in a sampler that draws.
    pool: core.BufferPool
    cache: Cache | None
