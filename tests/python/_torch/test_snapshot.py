"""`find_batch_size` and `tune` put back whatever their trial steps touch, without being told what that is."""

import copy
import sys
import types

import pytest
import torch
from torch.utils import data

import stoker
from stoker._torch.snapshot import snapshot
from stoker._torch.snapshot.snapshot import Snapshot
from support.images import assert_same

pytestmark = pytest.mark.slow


class Average:
    """Like the libraries for this, it is no module."""

    def __init__(self, model):
        self.count, self.weights = 0, [each.detach().clone() for each in model.parameters()]

    def state_dict(self):
        return {"count": self.count, "weights": self.weights}

    def load_state_dict(self, state):
        vars(self).update(state)

    def update(self, model):
        self.count += 1
        for kept, new in zip(self.weights, model.parameters()):
            kept.lerp_(new.data, 0.1)


class Job:
    def __init__(self):
        torch.manual_seed(0)
        self.model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
        self.teacher, self.average = copy.deepcopy(self.model), Average(self.model)
        self.temperature, self.total = torch.ones(1, requires_grad=True), torch.zeros(())
        self.noise = torch.Generator().manual_seed(1)
        self.optimizer = torch.optim.AdamW([*self.model.parameters(), self.temperature])
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)
        if not hasattr(torch, "GradScaler"):
            pytest.skip("this PyTorch has no GradScaler for the CPU")
        self.scaler = torch.GradScaler("cpu", growth_interval=2)

    def step(self, size):
        self.model.train()
        self.optimizer.zero_grad(set_to_none=False)
        loss = (self.model(torch.randn(size, 4, generator=self.noise)) * self.temperature - 1).square().mean()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.scheduler.step()
        self.average.update(self.model)
        for slow, fast in zip(self.teacher.parameters(), self.model.parameters()):
            slow.data = 0.9 * slow.data + 0.1 * fast.data
        self.total += loss

    def state(self):
        parts = self.model, self.teacher, self.average, self.optimizer, self.scheduler, self.scaler
        tensors = self.temperature.detach(), self.total.detach(), self.noise.get_state()
        gradients = [each.grad for each in self.model.parameters()]
        return copy.deepcopy([[dict(part.state_dict()) for part in parts], tensors, gradients, self.model.training])


MEASURES = {
    "find_batch_size": lambda job: stoker.find_batch_size(job.step, "cpu", "64GiB", max_batch_size=2),
    "tune": lambda job: stoker.tune(data.DataLoader(range(8), 4), lambda batch: job.step(len(batch)), seconds=0.05),
}


@pytest.mark.parametrize(("measure", "steps_before"), [("find_batch_size", 1), ("tune", 0), ("tune", 1)])
def test_training_goes_on_as_if_nothing_had_been_measured(measure, steps_before):
    measured, left_alone = Job(), Job()
    for job in (measured, left_alone):
        for _ in range(steps_before):
            job.step(3)
        job.model.eval()
    MEASURES[measure](measured)
    for _ in range(2):
        assert_same(measured.state(), left_alone.state())
        measured.step(3), left_alone.step(3)


@pytest.fixture
def elsewhere(monkeypatch):
    """A module of the job's, through which a step reaches things that its code does not name."""
    monkeypatch.setitem(sys.modules, "elsewhere", types.ModuleType("elsewhere"))
    return sys.modules["elsewhere"]


def test_what_the_step_does_not_name_is_put_back_after_an_error_too(elsewhere):
    elsewhere.model = model = torch.nn.BatchNorm1d(2).eval()
    elsewhere.optimizer = optimizer = torch.optim.Adam(model.parameters())
    before = copy.deepcopy(dict(model.state_dict()))

    def step(size):
        elsewhere.model.train()(torch.randn(size, 2)).sum().backward()
        elsewhere.optimizer.step()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stoker.find_batch_size(step, "cpu", "64GiB")
    assert_same(dict(model.state_dict()), before)
    assert (model.training, model.weight.grad, dict(optimizer.state)) == (False, None, {})


def test_a_lazy_module_is_refused_before_it_is_initialised(elsewhere):
    elsewhere.model = model = torch.nn.LazyLinear(2)
    for step in (lambda size: model(torch.ones(size, 3)), lambda size: elsewhere.model(torch.ones(size, 3))):
        with pytest.raises(ValueError, match="call the model once first"):
            stoker.find_batch_size(step, "cpu", "64GiB")
    assert model.has_uninitialized_params()
    assert model(torch.ones(1, 3)).shape == (1, 2)


def test_an_iterator_that_the_step_would_use_up_is_said_first():
    batches = iter([1, 2, 3])
    with pytest.warns(UserWarning, match="will not be put back: the place of `batches`"):
        Snapshot(lambda size: next(batches))


def test_a_copy_that_would_not_fit_is_said_first(elsewhere, monkeypatch):
    elsewhere.model = model = torch.nn.Linear(100, 100)
    monkeypatch.setattr(snapshot.core, "available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"takes a copy of 39.* KiB"):
        Snapshot(lambda size: model(size))
    with pytest.warns(UserWarning, match="the other models in this process"):
        Snapshot(lambda size: elsewhere.model(size))
