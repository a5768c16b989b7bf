"""`--workers` and the other settings, applied to loaders in this process. tests/cli has them under `stoker run`."""

import functools
import itertools
import multiprocessing
import random
import sqlite3
import time
import zipfile

import numpy as np
import pytest
import torch
from torch.utils.data import ChainDataset, DataLoader, IterableDataset, Subset, get_worker_info

import stoker
from stoker._settings import refusals
from stoker._settings.applying import Settings, apply, auto_workers_of, harm
from stoker._torch.fetch import hooks
from stoker._torch.settings import TorchLoader

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:This DataLoader will create")]


class Draws:
    def __init__(self, count=12, seconds=0):
        self.count, self.seconds, self.offset = count, seconds, 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return torch.tensor([index + self.offset, torch.rand(()), random.random(), np.random.rand()])


class Holds(Draws):
    def __init__(self, thing, unused=None):
        super().__init__()
        self.thing, self.unused = thing, unused

    def __getitem__(self, index):
        return self.load(index)

    def load(self, index):
        return self.thing.read("a")


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(12))


class SharedOut(IterableDataset):
    def __iter__(self):
        return itertools.islice(range(12), *own_share())


class Wraps(IterableDataset):
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        return iter(self.inner)


class Subclass(DataLoader):
    def __iter__(self):
        yield from super().__iter__()


def own_share():
    info = get_worker_info()
    return (0, None, 1) if info is None else (info.id, None, info.num_workers)


def epochs(loader, settings=None, between=lambda: None, count=2):
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    batches = []
    for _ in range(count):
        if settings is not None:
            apply(loader, settings)
        batches += [batch.tolist() for batch in loader]
        between()
    return batches, torch.rand(()).item()


def reason(loader, *settings, **named):
    refusal = harm(loader, Settings(*settings, **named))
    return refusal and tuple(refusal)


@pytest.mark.parametrize("kind", [DataLoader, Subclass, stoker.DataLoader])
@pytest.mark.parametrize(
    ("own", "settings", "edited"),
    [
        ({}, Settings(2), {"num_workers": 2}),
        ({}, Settings(2, True), {"num_workers": 2, "persistent_workers": True}),
        ({"num_workers": 2, "persistent_workers": True, "timeout": 9}, Settings(0), {"num_workers": 0}),
    ],
)
def test_the_batches_are_those_of_the_edited_script(kind, own, settings, edited):
    assert epochs(kind(Draws(), 3, True, **own), settings) == epochs(kind(Draws(), 3, True, **edited))


def test_a_loader_whose_workers_are_taken_away_has_arguments_that_torch_accepts():
    """Trainers make a loader again from its arguments."""
    loader = DataLoader(Draws(), num_workers=2, persistent_workers=True)
    apply(loader, Settings(0))
    assert (loader.num_workers, loader.persistent_workers, loader.prefetch_factor) == (0, False, None)


def test_asking_changes_nothing_and_no_settings_give_the_arguments_back():
    loader = DataLoader(Draws(), 3)
    before = dict(vars(loader))
    assert harm(loader, Settings(2, True)) is None
    assert vars(loader) == before
    apply(loader, Settings("auto", True))
    assert vars(loader).keys() == before.keys()
    apply(loader, Settings())
    assert vars(loader) == before
    assert auto_workers_of(loader) is None


def test_a_count_that_a_trainer_bound_to_its_seeding_follows():
    loader = DataLoader(Draws(), worker_init_fn=functools.partial(print, num_workers=0, rank=1))
    apply(loader, Settings(3))
    assert loader.worker_init_fn.keywords == {"num_workers": 3, "rank": 1}


@pytest.mark.parametrize("persistent", [False, True])
def test_auto_has_stocks_order_and_the_same_draws_whatever_the_count(persistent):
    class OwnDraws(Draws):
        generators = (np.random.default_rng(), np.random.RandomState(), random.Random(), torch.Generator())

        def __getitem__(self, index):
            *plain, torchs = self.generators
            own = [*(each.random() for each in plain), torch.rand((), generator=torchs)]
            return torch.cat([super().__getitem__(index), torch.tensor(own)])

    def run(most):
        loader = DataLoader(OwnDraws(), 2, True)
        apply(loader, Settings("auto", persistent))
        auto_workers_of(loader)._fixed = most
        return epochs(loader, Settings("auto", persistent))

    (batches, last_draw), stock = (
        run(1),
        epochs(DataLoader(Draws(), 2, True, num_workers=2, persistent_workers=persistent)),
    )
    assert (batches, last_draw) == run(3)
    rows = np.concatenate(batches)
    assert (rows[:, 0].tolist(), last_draw) == (np.concatenate(stock[0])[:, 0].tolist(), stock[1])
    assert len(np.unique(rows[:, 1:])) == rows[:, 1:].size


