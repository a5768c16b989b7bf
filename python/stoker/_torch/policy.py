"""Chooses the tier that makes a batch. `--fix`, `install()` and `stoker.DataLoader` all decide here."""

from __future__ import annotations

import enum
import sys
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch.utils.data.dataloader import DataLoader

from stoker._cores import share_of_cores, spawned_ranks
from stoker._fetch.scope import Scope, entered
from stoker._torch.tensor_source import Tensors, has_default_collate

if TYPE_CHECKING:
    from stoker._torch.resuming.progress import Progress
    from stoker._torch.sources import Images


class Tier(str, enum.Enum):
    THREADED = "threaded"  # The engine's threads take the place of the workers. Only `stoker.DataLoader` has it.
    BATCH = "batch"  # Inside the fetch, the engine makes the samples of a dataset that it knows.
    CALLS = "calls"  # Inside the fetch, the script's own code runs, and its calls to libraries run natively.


class Decision(NamedTuple):
    tier: Tier
    reason: str
    source: Images | Tensors | None = None


def default_threads() -> int:
    return share_of_cores(spawned_ranks())


def threads_in_a_fetch(workers: int, in_all: int | None = None) -> int:
    """Workers times threads fit this rank's cores, or the count that the user gave."""
    return max(1, (in_all or default_threads()) // max(workers, 1))


def for_fetch(dataset: object, is_batched: bool, scope: Scope) -> Decision:
    """Made again in each fetch. The parts of an image dataset are looked at as they are reached."""
    if isinstance(dataset, torch.utils.data.IterableDataset):
        return Decision(Tier.CALLS, "an IterableDataset makes its own samples")
    tensors = Tensors.of(dataset, scope)
    if tensors is not None:
        if not is_batched:
            return Decision(Tier.CALLS, "without batches there is nothing to gather")
        return Decision(Tier.BATCH, "each batch of the TensorDataset is gathered in one call", tensors)
    if "torchvision.datasets" not in sys.modules:
        return Decision(Tier.CALLS, f"{type(dataset).__name__} is not a dataset that the engine knows exactly")
    from stoker._torch.sources import Images

    return Decision(Tier.BATCH, "the engine knows the dataset and every transform", Images(dataset, scope))


def for_epoch(loader: DataLoader[object]) -> Decision:
    """What the fetches of the loader's next epoch start with."""
    with entered() as scope:
        decision = for_fetch(loader.dataset, loader.batch_sampler is not None, scope)
        source = decision.source
        if source is not None and not isinstance(source, Tensors) and (obstacle := source.look_at_every_part()):
            return Decision(Tier.CALLS, obstacle)
    if isinstance(source, Tensors) and not has_default_collate(loader.collate_fn):
        return Decision(Tier.CALLS, "the work is all in collate_fn")
    return decision


def for_own_loader(loader: DataLoader[object], has_workers: bool, progress: Progress) -> Decision:
    """`stoker.DataLoader` moves what the engine knows to threads, unless the script needs its processes."""
    decision = for_epoch(loader)
    if decision.source is None:
        return decision
    if loader.worker_init_fn is not None and has_workers and not progress.resumes_version_1():
        return decision._replace(reason=f"{decision.reason}, and worker_init_fn needs worker processes")
    return decision._replace(tier=Tier.THREADED)
