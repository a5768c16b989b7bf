"""`stoker run` on the real PyTorch."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.images import write_folder
from support.jobs import SHORT_OF_CPU, STOKER, environment, run_script, write_script

pytestmark = pytest.mark.slow

PHOTOS = """
    import hashlib, torch
    from torchvision import datasets, transforms as T
    class Slow:
        def __call__(self, image):
            burn(0.02)
            return image
    recipe = T.Compose([{}, T.ToTensor()])
    digest = hashlib.sha256()
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(datasets.ImageFolder("photos", recipe), 2, True, num_workers={})
    for epoch in range(2):
        for images, labels in loader:
            digest.update(images.numpy().tobytes() + labels.numpy().tobytes())
    print(digest.hexdigest())
"""


@pytest.fixture
def folder(tmp_path):
    write_folder(tmp_path / "photos", size=(300, 200))
    return tmp_path


@pytest.mark.alone
def test_names_the_slow_transform_and_replays_to_the_same_report(folder):
    result = run_script(folder, PHOTOS.format("T.Resize((32, 32)), Slow()", 1), "--record", "r")
    assert result.job["verdict"] in SHORT_OF_CPU
    assert result.job["findings"][0]["evidence"]["slowest_transform"] == "Slow"
    assert result.job["workers"]
    replayed = subprocess.run([STOKER, "doctor", "--json", "--lang=en", "--replay", folder / "r"], capture_output=True)
    assert json.loads(replayed.stdout)["jobs"] == [result.job]


def test_watching_and_fixing_change_no_tensor(folder):
    source = PHOTOS.format("T.Resize((32, 32))", 1)
    plain = subprocess.run([sys.executable, write_script(folder, source)], capture_output=True, text=True, cwd=folder)
    watched = run_script(folder, source)
    fixed = run_script(folder, source, "--fix", "--threads", "3")
    assert plain.stdout == watched.stdout == fixed.stdout != ""
    assert not watched.job["loaders"][0]["native"]
    (loader,) = fixed.job["loaders"]
    assert (loader["fix_applied"], loader["workers"], loader["fallbacks"]) == (True, 1, [])
    assert {row["call"]: row["count"] for row in loader["native_calls"]}["Resize"] >= 22
    assert "Ran natively, in the loader of ImageFolder" in fixed.stderr


def test_fix_says_what_fell_back_and_where_it_did_nothing(folder):
    (folder / "photos/.ipynb_checkpoints").mkdir()
    shutil.copy(folder / "photos/class0/000.jpg", folder / "photos/.ipynb_checkpoints")
    source = (
        PHOTOS.format("T.RandomResizedCrop(32), lambda image: image.convert('HSV')", 0)
        + "    list(torch.utils.data.DataLoader(Rows(3)))"
    )
    report = run_script(folder, source, "--fix").stderr
    assert re.search(r"Image.convert, at \w+.py:\d+ +\d+\n +mode HSV is not native", report)
    assert "--fix found no call to run natively in the loader of Rows" in report
    assert ".ipynb_checkpoints looks like no part of the dataset" in report


@pytest.mark.alone
def test_a_fed_loop_is_healthy_and_its_own_line_is_named(tmp_path):
    source = """
        import torch
        loader = torch.utils.data.DataLoader(Rows(30), num_workers=2)
        assert isinstance(iter(loader), torch.utils.data.dataloader._MultiProcessingDataLoaderIter)
        for _ in loader:
            time.sleep(0.1)
    """
    job = run_script(tmp_path, source).job
    lines = job["breakdown"]["step_line_seconds"]
    number = int(max(lines, key=lines.get).split(":")[1])
    assert job["verdict"] == "healthy"
    assert "time.sleep(0.1)" in (tmp_path / "train.py").read_text().splitlines()[number - 1]


@pytest.mark.alone
def test_ranks_under_torchrun_are_one_job(tmp_path):
    source = """
        import torch
        for _ in torch.utils.data.DataLoader(Rows(25, 0.04 * int(os.environ["RANK"]))):
            time.sleep(0.03)
    """
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    job = run_script(tmp_path, source, python=torchrun).job
    assert job["verdict"] == "straggler"
    assert job["findings"][0]["evidence"]["rank"] == 1


@pytest.mark.parametrize(
    ("cause", "sample", "step"),
    [
        ("worker-died", "index == 20 and os.kill(os.getpid(), 9)", "pass"),
        ("fd-exhausted", "index", "kept.append(batch)"),
    ],
)
def test_explains_a_death(tmp_path, cause, sample, step):
    source = f"""
        import resource, torch
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        class Data(Rows):
            def __getitem__(self, index):
                return {sample}
        kept = []
        for batch in torch.utils.data.DataLoader(Data(500), num_workers=1, timeout=20):
            {step}
    """
    assert run_script(tmp_path, source, status=1).job["verdict"] == cause


def test_explains_a_death_that_pytorch_does_not_name(tmp_path):
    source = """
        import multiprocessing.reduction, torch
        def hang_up(connection, *_):
            connection.close()
        multiprocessing.reduction.send_handle = hang_up
        list(torch.utils.data.DataLoader(Rows(5), num_workers=1))
    """
    result = run_script(tmp_path, source, status=1)
    assert "EOFError" in result.stderr
    assert result.job["verdict"] == "worker-died"


def test_watch_in_a_script(tmp_path):
    source = """
        import stoker, torch
        original = torch.utils.data.DataLoader.__iter__
        with stoker.watch() as report:
            for _ in torch.utils.data.DataLoader(Rows(20, 0.02)):
                pass
        assert torch.utils.data.DataLoader.__iter__ is original
        try:
            with stoker.watch(show=False) as failed:
                raise KeyError("the job's own")
        except KeyError:
            print(report.verdict, failed.verdict, report.input_wait_share > 0.5)
    """
    result = subprocess.run(
        [sys.executable, write_script(tmp_path, source)], capture_output=True, text=True, env=environment()
    )
    verdict, *rest = result.stdout.split()
    assert verdict in SHORT_OF_CPU, result.stderr
    assert rest == ["job-failed", "True"]
    assert result.stderr.count("stoker:") == 1
