"""`stoker.fix` and `stoker.install`: what they change, and what they leave alone."""

import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader as ImportedEarlier
from torchvision.transforms import functional

import stoker
from stoker import fix
from support.images import assert_same, next_draws, seed_everything


def run(loader):
    seed_everything(0)
    return list(loader), list(loader), next_draws()


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}, {"num_workers": 2, "persistent_workers": True}], ids=str)
def test_fix_keeps_the_order_and_the_arguments(validation_set, options):
    stock, loader = (data.DataLoader(validation_set, 5, shuffle=True, **options) for _ in range(2))
    seed_everything(0)
    assert fix.would_help(loader)[0]
    assert type(loader) is data.DataLoader
    outcome, after_fixing = fix.apply(loader, threads=3), next_draws()
    seed_everything(0)
    assert after_fixing == next_draws()
    assert (outcome["mode"], outcome["threads"], loader.plan.workers) == ("native", 3, 3)
    assert (loader.num_workers, loader.persistent_workers) == (stock.num_workers, stock.persistent_workers)
    assert_same(run(loader), run(stock))


class HandWritten(data.Subset):
    pass


@pytest.mark.parametrize("wrap", [data.Subset, HandWritten])
def test_fix_stays_stock_on_a_mismatch(training_set, monkeypatch, wrap):
    crop = functional.resized_crop
    monkeypatch.setattr(
        functional, "resized_crop", lambda *arguments, **options: crop(*arguments, **options).rotate(180)
    )
    loader = data.DataLoader(wrap(training_set, range(5)))
    outcome = fix.apply(loader)
    assert not outcome["applied"]
    assert "differently" in outcome["reason"]
    assert type(loader) is data.DataLoader


class Private(data.DataLoader):
    pass


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(4))


def test_fix_leaves_alone_what_it_cannot_help(validation_set):
    for loader, word in [(Private(validation_set), "subclass"), (data.DataLoader(Stream(), num_workers=1), "Iterable")]:
        kind, outcome = type(loader), fix.apply(loader)
        assert not outcome["applied"]
        assert word in outcome["reason"]
        assert type(loader) is kind
        assert not fix.would_help(loader)[0]


class Episodes:
    """Draws for each batch, from the generator that dropout uses too, into a list that it reuses."""

    def __iter__(self):
        batch = []
        for _ in range(4):
            batch[:] = torch.randperm(24)[:5].tolist()
            yield batch


def test_fix_keeps_the_order_of_a_sampler_that_draws_as_it_goes(validation_set):
    def with_dropout(loader):
        seed_everything(0)
        return [(batch, torch.rand(1)) for batch in loader]

    stock, loader = (data.DataLoader(validation_set, batch_sampler=Episodes()) for _ in range(2))
    assert fix.apply(loader)["mode"] == "native"
    assert_same(with_dropout(loader), with_dropout(stock))
    assert_same(run(stoker.DataLoader(validation_set, batch_sampler=Episodes()))[0], run(stock)[0])
    assert not hasattr(loader, "state_dict")


def shrink(worker):
    data.get_worker_info().dataset.transform.transforms[0].size = (8, 8)


@pytest.mark.parametrize(
    "options", [{"worker_init_fn": shrink}, {"collate_fn": lambda samples: (samples, data.get_worker_info().id)}]
)
def test_fix_leaves_the_scripts_own_code_in_its_workers(training_set, options):
    stock, loader = (data.DataLoader(training_set, 5, num_workers=2, **options) for _ in range(2))
    assert fix.apply(loader)["mode"] == "compiled"
    assert_same(run(loader), run(stock))


def test_install_and_uninstall(validation_set):
    before = data.DataLoader(validation_set)
    stoker.install()
    stoker.install()
    try:
        made = [ImportedEarlier(validation_set, 4), torch.utils.data.DataLoader(validation_set, 4, num_workers=1)]
        subclassed = Private(validation_set)
    finally:
        stoker.uninstall()
    stoker.uninstall()
    for loader in made:
        assert isinstance(loader, stoker.DataLoader)
        assert loader.plan.native
        assert_same(list(loader), list(data.DataLoader(validation_set, 4)))
    assert [loader.num_workers for loader in made] == [stoker.DataLoader(validation_set).num_workers, 1]
    assert [type(each) for each in (before, subclassed, data.DataLoader(validation_set))] == [
        data.DataLoader,
        Private,
        data.DataLoader,
    ]
