"""How `stoker try` spends its time: a search for settings, a comparison of batches, and then rounds of them all."""

from __future__ import annotations

import random
import time
from typing import Callable

import stoker._engine._core as core
from stoker._cores import share_of_cores
from stoker._probe.options import length_of
from stoker._tune.counts import TIE, fits, walk_counts
from stoker._tune.trying import cache_size
from stoker._tune.trying.meter import Meter, Reading
from stoker._tune.trying.ranks import Ranks
from stoker._tune.trying.subject import BaseSubject, Options
from stoker._tune.trying.table import Row, best_of, cheapest, keeps_busy, why_nothing_gains
from stoker._workers.auto import MOST_WORKERS

# Shares of the whole time.
_SHORTEST_TRIAL = 1 / 60
_LONGEST_TRIAL = 1 / 20
_SLOW_TRIAL = 1 / 10
_SEARCH_UNTIL = 0.7
_COMPARING = 0.15
_CACHE_TRIAL = 0.1
_FILLING = 1 / 40

_MOST_FILLING_SAMPLES = 2048
_LEAST_CACHED_SHARE = 0.15
# A loader that is this much faster on files that it has just read is waiting for storage.
_STORAGE_FACTOR = 1.5

# How many rounds have every row, and how many there are in all. The others have only the rows near the best.
_PLANS = ((3, 6), (3, 4), (2, 4), (2, 3), (1, 3), (1, 1))
_CONTENDER_SHARE = 0.75
_MOST_COMPARED_BATCHES = 8
_VERDICTS = ("different", "unrepeatable", "unchecked", "stock")  # Of several ranks', the first stands.


def _together(readings: list[Reading]) -> Reading:
    memory = [reading.memory_bytes for reading in readings if reading.memory_bytes]
    return readings[0]._replace(
        rate=sum(reading.rate for reading in readings),
        busy_cores=sum(reading.busy_cores for reading in readings),
        memory_bytes=sum(memory) if len(memory) == len(readings) else None,
        error=next((reading.error for reading in readings if reading.error), ""),
    )


