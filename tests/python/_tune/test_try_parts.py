"""The parts of `stoker try` that need no job: which loader, which row, and whether batches are equal."""

import contextlib
import os
import types

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from stoker._probe import try_loaders
from stoker._tune.trying import table
from stoker._tune.trying.batches import checksum_of, samples_in
from stoker._tune.trying.for_torch import Subject
from stoker._tune.trying.meter import Meter, Reading
from stoker._tune.trying.subject import Options


def row(rates, workers=2, batches="stock", reading=Reading(batch_seconds=0.1), **options):  # noqa: B008
    return table.Row(Options(**options), workers, [reading._replace(rate=rate) for rate in rates], batches)


def fixed(count, rates, **more):
    made = row(rates, count, fix=True, **more)
    made.options = made.options._replace(workers=count)
    return made


def test_of_rows_that_tie_the_least_change_that_loads_beside_the_model_wins():
    own, alone = row([10, 10], 0), row([103, 103], 0, fix=True)
    two, four = fixed(2, [100, 100]), fixed(4, [104, 104])
    assert table.best_of([own, alone, four, two]) is two
    assert table.best_of([own, alone, fixed(2, [80, 80])]) is alone


def test_a_row_whose_batches_differ_or_whose_lead_is_noise_is_not_advised():
    own, subject = row([100, 130, 90]), types.SimpleNamespace(is_native=False, gains_from_fix=True)
    assert table.best_of([own, fixed(4, [500] * 3, batches="different")]) is own
    noisy = [own, fixed(4, [120, 95, 125])]
    assert table.best_of(noisy) is own
    assert table.why_nothing_gains(noisy, subject, 2) == [{"id": "noise", "value": "--fix --workers 4"}]


@pytest.mark.parametrize(
    ("reading", "counts", "why"),
    [
        (Reading(batch_seconds=0.1, busy_cores=1.9), [4], "cores_busy"),
        (Reading(batch_seconds=0.0001, busy_cores=1), [4], "quick"),
        (Reading(batch_seconds=0.1, busy_cores=0.1), [4], "not_parallel"),
        (Reading(batch_seconds=0.1, busy_cores=0.1), [1], "workers_untried"),
        (Reading(batch_seconds=0.1, start_share=0.6), [4], "short_epochs"),
    ],
)
def test_why_nothing_gains(reading, counts, why):
    rows = [row([100], reading=reading), *(fixed(count, [99]) for count in counts)]
    subject = types.SimpleNamespace(is_native=False, gains_from_fix=True)
    assert [each["id"] for each in table.why_nothing_gains(rows, subject, 2)] == ["nothing_native", why]


def test_a_checksum_sees_values_types_strides_and_containers():
    image = torch.arange(24.0).reshape(1, 2, 3, 4)
    batches = [
        *(image, image + 1, image.bfloat16(), image.to(memory_format=torch.channels_last), image.numpy()),
        *([image], (image,), {"x": image}, {"y": image}, types.SimpleNamespace(x=image), image.to_sparse()),
        *(torch.tensor(1), torch.empty(0), np.array(["a"], object)),
    ]
    checksums = [checksum_of(batch) for batch in batches]
    assert len(set(checksums) - {None}) == len(batches)
    assert checksum_of({"x": image.clone()}) == checksum_of({"x": image})
    assert checksum_of(lambda: None) is None
    assert (samples_in({"x": [image]}, 8), samples_in(["text"], 8)) == (1, 8)


class Draws(data.Dataset):
    def __init__(self, draw):
        self.draw = draw

    def __len__(self):
        return 64

    def __getitem__(self, index):
        return index, self.draw()


def meter_of(loader):
    return Meter(Subject(loader, data.DataLoader.__iter__))


def test_batches_are_compared_with_stocks_from_the_same_seeds(monkeypatch):
    fix = Options(fix=True)
    assert meter_of(data.DataLoader(Draws(np.random.rand), 4, shuffle=True)).compare(fix, 2) == "stock"
    assert meter_of(data.DataLoader(Draws(lambda: os.urandom(8)), 4)).compare(fix, 2) == "unrepeatable"

    @contextlib.contextmanager
    def faulty(_subject, _stand_in, _cache):
        np.random.rand()
        yield

    monkeypatch.setattr(Subject, "under_fix", faulty)
    assert meter_of(data.DataLoader(Draws(np.random.rand), 4)).compare(fix, 2) == "different"


@pytest.mark.parametrize("options", [Options(), Options(True, 1), Options(True, 2, True)])
def test_stokers_own_loader_is_measured_too(training_set, options):
    meter = meter_of(stoker.DataLoader(training_set, 4, shuffle=True, num_workers=2))
    reading = meter.time(options, 0.02, 30, with_memory=True)
    assert (reading.error, reading.rate > 0, reading.batch_bytes > 0) == ("", True, True)
    assert meter.compare(options, 2) == "stock"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("loader = made; ask(loader)", True),
        ("valLoader = made; ask(valLoader)", False),
        ("testloader = made; ask(testloader)", False),
        ("value_loader = made; ask(value_loader)", True),
        ("trainval = made; ask(trainval)", True),
        ("loaders = {'val': made}; ask(made)", False),
        ("with torch.no_grad(): ask(made)", False),
        ("train_loader = made\nwith torch.no_grad(): ask(made)", True),
        ("def evaluate(): ask(made)\ndef train(): evaluate()\ntrain()", False),
        ("def train_and_evaluate(): ask(made)\ntrain_and_evaluate()", True),
        ("others.append(object()); ask(made)", False),
    ],
)
def test_which_loader_is_for_training(source, expected, monkeypatch):
    answers, others, frames = [], [], try_loaders._frames
    # This test's own name, and loaders that other tests have left, are no part of the script.
    monkeypatch.setattr(try_loaders, "_frames", lambda: [each for each in frames() if each.f_code.co_filename == "s"])
    monkeypatch.setattr(try_loaders, "shuffling_loaders", lambda: others)
    names = {"made": data.DataLoader(range(4)), "torch": torch, "others": others}
    names["ask"] = lambda loader: answers.append(try_loaders.is_for_training(loader, "torch"))
    exec(compile(source, "s", "exec"), names)
    assert answers == [expected]


def test_what_counts_as_a_checkpoint():
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    saved = [model, model.state_dict(), dict(model.state_dict()), {"a": [optimizer.state_dict()]}, [model.weight]]
    assert all(map(try_loaders.is_checkpoint, saved))
    prepared = [torch.ones(2), (data.TensorDataset(torch.ones(2)), "folder"), [{"ids": [1]}] * 999, torch.nn.Flatten()]
    prepared.append([{"image": torch.ones(2), "weight": 0.5}])
    assert not any(map(try_loaders.is_checkpoint, prepared))
