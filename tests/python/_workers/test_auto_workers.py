"""`num_workers="auto"`. The counts come from a script here; the controller has simulations of its own, in C++."""

import io
import itertools
import multiprocessing
import os
import random
import signal
import threading
import time

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data

import stoker
from stoker._workers import auto as auto_workers
from support.images import assert_same, next_draws, seed_everything

pytestmark = pytest.mark.slow


@pytest.fixture
def script(monkeypatch):
    """Makes the controller go through the given counts, one for each batch, over and over."""

    def follow(*counts):
        class Scripted:
            def __init__(self, kind, workers, cores, most):
                self.workers, self.counts = workers, itertools.cycle(counts)

            def observe(self, *reading):
                self.workers = next(self.counts)
                return self.workers

            def begin_epoch(self):
                pass

            def set_most(self, most):
                self.workers = min(self.workers, most)

        monkeypatch.setattr(stoker._engine._core, "WorkerControl", Scripted)

    return follow


class Drawing(data.Dataset):
    def __init__(self, count=60, seconds=0.003):
        self.count, self.seconds = count, seconds

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(self.seconds)
        worker = data.get_worker_info()
        assert worker.id < worker.num_workers
        return {"index": index, "large": torch.rand(20_000), "draws": (random.random(), np.random.rand())}


class Episodes:
    """Draws for each batch from the generator that the loop uses too."""

    def __iter__(self):
        return (torch.randperm(24)[:2].tolist() for _ in range(40))


def train(dataset, **options):
    """The first epoch is cut short, and the loop draws between batches."""
    seed_everything(0)
    if options.pop("own_generator", False):
        options["generator"] = torch.Generator().manual_seed(1)
    loader = stoker.DataLoader(dataset, **options)
    seen = [(batch, torch.rand(1)) for batch in itertools.islice(loader, 6)]
    return seen + [(batch, torch.rand(1)) for batch in loader], next_draws()


ORDERS = [
    {"batch_size": 2, "shuffle": True},
    {"batch_size": 2, "shuffle": True, "own_generator": True},
    {"batch_sampler": Episodes()},
]


@pytest.mark.parametrize("order", ORDERS, ids=["global", "generator", "episodes"])
def test_native_batches_do_not_depend_on_the_count(training_set, script, order):
    fixed = train(training_set, num_workers=stoker.DataLoader(training_set).num_workers, **order)
    without_workers = train(training_set, num_workers=0, **order)
    for counts in ([1], [12], [1, 9, 3]):
        script(*counts)
        assert_same(train(training_set, **order), without_workers)
        assert_same(train(training_set, num_workers="auto", **order), fixed)


@pytest.mark.parametrize("order", [ORDERS[0], {**ORDERS[2], "persistent_workers": True}], ids=["global", "episodes"])
def test_python_batches_do_not_depend_on_the_count(script, order):
    script(1)
    alone = train(Drawing(), num_workers="auto", **order)
    script(4, 4, 4, *[1] * 10)
    assert_same(train(Drawing(), num_workers="auto", **order), alone)
    draws = [float(draw) for batch, _ in alone[0] for column in batch["draws"] for draw in column]
    assert len(set(draws)) == len(draws)


def test_python_order_is_stocks_and_resumes_to_the_same_draws(script):
    script(3, 1)
    runs = []
    for kind, workers in ((data.DataLoader, 1), (stoker.DataLoader, "auto")):
        seed_everything(0)
        loader = kind(Drawing(20), 2, shuffle=True, num_workers=workers)
        runs.append([batch["index"] for _ in range(2) for batch in loader])
    assert_same(*runs)
    each = iter(loader)
    list(itertools.islice(each, 4))
    state, rest = loader.state_dict(), list(each)
    loader.load_state_dict(state)
    assert_same(list(loader), rest)


class SomeBad(Drawing):
    def __getitem__(self, index):
        if index % 9 in (0, 1):
            Image.open(io.BytesIO(b"no image"))
        return index, random.random()


@pytest.mark.parametrize("batch_size", [None, 1])
@pytest.mark.parametrize("workers", [0, 1, "auto"])
def test_a_bad_file_is_never_replaced_by_a_sample_that_is_held_out(workers, batch_size):
    chosen = [0, 9, 4, 18]
    loader = stoker.DataLoader(SomeBad(), batch_size, sampler=chosen, num_workers=workers, on_error="skip")
    assert [int(index) for index, _ in loader] == [4] * 4


def test_a_batch_of_bad_files_is_replaced_alike_at_any_count(script):
    runs = []
    for count in (1, 3):
        script(count)
        seed_everything(0)
        runs.append(list(stoker.DataLoader(SomeBad(), sampler=range(0, 56, 2), num_workers="auto", on_error="skip")))
    assert_same(*runs)
    assert all(index % 2 == 0 and index % 9 > 1 for index, _ in runs[0])


class SharedOut(Drawing):
    """Each sample says which of 12 files its worker reads."""

    files = None

    def __init__(self, keeps):
        super().__init__(80)
        self.keeps = keeps

    def __getitem__(self, index):
        time.sleep(self.seconds)
        if self.files is None or not self.keeps:
            self.take_share()
        return self.files

    def take_share(self):
        worker = data.get_worker_info()
        self.files = range(12)[worker.id :: worker.num_workers]


def take_share(_):
    data.get_worker_info().dataset.take_share()


