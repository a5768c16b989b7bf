"""Which settings `tune` tries, and which of them wins."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import torch
from torch.utils.data.dataloader import DataLoader as TorchDataLoader

from stoker._cores import share_of_cores, spawned_ranks
from stoker._torch.dataloader import DataLoader
from stoker._tune.counts import TIE, fits, walk_counts
from stoker._tune.report import ProgressBar, arguments_of, spelled
from stoker._tune.timing import FED_WAIT_SHARE, LoaderFailedError
from stoker._tune.trials import Setting, Trial, TrialRunner, is_threaded
from stoker._workers.auto import MOST_WORKERS

_USUAL_TRIALS = 12
_LONGEST_TRIAL_SECONDS = 5.0
_DEEPER_PREFETCH = (4, 8)


class Search:
    """The count first, then the prefetch depth and pinning at the best count."""

    def __init__(self, loader: TorchDataLoader[object], runner: TrialRunner, seconds: float) -> None:
        self._loader = loader
        self._deadline = time.perf_counter() + seconds
        self._trial_seconds = min(seconds / _USUAL_TRIALS / 1.25, _LONGEST_TRIAL_SECONDS)  # Starting takes time too.
        self._runner = runner
        self._native = is_threaded(loader)
        self._cores = share_of_cores(spawned_ranks(), MOST_WORKERS)
        self.bar = ProgressBar(seconds)
        self.trials: list[Trial] = []
        self.notes: list[str] = []

    def run(self) -> Trial:
        loader = self._loader
        asked = loader._workers_asked if isinstance(loader, DataLoader) else loader.num_workers
        own = self._measure(Setting(asked, loader.prefetch_factor if asked else None, bool(loader.pin_memory)))
        assert own is not None
        if self._runner.is_iterable and loader.num_workers < 2:
            self.notes.append(
                "The count was left alone: every worker runs its own copy of an IterableDataset, and repeats the "
                "others' samples\nunless it takes its share. If yours does, tune a loader with num_workers=2."
            )
        else:
            self._try_counts(own.setting)
        best = self._cheapest()
        for depth in _DEEPER_PREFETCH if best.setting.num_workers else ():
            if self._fits(best.workers, depth):
                best = self._better(best, prefetch_factor=depth)
        if not torch.cuda.is_available():
            self.notes.append("pin_memory was not measured: there is no GPU.")
        elif getattr(loader, "device", None) is None or not isinstance(loader, DataLoader):
            best = self._better(best, pin_memory=not best.setting.pin_memory)
        return best

    def _try_counts(self, own: Setting) -> None:
        depth = own.prefetch_factor or 2

        def rate_at(count: int) -> float | None:
            trial = self._measure(Setting(count, depth, own.pin_memory)) if self._fits(count, depth) else None
            is_last = trial is None or trial.error or trial.input_wait_share < FED_WAIT_SHARE
            return None if trial is None or is_last else trial.samples_per_second

        batches = None if self._native or self._runner.order is None else self._runner.order.length
        walk_counts(rate_at, lambda: self._cheapest().workers, self._cores, batches)

    def _fits(self, count: int, depth: int) -> bool:
        through_shm = not isinstance(self._loader, DataLoader)
        if self._native or fits(count, self._runner.batch_bytes, depth, through_shm):
            return True
        self.notes.append(
            f"{count} workers with prefetch_factor={depth} were not tried: "
            "they could use up memory, /dev/shm or the limit on open files."
        )
        return False

    def _cheapest(self) -> Trial:
        fastest = max(trial.samples_per_second for trial in self.trials)
        ties = [trial for trial in self.trials if trial.samples_per_second >= TIE * fastest]
        # A count that adapts is worth more than the same speed from a fixed one.
        return min(ties, key=lambda trial: trial.workers if isinstance(trial.setting.num_workers, int) else -1)

    def _better(self, best: Trial, **changes: Any) -> Trial:
        other = self._measure(dataclasses.replace(best.setting, **changes))
        return other if other is not None and TIE * other.samples_per_second > best.samples_per_second else best

    def _measure(self, setting: Setting) -> Trial | None:
        """None if the time is up."""
        for trial in self.trials:
            if trial.setting == setting:
                return trial
        start_seconds = max((trial.first_batch_seconds for trial in self.trials), default=0)
        if self.trials and time.perf_counter() + start_seconds + self._trial_seconds > self._deadline:
            self.notes.append("The time ran out before every setting was tried: give more `seconds`.")
            return None
        self.bar.begin(spelled(arguments_of(setting)))
        try:
            trial = self._runner.run(setting, self._trial_seconds, self._deadline, self.bar.tick)
        except LoaderFailedError as failure:
            error = failure.__cause__ or failure
            if not self.trials:
                raise error from None
            last_line = (str(error).strip().splitlines() or [""])[-1]
            workers = setting.num_workers if isinstance(setting.num_workers, int) else self.trials[0].workers
            trial = Trial(setting, workers, 0, 1, 0, f"{type(error).__name__}: {last_line}")
        self.trials.append(trial)
        return trial
