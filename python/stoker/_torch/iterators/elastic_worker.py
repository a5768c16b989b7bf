"""torch's worker loop, between queues that seed each batch, time it, and can end this worker alone."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable, NamedTuple

import numpy as np
import torch
import torch.utils.data._utils.worker
from torch._utils import ExceptionWrapper

from stoker._torch.batch_parts import parts_of
from stoker._torch.fetch.hooks import Delivery
from stoker._torch.generators import seed_all

RETIRE = "retire"


class Task(NamedTuple):
    number: int
    indices: Any
    key: int
    workers: int  # How many take turns at present.


class Made(NamedTuple):
    """A batch, or torch's wrapper of its error, and what it took."""

    batch: Any
    samples: int
    finished_at: float
    busy_seconds: float
    blocked_seconds: float
    queued_seconds: float
    memory_bytes: int
    shared_memory_bytes: int
    count_kept: int | None  # The number of workers as the user's code read it before this batch, and not during it.


class _WorkerInfo:
    """What `get_worker_info()` gives: torch's answer, with the number of workers that there are now."""

    def __init__(self, count: int) -> None:
        self._torchs: Any = None
        self._count = count
        self._count_read: int | None = None
        self._read_in_batch = False

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_torchs"), name)

    def __repr__(self) -> str:
        return f"WorkerInfo(id={self.id}, num_workers={self._count}, seed={self.seed})"

    @property
    def num_workers(self) -> int:
        self._count_read, self._read_in_batch = self._count, True
        return self._count

    def _install_then(self, init: Callable[[int], None] | None, worker_id: int) -> None:
        worker: Any = torch.utils.data._utils.worker
        self._torchs, worker._worker_info = worker._worker_info, self
        if init is not None:
            init(worker_id)

    def _begin_batch(self, count: int) -> None:
        self._count, self._read_in_batch = count, False

    def _count_kept(self) -> int | None:
        return None if self._read_in_batch else self._count_read


def _clocks() -> tuple[float, float, float]:
    """Time on the wall, on a core, and in the queue for one where the kernel tells."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            queued_ns = int(file.read(128).split()[1])
    except (OSError, IndexError, ValueError):
        queued_ns = 0
    return time.monotonic(), time.process_time(), queued_ns / 1e9


def bytes_in(batch: Any) -> tuple[int, int]:
    """All that a batch holds, and the part of it that travels through /dev/shm."""
    if isinstance(batch, Delivery):
        return batch.parcel.nbytes, batch.parcel.stock_bytes
    parts = parts_of(batch)
    parts += [inner for part in parts for inner in parts_of(getattr(part, "__dict__", None))]
    tensors = [part for part in parts if isinstance(part, torch.Tensor) and part.layout is torch.strided]
    shared = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    return shared + sum(part.nbytes for part in parts if isinstance(part, np.ndarray)), shared


class _Ends:
    """Stands in for the loop's queue of indices, its queue of batches, and the event that ends it."""

    def __init__(self, tasks: Any, results: Any, done: Any, ready: Any, info: _WorkerInfo) -> None:
        self._info = info
        self._tasks, self._results, self._done, self._ready = tasks, results, done, ready
        self._retired = False
        self._started: tuple[int, tuple[float, float, float]] | None = None

    def get(self, timeout: float) -> Any:
        if self._ready is not None:
            self._ready.set()
            self._ready = None
        task = self._tasks.get(timeout=timeout)
        if not isinstance(task, Task):
            self._retired = task == RETIRE
            return None if self._retired else task
        seed_all(task.key)
        self._info._begin_batch(task.workers)
        samples = len(task.indices) if isinstance(task.indices, list) else 1
        self._started = samples, _clocks()
        return task.number, task.indices

    def put(self, result: tuple[Any, Any]) -> None:
        if self._started is not None:
            (samples, before), now, self._started = self._started, _clocks(), None
            busy, running, queued = (end - start for start, end in zip(before, now))
            number, batch = result
            seconds = busy, max(busy - running - queued, 0), queued
            kept = None if isinstance(batch, ExceptionWrapper) else self._info._count_kept()
            result = number, Made(batch, samples, now[0], *seconds, *bytes_in(batch), kept)
        self._results.put(result)

    def is_set(self) -> bool:
        return self._retired or bool(self._done.is_set())

    def cancel_join_thread(self) -> None:
        # The other workers go on, so this one must not exit while its thread holds the queue's lock.
        if not self._retired:
            self._results.cancel_join_thread()

    def close(self) -> None:
        self._results.close()


def work(loop: Callable[..., None], arguments: dict[str, Any], ready: Any) -> None:
    info = _WorkerInfo(arguments["num_workers"])
    ends = _Ends(arguments["index_queue"], arguments["data_queue"], arguments["done_event"], ready, info)
    init = functools.partial(info._install_then, arguments["init_fn"])
    loop(**{**arguments, "index_queue": ends, "data_queue": ends, "done_event": ends, "init_fn": init})
