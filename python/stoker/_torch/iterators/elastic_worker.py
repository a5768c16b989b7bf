"""torch's worker loop, between queues that seed each batch, time it, and can end this worker alone."""

from __future__ import annotations

import time
from typing import Any, Callable, NamedTuple

import numpy as np
import torch

from stoker._torch.batch_parts import parts_of
from stoker._torch.generators import seed_all
from stoker._torch.transport.shared_batches import Reference

RETIRE = "retire"


class Task(NamedTuple):
    number: int
    indices: Any
    key: int
    spares: list[Any] | None  # Indices from the batches around it, under on_error="skip".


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
    parts = parts_of(batch)
    parts += [inner for part in parts for inner in parts_of(getattr(part, "__dict__", None))]
    tensors = [part for part in parts if isinstance(part, torch.Tensor) and part.layout is torch.strided]
    shared = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    return shared + sum(part.nbytes for part in parts if isinstance(part, (Reference, np.ndarray))), shared


class _Ends:
    """Stands in for the loop's queue of indices, its queue of batches, and the event that ends it."""

    def __init__(self, tasks: Any, results: Any, done: Any, ready: Any) -> None:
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
        if task.spares is not None:
            worker: Any = torch.utils.data.get_worker_info()
            worker.dataset.offer_spares(task.spares)
        samples = len(task.indices) if isinstance(task.indices, list) else 1
        self._started = samples, _clocks()
        return task.number, task.indices

    def put(self, result: tuple[Any, Any]) -> None:
        if self._started is not None:
            (samples, before), now, self._started = self._started, _clocks(), None
            busy, running, queued = (end - start for start, end in zip(before, now))
            number, batch = result
            result = (
                number,
                Made(batch, samples, now[0], busy, max(busy - running - queued, 0), queued, *bytes_in(batch)),
            )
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
    ends = _Ends(arguments["index_queue"], arguments["data_queue"], arguments["done_event"], ready)
    loop(**{**arguments, "index_queue": ends, "data_queue": ends, "done_event": ends})
