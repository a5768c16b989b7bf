"""Where Lightning's loop differs from a plain one. It saves and loads a loader's state by itself."""

from __future__ import annotations

import contextlib
import math
from types import FrameType

from torch.utils.data import DataLoader


def is_lightning(caller: FrameType | None) -> bool:
    return caller is not None and "lightning" in caller.f_globals.get("__name__", "").partition(".")[0]


def _saving_loop(caller: FrameType | None) -> object:
    while caller is not None and is_lightning(caller):
        if caller.f_code.co_name == "on_save_checkpoint":
            return caller.f_locals.get("self")
        caller = caller.f_back
    return None


def holds_a_batch(caller: FrameType | None) -> bool:
    """From a loader with no length, it takes each batch one step before it trains on it."""
    return bool(getattr(getattr(_saving_loop(caller), "_data_fetcher", None), "batches", None))


def has_ended_epoch(caller: FrameType | None, loader: DataLoader[object], batches: int) -> bool:
    """It never asks for the batch after the last, or after `limit_train_batches`, and resumes with the next epoch."""
    if not is_lightning(caller):
        return False
    last = getattr(_saving_loop(caller), "max_batches", math.inf)
    with contextlib.suppress(TypeError, NotImplementedError):
        last = min(last, len(loader))
    return batches - holds_a_batch(caller) >= last
