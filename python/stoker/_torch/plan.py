"""Which path a loader takes, and why."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import torch

import stoker._engine._core as core
from stoker._cores import share_of_cores
from stoker._torch.ranks import spawned_ranks

if TYPE_CHECKING:
    from stoker._torch.sources import Images, Tensors

# Few, until the first batches have shown how much memory a worker takes.
_FIRST_PROCESSES = 2


@dataclass(frozen=True, repr=False)
class Plan:
    """What runs where. `native` says whether the engine makes the batches; printing it says why."""

    native: bool
    reason: str
    workers: int
    details: tuple[str, ...] = ()
    source: Images | Tensors | None = field(default=None, compare=False)
    adapts: bool = False  # Whether `workers` is only the count to start with.

    def __repr__(self) -> str:
        if self.native:
            headline = f"native, on {self.workers} thread{'s' * (self.workers != 1)}"
        elif self.workers:
            headline = f"stock, in {self.workers} worker process{'es' * (self.workers != 1)}"
        else:
            headline = "stock, in the training process"
        auto = ["workers    auto: as many as keep the loop fed"] * self.adapts
        return "\n  ".join([f"{headline}: {self.reason}", *self.details, *auto])


def default_threads() -> int:
    return share_of_cores(spawned_ranks())


def has_default_collate(loader: Any) -> bool:
    return loader.collate_fn in (torch.utils.data.default_collate, torch.utils.data.default_convert)


def _find_source(loader: Any) -> Images | Tensors | str:
    """What the engine would read, or why it cannot."""
    if isinstance(loader.dataset, torch.utils.data.IterableDataset):
        return "an IterableDataset makes its own samples"
    try:
        from stoker._libraries.translate import UntranslatableError
        from stoker._torch.sources import Images, Tensors
    except ImportError as error:
        return f"{error.name} is not installed"
    tensors = Tensors.of(loader.dataset)
    if tensors is not None:
        if loader.num_workers > 0 and not has_default_collate(loader):
            return "the work is all in collate_fn, which is better left in the workers"
        return tensors if loader.batch_sampler is not None else "without batches there is nothing to gather"
    try:
        return Images(loader.dataset)
    except UntranslatableError as error:
        return str(error)


def _describe(loader: Any, images: Images) -> list[str]:
    lines = []
    for leaf in images.leaves:
        reading = "from memory" if leaf.images is not None else "JPEG, PNG and WebP (other files go to Pillow)"
        lines += [f"read       {type(leaf.dataset).__name__}: {reading}", f"transform  {', '.join(leaf.recipe.names)}"]
        if leaf.dataset.target_transform is not None:
            lines.append("in Python  target_transform")
    if not has_default_collate(loader):
        lines.append(f"in Python  {getattr(loader.collate_fn, '__name__', type(loader.collate_fn).__name__)} (collate)")
    if loader.worker_init_fn is not None:
        lines.append("not run    worker_init_fn, as there are no worker processes")
    lines.append(f"kernels    {core.simd_target()}")
    return list(dict.fromkeys(lines))


def make_plan(loader: Any, workers: int | Literal["auto"] | None, threads: int | None = None) -> Plan:
    """`workers` is what the user asked for; `threads` overrides it on the native path."""
    source = _find_source(loader)
    if isinstance(source, str):
        if workers == "auto":
            return Plan(False, source, min(default_threads(), _FIRST_PROCESSES), adapts=True)
        return Plan(False, source, workers or 0)
    if not hasattr(source, "leaves"):
        return Plan(True, "each batch of the TensorDataset is gathered in one call", 1, source=source)
    adapts = threads is None and workers in (None, "auto")
    threads = threads or (default_threads() if workers is None or workers == "auto" else max(workers, 1))
    details = tuple(_describe(loader, source))  # type: ignore[arg-type]
    return Plan(True, "the engine knows the dataset and every transform", threads, details, source, adapts)
