"""Which path a loader takes, and why."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import stoker._engine._core as core
from stoker import _policy
from stoker._fetch.counts import Counts, Fallback
from stoker._policy import Tier
from stoker._torch.tensor_source import Tensors, has_default_collate
from stoker._workers.auto import first_processes

if TYPE_CHECKING:
    from stoker._torch.sources import Images


@dataclass(frozen=True, repr=False)
class Plan:
    """What the next epoch will run where, and a count of what has run so far. Printing it says all of that."""

    tier: Tier
    reason: str
    workers: int
    details: tuple[str, ...] = ()
    source: Images | Tensors | None = field(default=None, compare=False)
    adapts: bool = False  # Whether `workers` is only the count to start with.
    counts: Counts = field(default_factory=Counts, compare=False)

    @property
    def native(self) -> bool:
        """Whether the engine makes the samples, without the dataset's own code."""
        return self.tier is not Tier.CALLS

    @property
    def is_threaded(self) -> bool:
        return self.tier is Tier.THREADED

    @property
    def native_calls(self) -> dict[str, int]:
        return dict(self.counts.native)

    @property
    def fallbacks(self) -> dict[Fallback, int]:
        """By the call, the reason, and the user's line."""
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


def _describe(loader: Any, images: Images) -> list[str]:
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


def make_plan(loader: Any, workers: int | Literal["auto"] | None, may_use_threads: bool) -> Plan:
    """`workers` is what the user asked for."""
    tier, reason, source = _policy.for_epoch(loader, may_use_threads)
    details = () if source is None or isinstance(source, Tensors) else tuple(_describe(loader, source))
    if tier is not Tier.THREADED:
        adapts = workers == "auto"
        count = first_processes() if workers == "auto" else workers or 0
    elif isinstance(source, Tensors):
        adapts, count = False, 1
    else:
        adapts = workers in (None, "auto")
        count = _policy.default_threads() if workers is None or workers == "auto" else max(workers, 1)
    return Plan(tier, reason, count, details, source, adapts, loader._stoker_counts)
