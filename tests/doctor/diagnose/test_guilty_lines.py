"""Advice that follows from the line, the call and the loop's shape. The miniature PyTorch serves where it can."""

import json
import os
import signal
import sys
import time

import pytest

from stoker._probe.inherited import first_in
from stoker._probe.source_text import masked
from support.jobs import MINIATURE_TORCH, STOKER, run_script, started, write_script


def remedies(finding):
    return [remedy["id"] for remedy in finding["remedies"]]


def first_finding(tmp_path, source, **settings):
    return run_script(tmp_path, source, **{"env": MINIATURE_TORCH, **settings}).job["findings"][0]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("line", "call", "remedy"),
    [
        ("return np.load(FILE)['rows'][index]", "numpy.NpzFile.__getitem__", "map_arrays"),
        ("return subprocess.run([sys.executable, '-S', '-c', '7**200000'])", "subprocess.run", "decode_in_process"),
        ("return SQUARE @ np.asarray(SQUARE)", None, "work_once"),
        ("return sum(each * each for each in range(200000))", None, "work_once"),
    ],
)
def test_advice_goes_by_the_call_beneath_the_line(tmp_path, line, call, remedy):
    source = f"""
        import subprocess, numpy as np
        from torch.utils.data import DataLoader
        FILE, SQUARE = "rows.npz", np.ones((200, 200), int)
        np.savez_compressed(FILE, rows=np.arange(1_000_000))
        class Table(Rows):
            def __getitem__(self, index):
                {line}
        end = time.monotonic() + 1.5
        for count, _ in enumerate(DataLoader(Table(10000))):
            if count > 12 and time.monotonic() > end:
                break
    """
    finding = first_finding(tmp_path, source)
    evidence = finding["evidence"]
    number = [row.strip() for row in (tmp_path / "train.py").read_text().splitlines()].index(line) + 1
    assert (evidence["loading_place"], evidence["source"]) == (f"train.py:{number}", masked(line))
    assert evidence["function"].endswith("__getitem__") or sys.version_info < (3, 11)
    assert evidence.get("call") == call or sys.version_info < (3, 11)
    assert remedy in remedies(finding)
    assert finding["cause"] != "slow-storage"
    assert "image" not in finding["fix"]


@pytest.mark.alone
def test_python_is_not_blamed_on_the_call_that_next_lets_go_of_the_gil(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        class Table(Rows):
            def __getitem__(self, index):
                for _ in range(100000): pass
                time.sleep(0.0001)
        for _ in DataLoader(Table(1500)):
            pass
    """
    assert first_finding(tmp_path, source)["evidence"]["source"] == "for _ in range(100000): pass"


@pytest.mark.alone
def test_a_call_that_holds_the_gil_is_not_blamed_on_the_line_after_it(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        class Table(Rows):
            def __getitem__(self, index):
                sum(range(4000000))
                time.sleep(0.015)
        for _ in DataLoader(Table(25)):
            pass
    """
    assert first_finding(tmp_path, source)["evidence"]["source"] == "sum(range(***))"


@pytest.mark.alone
@pytest.mark.slow
def test_objects_that_travel_in_batches_are_named(tmp_path):
    source = """
        import torch
        class Mesh:
            def __init__(self):
                self.nodes = {node: {"label": node} for node in range(100000)}
        rows = [Mesh()] * 50
        for _ in torch.utils.data.DataLoader(rows, num_workers=1, collate_fn=list):
            pass
    """
    finding = run_script(tmp_path, source).job["findings"][0]
    assert (finding["cause"], remedies(finding)[0]) == ("slow-collate", "send_tensors")
    assert finding["evidence"]["pickled_type"] == "Mesh"


def test_a_handle_is_found_in_a_global_of_a_function_that_the_dataset_calls(tmp_path):
    names = {"__name__": __name__}
    source = """if True:
        files = {}
        def read(index):
            return files["a"].read(1)
        class Data:
            def __getitem__(self, index):
                return read(index)
    """
    exec(source, names)
    with open(__file__) as names["log"]:
        assert first_in(names["Data"]()) is None
        names["files"]["a"] = names["log"]
        assert first_in(names["Data"]())["expression"] == "files"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('x = get(url, token="hunter2-abc")  # pw: swordfish', 'x = get(url, token="***")'),
        ("ids = row['input_ids'].convert('RGB')[:512]", "ids = row['input_ids'].convert('RGB')[:512]"),
        ("log_in(['swordfish'], 1234567890)", "log_in(['***'], ***)"),
        ('key = "it goes on \\', 'key = "***"'),
        ('swordfish""")', ""),
    ],
)
def test_source_is_shown_without_what_may_be_secret(line, shown):
    assert masked(line) == shown


OWN_LOOP = """
    import queue, threading, torch
    def make_rows():
        return sum(each * each for each in range(200000))
    def read_rows():
        while True:
            ready.put(make_rows())
    ready = queue.Queue(4)
    for _ in range({threads}):
        threading.Thread(target=read_rows, daemon=True).start()
    def generate():
        while True:
            yield make_rows()
    made = generate()
    def train_on(rows):
        weight.sum().backward()
    weight = torch.ones(4, requires_grad=True)
    end = time.monotonic() + 3.5
    while time.monotonic() < end:
        train_on(ready.get() if {threads} else next(made))
        time.sleep({pause})
"""


