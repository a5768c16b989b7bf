import copy
import random
import time
import types

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

import stoker
from stoker._batch_size import trials
from stoker._batch_size.search import Peak, Search

pytestmark = pytest.mark.slow

MIB = 1 << 20
GIB = 1 << 30


def search_for(peak_of, budget, can_measure_excess, max_size=65536):
    search, tried = Search(max_size), []
    while (size := search.next_size(budget)) is not None:
        assert size not in tried
        tried.append(size)
        peak = peak_of(size)
        search.record(size, Peak(peak, peak) if peak <= budget or can_measure_excess else None, budget)
    return search, tried


@given(
    fixed=st.integers(0, 1000),
    floor=st.integers(0, 1000),
    slope=st.integers(1, 300),
    square=st.sampled_from([0, 0, 0.01, 1]),
    cliff=st.sampled_from([10**9, 10**9, 5, 300]),
    budget=st.integers(100, 80_000),
    can_measure_excess=st.booleans(),
)
@example(fixed=0, floor=0, slope=1, square=0, cliff=5, budget=100, can_measure_excess=True)
def test_the_search_ends_soon_at_a_size_that_fits_and_nearly_fills_the_budget(
    fixed, floor, slope, square, cliff, budget, can_measure_excess
):
    def peak_of(size):
        return int(MIB * (fixed + max(floor, slope * size + square * size**2) + 10**5 * (size > cliff)))

    search, tried = search_for(peak_of, budget * MIB, can_measure_excess)
    assert len(tried) <= 24
    assert search.largest == 0 or peak_of(search.largest) <= budget * MIB
    assert search.largest == 65536 or peak_of(int(search.largest * 1.15) + 1) > 0.95 * budget * MIB


def test_the_flat_start_of_small_batches_is_not_taken_for_the_line():
    search, tried = search_for(lambda size: MIB * max(400, 300 + 2 * size), 8 * GIB, False)
    line, linear = search.fit()
    assert (line.fixed, line.slope, linear) == (300 * MIB, 2 * MIB, True)
    assert max(tried) == search.largest


class Card:
    """Stands in for torch.cuda: the second of two GPUs, with a clock of its own and work that ends late."""

    TOTAL = 16 * GIB
    is_integrated = False

    def __init__(self, monkeypatch):
        self.others, self.weights, self.waste = 4 * GIB, GIB, 1.0
        self.cap, self.peak, self.least_free, self.clock, self.queued = 1.0, 0, self.TOTAL, 0.0, 0.0
        readings = {
            "mem_get_info": lambda: (self.TOTAL - self.others - self.weights, self.TOTAL),
            "get_device_properties": lambda: types.SimpleNamespace(is_integrated=self.is_integrated),
            "memory_reserved": lambda: self.weights,
            "max_memory_allocated": lambda: self.peak,
            "max_memory_reserved": lambda: int(self.peak * self.waste),
            "reset_peak_memory_stats": lambda: setattr(self, "peak", self.weights),
            "get_per_process_memory_fraction": lambda: self.cap,
            "synchronize": lambda: setattr(self, "clock", self.queued),
        }
        for name, read in readings.items():
            monkeypatch.setattr(torch.cuda, name, lambda index, read=read: {1: read}[index](), raising=False)
        monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda cap, _: setattr(self, "cap", cap))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_rng_state", lambda index: None)
        monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, index: None)
        monkeypatch.setattr(trials, "time", types.SimpleNamespace(perf_counter=lambda: self.clock))
        monkeypatch.setattr("gc.collect", lambda: 0)

    def allocate(self, count):
        held = (self.weights + count) * self.waste
        if held > min(self.cap * self.TOTAL, self.TOTAL - self.others):
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        self.peak = max(self.peak, self.weights + count)
        self.least_free = min(self.least_free, self.TOTAL - self.others - held)

    def step(self, size):
        self.allocate(size * 20 * MIB)
        self.queued += 0.01 + 0.001 * size


@pytest.fixture
def card(monkeypatch):
    return Card(monkeypatch)


