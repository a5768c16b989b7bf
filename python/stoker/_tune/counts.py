"""Which counts of workers are worth measuring, and which of them fit."""

from __future__ import annotations

from typing import Callable

from stoker._workers.auto import DESCRIPTORS_PER_WORKER, MOST_WORKERS, Footprint, room_for

# Rates within this of each other are a tie, which the cheaper setting wins.
TIE = 0.95
_WORKER_BYTES = 64 << 20


def fits(count: int, batch_bytes: int, depth: int, through_shm: bool) -> bool:
    """Whether memory, /dev/shm and the limit on open files leave room for that many workers in each rank."""
    batches = (depth + 1) * batch_bytes
    return count <= room_for(0, Footprint(_WORKER_BYTES + batches, batches * through_shm, DESCRIPTORS_PER_WORKER))


def walk_counts(
    rate_at: Callable[[int], float | None], chosen: Callable[[], int], cores: int, most: int | None, least: int = 1
) -> None:
    """Doubles the count until the rate stops rising or `rate_at` gives None, and then looks just below the best."""
    # Never 0: a dataset that has only run in workers may count on that, as one that opens its files lazily does.
    counts = sorted({cores, *(2**power for power in range(MOST_WORKERS.bit_length()))})
    most = max(most or MOST_WORKERS, 1)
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
