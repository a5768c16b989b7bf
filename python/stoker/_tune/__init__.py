"""`stoker.tune`: measures a loader's settings on the user's own data."""

from __future__ import annotations

import dataclasses
import math
import sys
import time
from typing import Any, Callable

import torch
import torch.utils.data.dataloader

from stoker._cores import share_of_cores
from stoker._loader.auto_workers import MOST_WORKERS, Footprint, room_for
from stoker._loader.batch_parts import parts_of
from stoker._loader.dataloader import BaseLoader, DataLoader
from stoker._loader.plan import spawned_ranks
from stoker._loader.rehearsal import FED_WAIT_SHARE, LoaderFailedError, Rehearsal, Setting, Trial, seeds_kept

# Rates within this of each other are a tie, which the cheaper setting wins.
_TIE = 0.95
_USUAL_TRIALS = 12
_LONGEST_TRIAL_SECONDS = 5.0
_DEEPER_PREFETCH = (4, 8)
_WORKER_BYTES = 64 << 20
_DESCRIPTORS_PER_WORKER = 16
_BAR_WIDTH = 24


def _arguments(setting: Setting) -> dict[str, Any]:
    return {name: value for name, value in vars(setting).items() if value is not None}


def _spelled(arguments: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in arguments.items())


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """`best` holds the arguments to give the loader, and `trials` each measurement, the loader's own settings first."""

    best: dict[str, Any]
    trials: list[Trial]
    report: str

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"Tuning({_spelled(self.best)})"


