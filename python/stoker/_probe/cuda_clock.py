"""Measures how long the GPU is idle during a wait, without ever waiting for it.

Kernels are queued, so the GPU may work all through next(). An event that is recorded before the wait completes when
the queue drains, and one recorded after it completes no earlier: the time between them is the idle time.
"""

from collections import deque
from typing import Any

from .channel import Sums

_MAX_PENDING = 32


class CudaClock:
    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self.device: int | None = None  # Set only where the job has a context: an event elsewhere would make one.
        self._start: Any = None
        self._pending: deque[tuple[Any, Any, float, Sums]] = deque()

    def _may_record(self) -> bool:
        cuda = self._cuda
        if self.device is None or cuda.current_device() != self.device:
            return False
        return not (hasattr(cuda, "is_current_stream_capturing") and cuda.is_current_stream_capturing())

    def _record(self) -> Any:
        event = self._cuda.Event(enable_timing=True)
        event.record()
        return event

    def before_wait(self) -> None:
        self._start = None
        if not self._may_record():
            return
        while self._pending and self._pending[0][0].query() and self._pending[0][1].query():
            start, end, host_seconds, times = self._pending.popleft()
            times.add("device_timed_seconds", host_seconds)
            times.add("device_idle_seconds", max(0.0, start.elapsed_time(end) / 1000))
        if len(self._pending) < _MAX_PENDING:
            self._start = self._record()

    def after_wait(self, host_seconds: float, times: Sums) -> None:
        if self._start is not None and self._may_record():
            self._pending.append((self._start, self._record(), host_seconds, times))
        self._start = None