def test_auto_adds_workers_for_slow_reads_and_a_new_loader_starts_from_there():
    dataset = Draws(10_000, 0.02)
    loader = DataLoader(dataset)
    apply(loader, Settings("auto"))
    batches = iter(loader)
    assert any(batches._num_workers > 3 for _ in batches)
    again = DataLoader(dataset)
    apply(again, Settings("auto"))
    assert auto_workers_of(again).workers > 3


@pytest.mark.parametrize("dataset", [Stream(), Wraps(Stream()), ChainDataset([SharedOut(), Stream()])])
def test_an_iterable_that_would_be_repeated_is_refused(dataset):
    loader = DataLoader(dataset, 2)
    assert reason(loader, 2) == reason(loader, "auto") == ("repeated", "Stream")
    assert reason(loader, 1) is None
    assert epochs(loader, Settings(2)) == epochs(DataLoader(dataset, 2))


def test_an_iterable_that_shares_its_samples_out_takes_a_number():
    loader = DataLoader(Wraps(SharedOut()), 2)
    assert reason(loader, "auto") == ("count-decides", "")
    assert epochs(loader, Settings(3)) == epochs(DataLoader(Wraps(SharedOut()), 2, num_workers=3))


def test_the_streams_of_hugging_face_and_webdataset_are_judged_by_their_own_code():
    datasets, webdataset = pytest.importorskip("datasets"), pytest.importorskip("webdataset")
    assert reason(DataLoader(datasets.Dataset.from_dict({"a": range(8)}).to_iterable_dataset(4)), 2, True) is None
    shards = functools.partial(webdataset.WebDataset, ["a.tar", "b.tar"], shardshuffle=False)
    assert reason(DataLoader(shards()), 2) is None
    assert reason(DataLoader(shards(workersplitter=None)), 2) == ("repeated", "WebDataset")
    assert reason(DataLoader(shards().with_epoch(10)), 2) == ("repeated", "WebDataset")


def test_an_open_handle_is_named_if_the_dataset_uses_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive, open(tmp_path / "log", "w") as log:
        assert reason(DataLoader(Subset(Holds(archive), [0])), 2) == ("handle", "dataset.dataset.thing.fp")
        assert reason(DataLoader(Draws(), collate_fn=lambda _: log.read()), "auto") == ("handle", "log")
        assert reason(DataLoader(Holds(None, unused=log)), 2) is None
        assert reason(DataLoader(Holds(log), num_workers=2), 4) is None
    assert reason(DataLoader(Holds(log)), 2) is None
    assert reason(DataLoader(Holds(sqlite3.connect(":memory:"))), 2) == ("handle", "dataset.thing")


def test_a_handle_that_is_opened_between_epochs_ends_the_workers(tmp_path):
    loader = DataLoader(Holds(None))
    apply(loader, Settings(2))
    with open(tmp_path / "a", "w") as loader.dataset.thing:
        assert apply(loader, Settings(2))[0].refusal.reason == "handle"
    assert (loader.num_workers, loader.prefetch_factor) == (0, None)


def test_tensors_on_a_device_are_refused_unless_only_the_model_has_them(monkeypatch):
    class Module(torch.nn.Linear):
        def collate(self, samples):
            return samples[: self.in_features]

    model = Module(1, 1, device="meta")
    assert reason(DataLoader(Holds([torch.empty(1, device="meta")] * 99)), 2) == ("device", "dataset.thing[0]")
    assert reason(DataLoader(Holds(model)), 2) == ("device", "dataset.thing._parameters['weight']")
    assert reason(DataLoader(Draws(), collate_fn=model.collate), 2) is None
    with torch.device("meta"):
        assert reason(DataLoader(Draws()), 2) == ("device", "torch.get_default_device()")

    moving = DataLoader(Draws(), collate_fn=lambda samples: samples[0].to("cuda:0"))
    assert reason(moving, pin_memory=True) == ("no-accelerator", "") or torch.cuda.is_available()
    monkeypatch.setattr(TorchLoader, "has_device", lambda _: True)
    assert (reason(moving, 2)[0], reason(moving, pin_memory=True)[0]) == ("device", "not-host-memory")
    plain = DataLoader(Draws())
    apply(plain, Settings(pin_memory=True))
    assert plain.pin_memory


