"""The size of `--cache` that `stoker try` advises, and when it advises none."""

import functools
import time

import pytest
from PIL import Image
from torch.utils import data

from stoker._tune.trying import cache_size
from stoker._tune.trying.for_torch import Subject
from stoker._tune.trying.meter import Meter, Reading
from stoker._tune.trying.ranks import Ranks
from stoker._tune.trying.search import Search
from stoker._tune.trying.subject import Options
from stoker._tune.trying.table import Row, best_of
from support.images import write_folder

GIB = 1 << 30


class Photos(data.Dataset):
    """It stands for `length` images of 30,000 bytes each."""

    def __init__(self, root, length):
        self.paths, self.length = sorted(write_folder(root, 40, size=(100, 100)).glob("*/*")), length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return Image.open(self.paths[index]).crop((0, 0, 8, 8)).tobytes()


class Stream(data.IterableDataset):
    def __init__(self, photos):
        self.photos = photos

    def __iter__(self):
        return map(self.photos.__getitem__, range(40))


@pytest.fixture
def search(tmp_path, monkeypatch):
    """The rows and notes after the loader has run under --fix, and the cache has been tried."""

    def run(dataset, waits_for_storage=False):
        loader = data.DataLoader(dataset, 4, **({} if isinstance(dataset, Stream) else {"sampler": [*range(40)] * 2}))
        subject, notes = Subject(loader, data.DataLoader.__iter__), []
        ranks = Ranks(Meter(subject), str(tmp_path), 1)
        search = Search(subject, ranks, "", notes, time.perf_counter() + 600, lambda *_, **__: None)
        ranks.each(Meter.time, Options(fix=True), 0.01, 1, False)
        search._rows[0].readings.append(Reading(rate=4 / 0.7, batch_seconds=0.7))
        monkeypatch.setattr(search, "_time", functools.partial(lambda time, row, _: time(row, 0.01), search._time))
        monkeypatch.setattr(search, "_waits_for_storage", lambda *_: waits_for_storage)
        search._try_cache()
        if len(search._rows) > 1:
            search._compare(search._rows[1])
        ranks._socket.close()
        return search._rows[1:], notes, ranks._meter._cache

    monkeypatch.setattr(cache_size, "room_bytes", lambda: 8 * GIB)
    return run


@pytest.mark.parametrize(
    ("length", "size", "whole", "share"), [(10_000, "320MiB", "286 MiB", 1), (600_000, "8GiB", "16.8 GiB", 0.48)]
)
def test_the_row_holds_as_much_of_its_sample_as_the_size_would_of_the_dataset(
    search, tmp_path, length, size, whole, share
):
    (row,), notes, cache = search(Photos(tmp_path, length))
    assert row.options.words() == ["--fix", "--cache", size]
    assert notes == [{"id": "cache", "value": whole, "detail": f"{share:.0%}"}]
    assert row.batches == "stock"
    assert cache.pixels.used_bytes == pytest.approx(share * 40 * 30_000, abs=45_000)


def test_a_note_says_why_there_is_no_row(search, tmp_path):
    assert search(Photos(tmp_path, 10**7))[1] == [{"id": "cache_too_small", "value": "279 GiB", "detail": "8.0 GiB"}]
    (tmp_path / "ranks").unlink()
    assert search(Photos(tmp_path, 40), waits_for_storage=True)[:2] == ([], [{"id": "cache_storage"}])
    (tmp_path / "ranks").unlink()
    assert search(Stream(Photos(tmp_path, 40)))[:2] == ([], [{"id": "cache_unmeasured", "value": "28.6 MiB"}])
    (tmp_path / "ranks").unlink()
    assert search(list(range(40)))[:2] == ([], [])


@pytest.mark.parametrize(("rate", "is_advised"), [(220, False), (240, True)])
def test_a_cache_must_gain_more_than_other_settings_to_be_advised(rate, is_advised):
    settings = {Options(): 100, Options(fix=True): 200, Options(fix=True, cache_bytes=GIB): rate}
    rows = [Row(options, 2, [Reading(rate=each)] * 3) for options, each in settings.items()]
    assert best_of(rows) is rows[2 if is_advised else 1]
