"""How a loader cuts up an epoch, and when a saved place in one means nothing to it."""

from __future__ import annotations

import contextlib
import math

from torch.utils.data import BatchSampler, DataLoader, IterableDataset

from stoker._torch.ranks import rank, world_size
from stoker._torch.resuming.order import samplers_of
from stoker._torch.resuming.state import SavedEpoch

_NAMES = {"ranks": "number of ranks", "length": "dataset's length", "batch_size": "batch size"}


def refusal(cause: str, way_out: str) -> ValueError:
    return ValueError(
        f"cannot resume this epoch without repeating some samples and losing others: {cause}. {way_out}; or load a "
        "state that was saved between epochs; or call load_state_dict({}) to start the epoch afresh"
    )


def _numbers_named(loader: DataLoader[object], *names: str) -> list[int]:
    found = (getattr(sampler, name, None) for sampler in samplers_of(loader) for name in names)
    return [each for each in found if isinstance(each, int)]


def share_of(loader: DataLoader[object]) -> list[int]:
    """Whose part of the epoch the loader gives. Many jobs save one rank's state, and load it on all."""
    return [rank(), *_numbers_named(loader, "rank", "process_index")]


def layout_of(loader: DataLoader[object]) -> dict[str, int | None]:
    batch_size = next(iter(_numbers_named(loader, "batch_size")), None) if loader._auto_collation else 1
    if isinstance(loader.dataset, IterableDataset):
        return {"ranks": world_size(), "batch_size": batch_size}
    length = None
    with contextlib.suppress(TypeError, NotImplementedError):
        length = len(loader.dataset)  # type: ignore[arg-type]
    ranks = math.prod(_numbers_named(loader, "num_replicas", "num_processes"))
    return {"ranks": ranks, "length": length, "batch_size": batch_size}


def can_batch_anew(loader: DataLoader[object], saved: SavedEpoch) -> bool:
    """Whether the rest of the epoch is simply the rest of one sampler's indices."""
    is_plain = type(loader._index_sampler) is BatchSampler and not isinstance(loader.dataset, IterableDataset)
    return is_plain and not saved["early"]


def change_of_layout(loader: DataLoader[object], saved: SavedEpoch, needs_same_batches: bool) -> ValueError | None:
    """Why `loader` cannot go on from the saved epoch, as far as that shows without running it."""
    if not saved["batches"] and not saved["early"]:
        return None
    if saved["unordered_stream"]:
        cause = "with in_order=False, an IterableDataset's batches never come in the same order again"
        return refusal(cause, "Train with in_order=True")
    for name, now in layout_of(loader).items():
        then = saved["layout"].get(name)
        is_free = name == "batch_size" and can_batch_anew(loader, saved) and not needs_same_batches
        if None not in (then, now) and then != now and not is_free:
            return refusal(f"the {_NAMES[name]} was {then}, and is now {now}", "Finish the epoch as it was begun")
    return None
