"""A resumed loader gives the rest of its epoch exactly once, or refuses, and leaves the model's numbers alone."""

import itertools
import multiprocessing
import random

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from support.images import assert_same, next_draws, seed_everything

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

needs_in_order = pytest.mark.skipif(torch.__version__ < "2.6", reason="this PyTorch has no in_order")


def begin(loader, batches=2, loop_draws=False):
    """The first samples, and the state after them."""
    seen = []
    for batch in itertools.islice(loader, batches):
        seen += batch.tolist()
        if loop_draws:
            next_draws()
    return seen, loader.state_dict()


def rest(loader, state):
    loader.load_state_dict(state)
    return [index for batch in loader for index in batch.tolist()]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("size", [3, 16, 64])
def test_another_batch_size_gives_the_rest(size, workers):
    def make(size):
        return stoker.DataLoader(range(40), size, shuffle=True, num_workers=workers)

    seed_everything(0)
    expected = torch.cat(list(make(8))).tolist()
    seed_everything(0)
    first, state = begin(make(8))
    loader = make(size)
    loader.load_state_dict(state)
    second, state = begin(loader, 1)
    assert first + second + rest(make(5), state) == expected


def test_another_batch_size_gives_the_same_pixels(training_set):
    loader = stoker.DataLoader(training_set, 5, shuffle=True)
    batches = iter(loader)
    next(batches)
    other = stoker.DataLoader(training_set, 7, shuffle=True)
    other.load_state_dict(loader.state_dict())
    assert_same(*(torch.cat([images for images, _ in each]) for each in (other, batches)))


def split(ranks, rank=0):
    return stoker.DataLoader(range(40), 4, sampler=data.DistributedSampler(range(40), ranks, rank))


def test_one_ranks_state_serves_the_others():
    assert rest(split(2, 1), begin(split(2))[1]) == list(split(2, 1).sampler)[8:]


def test_another_number_of_ranks_is_refused_inside_an_epoch_only():
    with pytest.raises(ValueError, match=r"number of ranks was 2, and is now 4.*load_state_dict\(\{\}\)"):
        split(4).load_state_dict(begin(split(2))[1])
    assert rest(split(4), begin(split(2), 5)[1]) == []
    assert rest(split(4), begin(split(2), 6)[1]) == list(split(4).sampler)


def test_a_dataset_of_another_length_is_refused():
    with pytest.raises(ValueError, match="length was 40, and is now 41"):
        rest(stoker.DataLoader(range(41), 4, shuffle=True), begin(stoker.DataLoader(range(40), 4, shuffle=True))[1])


class OwnGenerator:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __iter__(self):
        return iter(self.generator.permutation(40))


class OwnGeneratorWithState(OwnGenerator):
    def state_dict(self):
        return self.generator.bit_generator.state

    def load_state_dict(self, state):
        self.generator.bit_generator.state = state


def test_a_sampler_that_cannot_be_run_again_is_refused_until_it_has_a_state():
    def resumed(kind):
        loader = stoker.DataLoader(range(40), 4, sampler=kind())
        list(loader)
        seen, state = begin(loader)
        return seen + rest(stoker.DataLoader(range(40), 4, sampler=kind()), state)

    with pytest.raises(ValueError, match="Give the sampler a state_dict"):
        resumed(OwnGenerator)
    assert sorted(resumed(OwnGeneratorWithState)) == list(range(40))


def test_other_batches_from_a_batch_sampler_are_refused():
    def make(size):
        return stoker.DataLoader(range(40), batch_sampler=torch.arange(40).split(size))

    loader = make(4)
    with pytest.raises(ValueError, match="does not begin with the samples"):
        rest(loader, begin(make(8))[1])
    assert rest(loader, {}) == list(range(40))


class Buffered(data.IterableDataset):
    def __init__(self, pack):
        self.pack = pack

    def __iter__(self):
        pool = list(range(40))
        while pool:
            yield self.pack(pool.pop(random.randrange(len(pool))))


class Record:
    def __init__(self, index):
        self.features = {"tokens": np.full(5000, index)}


