"""`stoker.install`: what it adds to torch's own loaders, and what it counts."""

import copy
import gc
import pickle

import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader as ImportedEarlier
from torchvision.transforms import functional

import stoker
from stoker._torch import policy
from support.images import assert_same, next_draws, seed_everything


@pytest.fixture
def installed():
    stoker.install()
    yield
    stoker.uninstall()


def run(loader):
    seed_everything(0)
    return list(loader), list(loader), next_draws()


class Subclass(data.DataLoader):
    pass


def test_loaders_keep_their_class_arguments_and_draws(training_set):
    expected = run(data.DataLoader(training_set, 4, shuffle=True))
    before = data.DataLoader(training_set)
    stoker.install()
    stoker.install()
    try:
        loader, subclassed = ImportedEarlier(training_set, 4, shuffle=True), Subclass(training_set, 4, shuffle=True)
        assert_same(run(subclassed), expected)
    finally:
        stoker.uninstall()
    stoker.uninstall()
    assert_same(run(loader), expected)
    assert (type(loader), loader.num_workers, loader.stats().samples) == (data.DataLoader, 0, 48)
    assert (loader.plan.native, loader.plan.tier) == (True, "batch")
    assert loader.plan.native_calls["RandomResizedCrop"] >= 46
    for other in (before, subclassed, data.DataLoader(training_set)):
        assert not hasattr(other, "plan")
        assert not hasattr(other, "state_dict")


@pytest.mark.parametrize("workers", [0, 2])
def test_the_plan_counts_what_fell_back(installed, training_set, monkeypatch, workers):
    crop = functional.resized_crop
    monkeypatch.setattr(functional, "resized_crop", lambda *arguments, **options: crop(*arguments, **options))
    loader = data.DataLoader(training_set, 4, num_workers=workers)
    assert (loader.plan.native, loader.plan.native_calls) == (False, {})
    list(loader)
    assert loader.plan.native_calls["Image.resize"] == 24
    assert "RandomResizedCrop" not in loader.plan.native_calls
    assert "fell back  ToTensor" in str(loader.plan)
    assert all("functional.resized_crop is not the library's own" in each.reason for each in loader.plan.fallbacks)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loader_resumes(installed, validation_set, workers):
    loader, resumed = (data.DataLoader(validation_set, 5, shuffle=True, num_workers=workers) for _ in range(2))
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), list(batches)
    resumed.load_state_dict(state)
    assert_same(list(resumed), rest)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda loader: pickle.loads(pickle.dumps(loader))])
def test_a_copy_is_a_loader_of_its_own(installed, clone):
    loader = data.DataLoader(range(6), 2)
    twin = clone(loader)
    twin.collate_fn = sum
    assert list(twin) == [1, 5, 9]
    assert (twin.stats().batches, loader.stats().batches) == (3, 0)


def test_a_dropped_loader_ends_its_workers_at_once(installed):
    loader = data.DataLoader(range(6), 2, num_workers=1, persistent_workers=True)
    (worker,) = iter(loader)._workers
    gc.disable()
    try:
        del loader
        assert not worker.is_alive()
    finally:
        gc.enable()


@pytest.mark.parametrize(("workers", "asked", "threads"), [(0, None, 12), (4, None, 3), (20, None, 1), (2, 8, 4)])
def test_workers_times_threads_fit_the_cores(monkeypatch, workers, asked, threads):
    monkeypatch.setattr(stoker._engine._core, "usable_cores", lambda: 12.0)
    assert policy.threads_in_a_fetch(workers, asked) == threads


def relabel(worker):
    data.get_worker_info().dataset.target_transform = lambda label: label + 10


def test_stokers_loader_steps_aside_for_a_worker_init_fn(training_set):
    options = {"num_workers": 2, "worker_init_fn": relabel}
    loader = stoker.DataLoader(training_set, 5, dtype=torch.float16, device="cpu", **options)
    assert loader.plan.tier == "batch"
    (first, _, draws), (expected, _, expected_draws) = run(loader), run(data.DataLoader(training_set, 5, **options))
    assert_same((first, draws), ([[images.half(), labels] for images, labels in expected], expected_draws))
    assert loader.plan.native_calls["Image.load"] >= 40
    cached = stoker.DataLoader(training_set, 5, cache="4MiB", **options)
    assert_same(run(cached)[0], expected)
    assert cached.stats().cache_hit_rate == 0.5


def test_a_loader_s_own_check_of_its_worker_count_runs(installed):
    loader, checks = data.DataLoader(range(2), num_workers=1), []
    loader.check_worker_number_rationality = lambda: checks.append(loader.num_workers)
    assert (len(list(loader)), checks) == (2, [1])


def test_workers_deliver_where_torch_cannot_count_a_storage_s_users(installed, monkeypatch):
    """As in PyTorch 2.1."""
    monkeypatch.delattr(torch._C, "_storage_Use_Count", raising=False)
    loader = data.DataLoader(range(4), 2, num_workers=1, multiprocessing_context="fork")
    assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3]]
