"""Which of torch's iterators, with Stoker's additions, runs an epoch that is not on threads."""

from __future__ import annotations

from typing import Callable

from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from stoker._torch.iterators.additions import Additions
from stoker._torch.iterators.stock import InProcessIterator, WorkersIterator
from stoker._workers.auto import AutoWorkers


def stock_iterator(
    loader: DataLoader[object], additions: Additions, auto: AutoWorkers | None, check_worker_count: Callable[[], None]
) -> _BaseDataLoaderIter:
    if auto is not None:
        from stoker._torch.iterators.elastic import ElasticIterator

        return ElasticIterator(loader, additions, auto)
    if loader.num_workers == 0:
        return InProcessIterator(loader, additions)
    check_worker_count()
    return WorkersIterator(loader, additions)