class _ProgressBar:
    """One line that is redrawn, or in a log a line for each trial."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._began = seconds, time.perf_counter()
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._label, self._width, self._drawn_at = "", 0, 0.0

    def begin(self, label: str) -> None:
        self._label = label
        self._draw()

    def tick(self) -> None:
        if self._redraws and time.perf_counter() > self._drawn_at + 0.2:
            self._draw()

    def clear(self) -> None:
        if self._redraws:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)

    def _draw(self) -> None:
        self._drawn_at = time.perf_counter()
        spent = min(self._drawn_at - self._began, self._seconds)
        bar = "#" * round(_BAR_WIDTH * spent / self._seconds)
        line = f"[{bar:<{_BAR_WIDTH}}] {spent:.0f}/{self._seconds:g} s  {self._label}"
        self._width = max(self._width, len(line))
        print(f"\r{line:<{self._width}}" if self._redraws else line + "\n", end="", file=sys.stderr, flush=True)


class _Search:
    """The count first, then the prefetch depth and pinning at the best count."""

    def __init__(self, loader: Any, rehearsal: Rehearsal, seconds: float) -> None:
        self._loader = loader
        self._deadline = time.perf_counter() + seconds
        self._trial_seconds = min(seconds / _USUAL_TRIALS / 1.25, _LONGEST_TRIAL_SECONDS)  # Starting takes time too.
        self._rehearsal = rehearsal
        self._native = isinstance(loader, DataLoader) and loader.plan.native
        self._cores = share_of_cores(spawned_ranks(), MOST_WORKERS)
        self.bar = _ProgressBar(seconds)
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
            misses = 0 if _TIE * trial.samples_per_second > best_rate else misses + 1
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
        each = Footprint(_WORKER_BYTES + batches, batches * through_shm, _DESCRIPTORS_PER_WORKER)
        if self._native or count <= room_for(0, each):
            return True
        self.notes.append(
            f"{count} workers with prefetch_factor={depth} were not tried: "
            "they could use up memory, /dev/shm or the limit on open files."
        )
        return False

    def _cheapest(self) -> Trial:
        fastest = max(trial.samples_per_second for trial in self.trials)
        ties = [trial for trial in self.trials if trial.samples_per_second >= _TIE * fastest]
        # A count that adapts is worth more than the same speed from a fixed one.
        return min(ties, key=lambda trial: trial.workers if isinstance(trial.setting.num_workers, int) else -1)

    def _better(self, best: Trial, **changes: Any) -> Trial:
        other = self._measure(dataclasses.replace(best.setting, **changes))
        return other if other is not None and _TIE * other.samples_per_second > best.samples_per_second else best

    def _measure(self, setting: Setting) -> Trial | None:
        """None if the time is up."""
        for trial in self.trials:
            if trial.setting == setting:
                return trial
        start_seconds = max((trial.first_batch_seconds for trial in self.trials), default=0)
        if self.trials and time.perf_counter() + start_seconds + self._trial_seconds > self._deadline:
            self.notes.append("The time ran out before every setting was tried: give more `seconds`.")
            return None
        self.bar.begin(_spelled(_arguments(setting)))
        try:
            trial = self._rehearsal.run(setting, self._trial_seconds, self._deadline, self.bar.tick)
        except LoaderFailedError as failure:
            error = failure.__cause__ or failure
            if not self.trials:
                raise error from None
            last_line = (str(error).strip().splitlines() or [""])[-1]
            trial = Trial(setting, int(setting.num_workers or 0), 0, 1, 0, f"{type(error).__name__}: {last_line}")
        self.trials.append(trial)
        return trial


def _row(trial: Trial, own: Trial, best: Trial) -> str:
    count, depth, pinned = trial.setting.num_workers, trial.setting.prefetch_factor, trial.setting.pin_memory
    workers = str(count) if isinstance(count, int) else f"{count or 'default'} ({trial.workers})"
    start = f"{workers:>12}{depth or '-':>10}{'yes' if pinned else 'no':>8}"
    if trial.error is not None:
        return f"{start}  failed: {trial.error!r}"
    marks = ", ".join(["yours"] * (trial is own) + ["best"] * (trial is best))
    figures = f"{trial.samples_per_second:>12,.0f}{trial.input_wait_share:>9.0%}{trial.first_batch_seconds:>11.2f} s"
    return f"{start}{figures}  {marks}".rstrip()


def _report(trials: list[Trial], best: Trial, notes: list[str]) -> str:
    own = trials[0]
    rows = sorted(trials, key=lambda trial: (trial.workers, trial.setting.prefetch_factor or 0))
    if best is own:
        verdict = "Nothing that was tried is clearly faster than the loader as it is:"
    elif _TIE * best.samples_per_second > own.samples_per_second:
        verdict = f"For {best.samples_per_second / own.samples_per_second:.1f} times the speed, give the loader:"
    else:
        verdict = "For the same speed from fewer workers, give the loader:"
    return "\n".join(
        [
            f"{'workers':>12}{'prefetch':>10}{'pinned':>8}{'samples/s':>12}{'waiting':>9}{'first batch':>13}",
            *(_row(trial, own, best) for trial in rows),
            "",
            *dict.fromkeys(notes),
            verdict,
            f"    {_spelled(_arguments(best.setting))}",
        ]
    )


def _copy_to_gpu(batch: Any) -> None:
    """The least that any step does, and all that pinning changes."""
    for part in parts_of(batch):
        if isinstance(part, torch.Tensor) and part.device.type == "cpu":
            part.to("cuda", non_blocking=True)
            torch.cuda.current_stream().synchronize()


def _remarks(loader: Any, step: object) -> list[str]:
    remarks = []
    if step is None:
        remarks.append("This is the loader alone. With step=, tune finds the fewest workers that keep your model fed.")
    if type(loader) not in (torch.utils.data.dataloader.DataLoader, BaseLoader, DataLoader):
        remarks.append(f"{type(loader).__name__} was measured as a plain DataLoader with the same arguments.")
    if isinstance(loader, DataLoader) and loader.cache is not None:
        remarks.append("cache= was left out, so this is the speed of a first epoch.")
    if type(loader) is torch.utils.data.dataloader.DataLoader:
        from stoker.fix import would_help

        if would_help(loader)[0]:
            remarks.append("Stoker can run these transforms natively: try `stoker run --fix`.")
    return remarks


def tune(loader: Any, step: Callable[[Any], object] | None = None, *, seconds: float = 30) -> Tuning:
    """Measures worker counts, prefetch depth and pinning on stand-ins for `loader`, and prints what to use.

    step: called with each batch, as the training loop would be. What it does to a model is not undone.
    seconds: the time to take at most, but for the batch that is being made when it ends.
    """
    loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper.
    if not isinstance(loader, torch.utils.data.dataloader.DataLoader):
        raise TypeError(f"tune needs torch's or Stoker's DataLoader, but got {type(loader).__name__}")
    if step is not None and not callable(step):
        raise TypeError(f"step should be a function of one batch, but got {type(step).__name__}")
    if not (isinstance(seconds, (int, float)) and 0 < seconds < math.inf):
        raise ValueError(f"seconds should be a positive number, but got {seconds!r}")
    least_step = _copy_to_gpu if torch.cuda.is_available() else lambda batch: None
    rehearsal = Rehearsal(loader, least_step if step is None else step)
    with seeds_kept(loader, rehearsal.shares_sampler):
        search = _Search(loader, rehearsal, seconds)
        try:
            best = search.run()
        finally:
            search.bar.clear()
        report = _report(search.trials, best, search.notes + _remarks(loader, step))
    print(report)
    return Tuning(_arguments(best.setting), search.trials, report)
