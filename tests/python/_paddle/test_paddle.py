"""Paddle's loader gives stock's batches under `--fix`, where PyTorch is not installed."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.images import write_folder
from support.jobs import FRAMEWORKS, STOKER, environment

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not any(FRAMEWORKS.glob(f"lib/python3.{sys.version_info.minor}/*/paddle")),
        reason="scripts/setup-frameworks installs Paddle",
    ),
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The lines that stock printed, those under `--fix`, and its report's loaders."""
    folder = tmp_path_factory.mktemp("paddle")
    (folder / "torch.py").write_text("raise ModuleNotFoundError('No module named torch', name='torch')")
    images = write_folder(folder / "images", 24, size=(230, 190))
    script = [FRAMEWORKS / "bin/python", Path(__file__).with_name("paddle_habits.py"), images]
    variables = environment(PYTHONPATH=str(folder), NO_ALBUMENTATIONS_UPDATE="1")
    commands = {"stock": script, "fixed": [STOKER, "run", "--fix", "--json", folder / "report.json", "--", *script]}
    jobs = {}
    for name, command in commands.items():
        with (folder / f"{name}.out").open("w") as out, (folder / f"{name}.err").open("w") as errors:
            jobs[name] = subprocess.Popen(command, env=variables, stdout=out, stderr=errors)
    for name, status in {name: job.wait() for name, job in jobs.items()}.items():
        assert status == 0, (folder / f"{name}.err").read_text()
    stock, fixed = ((folder / f"{name}.out").read_text().splitlines() for name in jobs)
    return stock, fixed, json.loads((folder / "report.json").read_text())["jobs"][0]["loaders"]


def test_no_habit_can_tell_fix_from_stock(runs):
    stock, fixed, _ = runs
    assert fixed[:-1] == stock[:-1]
    assert "a_file_is_missing <class 'SystemError'>" in stock
    assert stock[-2] == "False []"


def test_the_loops_tensors_lie_in_the_blocks_that_the_worker_stacked_them_in(runs):
    stock, fixed, _ = runs
    assert (stock[-1], fixed[-1]) == ("0 0", "1 1")


def test_the_report_counts_the_calls_of_each_library(runs):
    native = Counter()
    for loader in runs[2]:
        native.update({each["call"]: each["count"] for each in loader["native_calls"]})
    assert all(native[call] >= 10 for call in ("cv2.imread", "cv2.resize", "Image.resize", "A.Normalize")), native