@pytest.mark.parametrize("waste", [1.0, 1.3])
def test_a_card_keeps_its_reserve_throughout_and_gets_its_cap_back(card, waste):
    card.waste = waste
    found = stoker.find_batch_size(card.step, "cuda:1", reserve="1GiB")
    limit = (11 * GIB / waste - GIB) / (20 * MIB)
    assert 0.9 * limit <= found.largest <= limit
    assert (found.fixed_bytes, found.bytes_per_sample, found.linear) == (GIB, 20 * MIB, True)
    assert card.least_free >= GIB
    assert card.cap == 1.0


def test_a_size_that_runs_only_once_gives_way_to_one_just_below(card):
    once = stoker.find_batch_size(card.step, 1).largest
    runs = []

    def step(size):
        runs.append(size)
        if size == once and runs.count(size) > 1:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        card.step(size)

    found = stoker.find_batch_size(step, 1)
    assert 0.85 * once < found.largest < once
    assert found.held_bytes == found.predict(found.largest)


def test_the_smallest_size_near_the_best_throughput_is_recommended(card):
    found = stoker.find_batch_size(card.step, 1)
    assert found.samples_per_second[64] == pytest.approx(64 / 0.074)
    assert found.recommended == 128
    assert 2 not in found.samples_per_second
    text = " ".join(str(found).split())
    assert "Use a batch size of 128" in text
    assert "learning rate" in text
    assert "819 MiB for others" in text


def test_the_limit_and_the_users_own_cap_both_hold(card):
    assert stoker.find_batch_size(card.step, 1, "3GiB").largest == 94
    card.cap = 2 / 16
    assert stoker.find_batch_size(card.step, 1, "3GiB").largest == 46
    assert card.cap == 2 / 16


def test_an_older_pytorch_is_judged_by_what_it_reserved(card, monkeypatch):
    monkeypatch.delattr(torch.cuda, "get_per_process_memory_fraction")
    card.waste = 2
    assert 46 <= stoker.find_batch_size(card.step, 1, "4GiB").largest <= 51


def test_cudnns_search_for_algorithms_is_not_taken_for_the_steps_need(card, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    seen = set()

    def step(size):
        card.allocate(0 if size in seen else 5 * GIB)
        seen.add(size)
        card.step(size)

    assert stoker.find_batch_size(step, 1).bytes_per_sample == 20 * MIB


def test_growth_that_is_not_linear_is_said(card):
    with pytest.warns(UserWarning, match="does not grow linearly"):
        found = stoker.find_batch_size(lambda size: (card.allocate(size**2 * MIB), card.step(size)), 1)
    assert not found.linear
    assert 92 <= found.largest <= 102


def test_a_step_that_ignores_its_size_is_said(card):
    with pytest.warns(UserWarning, match="does step use its argument"):
        assert stoker.find_batch_size(lambda size: card.step(8), 1, max_batch_size=1000).largest == 1000


def test_a_card_that_shares_the_hosts_memory_may_take_the_page_cache(card, monkeypatch):
    card.is_integrated = True
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (GIB, card.TOTAL))
    monkeypatch.setattr("stoker._batch_size.meters.core.available_memory", lambda: 11 * GIB)
    assert 0.9 * 512 <= stoker.find_batch_size(card.step, 1, reserve="1GiB").largest <= 512


@pytest.mark.parametrize("message", ["invalid configuration argument", "when the batch size exceeds"])
def test_a_kernels_limit_bounds_the_size_once_a_smaller_one_has_run(card, message):
    def step(size, most):
        if size > most:
            raise RuntimeError(f"A kernel says: {message}")
        card.step(size)

    assert 95 <= stoker.find_batch_size(lambda size: step(size, 100), 1).largest <= 100
    with pytest.raises(RuntimeError, match=message):
        stoker.find_batch_size(lambda size: step(size, 0), 1)


def test_a_cache_and_what_describes_it_are_put_back_together(card):
    model = torch.nn.Module()
    model.register_buffer("positions", torch.arange(4).expand(2, -1))
    model.register_buffer("cache", None)
    model.cached_size = 0

    def step(size):
        model.cache, model.cached_size = torch.ones(size), size
        card.step(size)

    stoker.find_batch_size(step, 1, model=model)
    assert (model.cache, model.cached_size, model.positions.stride()) == (None, 0, (0, 1))