def test_a_generator_of_the_datasets_own_is_refused_for_a_number_only():
    loader = DataLoader(Holds(np.random.default_rng(0)))
    assert (reason(loader, 2), reason(loader, "auto")) == (("generator", "dataset.thing"), None)
    assert reason(DataLoader(Holds(random.random), collate_fn=random.choice), 2) is None


def test_workers_that_are_not_forked_need_a_dataset_that_pickles(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none: "spawn")
    monkeypatch.setattr("stoker._settings.harms._main_is_guarded", lambda: True)
    assert reason(DataLoader(Holds(lambda: 0)), 2) == ("unpicklable", "dataset")
    assert reason(DataLoader(Holds([multiprocessing.Value("i"), torch.ones(1), stoker.SharedList([1])])), 2) is None


def test_persistent_workers_are_refused_where_they_would_miss_set_epoch():
    class ByEpoch(Draws):
        def set_epoch(self, epoch):
            self.offset = epoch

    assert reason(DataLoader(Subset(ByEpoch(), [0])), 2, True) == ("set-epoch", "dataset.dataset")
    assert reason(DataLoader(Draws()), persistent_workers=True) == ("no-workers", "")


@pytest.mark.parametrize("offset", [0, np.zeros(()), torch.zeros(())], ids=["number", "array", "tensor"])
def test_persistent_workers_are_given_up_when_the_script_changes_the_dataset(offset):
    def run(loader, settings):
        loader.dataset.offset = offset * 1 if isinstance(offset, int) else offset.__deepcopy__({})

        def change():
            loader.dataset.offset += 100

        return epochs(loader, settings, change)

    loader = DataLoader(Draws(), 3)
    assert run(loader, Settings(1, True)) == run(DataLoader(Draws(), 3, num_workers=1), None)
    assert apply(loader, Settings(1, True))[1].refusal == ("changed", "dataset.offset")


def test_persistent_workers_are_given_up_for_a_pass_inside_another_but_not_after_a_peek():
    loader, settings = DataLoader(Draws(), 3), Settings(1, True)
    apply(loader, settings)
    next(iter(loader))
    assert apply(loader, settings)[1].refusal is None
    outer = iter(loader)
    assert apply(loader, settings)[1].refusal.reason == "overlapping"
    assert len(list(loader)) == len(list(outer)) == 4


def test_lightnings_sanity_check_is_no_pass_inside_another():
    combined = pytest.importorskip("lightning.pytorch.utilities").CombinedLoader
    outcomes = []

    class Applying(DataLoader):
        def __iter__(self):
            outcomes.extend(apply(self, Settings(1, True)))
            return super().__iter__()

    loader = Applying(Draws())
    passes = [iter(combined(loader)), iter(combined(loader))]
    assert [outcome.refusal for outcome in outcomes] == [None] * 2 * len(passes)


def test_persistent_workers_do_not_pile_up_in_loaders_that_are_used_once_and_kept():
    loaders = [DataLoader(Draws(5)) for _ in range(4)]
    for loader in loaders:
        apply(loader, Settings(1, True))
        list(loader)
    assert [loader.persistent_workers for loader in loaders] == [True, True, False, False]


def test_the_workers_of_auto_share_the_threads_of_fix(monkeypatch):
    def in_a_worker(_):
        (link,) = (each for each in hooks._links.values() if each.session is not None and each.collate is in_a_worker)
        return get_worker_info().num_workers, link.threads

    monkeypatch.setattr(stoker._engine._core, "usable_cores", lambda: 12.0)
    loader = stoker.DataLoader(Draws(10_000, 0.002), collate_fn=in_a_worker, num_workers="auto")
    batches = iter(loader)
    assert tuple(next(batches)) == (2, 6)
    loader._auto._fixed = 4
    assert {next(threads for workers, threads in batches if workers == 4) for _ in range(4)} == {3}


def test_torchdatas_loader_keeps_the_count_of_the_state_that_it_resumes():
    kind = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    assert epochs(kind(Draws(), 3), Settings(2)) == epochs(kind(Draws(), 3, num_workers=2))
    loader = kind(Draws(), 3)
    assert reason(loader, "auto") == ("own-iterator", "StatefulDataLoader")
    loader.load_state_dict(kind(Draws(), 3, num_workers=2).state_dict())
    assert (reason(loader, 2), reason(loader, 3)) == (None, ("saved-state", "2"))


def test_every_refusal_is_worded_in_both_languages():
    for english, chinese in refusals._WORDING.values():
        assert english.count("{}") == chinese.count("{}")
        assert english.isascii()
        assert not chinese.isascii()
    with pytest.raises(TypeError, match="DataLoader, but got list"):
        harm([], Settings(2))
