"""torch's iterator over worker processes, with a count that changes while it runs."""

from __future__ import annotations

import contextlib
import inspect
import time
import zlib
from typing import TYPE_CHECKING, Callable

import torch.multiprocessing
from torch._utils import ExceptionWrapper
from torch.utils.data.dataloader import DataLoader

import stoker._engine._core as core
from stoker._torch.iterators.additions import Additions
from stoker._torch.iterators.elastic_worker import work
from stoker._torch.iterators.stock import Settings, WorkersIterator
from stoker._torch.resuming.epoch import Epoch
from stoker._workers.auto import AutoWorkers
from stoker._workers.elastic import LOOKAHEAD, Elastic
from stoker._workers.tasks import Made, Task, TaskQueue

if TYPE_CHECKING:
    from multiprocessing.context import DefaultContext
    from multiprocessing.process import BaseProcess
    from multiprocessing.queues import Queue
    from multiprocessing.synchronize import Event


class _WorkerFactory:
    """Passes for a multiprocessing context, and remembers how torch made a worker, so as to make more."""

    def __init__(self, context: DefaultContext | None) -> None:
        self._context = context or torch.multiprocessing
        self.Queue, self.Event = self._context.Queue, self._context.Event
        self._started = 0

    def Process(self, target: Callable[..., None], args: tuple[object, ...]) -> BaseProcess:
        self._loop = target
        self._arguments = dict(inspect.signature(target).bind(*args).arguments)
        self._started += 1
        return self._context.Process(target=work, args=(target, self._arguments, None))

    def start(self, worker_id: int, workers: int) -> tuple[BaseProcess, Queue[object], Event]:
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


class ElasticIterator(Elastic, WorkersIterator):  # type: ignore[misc]
    """Each batch carries its own seed, so that it comes out the same whichever worker makes it."""

    def __init__(self, loader: DataLoader[object], additions: Additions, auto: AutoWorkers) -> None:
        self._follow(auto)
        self._factory = _WorkerFactory(loader.multiprocessing_context)
        super().__init__(loader, additions)

    def _prepare_workers(self, settings: Settings) -> None:
        vars(settings).update(
            num_workers=self._auto.workers,
            prefetch_factor=2 if settings.prefetch_factor is None else settings.prefetch_factor,
            multiprocessing_context=self._factory,
        )
        super()._prepare_workers(settings)

    def _begin(self, loader: DataLoader[object], same_workers: bool) -> Epoch:
        epoch = super()._begin(loader, same_workers)
        self._begin_epoch()
        return epoch

    def _key(self, turn: int) -> int:
        number, indices = self._epoch.tally.batch_at(turn)
        key = core.derive_key(self._epoch.key, number)
        return key if self._epoch.keyed_by_rank else core.derive_key(key, zlib.crc32(indices))

    def _try_put_index(self) -> None:
        with contextlib.suppress(StopIteration):
            while len(self._upcoming) + len(self._task_info) < LOOKAHEAD:
                self._upcoming.append(self._next_index())
        ready = self._ready_workers()
        alive = [worker for worker in range(ready) if self._workers_status[worker]]
        most_in_flight = self._most_in_flight()
        while self._upcoming and alive and len(self._task_info) < most_in_flight:
            # In rotation: the least busy worker would often get two batches in a row, and hold up the others'.
            worker = alive[self._send_idx % len(alive)]
            indices = self._upcoming.popleft()
            self._index_queues[worker].put(Task(self._send_idx, indices, self._key(self._send_idx), ready))
            self._task_info[self._send_idx] = (worker,)
            self._tasks_outstanding += 1
            self._send_idx += 1

    def _next_data(self) -> object:  # type: ignore[override]
        self._asked_at = time.monotonic()
        return super()._next_data()

    def _process_data(self, data: object, *worker: int) -> object:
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

    def _start_worker(self) -> Event:
        process, tasks, ready = self._factory.start(len(self._workers), self._auto.workers)
        self._workers.append(process)
        self._index_queues.append(tasks)
        self._workers_status.append(True)
        return ready

    def _take_last_worker(self) -> tuple[BaseProcess, TaskQueue]:
        self._workers_status.pop()
        return self._workers.pop(), self._index_queues.pop()

    def _workers_with_tasks(self) -> list[int]:
        return [info[0] for info in self._task_info.values()]

    def _register_workers(self) -> None:
        torch._C._remove_worker_pids(id(self))
        torch._C._set_worker_pids(id(self), tuple(worker.pid or 0 for worker in self._workers))

    def _shutdown_workers(self) -> None:
        super()._shutdown_workers()
        self._join_retired(wait=True)
