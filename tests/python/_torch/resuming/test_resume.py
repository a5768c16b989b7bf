"""`state_dict()` and `load_state_dict()`."""

import io
import itertools
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils import data

import stoker
from support.images import assert_same, seed_everything

pytestmark = pytest.mark.slow


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()))


class Shuffling:
    def __len__(self):
        return 24

    def __iter__(self):
        return iter(random.sample(range(24), 24))


class Counting(data.Dataset):
    def __init__(self):
        self.fetched = []

    def __len__(self):
        return 24

    def __getitem__(self, index):
        self.fetched.append(index)
        return index


ORDERS = {
    "global": lambda dataset: {"batch_size": 5, "shuffle": True},
    "generator": lambda dataset: {
        "batch_size": 5,
        "shuffle": True,
        "generator": torch.Generator().manual_seed(random.randrange(99)),
    },
    "python": lambda dataset: {"batch_size": None, "sampler": Shuffling()},
    "distributed": lambda dataset: {"batch_size": 3, "sampler": data.DistributedSampler(dataset, 2, 1)},
}
WORKERS = [{}, {"num_workers": 0}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}]


@pytest.mark.parametrize("workers", WORKERS, ids=str)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("native", [True, False])
def test_resumes_anywhere_in_an_epoch_and_goes_on_alike(training_set, native, order, workers):
    def make(seed):
        seed_everything(seed)
        dataset = training_set if native else Counting()
        return stoker.DataLoader(dataset, **ORDERS[order](dataset), **workers)

    loader = make(0)
    list(loader)
    if order == "distributed":
        loader.sampler.set_epoch(1)
    batches, second, states = iter(loader), [], []
    for _ in range(len(loader) + 1):
        states.append(through_a_file(loader.state_dict()))
        second += itertools.islice(batches, 1)
    between = through_a_file(loader.state_dict())
    third = list(loader)
    for done in (0, 2, len(loader)):
        resumed = make(1)
        resumed.load_state_dict(states[done])
        assert_same(list(resumed), second[done:])
        assert_same(list(resumed), third)
    resumed = make(2)
    resumed.load_state_dict(between)
    assert_same(list(resumed), third)


def test_resumes_twice_and_on_another_thread_count(training_set):
    def make(threads):
        return stoker.DataLoader(training_set, 4, shuffle=True, num_workers=threads)

    seed_everything(0)
    expected = list(make(2))
    seed_everything(0)
    state, batches = {}, []
    for threads in (1, 4, 0):
        loader = make(threads)
        loader.load_state_dict(state)
        batches += itertools.islice(loader, 2)
        state = loader.state_dict()
    assert_same(batches, expected)


def test_a_look_at_one_batch_does_not_replace_the_progress(training_set):
    loader = stoker.DataLoader(training_set, 4)
    batches = iter(loader)
    next(batches), next(iter(loader)), next(batches)
    state = loader.state_dict()
    rest = list(batches)
    loader.load_state_dict(state)
    assert_same(list(loader), rest)


def test_what_is_skipped_is_not_fetched():
    loader = stoker.DataLoader(Counting(), 4)
    next(iter(loader))
    resumed = stoker.DataLoader(Counting(), 4)
    resumed.load_state_dict(loader.state_dict())
    list(resumed)
    assert resumed.dataset.fetched == list(range(4, 24))


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(torch.randperm(10).tolist())


@pytest.mark.parametrize("workers", [0, 2])
def test_an_iterable_dataset_is_replayed(workers):
    loader = stoker.DataLoader(Stream(), 3, num_workers=workers)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), list(batches)
    resumed = stoker.DataLoader(Stream(), 3, num_workers=workers)
    resumed.load_state_dict(state)
    assert_same(list(resumed), rest)


def test_a_foreign_state_is_refused(training_set):
    with pytest.raises(ValueError, match="expected version 1 or 2, found 99"):
        stoker.DataLoader(training_set).load_state_dict({"version": 99})


def test_a_state_of_version_1_still_resumes():
    """The sample was saved after one batch, from this very loader. Its draws are pinned as well as its order."""
    from support.state_sample import loader, summary

    resumed = loader()
    resumed.load_state_dict(torch.load(Path(__file__).with_name("loader_state_v1.pt")))
    assert summary(resumed) == [(5, 39), (6, 18), (1, 153), (2, 12), (8, 105), (7, 81)]


def test_a_state_of_version_1_keeps_its_draws_when_it_is_saved_again():
    from support.state_sample import loader, summary

    first, second = loader(), loader()
    first.load_state_dict(torch.load(Path(__file__).with_name("loader_state_v1.pt")))
    next(iter(first))
    second.load_state_dict(through_a_file(first.state_dict()))
    assert summary(second) == [(2, 12), (8, 105), (7, 81)]
    assert not second.state_dict()["keyed_by_rank"]


def test_a_state_of_version_2_still_resumes():
    from support.state_sample import loader, summary

    resumed = loader()
    resumed.load_state_dict(torch.load(Path(__file__).with_name("loader_state_v2.pt")))
    assert summary(resumed) == [(1, 111), (3, 108), (4, 102), (2, 15), (5, 99), (8, 153)]


TRAINING = """
import os, signal, sys, torch, stoker
from torchvision import datasets, transforms as t
folder, checkpoint, fatal_step, threads = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
torch.manual_seed(0)
torch.set_num_threads(1)
dataset = datasets.ImageFolder(folder, t.Compose([t.RandomResizedCrop(16), t.RandAugment(), t.ToTensor()]))
loader = stoker.DataLoader(dataset, 5, shuffle=True, num_workers=threads)
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(768, 3))
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
parts, first_epoch, step = (model, optimizer, loader), 0, 0
if os.path.exists(checkpoint):
    states, first_epoch, step = torch.load(checkpoint)
    for part, state in zip(parts, states):
        part.load_state_dict(state)
for epoch in range(first_epoch, 3):
    for images, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        step += 1
        if step == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)
        torch.save(([part.state_dict() for part in parts], epoch, step), checkpoint)
"""


@pytest.mark.release
def test_a_killed_run_ends_with_the_same_weights(folder, tmp_path):
    def train(name, fatal_step, threads):
        return subprocess.call([sys.executable, "-c", TRAINING, folder, tmp_path / name, str(fatal_step), str(threads)])

    assert [train("whole", 0, 2), train("killed", 8, 2), train("killed", 0, 1)] == [0, -9, 0]
    whole, killed = (torch.load(tmp_path / name) for name in ("whole", "killed"))
    assert_same(dict(killed[0][0]), dict(whole[0][0]))
    assert killed[2] == 15