class Search:
    def __init__(
        self,
        subject: BaseSubject,
        ranks: Ranks,
        place: str,
        notes: list[dict[str, str]],
        deadline: float,
        send: Callable[..., None],
    ) -> None:
        self._subject, self._ranks, self._notes, self._send = subject, ranks, notes, send
        self._deadline, self._seconds = deadline, deadline - time.perf_counter()
        self._cores = share_of_cores(ranks.count, MOST_WORKERS)
        self._rows = [Row(Options(), subject.workers, batches="stock")]
        self._compared = {Options()}
        self._loader = {
            "framework": subject.framework,
            "dataset": type(subject.loader.dataset).__name__,
            "place": place,
            "workers": subject.workers,
            "batch_size": subject.batch_size,
            "makes_batches": subject.makes_batches,
            "ranks": ranks.count,
        }
        if not subject.makes_batches:
            self._note({"id": "items"})

    def run(self) -> None:
        own = self._rows[0]
        self._time(own, _SHORTEST_TRIAL * self._seconds)
        if not own.error:
            self._find_settings()
            self._try_cache()
            self._compare_batches()
            self._run_rounds()
        if own.error:
            return self._send(
                "stopped", stop={"id": "loader_failed", "value": self._loader["dataset"], "detail": own.error}
            )
        while (best := best_of(self._rows)).options not in self._compared:
            self._compare(best)
        self._send("measured", table=self._table(self._rows, is_final=True))

    def _left(self) -> float:
        return self._deadline - time.perf_counter()

    def _note(self, note: dict[str, str]) -> None:
        if note not in self._notes:
            self._notes.append(note)

    # ---- The search ----

    def _find_settings(self) -> None:
        subject, own = self._subject, self._rows[0]
        # Where time is short, it is not spent on counts that leave most cores idle.
        is_slow = own.overhead_seconds > _SLOW_TRIAL * self._seconds
        least = max(self._cores // 2, 2) if is_slow else max(self._cores // 8, 1)
        options = Options(fix=True)
        self._at_count(options, subject.workers)
        first = self._at_count(options, subject.workers or least)
        if first is not None:
            options = self._with_persistence(first).options

            def rate_at(count: int) -> float | None:
                row = self._at_count(options, count)
                is_last = row is None or (count > self._cores and keeps_busy(row, self._cores * self._ranks.count))
                return None if row is None or is_last else row.rate or None

            batches = None if subject.order is None else subject.order.length
            walk_counts(rate_at, lambda: cheapest(self._rows).workers, self._cores, batches, least)
            self._with_persistence(cheapest([row for row in self._rows if row.workers]))
        if subject.could_pin:
            self._row(cheapest(self._rows).options._replace(fix=True, pin_memory=True))

    def _try_cache(self) -> None:
        """Adds the best row so far with --cache, on a sample of which it holds as much as it would of the dataset."""
        subject, ranks, base = self._subject, self._ranks, cheapest(self._rows)
        room = cache_size.room_bytes()
        if not subject.could_cache or not base.rate or not room:
            return
        if self._left() < 0:
            return self._note({"id": "search_cut"})
        seconds = min(_FILLING * self._seconds, _MOST_FILLING_SAMPLES * ranks.count / base.rate)
        # An iterable's workers also decode what they fetch ahead, which must be the lesser part.
        batches = max(
            int(seconds / base.median("batch_seconds")), 0 if subject.order else 2 * subject.depth * base.workers, 2
        )
        options = base.options._replace(fix=True, cache_bytes=max(room // ranks.count, 1))
        self._announce(base)
        samples, used = map(sum, zip(*ranks.each(Meter.fill_cache, options, batches)))
        ranks.each(Meter.drop_cache)
        if not samples or not used or used > room / 2:  # One that was nearly full may have turned images away.
            return
        length = None if subject.order is None else length_of(subject.loader.dataset)
        if not length:
            return self._note({"id": "cache_unmeasured", "value": core.format_bytes(used * 1000 // samples)})
        needed = used * length // samples
        size = core.cache_bytes_to_advise(needed, room)
        share, whole = min(size / needed, 1), core.format_bytes(needed)
        if share < _LEAST_CACHED_SHARE:
            return self._note({"id": "cache_too_small", "value": whole, "detail": core.format_bytes(room)})
        if self._waits_for_storage(base, options):
            return self._note({"id": "cache_storage"})
        part = options._replace(cache_bytes=max(int(share * used / ranks.count), 1))
        ranks.each(Meter.fill_cache, options if share == 1 else part, batches)
        row = Row(options._replace(cache_bytes=size), base.workers, cache_bytes=min(size, needed))
        self._time(row, _SHORTEST_TRIAL * self._seconds)
        self._rows.append(row)
        self._note({"id": "cache", "value": whole, "detail": f"{share:.0%}"})

    def _waits_for_storage(self, base: Row, options: Options) -> bool:
        """Then the sample would be quick only because its files are in the page cache. It is timed with no cache."""
        if keeps_busy(base, min(self._cores, max(base.workers, 1)) * self._ranks.count):
            return False
        again = self._ranks.each(Meter.time, options, _SHORTEST_TRIAL * self._seconds, self._seconds / 2, False)
        return _together(again).rate > _STORAGE_FACTOR * base.rate

    def _at_count(self, options: Options, count: int) -> Row | None:
        subject, own = self._subject, self._rows[0]
        batch_bytes = own.readings[0].batch_bytes
        if count > subject.workers and not fits(count, batch_bytes, subject.depth, through_shm=True):
            self._note({"id": "no_room", "value": str(count)})
            return None
        options = options._replace(fix=True, workers=None if count == subject.workers else count)
        return own if options == Options(fix=True) and not subject.gains_from_fix else self._row(options)

    def _with_persistence(self, row: Row) -> Row:
        """The same with persistent workers, if starting them in each epoch is worth saving."""
        if row.median("start_share") < 1 - TIE:
            return row
        persistent = self._row(row.options._replace(fix=True, persistent_workers=True))
        return persistent if persistent is not None and TIE * persistent.rate > row.rate else row

    def _row(self, options: Options) -> Row | None:
        """Measured once. None if it is refused, or there is no time for it."""
        for row in self._rows:
            if row.options == options:
                return row
        if (refusal := self._subject.refusal(options)) is not None:
            if all(note.get("detail") != refusal["detail"] for note in self._notes):
                self._note(refusal)
            return None
        has_other_count = any(row.options.workers is not None for row in self._rows)
        until = _SEARCH_UNTIL - _CACHE_TRIAL * self._subject.could_cache
        if has_other_count and self._left() < (1 - until) * self._seconds:
            self._note({"id": "search_cut"})
            return None
        row = Row(options, self._subject.workers_under(options))
        self._time(row, _SHORTEST_TRIAL * self._seconds)
        self._rows.append(row)
        return row

    # ---- Measuring ----

    def _announce(self, row: Row) -> None:
        """If this trial ends the process, the table is what `stoker` shows, and it must not advise that setting."""
        others = [each for each in self._rows if each is not row or each is self._rows[0]]
        self._send("measuring", table=self._table(others, is_final=False), trying=row.options.words())

    def _time(self, row: Row, seconds: float) -> None:
        self._announce(row)
        start = time.perf_counter()
        # Memory takes long to read, and the second round's is free of what the first only imported.
        arguments = row.options, seconds, max(self._left(), self._seconds / 2), len(row.readings) < 2
        reading = _together(self._ranks.each(Meter.time, *arguments))
        row.overhead_seconds = max(time.perf_counter() - start - seconds, 0)
        row.error = reading.error
        if not reading.error:
            row.readings.append(reading)

    def _compare(self, row: Row) -> None:
        self._announce(row)
        # Stock at one worker is the slowest that this could be.
        own = self._rows[0]
        batch_seconds = own.median("batch_seconds") * max(own.workers, 1)
        count = min(max(int(_SHORTEST_TRIAL * self._seconds / 2 / batch_seconds), 2), _MOST_COMPARED_BATCHES)
        row.batches = min(self._ranks.each(Meter.compare, row.options, count), key=_VERDICTS.index)
        self._compared.add(row.options)

    def _compare_batches(self) -> None:
        until = self._left() - _COMPARING * self._seconds
        for row in sorted(self._rows[1:], key=lambda row: -row.rate):
            if row.rate and self._left() > max(until, 0):
                self._compare(row)

    def _next_round(self, done: int) -> tuple[list[Row], float] | None:
        """Its rows and the length of their trials, by the fullest plan that there is time for."""
        everyone = [row for row in self._rows if row.rate]
        least_rate = _CONTENDER_SHARE * max(row.rate for row in everyone)
        contenders = [row for row in everyone if row is self._rows[0] or row.rate >= least_rate]
        for full_rounds, rounds in _PLANS:
            plan = [everyone if index < full_rounds else contenders for index in range(done, max(rounds, done + 1))]
            trials = [row for rows in plan for row in rows]
            seconds = (self._left() - sum(row.overhead_seconds for row in trials)) / len(trials)
            if seconds >= _SHORTEST_TRIAL * self._seconds:
                return plan[0], min(seconds, _LONGEST_TRIAL * self._seconds)
        return None

    def _run_rounds(self) -> None:
        shuffler, done = random.Random(0), 1
        while not self._rows[0].error and (next_round := self._next_round(done)):
            rows, seconds = next_round
            for row in shuffler.sample(rows, len(rows)):
                self._time(row, seconds)
            done += 1
        if done < 3:
            self._note({"id": "few_rounds"})

    # ---- The result ----

    def _table(self, rows: list[Row], is_final: bool) -> dict[str, object]:
        own, best, notes = rows[0], best_of(rows), list(self._notes)
        notes += [{"id": verdict} for verdict in _VERDICTS[:2] if any(row.batches == verdict for row in rows)]
        if best is not own and not best.workers and any(row.workers and row.rate > own.rate for row in rows):
            notes.append({"id": "no_overlap"})
        cores = self._cores * self._ranks.count
        reasons = why_nothing_gains(rows, self._subject, cores) if is_final and best is own else []
        rows = [own, *sorted(rows[1:], key=lambda row: (*row.options[2:], row.options.workers or 0))]
        events = [row.as_event() for row in rows]
        return {"loader": self._loader, "rows": events, "best": rows.index(best), "reasons": reasons, "notes": notes}
