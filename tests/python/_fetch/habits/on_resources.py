"""Memory, descriptors and threads. Each habit yields whether it stayed within bounds."""

import gc
import os
import resource
import tracemalloc
import weakref

import torch
from harness import LARGE, HandWritten, habit, large, loader, paths, photos, recipe, rgb
from torch.utils import data
from torchvision import transforms as T


def count(what):
    return len(os.listdir(f"/proc/self/{what}"))


@habit(native=None)
def a_buffer_of_large_samples_needs_no_descriptors():
    class Shuffled(data.IterableDataset):
        def __iter__(self):
            yield torch.zeros(1 << 18)
            buffer = [torch.zeros(1 << 17) for _ in range(150)]
            yield rgb(paths()[0]).size, len(buffer)

    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    yield from loader(Shuffled(), 1, batch_size=None)


@habit(native=None)
def thumbnails_do_not_hold_their_sources():
    def preload(_):
        tracemalloc.start()
        thumbnails = [frame.resize((8, 8)) for _ in range(80)]
        return tracemalloc.get_traced_memory()[1] < 200 << 20, thumbnails[0], thumbnails[-1]

    frame = rgb(paths()[0]).resize((1000, 1000))
    yield from loader([0], collate_fn=preload)


@habit
def a_finished_fold_is_freed():
    class Model:
        def __call__(self, image):
            return image

    for dataset in (photos, HandWritten):
        model = Model()
        held = weakref.ref(model)
        yield from loader(dataset(recipe(24, T.RandomApply([model]))))
        del model
        gc.collect()
        yield held() is None


@habit
def epochs_leave_nothing_open():
    def epochs():
        for workers in (0, 1):
            yield from loader(large(), workers)

    yield from epochs()
    before = count("fd"), count("task")
    for _ in range(3):
        yield from epochs()
    yield count("fd") <= before[0] + 4, count("task") <= before[1] + 2


@habit
def an_iterator_for_each_class():
    before, iterators = count("task"), [iter(loader(large())) for _ in range(12)]
    yield [next(each) for each in iterators]
    yield count("task") <= before + 8


@habit
def an_iterator_for_each_sample():
    inner = loader(HandWritten(recipe(LARGE), "large"), shuffle=True)
    yield from loader(range(6), batch_size=None, collate_fn=lambda _: next(iter(inner)))
