"""Subclasses of the loader, iterable datasets, threads, and loops that end early."""

import concurrent.futures
import gc
import itertools
import multiprocessing
import queue
import random
import sys
import threading

import torch
from harness import (
    LARGE,
    Files,
    HandWritten,
    describe,
    habit,
    large,
    loader,
    paths,
    photos,
    recipe,
    rgb,
    with_and_without_workers,
)
from torch.utils import data
from torchvision import transforms as T
from torchvision.transforms import functional as F


def fixed_recipe(side=LARGE):
    return T.Compose([T.Resize(side), T.CenterCrop(side), T.ToTensor()])


class Stream(data.IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        worker = data.get_worker_info()
        return self.make(paths() if worker is None else paths()[worker.id :: worker.num_workers])


@habit(leaves_early=True)
def the_loop_breaks():
    for workers in (0, 2):
        batches = loader(large(), workers, shuffle=True)
        for _ in range(2):
            yield from itertools.islice(batches, 2)


@habit(leaves_early=True)
def one_batch_is_peeked_at():
    batches = loader(large(fixed_recipe()), 2, persistent_workers=True, shuffle=True)
    first = next(iter(batches))
    yield from batches
    yield first


@habit
def validation_within_an_epoch():
    for step, batch in enumerate(loader(large())):
        yield batch
        if step == 2:
            yield from with_and_without_workers(large(fixed_recipe()))


@habit
def two_iterators_of_one_loader():
    batches = loader(large(), shuffle=True)
    yield from zip(batches, batches)


@habit
def a_short_loader_is_cycled():
    yield from zip(loader(large()), itertools.cycle(loader(data.Subset(large(), range(8)))))


@habit(leaves_early=True)
def an_endless_loader():
    class Endless(data.DataLoader):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            batches = self.batch_sampler
            object.__setattr__(self, "batch_sampler", (batch for _ in itertools.count() for batch in batches))
            self.iterator = super().__iter__()

        def __iter__(self):
            return itertools.islice(self.iterator, 4)

    batches = Endless(photos(), 4, shuffle=True, num_workers=2)
    for _ in range(2):
        yield from batches


@habit
def a_subclass_has_its_own_iterator():
    class Iterator(data.dataloader._SingleProcessDataLoaderIter):
        def _next_data(self):
            return super()._next_data()[0], self._collate_fn([1, 2])

    class Loader(data.DataLoader):
        def _get_iterator(self):
            return Iterator(self)

    yield from Loader(photos(), 4)


@habit
def a_subclass_is_its_own_collate():
    class Loader(data.DataLoader):
        def __init__(self, dataset, workers):
            super().__init__(dataset, 4, num_workers=workers, collate_fn=self.collate)

        def collate(self, batch):
            return data.default_collate(batch), self.num_workers

    for workers in (0, 2):
        yield from Loader(photos(), workers)


@habit
def a_stateful_loader_resumes():
    from torchdata.stateful_dataloader import StatefulDataLoader

    first, second = (StatefulDataLoader(large(fixed_recipe()), 4, num_workers=2) for _ in range(2))
    for step, batch in enumerate(first):
        if step == 2:
            second.load_state_dict(first.state_dict())
        yield batch
    yield from second


@habit
def the_dataset_has_getitems():
    class Batched(HandWritten):
        def __getitems__(self, indices):
            return [self[index] for index in reversed(indices)]

    yield from with_and_without_workers(data.Subset(Batched(), range(15)))


@habit
def a_sharded_stream():
    transform = recipe()
    for drop_last in (False, True):
        stream = Stream(lambda shard: (transform(rgb(path)) for path in shard))
        for workers in (0, 2):
            yield from loader(stream, workers, batch_size=3, drop_last=drop_last)


@habit
def a_stream_shuffles_its_images_in_a_buffer():
    def shuffled(shard):
        buffer = []
        for path in shard:
            buffer.append(rgb(path).resize((40, 40)))
            if len(buffer) > 5:
                yield transform(buffer.pop(random.randrange(5)))
        yield from map(transform, buffer)

    transform = recipe()
    yield from with_and_without_workers(Stream(shuffled))


@habit
def a_loader_inside_a_dataset():
    for inner in (0, 2):
        yield from loader(Stream(lambda _, inner=inner: (x for x in loader(large(), inner))), batch_size=2)
    yield from loader(Stream(lambda _: (x for x in loader(large()))), 1, batch_size=2)


def _thumbnail(path):
    return F.to_tensor(rgb(path).resize((9, 9)))


@habit(native=None, leaves_early=True)
def a_pool_of_processes_inside_a_dataset():
    def pooled(shard):
        yield _thumbnail(shard[0])
        with multiprocessing.Pool(2) as pool:
            yield from pool.map(_thumbnail, shard)

    yield from loader(Stream(pooled))


@habit
def a_thread_prefetches():
    def fill():
        for batch in [*with_and_without_workers(large()), None]:
            ready.put(batch)

    ready = queue.Queue(2)
    thread = threading.Thread(target=fill)
    thread.start()
    batches = list(iter(ready.get, None))
    thread.join()
    yield batches


@habit
def loaders_run_on_several_threads():
    datasets = [large(fixed_recipe()), HandWritten(fixed_recipe(), "large")] * 2
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        epochs = list(pool.map(lambda dataset: list(loader(dataset, generator=torch.Generator())), datasets))
    yield epochs


@habit
def a_thread_only_evaluates_while_the_loop_draws():
    batches = loader(large(fixed_recipe()) + HandWritten(fixed_recipe(), "large"), generator=torch.Generator())
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        epoch, draws = pool.submit(list, batches), [torch.rand(1).item() for _ in range(30000)]
    yield epoch.result(), sum(draws)


@habit(native=None)
def threads_inside_getitem_share_an_image():
    def tiles(path):
        image = rgb(path).crop((9, 9, 200, 180)).resize((64, 64))
        crops = [image.crop((left, 0, left + 8, 64)) for left in range(0, 64, 8)]
        return list(pool.map(F.to_tensor, [image, *crops, image]))

    sys.setswitchinterval(1e-6)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        yield from loader(Files(tiles, "large"))


@habit(leaves_early=True)
def a_forked_process_finishes_the_epoch():
    def finish():
        results.put(describe(list(batches.pop())))
        gc.collect()

    batches, results = [iter(loader(large()))], multiprocessing.SimpleQueue()
    yield next(batches[0]), next(batches[0])
    process = multiprocessing.Process(target=finish)
    process.start()
    yield results.get()
    process.join()
    yield process.exitcode, list(batches[0])