def test_one_sample_may_be_all_that_fits_or_too_much(card):
    assert stoker.find_batch_size(card.step, 1, GIB + 30 * MIB).recommended == 1
    with pytest.raises(MemoryError, match=r"batch of one does not fit on cuda:1.*budget is 1\.0 GiB"):
        stoker.find_batch_size(card.step, 1, GIB + MIB)
    assert card.cap == 1.0


def small_trainer():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 64, 3, padding=1), torch.nn.BatchNorm2d(64), torch.nn.Dropout()]
    model = torch.nn.Sequential(*layers).eval()
    optimizer = torch.optim.Adam(model.parameters())

    def step(size):
        model.train()
        optimizer.zero_grad()
        model(torch.randn(size, 3, 32, 32)).square().mean().backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9
        random.random()

    return model, optimizer, step


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_the_optimizer_and_the_generators_are_put_back(fails):
    model, optimizer, step = small_trainer()
    if fails:
        step(2)

    def state():
        gradients = [parameter.grad for parameter in model.parameters()]
        tensors = [model.state_dict(), optimizer.state_dict()["state"], gradients, torch.get_rng_state()]
        return copy.deepcopy(tensors), [model.training, optimizer.param_groups[0]["lr"], random.getstate()]

    before = state()
    if fails:
        with pytest.raises(ZeroDivisionError):
            stoker.find_batch_size(
                lambda size: step(size) or 1 / (size - 4), "cpu", "64GiB", model=model, optimizer=optimizer
            )
    else:
        found = stoker.find_batch_size(step, None, "64GiB", model=model, optimizer=optimizer, max_batch_size=8)
        trained = 4 * (64 * 27 + 3 * 64)
        assert (found.weight_bytes, found.gradient_bytes) == (trained + 2 * 4 * 64 + 8, trained)
        assert found.optimizer_bytes == 2 * trained + 4 * 4
    torch.testing.assert_close(state()[0], before[0], rtol=0, atol=0)
    assert state()[1] == before[1]


@pytest.mark.parametrize("ones", [torch.ones, lambda count: np.ones(count, np.float32)], ids=["torch", "numpy"])
def test_the_cpu_is_measured_against_the_limit(ones, monkeypatch):
    # Whatever earlier tests have left alive is not this step's.
    monkeypatch.setattr("gc.get_objects", list)
    found = stoker.find_batch_size(lambda size: (ones(size * MIB), time.sleep(0.05)), "cpu", "200MiB")
    assert found.bytes_per_sample == pytest.approx(4 * MIB, rel=0.03)
    assert 0.85 * 200 * MIB < found.predict(found.largest) <= 200 * MIB


def test_tensors_that_outlive_the_step_are_fixed_and_nothing_is_logged(capfd):
    def fixed_bytes():
        return stoker.find_batch_size(lambda size: torch.ones(size * MIB), "cpu", "64GiB", max_batch_size=4).fixed_bytes

    before, weights = fixed_bytes(), torch.empty(8 * MIB)
    assert fixed_bytes() - before == pytest.approx(weights.nbytes, rel=0.02)
    assert capfd.readouterr() == ("", "")


def test_a_model_that_refuses_one_sample_is_said_not_to_fit():
    norm = torch.nn.BatchNorm1d(1 << 18)
    with pytest.raises(MemoryError, match=r"batch of two does not fit.*more than 1 value per channel"):
        stoker.find_batch_size(lambda size: norm(torch.ones(size, 1 << 18)), "cpu", "1MiB")


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"device": "cpu"}, ValueError, "memory_limit="),
        ({"memory_limit": "plenty"}, ValueError, "memory_limit must be"),
        ({"memory_limit": 0.8}, ValueError, "memory_limit must be"),
        ({"device": "meta"}, ValueError, "not on meta"),
        ({"device": "cuda"}, RuntimeError, "sees no GPU"),
        ({"max_batch_size": 0}, ValueError, "positive integer"),
    ],
)
def test_bad_arguments_are_refused_before_any_step(arguments, error, words, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(error, match=words):
        stoker.find_batch_size(pytest.fail, **arguments)
