"""`stoker.tune`."""

import functools
import random
import time

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from stoker._tune import timing, trials
from support.images import assert_same, next_draws, seed_everything

pytestmark = pytest.mark.slow


class Waiting(data.Dataset):
    def __init__(self, seconds=0.0, count=4):
        self.seconds, self.count, self.generator = seconds, count, np.random.default_rng(0)

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return index, self.generator.random(), torch.rand(1)


class Counting(data.Sampler):
    def __init__(self):
        self.order = list(range(4))

    def __len__(self):
        return 4

    def __iter__(self):
        random.shuffle(self.order)
        return iter(self.order)


@pytest.mark.alone
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_finds_that_waiting_wants_workers_and_prints_the_line_to_paste(capsys):
    dataset = Waiting(0.05, 4000)
    tuning = stoker.tune(data.DataLoader(dataset), lambda batch: time.sleep(0.02), seconds=4)
    printed = capsys.readouterr()
    assert tuning.best["num_workers"] >= 2
    assert tuning.trials[0].setting.num_workers == 0
    assert printed.out == f"{tuning}\n"
    assert eval(f"dict({printed.out.splitlines()[-1]})") == tuning.best
    assert all(word in printed.out for word in ("yours", "best", "times the speed"))
    assert "/4 s  num_workers=1" in printed.err
    assert data.DataLoader(dataset, **tuning.best).num_workers == tuning.best["num_workers"]


@pytest.mark.parametrize(
    "make",
    [
        lambda images: data.DataLoader(Waiting(), 2, sampler=Counting()),
        lambda images: data.DataLoader(Waiting(), None, shuffle=True, generator=torch.Generator().manual_seed(1)),
        lambda images: stoker.DataLoader(images, 5, shuffle=True, dtype=torch.float16),
    ],
)
def test_leaves_the_loader_and_the_seeds_as_they_were(training_set, make):
    def run(tunes):
        seed_everything(0)
        loader, seen = make(training_set), []
        each = iter(loader)
        first, before = next(each), dict(vars(loader))
        if tunes:
            stoker.tune(loader, lambda batch: seen.append((batch, next_draws())), seconds=0.4)
            assert type(seen[0][0][0]) is type(first[0])
            assert getattr(seen[0][0][0], "dtype", None) == getattr(first[0], "dtype", None)
        assert vars(loader) == before
        return list(each), list(loader), next_draws(), hasattr(loader, "stats") and loader.stats().samples

    assert_same(run(True), run(False))


class Lazy(Waiting):
    def __init__(self):
        super().__init__()
        self.file, self.files = None, {}

    def __getitem__(self, index):
        self.file = self.files["one"] = "open"
        return index


@pytest.mark.parametrize("workers", [0, 1])
def test_opens_nothing_in_the_users_dataset(workers):
    dataset = Lazy()
    tuning = stoker.tune(data.DataLoader(data.Subset(dataset, range(4)), num_workers=workers), seconds=0.5)
    assert (dataset.file, dataset.files) == (None, {})
    assert min(trial.workers for trial in tuning.trials) == workers


FILE, FILES = None, {}


@functools.lru_cache
def open_once():
    return "open"


class KeepsFilesElsewhere(Waiting):
    def __getitem__(self, index):
        self.open()
        return index

    def open(self):
        global FILE
        FILE = FILES["one"] = type(self).file = open_once()


def test_leaves_no_file_open_in_a_global_or_on_the_class():
    stoker.tune(data.DataLoader(data.Subset(KeepsFilesElsewhere(), range(4))), seconds=0.05)
    assert (FILE, FILES, hasattr(KeepsFilesElsewhere, "file"), open_once.cache_info().currsize) == (None, {}, False, 0)


def test_puts_back_the_generator_of_a_collate_fn():
    generator = random.Random(0)
    stoker.tune(data.DataLoader(Waiting(), collate_fn=lambda samples: generator.random()), seconds=0.05)
    assert generator.random() == random.Random(0).random()


def test_says_when_the_time_ran_out():
    tuning = stoker.tune(data.DataLoader(Waiting(0.1)), seconds=0.1)
    assert len(tuning.trials) == 1
    assert "The time ran out" in str(tuning)


class NotInWorkers(Waiting):
    def __getitem__(self, index):
        if data.get_worker_info() is not None:
            raise OSError("the connection cannot be shared")
        return super().__getitem__(index)


@pytest.mark.alone
def test_a_setting_that_fails_is_listed_but_the_loaders_own_error_is_raised():
    tuning = stoker.tune(data.DataLoader(NotInWorkers()), seconds=2)
    assert tuning.best["num_workers"] == 0
    assert "the connection cannot be shared" in str(tuning)
    with pytest.raises(OSError, match="cannot be shared"):
        stoker.tune(data.DataLoader(NotInWorkers(), num_workers=1))
    with pytest.raises(ZeroDivisionError):
        stoker.tune(data.DataLoader(Waiting()), lambda batch: 1 / 0)


def test_a_failure_under_auto_is_listed_too(training_set, monkeypatch):
    def run(_, setting, *arguments):
        if setting.prefetch_factor == 4:
            raise timing.LoaderFailedError from OSError("too deep")
        return trials.Trial(setting, 2, 100, 0, 0)

    monkeypatch.setattr(trials.TrialRunner, "run", run)
    tuning = stoker.tune(stoker.DataLoader(training_set, 4, num_workers="auto"))
    assert tuning.best["num_workers"] == "auto"
    assert "too deep" in str(tuning)


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(100))


def test_an_iterable_dataset_gets_no_workers_that_would_repeat_it():
    tuning = stoker.tune(data.DataLoader(Stream(), 4), seconds=0.5)
    assert [trial.workers for trial in tuning.trials] == [0]
    assert "IterableDataset" in str(tuning)


def test_bad_input():
    with pytest.raises(TypeError, match="DataLoader, but got list"):
        stoker.tune([1, 2])
    with pytest.raises(ValueError, match="positive number"):
        stoker.tune(data.DataLoader(Waiting()), seconds=0)
    with pytest.raises(ValueError, match="no batch"):
        stoker.tune(data.DataLoader(Waiting(), 8, drop_last=True))
    with pytest.raises(ValueError, match="would use up"):
        stoker.tune(data.DataLoader(Waiting(), batch_sampler=([index] for index in range(4))))
