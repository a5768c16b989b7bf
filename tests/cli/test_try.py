"""What `stoker try` measures, advises and prints."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from support.images import write_folder
from support.jobs import STOKER, TESTS, environment
from support.trying import ids, try_script

pytestmark = pytest.mark.slow

WAITS = """
    class Waits(Rows):
        def __getitem__(self, index):
            time.sleep(0.01)
            return index
"""


def options_of(report):
    return [" ".join(row["options"]) for row in report["rows"]]


@pytest.mark.alone
def test_slow_reads_get_workers_and_the_last_line_runs_as_it_is_printed(tmp_path):
    source = """
    import json, torch
    if "STOKER_TRY" not in os.environ:
        atexit.unregister(mark)
    loader = torch.utils.data.DataLoader(Waits(400), 2, shuffle=True)
    next(iter(loader))
    json.dump([loader.num_workers, sys.argv[1:]], open("ran.json", "w"))
    """
    (tmp_path / "my $data's").mkdir()
    report = try_script(tmp_path, WAITS + source, command=[sys.executable, "train.py", "my $data's"], seconds=3)
    best, own = report["rows"][report["best"]["row"]], report["rows"][0]
    assert not (tmp_path / "ran.json").exists()
    assert (own["options"], own["workers"]) == ([], 0)
    assert best["workers"] >= 2
    assert best["batches"] == "stock"
    assert best["memory_bytes"] > 1 << 20
    assert "loader's rate" in report["text"]

    line = report["text"].splitlines()[-1].strip()
    assert line == report["best"]["command"]
    subprocess.run(
        line.replace("stoker", shlex.quote(STOKER), 1), shell=True, cwd=tmp_path, env=environment(), check=True
    )
    assert json.loads((tmp_path / "ran.json").read_text()) == [best["workers"], ["my $data's"]]


@pytest.mark.alone
def test_a_stream_that_workers_would_repeat_is_refused_them_in_chinese_and_secrets_stay_out(tmp_path):
    source = """
    import torch
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return (time.sleep(0.005) or index for index in range(10_000))
    next(iter(torch.utils.data.DataLoader(Stream(), 4, num_workers=1)))
    """
    command = [sys.executable, "train.py", "--token", "hunter2"]
    report = try_script(tmp_path, source, "--lang", "zh", command=command, seconds=2)
    assert options_of(report) == ["", "--fix"]
    assert (report["best"]["options"], report["best"]["command"]) == ([], None)
    assert "refused" in ids(report["notes"])
    assert report["reasons"]
    assert "每个加载进程都会重复" in report["text"]
    assert "hunter2" not in json.dumps(report)


@pytest.mark.release
def test_lightnings_sanity_pass_is_not_taken_for_training(tmp_path):
    pytest.importorskip("lightning")
    source = """
    import lightning, torch
    class Held(Rows): pass
    class Model(lightning.LightningModule):
        def train_dataloader(self): return torch.utils.data.DataLoader(Rows(1000), 4)
        def val_dataloader(self): return torch.utils.data.DataLoader(Held(8), 4, shuffle=True)
        def training_step(self, batch): mark("trained")
        def validation_step(self, batch): print("validated")
        def configure_optimizers(self): return None
    lightning.Trainer(max_epochs=1, logger=False, enable_progress_bar=False).fit(Model())
    """
    report = try_script(tmp_path, source)
    assert "validated" in report["output"]
    assert report["loader"]["dataset"] == "Rows"


@pytest.mark.release
@pytest.mark.alone
def test_a_subclass_that_starts_its_workers_as_it_is_made_is_measured_under_fix(tmp_path):
    write_folder(tmp_path / "images", 8)
    source = """
    import torch
    from torchvision import datasets, transforms
    class Endless(torch.utils.data.DataLoader):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.iterator = super().__iter__()
            mark("went-on")
    transform = transforms.Compose([transforms.RandomResizedCrop(16), transforms.ToTensor()])
    Endless(datasets.ImageFolder("images", transform), 4, shuffle=True)
    """
    report = try_script(tmp_path, source, seconds=3)
    assert options_of(report)[:2] == ["", "--fix"]
    assert {row["batches"] for row in report["rows"][1:]} - {"unchecked"} == {"stock"}


def test_the_loaders_own_error_is_shown_and_kept_out_of_the_json(tmp_path):
    source = """
    import torch
    class Broken(Rows):
        def __getitem__(self, index): raise KeyError("hunter2")
    next(iter(torch.utils.data.DataLoader(Broken(8))))
    """
    report = try_script(tmp_path, source, status=1)
    assert report["stop"]["id"] == "loader_failed"
    assert "KeyError: 'hunter2'" in report.pop("text")
    assert "hunter2" not in json.dumps(report)


@pytest.mark.release
@pytest.mark.alone
def test_paddle_needs_no_torch_and_leaves_no_shared_memory(tmp_path):
    python = (os.environ.get("STOKER_FRAMEWORKS_ENV") or str(TESTS.parent / ".venv-frameworks")) + "/bin/python"
    if not os.path.exists(python):
        pytest.skip("run scripts/setup-frameworks")
    source = """
    import numpy as np, paddle
    (open("torch.py", "w")).write("raise ImportError")
    class Waits(Rows, paddle.io.Dataset):
        def __getitem__(self, index):
            time.sleep(0.01)
            return np.random.rand(4), index
    for batch in paddle.io.DataLoader(Waits(400), batch_size=2, shuffle=True):
        mark("trained")
    """
    before = set(os.listdir("/dev/shm"))
    report = try_script(tmp_path, source, command=[python, "train.py"], seconds=3)
    best = report["rows"][report["best"]["row"]]
    assert (report["loader"]["framework"], best["batches"]) == ("paddle", "stock")
    assert best["workers"] >= 2
    assert not [name for name in set(os.listdir("/dev/shm")) - before if name.startswith("paddle")]
