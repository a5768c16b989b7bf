"""torch's iterator over worker processes, with a count that changes while it runs."""

from __future__ import annotations

import collections
import contextlib
import inspect
import time
import zlib
from typing import TYPE_CHECKING, Any, Callable

import torch.multiprocessing
from torch._utils import ExceptionWrapper
from torch.utils.data._utils import MP_STATUS_CHECK_INTERVAL

import stoker._engine._core as core
from stoker._torch.auto_workers import DESCRIPTORS_PER_WORKER, MOST_WORKERS, AutoWorkers, Footprint, Reading
from stoker._torch.iterators.elastic_worker import RETIRE, Made, Task, work
from stoker._torch.iterators.stock import Settings, WorkersIterator
from stoker._torch.resuming.epoch import Epoch

if TYPE_CHECKING:
    from stoker._torch.dataloader import DataLoader

# Whatever the count, or a sampler that shares a generator with the loop would give an order that depends on it.
_LOOKAHEAD = 2 * MOST_WORKERS
# Reading a worker's memory walks its page tables.
_MEMORY_READING_SECONDS = 30.0


class _WorkerFactory:
    """Passes for a multiprocessing context, and remembers how torch made a worker, so as to make more."""

    def __init__(self, context: Any) -> None:
        self._context = context or torch.multiprocessing
        self.Queue, self.Event = self._context.Queue, self._context.Event
        self._started = 0

    def Process(self, target: Callable[..., None], args: tuple[Any, ...]) -> Any:
        self._loop = target
        self._arguments = dict(inspect.signature(target).bind(*args).arguments)
        self._started += 1
        return self._context.Process(target=work, args=(target, self._arguments, None))

    def start(self, worker_id: int, workers: int) -> tuple[Any, Any, Any]:
        """The process, its queue, and an event that it sets once it can take a batch."""
        tasks, ready = self.Queue(), self.Event()
        tasks.cancel_join_thread()
        arguments = {**self._arguments, "index_queue": tasks, "worker_id": worker_id, "num_workers": workers}
        # torch adds the id. A worker that takes over a retired one's id must not repeat its draws.
        arguments["base_seed"] += self._started - worker_id
        self._started += 1
        process = self._context.Process(target=work, args=(self._loop, arguments, ready), daemon=True)
        process.start()
        return process, tasks, ready


