"""`stoker.tune`: measures a loader's settings on the user's own data."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any, Callable

import torch
import torch.utils.data.dataloader

from stoker import _policy
from stoker._torch.dataloader import DataLoader
from stoker._torch.snapshot.snapshot import Snapshot
from stoker._tune.rehearsal import Rehearsal, Trial, copy_to_gpu, seeds_kept
from stoker._tune.report import arguments_of, report_on, spelled
from stoker._tune.search import Search


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """`best` holds the arguments to give the loader, and `trials` each measurement, the loader's own settings first."""

    best: dict[str, Any]
    trials: list[Trial]
    report: str

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"Tuning({spelled(self.best)})"


def _remarks(loader: Any, step: object) -> list[str]:
    remarks = []
    if step is None:
        remarks.append("This is the loader alone. With step=, tune finds the fewest workers that keep your model fed.")
    if type(loader) not in (torch.utils.data.dataloader.DataLoader, DataLoader):
        remarks.append(f"{type(loader).__name__} was measured as a plain DataLoader with the same arguments.")
    if isinstance(loader, DataLoader) and loader.cache is not None:
        remarks.append("cache= was left out, so this is the speed of a first epoch.")
    if (
        type(loader) is torch.utils.data.dataloader.DataLoader
        and _policy.for_epoch(loader, may_use_threads=False).source
    ):
        remarks.append("Stoker can run these transforms natively: try `stoker run --fix`.")
    return remarks


def tune(loader: Any, step: Callable[[Any], object] | None = None, *, seconds: float = 30) -> Tuning:
    """Measures worker counts, prefetch depth and pinning on stand-ins for `loader`, and prints what to use.

    step: called with each batch, as the training loop would be. What it does to models and optimizers is undone.
    seconds: the time to take at most, but for the batch that is being made when it ends.
    """
    loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper.
    if not isinstance(loader, torch.utils.data.dataloader.DataLoader):
        raise TypeError(f"tune needs torch's or Stoker's DataLoader, but got {type(loader).__name__}")
    if step is not None and not callable(step):
        raise TypeError(f"step should be a function of one batch, but got {type(step).__name__}")
    if not (isinstance(seconds, (int, float)) and 0 < seconds < math.inf):
        raise ValueError(f"seconds should be a positive number, but got {seconds!r}")
    least_step = copy_to_gpu if torch.cuda.is_available() else lambda batch: None
    rehearsal = Rehearsal(loader, least_step if step is None else step)
    models_kept = contextlib.nullcontext() if step is None else Snapshot(step).restoring()
    with models_kept, seeds_kept(loader, rehearsal.shares_sampler):
        search = Search(loader, rehearsal, seconds)
        try:
            best = search.run()
        finally:
            search.bar.clear()
        report = report_on(search.trials, best, search.notes + _remarks(loader, step))
    print(report)
    return Tuning(arguments_of(best.setting), search.trials, report)