@pytest.mark.alone
@pytest.mark.slow
@pytest.mark.parametrize(
    ("threads", "pause", "cause"),
    [
        (0, 0, "slow-input"),
        pytest.param(3, 0, "reader-threads", marks=pytest.mark.release),
        pytest.param(1, 0.05, "healthy", marks=pytest.mark.release),
    ],
)
def test_a_loop_with_no_loader_is_judged_by_its_steps_and_stacks(tmp_path, threads, pause, cause):
    job = run_script(tmp_path, OWN_LOOP.format(threads=threads, pause=pause)).job
    assert job["verdict"] == cause
    assert job["breakdown"]["batches"] > 10
    assert cause == "healthy" or job["findings"][0]["evidence"]["function"] in ("make_rows", "<genexpr>")


@pytest.mark.alone
def test_a_loader_that_is_started_for_each_batch(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        class Listed(Rows):
            def __len__(self):
                time.sleep(0.03)
                return self.count
        loader = DataLoader(Listed(50))
        for _ in range(25):
            batch = next(iter(loader))
    """
    finding = first_finding(tmp_path, source)
    assert (finding["cause"], remedies(finding)) == ("worker-restart", ["keep_iterator"])
    assert finding["evidence"]["source"] == "batch = next(iter(loader))"


@pytest.mark.alone
@pytest.mark.slow
def test_names_the_loader_that_waits_and_keeps_validation_apart(tmp_path):
    source = """
        import torch
        class Held(Rows):
            pass
        weight = torch.ones(4, requires_grad=True)
        train, held = torch.utils.data.DataLoader(Rows(8)), torch.utils.data.DataLoader(Held(8, 0.03))
        for epoch in range(6):
            for _ in train:
                weight.sum().backward()
                time.sleep(0.01)
            for _ in held:
                pass
    """
    job = run_script(tmp_path, source).job
    assert job["findings"][0]["evidence"]["validation_loader"] == "Held"
    assert job["breakdown"]["validation_seconds"] > 1 > 4 * job["breakdown"]["epoch_boundary_seconds"]


def test_a_job_that_died_is_reported_as_that_first(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        for row in DataLoader(Rows(30, 0.01)):
            rate = 1 / (20 - row)
    """
    finding = first_finding(tmp_path, source, status=1)
    assert finding["cause"] == "job-failed"
    assert (finding["evidence"]["error_type"], finding["evidence"]["source"]) == (
        "ZeroDivisionError",
        "rate = 1 / (20 - row)",
    )


@pytest.mark.slow
def test_a_handle_that_workers_share_is_named(tmp_path):
    source = """
        import torch
        class Packed(Rows):
            def __init__(self):
                self.count, self.file = 10**6, open(__file__, "rb", buffering=0)
            def __getitem__(self, index):
                self.file.seek(0)
                time.sleep(0.002)
                assert self.file.read(7) == b"\\nimport"
                return index
        for _ in torch.utils.data.DataLoader(Packed(), batch_size=8, num_workers=2):
            pass
    """
    finding = run_script(tmp_path, source, status=1).job["findings"][0]
    assert (finding["cause"], remedies(finding)) == ("job-failed", ["open_in_worker"])
    assert finding["evidence"]["inherited"] == "self.file (FileIO)"
    assert finding["evidence"]["source"].startswith("assert self.file.read(7)")


@pytest.mark.slow
def test_a_hang_that_was_interrupted_names_the_forked_pool(tmp_path):
    source = """
        import concurrent.futures, torch
        class Pooled(Rows):
            pool = None
            def __getitem__(self, index):
                return self.pool.submit(int, index).result()
        rows = Pooled(100)
        rows.pool = concurrent.futures.ThreadPoolExecutor(1)
        rows[0]
        batches = iter(torch.utils.data.DataLoader(rows, num_workers=1))
        print("waiting", flush=True)
        next(batches)
    """
    report = tmp_path / "report.json"
    with started([STOKER, "run", "--json", report, "--", sys.executable, write_script(tmp_path, source)]) as run:
        run.stdout.readline()
        time.sleep(4.5)
        os.killpg(run.pid, signal.SIGINT)
        run.communicate()
    finding = json.loads(report.read_text())["jobs"][0]["findings"][0]
    assert (finding["cause"], remedies(finding)[0]) == ("hang", "open_in_worker")
    assert finding["evidence"]["source"] == "return self.pool.submit(int, index).result()"


@pytest.mark.slow
def test_batches_that_cycle_keeps_are_named(tmp_path):
    source = """
        import itertools, resource, torch
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        for batch in itertools.cycle(torch.utils.data.DataLoader(Rows(1000), num_workers=1, timeout=3)):
            pass
    """
    finding = run_script(tmp_path, source, status=1).job["findings"][0]
    assert (finding["cause"], remedies(finding)[0]) == ("fd-exhausted", "restart_loader")
