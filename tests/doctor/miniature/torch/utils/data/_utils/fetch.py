class _MapDatasetFetcher:
    def fetch(self, dataset, index):
        return dataset[index]


class _IterableDatasetFetcher:
    def fetch(self, iterator):
        return next(iterator)