class ElasticIterator(WorkersIterator):
    """Each batch carries its own seed, so that it comes out the same whichever worker makes it."""

    _task_info: dict[int, Any]
    _workers: list[Any]

    def __init__(self, loader: DataLoader[Any], auto: AutoWorkers) -> None:
        self._auto = auto
        self._factory = _WorkerFactory(loader.multiprocessing_context)
        self._starting: collections.deque[Any] = collections.deque()  # The events of the last workers.
        self._leaving: dict[Any, float] = {}  # Retired processes, and by when they should have gone.
        self._private_bytes, self._private_bytes_at = 0, -_MEMORY_READING_SECONDS
        self._batch_bytes = 0, 0
        super().__init__(loader)

    def _prepare_workers(self, settings: Settings) -> None:
        vars(settings).update(
            num_workers=self._auto.workers,
            prefetch_factor=2 if settings.prefetch_factor is None else settings.prefetch_factor,
            multiprocessing_context=self._factory,
        )
        super()._prepare_workers(settings)

    def _begin(self, loader: DataLoader[Any], same_workers: bool) -> Epoch:
        epoch = super()._begin(loader, same_workers)
        self._upcoming: collections.deque[Any] = collections.deque()
        self._starting.clear()  # Resetting waits for every worker.
        self._auto.begin_epoch()
        return epoch

    def _key(self, turn: int) -> int:
        number, indices = self._epoch.tally.batch_at(turn)
        key = core.derive_key(self._epoch.key, number)
        return key if self._epoch.keyed_by_rank else core.derive_key(key, zlib.crc32(indices))

    def _try_put_index(self) -> None:
        with contextlib.suppress(StopIteration):
            while len(self._upcoming) + len(self._task_info) < _LOOKAHEAD:
                self._upcoming.append(self._next_index())
        ready = min(self._auto.workers, len(self._workers) - len(self._starting))
        alive = [worker for worker in range(ready) if self._workers_status[worker]]
        most_in_flight = min((self._prefetch_factor or 2) * ready, _LOOKAHEAD)
        while self._upcoming and alive and len(self._task_info) < most_in_flight:
            # In rotation: the least busy worker would often get two batches in a row, and hold up the others'.
            worker = alive[self._send_idx % len(alive)]
            indices = self._upcoming.popleft()
            self._index_queues[worker].put(Task(self._send_idx, indices, self._key(self._send_idx), ready))
            self._task_info[self._send_idx] = (worker,)
            self._tasks_outstanding += 1
            self._send_idx += 1

    def _next_data(self) -> Any:
        self._asked_at = time.monotonic()
        return super()._next_data()

    def _process_data(self, data: Any, *worker: int) -> Any:
        if not hasattr(self, "_in_order"):  # Before PyTorch 2.6, it was this method that counted the batch.
            self._rcvd_idx += 1
        if isinstance(data, Made):
            self._observe(data)
            data = data.batch
        self._try_put_index()
        self._resize()
        if isinstance(data, ExceptionWrapper):
            data.reraise()
        return data

    def _observe(self, made: Made) -> None:
        if made.count_kept is not None:
            self._auto.stay_at(made.count_kept)
        self._batch_bytes = max(self._batch_bytes, (made.memory_bytes, made.shared_memory_bytes))
        # One that died while starting counts as ready, so that torch finds it and raises.
        while self._starting and (self._starting[0].is_set() or not self._workers[-len(self._starting)].is_alive()):
            self._starting.popleft()
        if self._starting or len(self._workers) < self._auto.workers:
            self._auto.skip()
            return
        late = max(made.finished_at - self._asked_at, 0)
        ahead = len(self._task_info) + 1
        reading = Reading(late, made.busy_seconds, made.blocked_seconds, made.samples, ahead, made.queued_seconds)
        self._auto.observe(reading, self._footprint)

    def _footprint(self) -> Footprint:
        if time.monotonic() > self._private_bytes_at + _MEMORY_READING_SECONDS:
            self._private_bytes = core.private_bytes(self._workers[0].pid) or 0
            self._private_bytes_at = time.monotonic()
        batches = (self._prefetch_factor or 2) + 1
        memory, shared = self._batch_bytes
        return Footprint(self._private_bytes + batches * memory, batches * shared, DESCRIPTORS_PER_WORKER)

    def _resize(self) -> None:
        before = len(self._workers)
        if before < self._auto.workers and self._upcoming:
            self._add_workers()
        elif before > self._auto.workers and not self._starting:
            busy = {info[0] for info in self._task_info.values()}
            while len(self._workers) > self._auto.workers and len(self._workers) - 1 not in busy:
                self._retire_last()
        if len(self._workers) != before:
            self._num_workers = len(self._workers)
            torch._C._remove_worker_pids(id(self))
            torch._C._set_worker_pids(id(self), tuple(worker.pid for worker in self._workers))
        self._see_off(wait=False)

    def _see_off(self, wait: bool) -> None:
        """A thread that the dataset started can keep a retired worker from exiting."""
        for process, deadline in list(self._leaving.items()):
            if wait:
                process.join(max(deadline - time.monotonic(), 0))
            if process.is_alive() and time.monotonic() >= deadline:
                process.terminate()
                process.join(MP_STATUS_CHECK_INTERVAL)
            if not process.is_alive():
                del self._leaving[process]

    def _add_workers(self) -> None:
        while len(self._workers) < self._auto.workers:
            try:
                process, tasks, ready = self._factory.start(len(self._workers), self._auto.workers)
            except OSError:  # At a limit on processes or memory, those that there are will do.
                self._auto.never_exceed(len(self._workers))
                return
            self._workers.append(process)
            self._index_queues.append(tasks)
            self._workers_status.append(True)
            self._starting.append(ready)

    def _retire_last(self) -> None:
        process, tasks = self._workers.pop(), self._index_queues.pop()
        self._workers_status.pop()
        tasks.put(RETIRE)
        tasks.close()
        self._leaving[process] = time.monotonic() + MP_STATUS_CHECK_INTERVAL

    def _shutdown_workers(self) -> None:
        super()._shutdown_workers()
        self._see_off(wait=True)
