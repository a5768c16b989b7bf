"""`loader.plan`: the policy's decision for an epoch, with its count of workers and its wording."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from torch.utils.data.dataloader import DataLoader

import stoker._engine._core as core
from stoker._fetch.counts import Counts, Fallback
from stoker._torch import policy
from stoker._torch.policy import Decision, Tier
from stoker._torch.tensor_source import Tensors, has_default_collate
from stoker._workers.auto import first_processes

if TYPE_CHECKING:
    from stoker._torch.sources import Images


@dataclass(frozen=True, repr=False)
class Plan:
    """What a loader's next epoch will run where, and a count of what has run so far. Printing it says all of that.

    Attributes:
        tier: `"threaded"` if the engine's threads take the place of the workers, `"batch"` if the engine makes the
            samples inside PyTorch's own fetch, and `"calls"` if the dataset's own code runs.
        reason: Why that tier was chosen. For `"calls"`, it names the first thing that the engine did not know.
        workers: The number of threads or processes.
        details: Lines that say what is read, which transforms run natively, and what is left to Python.
        adapts: Whether the number of workers follows the loop, so that `workers` is only the count to start with.
    """

    tier: Tier
    reason: str
    workers: int
    details: tuple[str, ...] = ()
    source: Images | Tensors | None = field(default=None, compare=False)
    adapts: bool = False
    counts: Counts = field(default_factory=Counts, compare=False)

    @property
    def native(self) -> bool:
        """Whether the engine makes the samples, without the dataset's own code."""
        return self.tier is not Tier.CALLS

    @property
    def is_threaded(self) -> bool:
        """Whether the engine's threads take the place of the workers."""
        return self.tier is Tier.THREADED

    @property
    def native_calls(self) -> dict[str, int]:
        """How many times each of the libraries' calls has run natively inside a fetch."""
        return dict(self.counts.native)

    @property
    def fallbacks(self) -> dict[Fallback, int]:
        """How many times a call was left to its library, for each call, reason and line of your code."""
        return dict(self.counts.fallbacks)

    def __repr__(self) -> str:
        who = "native" if self.native else "the dataset's own code"
        if self.is_threaded:
            where = f"on {self.workers} thread{'s' * (self.workers != 1)}"
        elif self.workers:
            where = f"in {self.workers} worker process{'es' * (self.workers != 1)}"
        else:
            where = "in the training process"
        auto = ["workers    auto: as many as keep the loop fed"] * self.adapts
        return "\n  ".join([f"{who}, {where}: {self.reason}", *self.details, *auto, *self.counts.lines()])


def _describe(loader: DataLoader[object], images: Images) -> list[str]:
    lines = []
    for leaf in images.leaves:
        reading = "from memory" if leaf.images is not None else "JPEG, PNG and WebP (other files go to Pillow)"
        lines += [f"read       {type(leaf.dataset).__name__}: {reading}", f"transform  {', '.join(leaf.recipe.names)}"]
        if leaf.dataset.target_transform is not None:
            lines.append("in Python  target_transform")
    if not has_default_collate(loader.collate_fn):
        lines.append(f"in Python  {getattr(loader.collate_fn, '__name__', type(loader.collate_fn).__name__)} (collate)")
    lines.append(f"kernels    {core.simd_target()}")
    return list(dict.fromkeys(lines))


def make_plan(
    loader: DataLoader[object], decision: Decision, workers: int | Literal["auto"] | None, counts: Counts
) -> Plan:
    """`workers` is what the user asked for."""
    tier, reason, source = decision
    details = () if source is None or isinstance(source, Tensors) else tuple(_describe(loader, source))
    if tier is not Tier.THREADED:
        adapts = workers == "auto"
        count = first_processes() if workers == "auto" else workers or 0
    elif isinstance(source, Tensors):
        adapts, count = False, 1
    else:
        adapts = workers in (None, "auto")
        count = policy.default_threads() if workers is None or workers == "auto" else max(workers, 1)
    return Plan(tier, reason, count, details, source, adapts, counts)
