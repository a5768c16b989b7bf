"""Paddle's iterator over worker processes, with a count that changes while it runs."""

from __future__ import annotations

import contextlib
import inspect
import math
import sys
import time
import zlib
from typing import TYPE_CHECKING

import numpy as np
import paddle
from paddle.incubate import multiprocessing
from paddle.io.dataloader import dataloader_iter

import stoker._engine._core as core
from stoker._workers import own_generators, tasks
from stoker._workers.auto import AutoWorkers
from stoker._workers.elastic import LOOKAHEAD, Elastic
from stoker._workers.tasks import Made, Task, TaskQueue

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess
    from multiprocessing.queues import Queue
    from multiprocessing.synchronize import Event

# The iterator's attributes for those of the worker loop's parameters that are not named after them.
_ATTRIBUTES = {
    "out_queue": "_results",
    "done_event": "_workers_done_event",
    "init_fn": "_worker_init_fn",
    "shm_cache_size": "_worker_shm_buffer_size",
}
_ELEMENT_BYTES = 4  # Close enough for a limit that keeps half of the memory spare.


class _Queues(tasks.WorkerQueues):
    def _begin(self, task: Task) -> None:
        paddle.seed(task.key >> 1)
        own_generators.seed_python_and_numpy(task.key)

    def _is_error(self, batch: object) -> bool:
        return isinstance(batch, dataloader_iter._WorkerException)

    def _bytes_in(self, batch: object) -> tuple[int, int]:
        parts = batch if isinstance(batch, list) else []
        private = sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
        shared = sum(math.prod(part.shape()) * _ELEMENT_BYTES for part in parts if callable(part.shape))
        return private + shared, shared


def _work(arguments: dict[str, object], ready: Event) -> None:
    loop = dataloader_iter._worker_loop
    _Queues(arguments, "indices_queue", "out_queue", ready).run(loop, sys.modules[loop.__module__])


class _Results:
    """The workers' queue as Paddle's thread reads it: each batch's readings are set aside for the loop."""

    def __init__(self, queue: Queue[tuple[object, object, object]]) -> None:
        self._queue = queue
        self.readings: dict[object, Made] = {}

    def __getattr__(self, name: str) -> object:
        return getattr(self._queue, name)

    def get(self, timeout: float) -> tuple[object, object, object]:
        number, made, structure = self._queue.get(timeout=timeout)
        if not isinstance(made, Made):
            return number, made, structure
        self.readings[number] = made._replace(batch=None)
        return number, made.batch, structure


class ElasticIterator(Elastic, dataloader_iter._DataLoaderIterMultiProcess):  # type: ignore[misc]
    """Each batch carries its own seed, so that it comes out the same whichever worker makes it."""

    _num_workers: int
    _data_queue: _Results
    _indices_queues: list[TaskQueue]

    def __init__(self, loader: paddle.io.DataLoader, auto: AutoWorkers) -> None:
        self._follow(auto)
        self._epoch = -1
        self._started = 0
        self._begin_epoch()
        super().__init__(loader)

    def _begin_epoch(self) -> None:
        super()._begin_epoch()
        self._epoch += 1
        self._given: dict[int, int] = {}  # The worker of each batch that the loop has not received, oldest first.

    def _init_workers(self) -> None:
        self._outstanding_capacity = LOOKAHEAD
        self._num_workers = 0
        super()._init_workers()
        self._results = vars(self)["_data_queue"]  # Paddle's own, which the workers write to.
        self._data_queue = _Results(self._results)
        for _ in range(self._auto.workers):
            self._start_worker()
        self._num_workers = len(self._workers)
        self._register_workers()

    def _start_worker(self) -> Event:
        ready: Event = multiprocessing.Event()
        queue, number = multiprocessing.Queue(), len(self._workers)
        queue.cancel_join_thread()
        own = {"indices_queue": queue, "worker_id": number, "num_workers": self._auto.workers}
        # Paddle adds the id. A worker that takes over a retired one's id must not repeat its draws.
        own["base_seed"] = self._base_seed + self._started - number
        names = inspect.signature(dataloader_iter._worker_loop).parameters.keys() - own.keys()
        arguments = {name: getattr(self, _ATTRIBUTES.get(name, "_" + name)) for name in names}
        process = multiprocessing.Process(target=_work, args=({**arguments, **own}, ready), daemon=True)
        process.start()
        self._started += 1
        self._worker_status.append(True)
        self._indices_queues.append(queue)
        self._workers.append(process)
        return ready

    def _take_last_worker(self) -> tuple[BaseProcess, TaskQueue]:
        process = self._workers.pop()  # First, since Paddle's thread goes by this list.
        self._worker_status.pop()
        return process, self._indices_queues.pop()

    def _workers_with_tasks(self) -> list[int]:
        return list(self._given.values())

    def _register_workers(self) -> None:
        dataloader_iter.core._erase_process_pids(id(self))
        dataloader_iter.core._set_process_pids(id(self), tuple(worker.pid for worker in self._workers))

    def _key(self, indices: object) -> int:
        """Ranks that share a seed differ by their indices."""
        key = core.derive_key(core.derive_key(int(self._base_seed), self._epoch), self._send_idx)
        numbers = np.asarray(indices) if isinstance(indices, list) and np.isscalar(indices[0]) else np.empty(0)
        return core.derive_key(key, zlib.crc32(numbers.tobytes()) if numbers.dtype.kind in "iu" else 0)

    def _try_put_indices(self) -> None:
        with self._thread_lock:
            with contextlib.suppress(StopIteration):
                while len(self._upcoming) + len(self._given) < LOOKAHEAD:
                    indices = next(self._sampler_iter)
                    self._upcoming.append(list(indices) if type(indices) is list else indices)  # It may be reused.
            ready = self._ready_workers()
            while self._upcoming and len(self._given) < self._most_in_flight():
                number, indices = self._send_idx, self._upcoming.popleft()
                worker = self._given[number] = number % ready
                self._task_infos[number] = (worker,)
                self._indices_queues[worker].put(Task(number, indices, self._key(indices), ready))
                self._batches_outstanding += 1
                self._send_idx += 1

    def __next__(self) -> object:
        self._asked_at = time.monotonic()
        return super().__next__()

    def _on_output_batch(self) -> None:
        number = next(iter(self._given))
        del self._given[number]
        self._observe(self._data_queue.readings.pop(number))
        super()._on_output_batch()
        self._resize()

    def _reset(self) -> None:
        self._begin_epoch()
        super()._reset()

    def _try_shutdown_all(self, timeout: float | None = None) -> None:
        super()._try_shutdown_all(timeout)
        self._join_retired(wait=True)
