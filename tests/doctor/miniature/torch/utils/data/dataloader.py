from ._utils import fetch, worker  # noqa: F401


class IterableDataset:
    pass


class _Iterator:
    def __init__(self, dataset):
        self._dataset = dataset
        self._indices = iter(range(len(dataset)))

    def __iter__(self):
        return self

    def __next__(self):
        return fetch._MapDatasetFetcher().fetch(self._dataset, next(self._indices))


class DataLoader:
    batch_size = 1
    batch_sampler = None
    num_workers = 0

    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        return _Iterator(self.dataset)
