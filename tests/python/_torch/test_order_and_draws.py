"""When `stoker.DataLoader` asks its sampler for indices, and what its draws depend on."""

import itertools

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from support.images import assert_same, next_draws, seed_everything


class KeepsItsPlace:
    def __init__(self, eager):
        self.eager, self.places = eager, itertools.count()

    def __iter__(self):
        indices = (next(self.places) % 24 for _ in range(8))
        return iter(list(indices)) if self.eager else indices


@pytest.mark.parametrize(
    "order",
    [
        lambda: {"sampler": KeepsItsPlace(eager=False)},
        lambda: {"sampler": KeepsItsPlace(eager=True)},
        lambda: {"sampler": itertools.cycle(range(24))},
        lambda: {"sampler": data.RandomSampler(range(24), True, 200, torch.Generator().manual_seed(0))},
        lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(0), "batch_size": 9},
        lambda: {"shuffle": True},
    ],
    ids=["lazy", "eager", "iterator", "replacement", "generator", "global"],
)
def test_with_num_workers_left_out_a_loop_that_breaks_gets_stocks_samples(validation_set, order):
    def seen(kind):
        seed_everything(0)
        loader, batches = kind(validation_set, **{"batch_size": 2, **order()}), []
        for _ in range(3):
            each = iter(loader)
            batches += [next_draws(), next(each), next(each)]
        return batches

    assert_same(seen(stoker.DataLoader), seen(data.DataLoader))


def test_with_num_workers_left_out_torchs_samplers_are_still_read_ahead(validation_set):
    batches = iter(stoker.DataLoader(validation_set, 8, shuffle=True))
    next(batches)
    assert len(batches._pending) == 2


class InPython(data.Subset):
    pass


@pytest.mark.parametrize("native", [True, False])
def test_draws_follow_the_index_and_not_the_rank(training_set, monkeypatch, native):
    training_set.samples = training_set.samples[:1] * 8
    dataset = training_set if native else InPython(training_set, range(8))

    def images(rank, replicas):
        monkeypatch.setenv("RANK", str(rank))
        seed_everything(0)
        sampler = data.DistributedSampler(dataset, replicas, rank % replicas, shuffle=False)
        return next(iter(stoker.DataLoader(dataset, 4, sampler=sampler, num_workers="auto")))[0]

    assert_same(images(0, replicas=1), images(1, replicas=1))
    assert not any(map(torch.equal, images(0, replicas=2), images(1, replicas=2)))


def test_draws_do_not_depend_on_the_batch_size_or_the_type_of_the_indices(training_set):
    def images(batch_size, kind):
        seed_everything(0)
        return torch.cat(
            [images for images, _ in stoker.DataLoader(training_set, batch_size, sampler=kind([3, -1, 3]))]
        )

    expected = images(1, list)
    assert not torch.equal(expected[0], expected[2])
    for kind in (list, np.array, torch.tensor):
        assert_same(images(2, kind), expected)
