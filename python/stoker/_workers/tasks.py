"""A framework's worker loop, between queues that seed each batch, time it, and can end this worker alone."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Protocol

import stoker._engine._core as core
from stoker._reach import Reach
from stoker._workers import own_generators

if TYPE_CHECKING:
    from multiprocessing.synchronize import Event

RETIRE = "retire"


class TaskQueue(Protocol):
    """The training process's end of one worker's queue."""

    def put(self, task: object, /) -> None: ...

    def close(self) -> None: ...


class Task(NamedTuple):
    number: int
    indices: object
    key: int
    workers: int  # How many take turns at present.


class Made(NamedTuple):
    """A batch, or the framework's wrapper of its error, and what it took."""

    batch: object
    samples: int
    finished_at: float
    busy_seconds: float
    blocked_seconds: float
    queued_seconds: float
    memory_bytes: int
    shared_memory_bytes: int
    count_kept: int | None  # The number of workers as the user's code read it before this batch, and not during it.


class _WorkerInfo:
    """What `get_worker_info()` gives: the framework's answer, with the number of workers that there are now."""

    def __init__(self, count: int) -> None:
        self._original: object = None
        self._count = count
        self._count_read: int | None = None
        self._read_in_batch = False

    def __getattr__(self, name: str) -> object:
        return getattr(vars(self).get("_original"), name)

    def __repr__(self) -> str:
        return f"WorkerInfo(id={self.id}, num_workers={self._count}, seed={self.seed})"

    @property
    def num_workers(self) -> int:
        self._count_read, self._read_in_batch = self._count, True
        return self._count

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


class WorkerQueues:
    """Stands in for the loop's queue of indices, its queue of batches, and the event that ends it."""

    def __init__(self, arguments: Mapping[str, Any], tasks: str, results: str, ready: Event | None) -> None:
        """`arguments` are the loop's, and `tasks` and `results` name its two queues among them."""
        self._arguments = {**arguments, tasks: self, results: self, "done_event": self}
        self._tasks, self._results, self._done = arguments[tasks], arguments[results], arguments["done_event"]
        self._ready = ready
        self._info = _WorkerInfo(arguments["num_workers"])
        self._generators: list[object] = []
        self._retired = False
        self._started: tuple[int, tuple[float, float, float]] | None = None

    def _begin(self, task: Task) -> None:
        """Seeds the global generators, at least."""
        raise NotImplementedError

    def _is_error(self, batch: object) -> bool:
        raise NotImplementedError

    def _bytes_in(self, batch: object) -> tuple[int, int]:
        """All that a batch holds, and the part of it that travels through /dev/shm."""
        raise NotImplementedError

    def run(self, loop: Callable[..., None], home: ModuleType) -> None:
        """`home` is the module in which the framework keeps the answer of `get_worker_info()`."""
        own_init = self._arguments["init_fn"]

        def init(worker_id: int) -> None:
            self._info._original, vars(home)["_worker_info"] = home._worker_info, self._info
            if own_init is not None:
                own_init(worker_id)
            with contextlib.suppress(Exception):  # An object that cannot be looked into must not end the job.
                parts = Reach({"dataset": self._info.dataset, "collate_fn": self._arguments["collate_fn"]}).parts
                self._generators = [thing for _, thing in parts if own_generators.is_own_generator(thing)]

        loop(**{**self._arguments, "init_fn": init})

    def get(self, timeout: float) -> object:
        if self._ready is not None:
            self._ready.set()
            self._ready = None
        task = self._tasks.get(timeout=timeout)
        if not isinstance(task, Task):
            self._retired = task == RETIRE
            return None if self._retired else task
        self._begin(task)
        for place, generator in enumerate(self._generators):
            own_generators.seed(generator, core.derive_key(task.key, place))
        self._info._begin_batch(task.workers)
        samples = len(task.indices) if isinstance(task.indices, list) else 1
        self._started = samples, _clocks()
        return task.number, task.indices

    def put(self, result: tuple[object, ...]) -> None:
        if self._started is not None:
            (samples, before), now, self._started = self._started, _clocks(), None
            busy, running, queued = (end - start for start, end in zip(before, now))
            number, batch, *rest = result
            seconds = busy, max(busy - running - queued, 0), queued
            kept = None if self._is_error(batch) else self._info._count_kept()
            result = number, Made(batch, samples, now[0], *seconds, *self._bytes_in(batch), kept), *rest
        self._results.put(result)

    def is_set(self) -> bool:
        return self._retired or bool(self._done.is_set())

    def cancel_join_thread(self) -> None:
        # The other workers go on, so this one must not exit while its thread holds the queue's lock.
        if not self._retired:
            self._results.cancel_join_thread()

    def close(self) -> None:
        self._results.close()
