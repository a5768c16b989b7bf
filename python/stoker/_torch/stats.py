"""Where a loader's time goes."""

from __future__ import annotations

import time
from dataclasses import dataclass

from stoker._fetch.counts import CACHED, SEEK_TABLE, Counts

STAGES = ("read_seconds", "decode_seconds", "transform_seconds", "collate_seconds")


class SkippedFile(str):
    """The path of a file that `on_error="skip"` replaced.

    Attributes:
        reason: The error that decoding the file raised.
    """

    reason: str = ""

    @classmethod
    def of(cls, path: str, error: BaseException) -> SkippedFile:
        skipped = cls(path)
        skipped.reason = f"{type(error).__name__}: {error}"
        return skipped


@dataclass(frozen=True, repr=False)
class Stats:
    """A loader's totals since it was made, without the time between epochs. Printing it gives a summary.

    The time of each stage is summed over the threads. It is None unless the loader has run on the threaded tier.

    Attributes:
        input_wait_share: The share of the time that the loop spent in `iter()` and `next()`.
        samples_per_second: The rate at which the loop received samples.
        workers: The number of threads or processes in use now, or at the end of the latest epoch.
        skipped: The files that `on_error="skip"` replaced.
        samples: The number of samples that the loop received.
        batches: The number of batches that the loop received.
        seconds: The time that the epochs took.
        read_seconds: The time spent reading files.
        decode_seconds: The time spent decoding images.
        transform_seconds: The time spent in transforms.
        collate_seconds: The time spent collating batches.
        cache_hit_rate: The share of look-ups that the cache answered, or None without a cache.
        seek_table_share: The share of samples that were decoded with a seek table, or None if that is not known.
    """

    input_wait_share: float
    samples_per_second: float
    workers: int
    skipped: list[SkippedFile]
    samples: int
    batches: int
    seconds: float
    read_seconds: float | None
    decode_seconds: float | None
    transform_seconds: float | None
    collate_seconds: float | None
    cache_hit_rate: float | None = None
    seek_table_share: float | None = None

    def __repr__(self) -> str:
        if not self.samples:
            return "No batch has been loaded yet."
        lines = [
            f"The loop waited for data {self.input_wait_share:.0%} of {self.seconds:.1f} s: {self.samples:,} samples, "
            f"{self.samples_per_second:,.0f} a second, on {self.workers} worker{'s' * (self.workers != 1)}."
        ]
        stages = [getattr(self, stage) for stage in STAGES]
        if None not in stages:
            total = sum(stages) or 1
            for name, seconds in zip(("reading", "decoding", "transforming", "collating"), stages):
                lines.append(f"  {name:<13}{seconds / self.samples * 1e3:7.3f} ms a sample  {seconds / total:4.0%}")
        if self.cache_hit_rate is not None:
            lines.append(f"The cache held {self.cache_hit_rate:.0%} of the images that were asked for.")
        if self.seek_table_share:
            lines.append(f"{self.seek_table_share:.0%} of the images were decoded with a seek table.")
        if self.skipped:
            lines.append(f"Skipped {len(self.skipped)} undecodable file{'s' * (len(self.skipped) != 1)}:")
            lines += [f"  {str(path)!r}" for path in self.skipped[:10]] + ["  ..."] * (len(self.skipped) > 10)
        return "\n".join(lines)


class Meter:
    """Adds up what a loader's iterators report."""

    def __init__(self) -> None:
        self.stages: dict[str, float] = {}
        self.skipped: dict[str, SkippedFile] = {}
        self._waited = self._elapsed = 0.0
        self._samples = self.batches = 0
        self._last_return: float | None = None

    def start_epoch(self, since: float) -> None:
        """Time between epochs, such as for validation, is neither waiting nor training."""
        self._last_return = None
        self.count_wait(since)

    def count_wait(self, since: float) -> None:
        now = time.perf_counter()
        self._waited += now - since
        self._elapsed += now - (since if self._last_return is None else min(since, self._last_return))
        self._last_return = now

    def count_batch(self, samples: int) -> None:
        self._samples += samples
        self.batches += 1

    def count_stages(self, *seconds: float) -> None:
        for stage, amount in zip(STAGES, seconds):
            self.stages[stage] = self.stages.get(stage, 0.0) + amount

    def stats(self, workers: int, counts: Counts) -> Stats:
        seek_tables = counts.native.get(SEEK_TABLE, 0)
        elapsed = self._elapsed or float("inf")
        return Stats(
            self._waited / elapsed,
            self._samples / elapsed,
            workers,
            list(self.skipped.values()),
            self._samples,
            self.batches,
            self._elapsed,
            self.stages.get("read_seconds"),
            self.stages.get("decode_seconds"),
            self.stages.get("transform_seconds"),
            self.stages.get("collate_seconds"),
            counts.native.get(CACHED, 0) / counts.cache_look_ups if counts.cache_look_ups else None,
            min(seek_tables / self._samples, 1.0) if (self.stages or seek_tables) and self._samples else None,
        )
