"""Which of torch's iterators, with Stoker's additions, runs an epoch that is not on threads."""

from __future__ import annotations

from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from stoker._torch.iterators.additions import Additions
from stoker._torch.iterators.stock import InProcessIterator, WorkersIterator
from stoker._workers.auto import AutoWorkers


def stock_iterator(loader: DataLoader[object], additions: Additions, auto: AutoWorkers | None) -> _BaseDataLoaderIter:
    if auto is not None:
        from stoker._torch.iterators.elastic import ElasticIterator

        return ElasticIterator(loader, additions, auto)
    if loader.num_workers == 0:
        return InProcessIterator(loader, additions)
    DataLoader.check_worker_number_rationality(loader)
    return WorkersIterator(loader, additions)
