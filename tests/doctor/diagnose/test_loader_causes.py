"""Causes that lie in how a loader shares out its work, on the real PyTorch."""

import pytest
import torch

from stoker._probe.iterables import may_repeat
from support.jobs import run_script

Iterable = torch.utils.data.IterableDataset

STREAM = """
    import torch
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            for shard in range({})[info.id :: info.num_workers]:
                for row in range(40):
                    burn(0.02)
                    yield row
    for _ in torch.utils.data.DataLoader(Stream(), num_workers=2):
        time.sleep(0.002)
"""


@pytest.mark.alone
@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_names_workers_that_have_no_shard(tmp_path, shards):
    finding = run_script(tmp_path, STREAM.format(shards)).job["findings"][0]
    assert (finding["cause"] == "too-few-shards") == (shards == 1)
    assert ("only 1 of 2 workers" in finding["summary"]) == (shards == 1)


@pytest.mark.alone
@pytest.mark.slow
def test_names_a_slow_sampler_and_its_line(tmp_path):
    source = """
        import torch
        def walks():
            for _ in range(40):
                time.sleep(0.04)
                yield [0, 1]
        for _ in torch.utils.data.DataLoader(Rows(2), batch_sampler=walks(), num_workers=1):
            time.sleep(0.002)
    """
    finding = run_script(tmp_path, source).job["findings"][0]
    lines = (tmp_path / "train.py").read_text().splitlines()
    assert finding["cause"] == "slow-sampler"
    assert finding["evidence"]["sampler_place"] == f"train.py:{lines.index('        time.sleep(0.04)') + 1}"


class Whole(Iterable):
    def __iter__(self):
        return iter(range(8))


class Shared(Iterable):
    def __iter__(self):
        return iter(self._rows())

    def _rows(self):
        info = torch.utils.data.get_worker_info()
        return range(8)[info.id :: info.num_workers]


class Wrapper(Iterable):
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        return iter(self.inner)


def this_workers(rows):
    info = torch.utils.data.get_worker_info()
    return rows[info.id :: info.num_workers]


class Helped(Iterable):
    def __iter__(self):
        return iter(this_workers(range(8)))


def narrow_to_this_worker(worker):
    torch.utils.data.get_worker_info().dataset.first = worker


@pytest.mark.parametrize(
    ("dataset", "worker_init_fn", "repeats"),
    [
        (Whole(), None, True),
        (Whole(), print, True),
        (Whole(), narrow_to_this_worker, False),
        (Shared(), None, False),
        (Helped(), None, False),
        (Shared() + Helped(), None, False),
        (Shared() + Whole(), None, True),
        (Wrapper(Whole()), None, True),
        (Wrapper(Shared()), None, False),
    ],
)
def test_tells_which_iterables_more_workers_may_repeat(dataset, worker_init_fn, repeats):
    assert may_repeat(torch.utils.data.DataLoader(dataset, worker_init_fn=worker_init_fn), Iterable) == repeats


def test_a_webdataset_goes_by_its_stages():
    webdataset = pytest.importorskip("webdataset")
    split = webdataset.WebDataset(["a.tar"], shardshuffle=False)
    whole = webdataset.WebDataset(["a.tar"], shardshuffle=False, workersplitter=None)
    assert [may_repeat(torch.utils.data.DataLoader(each), Iterable) for each in (split, whole)] == [False, True]
