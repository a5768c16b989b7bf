"""One asynchronous stream. Whatever would make the host wait for it, or spoil a capture, ends the process."""

import os
import time

idle_at = None  # When the queued kernels will have run; None until CUDA is used.
capturing = False
allocated_bytes = 1 << 30


def launch(seconds):
    global idle_at
    idle_at = max(idle_at or 0, time.monotonic()) + seconds


def wait_for_stream():
    """For the job alone."""
    time.sleep(max(0, (idle_at or 0) - time.monotonic()))


def _require(condition):
    if not condition:
        os._exit(99)


def synchronize():
    _require(False)


def is_initialized():
    return idle_at is not None


def is_current_stream_capturing():
    return capturing


def device_count():
    return 1


def current_device():
    _require(is_initialized())
    return 0


def get_device_properties(device):
    return None


def memory_allocated(device):
    return allocated_bytes


max_memory_allocated = memory_allocated


def memory_reserved(device):
    return 2 * allocated_bytes


class Event:
    def __init__(self, enable_timing):
        self._time = None

    def record(self):
        _require(not capturing)
        self._time = max(idle_at, time.monotonic())

    def query(self):
        _require(not capturing)
        return time.monotonic() >= self._time

    def elapsed_time(self, later):
        _require(self.query() and later.query())
        return (later._time - self._time) * 1000

    def synchronize(self):
        _require(False)