@pytest.mark.alone
def test_a_dataset_is_told_how_many_workers_there_are_now(script):
    script(*[3] * 50, *[1] * 100)
    shares = list(stoker.DataLoader(SharedOut(keeps=False), None, num_workers="auto", collate_fn=tuple))
    assert {tuple(range(12)[worker::3]) for worker in range(3)} <= set(shares)
    assert shares[-1] == tuple(range(12))


@pytest.mark.alone
@pytest.mark.parametrize("init", [None, take_share])
def test_the_count_stays_once_a_worker_keeps_its_share(script, init):
    script(4, 1)
    loader = stoker.DataLoader(SharedOut(keeps=True), None, num_workers="auto", collate_fn=tuple, worker_init_fn=init)
    with pytest.warns(UserWarning, match=f"stays at {loader.num_workers}"):
        shares = list(loader)
    assert sorted(itertools.chain(*shares[-loader.num_workers :])) == list(range(12))


class Seeds(Drawing):
    def __getitem__(self, index):
        time.sleep(self.seconds)
        return os.getpid(), data.get_worker_info().seed


@pytest.mark.alone
def test_a_worker_that_replaces_another_has_a_seed_of_its_own(script):
    script(*[2] * 25, *[1] * 10)
    seeds = dict(stoker.DataLoader(Seeds(140), None, num_workers="auto"))
    assert len(set(seeds.values())) == len(seeds) > 2


class Attributes(dict):
    __getattr__ = dict.__getitem__

    def __reduce__(self):
        return Attributes, (dict(self),)


def as_attributes(samples):
    return Attributes(images=torch.stack([sample["large"] for sample in samples]))


def test_a_batch_whose_keys_are_attributes():
    loader = stoker.DataLoader(Drawing(2), 2, num_workers="auto", collate_fn=as_attributes, dtype=torch.float16)
    assert [batch.images.dtype for batch in loader] == [torch.float16]


def linger(worker):
    if worker > 0:
        threading.Thread(target=time.sleep, args=[600], daemon=False).start()


@pytest.mark.alone
@pytest.mark.parametrize("init", [None, linger])
def test_processes_come_and_go(script, monkeypatch, init):
    monkeypatch.setattr("stoker._workers.elastic._LEAVING_SECONDS", 0.2)
    script(*[5] * 15, *[1] * 1000)
    others = set(multiprocessing.active_children())
    loader = stoker.DataLoader(Drawing(200, 0.005), 2, num_workers="auto", worker_init_fn=init)
    counts = [len(set(multiprocessing.active_children()) - others) for _ in loader]
    assert (max(counts), counts[-1], loader.stats().workers) == (5, 1, 1)
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.alone
def test_workers_that_wait_outnumber_the_cores_and_go_when_the_model_is_slow(monkeypatch):
    monkeypatch.setattr(stoker._engine._core, "usable_cores", lambda: 1.0)
    loader = stoker.DataLoader(Drawing(100_000, 0.04), num_workers="auto")
    each = iter(loader)
    assert any(loader.stats().workers >= 4 for _ in itertools.islice(each, 1000))
    assert any(time.sleep(0.1) or loader.stats().workers <= 2 for _ in itertools.islice(each, 200))


@pytest.mark.alone
def test_threads_go_when_the_model_is_slow(training_set, monkeypatch):
    monkeypatch.setattr(stoker._engine._core, "usable_cores", lambda: 8.0)
    loader = stoker.DataLoader(training_set, sampler=list(range(24)) * 20)
    assert any(time.sleep(0.03) or loader.stats().workers == 1 for _ in loader)
    assert (iter(loader).stoker_info()["threads"], loader.num_workers) == (1, 8)


def test_growth_stops_where_memory_does(script, monkeypatch):
    asked = []
    script(50)
    monkeypatch.setattr(auto_workers, "room_for", lambda workers, each: asked.append(each) or 3)
    loader = stoker.DataLoader(Drawing(40), 4, num_workers="auto")
    assert max(loader.stats().workers for _ in loader) == 3
    assert asked[0].memory_bytes > 3 * 4 * 80_000
    assert asked[0].shared_memory_bytes < 1000  # Blocks are not in /dev/shm. Under PyTorch 2.1, the labels are.


class Failing(Drawing):
    def __getitem__(self, index):
        if index == 3:
            raise KeyError("no such sample")
        if index > 20 and data.get_worker_info().id == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__getitem__(index)["index"]  # A tensor's descriptor could die with its worker, in another error.


def test_errors_and_deaths_are_raised_as_stock_raises_them(script):
    script(3)
    each = iter(stoker.DataLoader(Failing(10_000), None, num_workers="auto"))
    assert len(list(itertools.islice(each, 3))) == 3
    with pytest.raises(KeyError, match="no such sample"):
        next(each)
    assert next(each) == 4
    with pytest.raises(RuntimeError, match=r"killed by signal|exited unexpectedly"):
        list(each)


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(4))


def test_the_argument(validation_set):
    for dataset in (validation_set, Drawing(4), data.TensorDataset(torch.arange(4))):
        loader = stoker.DataLoader(dataset, 2, num_workers="auto", prefetch_factor=3, timeout=60)
        assert type(loader.num_workers) is int
        assert len(list(loader)) == len(loader)
        loader.num_workers = 1
        assert not loader.plan.adapts
    assert "auto" in str(stoker.DataLoader(validation_set).plan)
    assert not stoker.DataLoader(Drawing()).plan.adapts
    with pytest.raises(ValueError, match="needs a map-style dataset"):
        stoker.DataLoader(Stream(), num_workers="auto")
    with pytest.raises(ValueError, match="a number or 'auto'"):
        stoker.DataLoader(validation_set, num_workers="many")
