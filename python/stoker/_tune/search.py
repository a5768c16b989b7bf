"""Which settings `tune` tries, and which of them wins."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import torch

from stoker._cores import share_of_cores
from stoker._torch.dataloader import DataLoader
from stoker._torch.ranks import spawned_ranks
from stoker._tune.rehearsal import FED_WAIT_SHARE, TIE, LoaderFailedError, Rehearsal, Setting, Trial
from stoker._tune.report import ProgressBar, arguments_of, spelled
from stoker._workers.auto import DESCRIPTORS_PER_WORKER, MOST_WORKERS, Footprint, room_for

_USUAL_TRIALS = 12
_LONGEST_TRIAL_SECONDS = 5.0
_DEEPER_PREFETCH = (4, 8)
_WORKER_BYTES = 64 << 20


class Search:
    """The count first, then the prefetch depth and pinning at the best count."""

    def __init__(self, loader: Any, rehearsal: Rehearsal, seconds: float) -> None:
        self._loader = loader
        self._deadline = time.perf_counter() + seconds
        self._trial_seconds = min(seconds / _USUAL_TRIALS / 1.25, _LONGEST_TRIAL_SECONDS)  # Starting takes time too.
        self._rehearsal = rehearsal
        self._native = isinstance(loader, DataLoader) and loader.plan.is_threaded
        self._cores = share_of_cores(spawned_ranks(), MOST_WORKERS)
        self.bar = ProgressBar(seconds)
        self.trials: list[Trial] = []
        self.notes: list[str] = []

    def run(self) -> Trial:
        loader = self._loader
        asked = loader._workers_asked if isinstance(loader, DataLoader) else loader.num_workers
        own = self._measure(Setting(asked, loader.prefetch_factor if asked else None, bool(loader.pin_memory)))
        assert own is not None
        if self._rehearsal.is_iterable and loader.num_workers < 2:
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
        def at(count: int) -> Trial | None:
            return self._measure(Setting(count, own.prefetch_factor or 2, own.pin_memory))

        batches = None if self._native or self._rehearsal.order is None else self._rehearsal.order.length
        # Never 0: a dataset that has only run in workers may count on that, as one that opens its files lazily does.
        counts = sorted({self._cores, *(2**power for power in range(MOST_WORKERS.bit_length()))})
        best_rate, misses = 0.0, 0
        for count in counts:
            if count > max(batches or MOST_WORKERS, 1) or not self._fits(count, own.prefetch_factor or 2):
                break
            trial = at(count)
            if trial is None or trial.error or trial.input_wait_share < FED_WAIT_SHARE:
                break
            misses = 0 if TIE * trial.samples_per_second > best_rate else misses + 1
            best_rate = max(best_rate, trial.samples_per_second)
            if count > 1 and misses >= (1 if count > self._cores else 2):
                break
        chosen = self._cheapest().workers
        below = max((count for count in counts if count < chosen), default=chosen)
        if chosen - below > 1:
            at((below + chosen) // 2)

    def _fits(self, count: int, depth: int) -> bool:
        batches = (depth + 1) * self._rehearsal.batch_bytes
        through_shm = not isinstance(self._loader, DataLoader)
        each = Footprint(_WORKER_BYTES + batches, batches * through_shm, DESCRIPTORS_PER_WORKER)
        if self._native or count <= room_for(0, each):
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
            trial = self._rehearsal.run(setting, self._trial_seconds, self._deadline, self.bar.tick)
        except LoaderFailedError as failure:
            error = failure.__cause__ or failure
            if not self.trials:
                raise error from None
            last_line = (str(error).strip().splitlines() or [""])[-1]
            workers = setting.num_workers if isinstance(setting.num_workers, int) else self.trials[0].workers
            trial = Trial(setting, workers, 0, 1, 0, f"{type(error).__name__}: {last_line}")
        self.trials.append(trial)
        return trial
