"""torch's worker loop, as one of a count that changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable

import numpy as np
import torch
import torch.utils.data._utils.worker
from torch._utils import ExceptionWrapper

from stoker._tensors.generators import seed_all
from stoker._torch.batch_parts import parts_of
from stoker._torch.fetch.hooks import Delivery, Link
from stoker._workers.tasks import Task, WorkerQueues

if TYPE_CHECKING:
    from multiprocessing.synchronize import Event


def bytes_in(batch: object) -> tuple[int, int]:
    """All that a batch holds, and the part of it that travels through /dev/shm."""
    if isinstance(batch, Delivery):
        return batch.parcel.nbytes, batch.parcel.stock_bytes
    parts = parts_of(batch)
    parts += [inner for part in parts for inner in parts_of(getattr(part, "__dict__", None))]
    tensors = [part for part in parts if isinstance(part, torch.Tensor) and part.layout is torch.strided]
    shared = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    return shared + sum(part.nbytes for part in parts if isinstance(part, np.ndarray)), shared


class _Queues(WorkerQueues):
    def _begin(self, task: Task) -> None:
        seed_all(task.key)
        if isinstance(link := self._arguments["collate_fn"], Link):
            link.share_threads_among(task.workers)

    def _is_error(self, batch: object) -> bool:
        return isinstance(batch, ExceptionWrapper)

    def _bytes_in(self, batch: object) -> tuple[int, int]:
        return bytes_in(batch)


def work(loop: Callable[..., None], arguments: dict[str, object], ready: Event | None) -> None:
    _Queues(arguments, "index_queue", "data_queue", ready).run(loop, torch.utils.data._utils.worker)
