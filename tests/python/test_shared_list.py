import copy
import gc
import os
import pickle
import random
import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import stoker
from stoker._probe.large_lists import largest_in

ROWS = [{"path": f"图{number}.jpg", "boxes": [[number, 0.5]]} for number in range(5)] + [None, b"", (1,)]


@pytest.mark.parametrize("rows", [ROWS, []])
def test_it_reads_like_a_list(rows):
    shared = stoker.SharedList(iter(rows))
    assert (len(shared), bool(shared), list(shared), list(reversed(shared))) == (
        len(rows),
        bool(rows),
        rows,
        rows[::-1],
    )
    assert shared == rows != stoker.SharedList([*rows, 0])
    assert [shared[index] for index in range(-len(rows), len(rows))] == rows * 2 == shared * 2
    assert (shared + [1], [1] + shared) == (rows + [1], [1] + rows)  # noqa: RUF005
    for part in (slice(None), slice(1, 3), slice(None, None, -2), slice(90, 99)):
        assert shared[part] == rows[part]
    for index in (len(rows), -len(rows) - 1, 2**70):
        with pytest.raises(IndexError, match="list index out of range"):
            shared[index]
    for index in ("path", 1.0, (0, 1), None):
        with pytest.raises(TypeError, match="integers or slices"):
            shared[index]


def test_any_kind_of_index_gives_a_copy_of_the_row():
    shared = stoker.SharedList(ROWS)
    assert shared[np.int32(1)] == shared[torch.tensor(1)] == ROWS[1]
    assert (shared.index(None), shared.count(b""), random.choice(shared) in ROWS) == (5, 1, True)
    shared[0]["path"] = "changed"
    assert shared[0] == ROWS[0]
    assert pickle.loads(pickle.dumps(shared)) == copy.deepcopy(shared) == ROWS


def test_mistakes_name_the_way_out():
    with pytest.raises(TypeError, match=r"read-only.*use a sampler"):
        random.shuffle(stoker.SharedList(ROWS))
    with pytest.raises(TypeError, match="row 1 cannot be pickled"):
        stoker.SharedList([0, lambda: 0])
    with pytest.raises(TypeError, match=r"got a dict. Give it its .values\(\)"):
        stoker.SharedList({"a": 1})


def test_its_descriptors_go_with_it():
    gc.collect()
    before = os.listdir("/proc/self/fd")
    stoker.SharedList(ROWS)
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_map_the_same_buffer(method):
    shared = stoker.SharedList(range(50))
    batches = iter(DataLoader(shared, 25, num_workers=1, multiprocessing_context=method, persistent_workers=True))
    assert torch.cat(list(batches)).tolist() == list(range(50))
    with open(f"/proc/{batches._workers[0].pid}/maps") as maps:
        inodes = {int(line.split()[4]) for line in maps}
    assert os.fstat(shared._descriptor).st_ino in inodes


def test_the_probe_finds_the_list_to_wrap_and_its_size():
    class Boxes:
        def __init__(self):
            self.labels = list(range(50_000))
            self.data = {"rows": [{"path": f"{n}.jpg", "box": [n + 0.5, n + 1.5]} for n in range(50_000)]}
            self.pixels = [np.empty(1 << 20, np.uint8) for _ in range(1000)]

        def __getitem__(self, index):
            return self.data["rows"][index]

    tracemalloc.start()
    dataset = Boxes()
    found = largest_in(torch.utils.data.Subset(dataset, [0]))
    before = tracemalloc.get_traced_memory()[0]
    dataset.data["rows"] = stoker.SharedList(dataset.data["rows"])
    freed = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (found["owner"], found["expression"], found["rows"]) == ("Boxes", "self.data['rows']", 50_000)
    assert found["bytes"] == pytest.approx(freed, rel=0.25)
    assert largest_in(dataset) is None
