"""Which counts of workers are worth measuring, and which of them fit."""

from __future__ import annotations

from typing import Callable

import stoker._engine._core as core

# Rates within this of each other are a tie, which the cheaper setting wins.
TIE = 0.95
MOST_COUNT = 128
_WORKER_BYTES = 64 << 20
_WORKER_DESCRIPTORS = 16


def fits(count: int, batch_bytes: int, depth: int, ranks: int, through_shm: bool) -> bool:
    """Whether memory, /dev/shm and the limit on open files leave room for that many workers in each rank."""
    batches = (depth + 1) * batch_bytes
    return count <= core.most_workers(0, ranks, _WORKER_BYTES + batches, batches * through_shm, _WORKER_DESCRIPTORS)


def walk_counts(
    rate_at: Callable[[int], float | None], chosen: Callable[[], int], cores: int, most: int | None, least: int = 1
) -> None:
    """Doubles the count until the rate stops rising or `rate_at` gives None, and then looks just below the best."""
    # Never 0: a dataset that has only run in workers may count on that, as one that opens its files lazily does.
    counts = sorted({cores, *(2**power for power in range(MOST_COUNT.bit_length()))})
    most = max(most or MOST_COUNT, 1)
    best_rate, misses = 0.0, 0
    for count in [count for count in counts if least <= count <= most] or [min(least, most)]:
        rate = rate_at(count)
        if rate is None:
            break
        misses = 0 if TIE * rate > best_rate else misses + 1
        best_rate = max(best_rate, rate)
        if count > 1 and misses >= (1 if count > cores else 2):
            break
    best = chosen()
    below = max((count for count in counts if count < best), default=best)
    if best - below > 1:
        rate_at((below + best) // 2)
