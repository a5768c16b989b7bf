"""What `tune` prints: its progress, and its table."""

from __future__ import annotations

import time
from collections.abc import Mapping

from stoker import _stderr
from stoker._tune.counts import TIE
from stoker._tune.trials import Setting, Trial

_BAR_WIDTH = 24


def arguments_of(setting: Setting) -> dict[str, object]:
    return {name: value for name, value in vars(setting).items() if value is not None}


def spelled(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in arguments.items())


class ProgressBar:
    """One line that is redrawn, or in a log a line for each trial."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._began = seconds, time.perf_counter()
        self._redraws = _stderr.can_redraw()
        self._label, self._width, self._drawn_at = "", 0, 0.0

    def begin(self, label: str) -> None:
        self._label = label
        self._draw()

    def tick(self) -> None:
        if self._redraws and time.perf_counter() > self._drawn_at + 0.2:
            self._draw()

    def clear(self) -> None:
        if self._redraws:
            _stderr.write("\r" + " " * self._width + "\r")

    def _draw(self) -> None:
        self._drawn_at = time.perf_counter()
        spent = min(self._drawn_at - self._began, self._seconds)
        bar = "#" * round(_BAR_WIDTH * spent / self._seconds)
        line = f"[{bar:<{_BAR_WIDTH}}] {spent:.0f}/{self._seconds:g} s  {self._label}"
        self._width = max(self._width, len(line))
        _stderr.write(f"\r{line:<{self._width}}" if self._redraws else line + "\n")


def _row(trial: Trial, own: Trial, best: Trial) -> str:
    count, depth, pinned = trial.setting.num_workers, trial.setting.prefetch_factor, trial.setting.pin_memory
    workers = str(count) if isinstance(count, int) else f"{count or 'default'} ({trial.workers})"
    start = f"{workers:>12}{depth or '-':>10}{'yes' if pinned else 'no':>8}"
    if trial.error is not None:
        return f"{start}  failed: {trial.error!r}"
    marks = ", ".join(["yours"] * (trial is own) + ["best"] * (trial is best))
    figures = f"{trial.samples_per_second:>12,.0f}{trial.input_wait_share:>9.0%}{trial.first_batch_seconds:>11.2f} s"
    return f"{start}{figures}  {marks}".rstrip()


def report_on(trials: list[Trial], best: Trial, notes: list[str]) -> str:
    own = trials[0]
    rows = sorted(trials, key=lambda trial: (trial.workers, trial.setting.prefetch_factor or 0))
    if best is own:
        verdict = "Nothing that was tried is clearly faster than the loader as it is:"
    elif TIE * best.samples_per_second > own.samples_per_second:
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
            f"    {spelled(arguments_of(best.setting))}",
        ]
    )
