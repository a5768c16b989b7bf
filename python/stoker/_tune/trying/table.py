"""The rows that `stoker try` has measured, which of them to advise, and why none if none gains."""

from __future__ import annotations

import dataclasses
import statistics

from stoker._tune.counts import TIE
from stoker._tune.trying.meter import Reading
from stoker._tune.trying.subject import BaseSubject, Options

# A row must win this share of the pairs of its rounds and the loader's own.
_CLEAR_SHARE = 0.85
_BUSY_SHARE = 0.8
_CACHE_GAIN = 1.15  # Less is not worth its memory and its slower first epoch.
_QUICK_BATCH_SECONDS = 0.002


@dataclasses.dataclass
class Row:
    options: Options
    workers: int
    readings: list[Reading] = dataclasses.field(default_factory=list)  # One for each round, of all ranks together.
    batches: str = "unchecked"
    error: str = ""
    cache_bytes: int = 0  # What --cache would come to hold, which shows in no process.
    overhead_seconds: float = 0  # What its last trial took beyond the time that was asked for.

    def median(self, name: str) -> float:
        return float(statistics.median([getattr(reading, name) for reading in self.readings] or [0]))

    @property
    def rate(self) -> float:
        return 0 if self.error else self.median("rate")

    def as_event(self) -> dict[str, object]:
        rates = [round(reading.rate, 3) for reading in self.readings]
        memory = [reading.memory_bytes for reading in self.readings if reading.memory_bytes]
        has_spread = len(rates) > 1 and self.rate > 0
        return {
            "options": self.options.words(),
            "workers": self.workers,
            "rates": rates,
            "rate": round(self.rate, 3) or None,
            "spread_share": round((max(rates) - min(rates)) / 2 / self.rate, 3) if has_spread else None,
            "memory_bytes": memory[-1] + self.cache_bytes if memory else None,
            "batches": self.batches,
            "error": self.error,
        }


def cheapest(rows: list[Row]) -> Row:
    """Of those that tie with the fastest: one that loads while the model runs, and then the least change."""
    rows = [row for row in rows if row.batches != "different"] or rows
    uncached = max((row.rate for row in rows if not row.options.cache_bytes), default=0)
    rows = [row for row in rows if not row.options.cache_bytes or row.rate >= _CACHE_GAIN * uncached]
    fastest = max(row.rate for row in rows)

    def cost(row: Row) -> tuple[int, ...]:
        options = row.options
        return not row.workers, options.persistent_workers, options.pin_memory, options.workers or 0

    return min((row for row in rows if row.rate >= TIE * fastest), key=cost)


def _is_clear_gain(row: Row, own: Row) -> bool:
    wins = [one.rate > other.rate for one in row.readings for other in own.readings]
    return TIE * row.rate > own.rate and sum(wins) >= _CLEAR_SHARE * len(wins)


def best_of(rows: list[Row]) -> Row:
    """The first row is the loader as it is."""
    own = rows[0]
    return cheapest([row for row in rows[1:] if row.batches != "different" and _is_clear_gain(row, own)] or [own])


def keeps_busy(row: Row, cores: int) -> bool:
    return row.median("busy_cores") >= _BUSY_SHARE * cores


def why_nothing_gains(rows: list[Row], subject: BaseSubject, cores: int) -> list[dict[str, str]]:
    own = rows[0]
    ahead = cheapest(rows)
    if TIE * ahead.rate > own.rate:
        return [{"id": "noise", "value": " ".join(ahead.options.words())}]
    reasons = []
    if subject.is_native:
        reasons.append({"id": "already_native"})
    elif subject.gains_from_fix:
        ran = any(reading.native_calls for row in rows for reading in row.readings)
        reasons.append({"id": "little_native" if ran else "nothing_native"})
    busy_cores, batch_seconds = own.median("busy_cores"), own.median("batch_seconds")
    if batch_seconds < _QUICK_BATCH_SECONDS:
        reasons.append({"id": "quick", "value": f"{batch_seconds * 1000:.2g}"})
    elif keeps_busy(own, cores):
        reasons.append({"id": "cores_busy", "value": f"{min(busy_cores, cores):.1f}", "detail": str(cores)})
    elif not any(row.rate and row.workers > max(own.workers, 1) for row in rows):
        reasons.append({"id": "workers_untried"})
    elif own.workers and own.median("start_share") > 1 - _BUSY_SHARE:
        reasons.append({"id": "short_epochs", "value": f"{own.median('start_share'):.0%}"})
    else:
        reasons.append({"id": "not_parallel"})
    return reasons
