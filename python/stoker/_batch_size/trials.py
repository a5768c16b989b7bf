"""Runs the user's step for its memory or its time, and survives its running out of memory."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable
from typing import TypeVar

from stoker._batch_size.meters import CpuMeter, CudaMeter
from stoker._batch_size.search import Peak

_T = TypeVar("_T")

# The libraries under torch report a failed allocation in words of their own, as a plain RuntimeError.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|_STATUS_ALLOC_FAILED|can't allocate memory|not enough memory"
    r"|unable to find a valid cuDNN algorithm|unable to find an engine",
    re.IGNORECASE,
)
# A batch can also outgrow a kernel's grid or its 32-bit indices. Unlike a failed assertion, these leave CUDA usable.
_PAST_A_KERNELS_LIMIT = re.compile(
    r"invalid configuration|integer out of range|32.?bit index|canUse32BitIndexMath|INT_MAX|CUDNN_STATUS_NOT_SUPPORTED"
    r"|batch size exceeds",
    re.IGNORECASE,
)
_ENOUGH_SECONDS = 0.1
_MOST_REPEATS = 5


def _ran_out(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error)) is not None


class Trials:
    def __init__(
        self, step: Callable[[int], object], meter: CpuMeter | CudaMeter, clean_up: Callable[[], None]
    ) -> None:
        self.steps = 0
        self._step = step
        self._meter = meter
        self._clean_up = clean_up
        self._warm_sizes: set[int] = set()

    def peak(self, size: int) -> Peak | None:
        """None if the step ran out of memory."""
        # The very first step creates the optimizer's state only at its end, so it peaks lower than all later ones.
        repeats = 2 if not self._warm_sizes or self._meter.first_step_misleads else 1
        run = functools.partial(self._run, size)
        return self._survive(lambda: [self._meter.measure(run) for _ in range(repeats)][-1])

    def seconds(self, size: int) -> float | None:
        """The best of a few steps, after one that may have compiled or chosen kernels."""

        def best() -> float:
            with self._meter.limited():
                if size not in self._warm_sizes:
                    self._run(size)
                times = [self._time(size)]
                while sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_REPEATS:
                    times.append(self._time(size))
            return min(times)

        return self._survive(best)

    def _run(self, size: int) -> None:
        self.steps += 1
        self._step(size)
        self._warm_sizes.add(size)

    def _time(self, size: int) -> float:
        self._meter.synchronize()
        start = time.perf_counter()
        self._run(size)
        self._meter.synchronize()
        return time.perf_counter() - start

    def _survive(self, attempt: Callable[[], _T]) -> _T | None:
        try:
            return attempt()
        except Exception as error:
            outgrown = self._warm_sizes and isinstance(error, RuntimeError) and _PAST_A_KERNELS_LIMIT.search(str(error))
            if not _ran_out(error) and not outgrown:
                raise
        # Outside the handler, whose traceback keeps the step's tensors alive.
        self._clean_up()
        self._meter.release()
        return None
