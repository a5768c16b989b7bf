"""Times a loader's batches, in any framework."""

from __future__ import annotations

import collections
import contextlib
import itertools
import time
from collections.abc import Generator, Iterable, Iterator, Sized
from typing import Callable, NamedTuple, cast

FED_WAIT_SHARE = 0.02
# While the slowest worker makes its first batch, the others get ahead.
_WARM_UP_ROUNDS = 2


class LoaderFailedError(Exception):
    """Tells the loader's errors from the step's."""


class ContinuingSampler:
    """Epochs that go on where the last trial stopped, so that none reads the files that another has just cached."""

    def __init__(self, sampler: Iterable[object], batched: bool) -> None:
        self._sampler, self._batched = sampler, batched
        self._indices: Iterator[object] = iter(())
        self.sizes: collections.deque[int] = collections.deque()
        self.length: int | None = None
        with contextlib.suppress(TypeError, NotImplementedError):
            self.length = len(sampler) if isinstance(sampler, Sized) else None

    def __iter__(self) -> Iterator[object]:
        self.sizes.clear()
        for _ in itertools.islice(itertools.count(), self.length):
            taken = list(itertools.islice(self._indices, 1))
            if not taken:
                self._indices = iter(self._sampler)
                taken = list(itertools.islice(self._indices, 1))
            if not taken:
                return
            indices = list(cast("Iterable[object]", taken[0])) if self._batched else taken
            self.sizes.append(len(indices))
            yield indices if self._batched else taken[0]


class Epochs:
    """Batches with their sizes, epoch after epoch: a short one's start is part of what a setting costs."""

    def __init__(
        self,
        begin: Callable[[], Iterator[object]],
        size_of: Callable[[object], int],
        end: Callable[[Iterator[object]], object],
    ) -> None:
        self.first_length: int | None = None  # In batches, once the first epoch has ended.
        self._batches = self._run(begin, size_of, end)

    def __next__(self) -> tuple[object, int]:
        return next(self._batches)

    def close(self) -> None:
        """Ends the workers at once, or they would take cores from the next trial's."""
        self._batches.close()

    def _run(
        self,
        begin: Callable[[], Iterator[object]],
        size_of: Callable[[object], int],
        end: Callable[[Iterator[object]], object],
    ) -> Generator[tuple[object, int], None, None]:
        epoch = None
        try:
            while True:
                epoch, length = begin(), 0
                for batch in epoch:
                    length += 1
                    yield batch, size_of(batch)
                if not length:
                    raise ValueError("the loader gives no batch, so there is nothing to measure")
                self.first_length = self.first_length or length
        except Exception as error:
            raise LoaderFailedError from error
        finally:
            if epoch is not None:
                end(epoch)


class Timing(NamedTuple):
    batches: int
    samples: int
    seconds: float
    waited_seconds: float
    first_batch_seconds: float
    warm_up_batches: int  # Those that came before the timed ones, and how long they took from the start.
    warm_up_seconds: float


def time_batches(
    epochs: Epochs,
    step: Callable[[object], object],
    seconds: float,
    deadline: float,
    round_size: int,
    *,
    adapts: bool = False,
    settle: Callable[[], object] = lambda: None,
) -> Timing:
    """Times about `seconds`, and at least one batch after the first.

    round_size: processes deliver in rounds, a batch each, so only whole rounds give the true rate.
    adapts: the loader is choosing its own count, and needs longer to warm up.
    settle: waits for the work that the steps have queued.
    """
    clock = time.perf_counter
    start = clock()
    batch, _ = next(epochs)
    first_batch_seconds = clock() - start
    step(batch)
    del batch
    warm_until = min(clock() + seconds / 2, deadline)
    for warm_up in itertools.count(1):
        if clock() > warm_until or (warm_up >= _WARM_UP_ROUNDS * round_size and not adapts):
            break
        step(next(epochs)[0])
    settle()
    began, waited, samples = clock(), 0.0, 0
    for count in itertools.count(1):
        asked = clock()
        batch, size = next(epochs)
        waited, samples = waited + clock() - asked, samples + size
        step(batch)
        elapsed = clock() - began
        # Where epochs are this short, only whole ones hold their due share of starts.
        period = epochs.first_length or round_size
        is_nearest_whole = count % period == 0 and elapsed * (1 + period / count / 2) >= seconds
        is_fed = waited < FED_WAIT_SHARE * elapsed
        if clock() > deadline or is_nearest_whole or (is_fed and elapsed >= seconds):
            break
    settle()
    return Timing(count, samples, clock() - began, waited, first_batch_seconds, warm_up, began - start)