@pytest.mark.parametrize("pack", [int, str, Record, lambda index: torch.full((3, 64, 64), index, dtype=torch.bfloat16)])
def test_a_stream_whose_draws_mix_with_the_loops_is_refused(pack):
    loader, other = (stoker.DataLoader(Buffered(pack), 4, collate_fn=list) for _ in range(2))
    for _ in itertools.islice(loader, 5):
        next_draws()
    other.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="the IterableDataset does not begin"):
        iter(other)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stream_that_shuffles_alike_again_resumes_more_than_once(workers):
    def make(seed):
        seed_everything(seed)
        return stoker.DataLoader(Buffered(int), 4, num_workers=workers)

    expected = torch.cat(list(make(0))).tolist()
    first, state = begin(make(0), loop_draws=workers > 0)
    loader = make(1)
    loader.load_state_dict(state)
    second, state = begin(loader, loop_draws=workers > 0)
    assert first + second + rest(make(2), state) == expected


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"num_workers": 1, "persistent_workers": True}, {}, "does not begin with the samples"),
        pytest.param({"num_workers": 2, "in_order": False}, {}, "in_order=False", marks=needs_in_order),
        ({}, {"batch_size": 5}, "batch size was 4"),
    ],
)
def test_a_stream_that_would_come_otherwise_is_refused(before, after, words):
    first, second = (stoker.DataLoader(Buffered(int), **{"batch_size": 4, **before, **more}) for more in ({}, after))
    list(first)
    with pytest.raises(ValueError, match=words):
        rest(second, begin(first)[1])


class SlowStart(data.Dataset):
    """Sample 0 waits until it is let go."""

    def __init__(self):
        self.go = multiprocessing.Event()

    def __len__(self):
        return 16

    def __getitem__(self, index):
        assert index > 0 or self.go.wait(60)
        return index


@needs_in_order
def test_batches_that_overtook_others_are_not_given_again():
    dataset = SlowStart()
    loader, other = (stoker.DataLoader(dataset, 2, num_workers=2, in_order=False) for _ in range(2))
    batches = iter(loader)
    first = next(batches).tolist() + next(batches).tolist()
    other.load_state_dict(loader.state_dict())
    again = iter(other)
    second = next(again).tolist()
    dataset.go.set()
    assert 0 not in first + second
    assert sorted(first + second + rest(stoker.DataLoader(dataset, 2), other.state_dict())) == list(range(16))


def test_a_timeout_does_not_count_as_a_batch():
    dataset = SlowStart()
    loader = stoker.DataLoader(dataset, 2, num_workers=1, timeout=0.05)
    batches = iter(loader)
    with pytest.raises(RuntimeError, match="timed out"):
        next(batches)
    dataset.go.set()
    assert rest(stoker.DataLoader(dataset, 2), loader.state_dict()) == list(range(16))


class Backwards(data.IterableDataset):
    def __iter__(self):
        return iter(range(8)[::-1])


@pytest.mark.parametrize("batches", [0, 1, 5])
@pytest.mark.parametrize(
    "make",
    [
        lambda: stoker.DataLoader(range(8), 2),
        lambda: stoker.DataLoader(range(8), 2, sampler=Backwards()),
        lambda: stoker.DataLoader(range(8), 2, sampler=data.DistributedSampler(range(8), 1, 0, shuffle=False)),
        lambda: stoker.DataLoader(Backwards(), 2),
    ],
    ids=["plain", "own", "distributed", "stream"],
)
def test_an_unshuffled_loader_does_not_rewind_the_models_numbers(make, batches):
    loader, draws = make(), []
    state = begin(loader, batches, loop_draws=True)[1] if batches else loader.state_dict()
    for _ in range(3):
        loader.load_state_dict(state)
        for _ in range(2):
            draws += next_draws()
            iter(loader)
        for _ in loader:
            draws += next_draws()
    assert len(set(draws)) == len(draws)


def test_an_unshuffled_loader_still_resumes_with_the_next_epochs_pixels(training_set):
    loader = stoker.DataLoader(training_set, 12)
    list(loader)
    state, expected = loader.state_dict(), list(loader)
    loader.load_state_dict(state)
    assert_same(list(loader), expected)


def test_ranks_that_were_seeded_alike_stay_alike_and_others_are_refused(monkeypatch):
    def on_rank(rank, seed):
        monkeypatch.setenv("RANK", str(rank))
        seed_everything(seed)
        return stoker.DataLoader(range(40), 4, shuffle=True)

    state = begin(on_rank(0, seed=0), loop_draws=True)[1]
    runs = []
    for rank in (0, 1):
        loader = on_rank(rank, seed=0)
        runs.append((rest(loader, state), list(loader)))
    assert_same(*runs)
    with pytest.raises(ValueError, match="Save and load a state on each rank"):
        rest(on_rank(1, seed=1), state)
