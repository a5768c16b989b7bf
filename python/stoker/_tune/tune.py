"""`stoker.tune`: measures a loader's settings on the user's own data."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterable
from typing import Any, Callable

import torch
import torch.utils.data.dataloader
from torch.utils.data.dataloader import DataLoader as TorchDataLoader

from stoker._torch import policy
from stoker._torch.dataloader import DataLoader
from stoker._torch.snapshot.snapshot import Snapshot
from stoker._tune.report import arguments_of, report_on, spelled
from stoker._tune.search import Search
from stoker._tune.trials import Trial, TrialRunner, copy_to_gpu, seeds_kept


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found. Printing it gives the report.

    Attributes:
        best: The arguments to give the loader, as in `DataLoader(dataset, **tuning.best)`.
        trials: Every measurement. The first is that of the loader's own settings.
        report: The table and the advice that `tune` printed.
    """

    best: dict[str, Any]
    trials: list[Trial]
    report: str

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"Tuning({spelled(self.best)})"


def _remarks(loader: TorchDataLoader[object], step: object) -> list[str]:
    remarks = []
    if step is None:
        remarks.append("This is the loader alone. With step=, tune finds the fewest workers that keep your model fed.")
    if type(loader) not in (torch.utils.data.dataloader.DataLoader, DataLoader):
        remarks.append(f"{type(loader).__name__} was measured as a plain DataLoader with the same arguments.")
    if isinstance(loader, DataLoader) and loader.cache is not None:
        remarks.append("cache= was left out, so this is the speed of a first epoch.")
    if type(loader) is torch.utils.data.dataloader.DataLoader and policy.for_epoch(loader).source:
        remarks.append("Stoker can run these transforms natively: try `stoker run --fix`.")
    return remarks


def tune(loader: Iterable[object], step: Callable[..., object] | None = None, *, seconds: float = 30) -> Tuning:
    """Measures worker counts, prefetch depths and pinning on copies of a loader, and prints what to use.

    The loader, its sampler and the random generators are left as they were. Of two settings whose rates are within 5%
    of each other, the cheaper one wins.

    Args:
        loader: PyTorch's or Stoker's DataLoader. It may have been prepared by Accelerate.
        step: A function that is called with each batch, as the training loop would be. What it does to models and
            optimizers is undone afterwards. Without it, each batch is only copied to the GPU, if there is one.
        seconds: The most time to take. A batch that is being made when the time ends is still waited for.

    Returns:
        The best arguments, every measurement, and the report.

    Raises:
        ValueError: The loader's sampler or dataset is an iterator, which measuring would use up.
    """
    loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper.
    if not isinstance(loader, torch.utils.data.dataloader.DataLoader):
        raise TypeError(f"tune needs torch's or Stoker's DataLoader, but got {type(loader).__name__}")
    if step is not None and not callable(step):
        raise TypeError(f"step should be a function of one batch, but got {type(step).__name__}")
    if not (isinstance(seconds, (int, float)) and 0 < seconds < math.inf):
        raise ValueError(f"seconds should be a positive number, but got {seconds!r}")
    least_step = copy_to_gpu if torch.cuda.is_available() else lambda batch: None
    runner = TrialRunner(loader, least_step if step is None else step)
    models_kept = contextlib.nullcontext() if step is None else Snapshot(step).restoring()
    with models_kept, seeds_kept(loader, runner.shares_sampler):
        search = Search(loader, runner, seconds)
        try:
            best = search.run()
        finally:
            search.bar.clear()
        report = report_on(search.trials, best, search.notes + _remarks(loader, step))
    print(report)
    return Tuning(arguments_of(best.setting), search.trials, report)
