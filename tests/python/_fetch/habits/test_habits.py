"""No habit of a real script can tell `--fix` from stock. The habits are in the `on_*.py` files: see `harness.py`."""

import ast
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from support.images import picture, write_folder
from support.jobs import STOKER

HERE = Path(__file__).parent
RUNNER = [sys.executable, str(HERE / "runner.py")]
SLOW_THEMES = ("on_batches", "on_resources", "on_start_methods")  # Most of their time goes to starting workers.
THROUGH_THE_COMMAND = [
    pytest.param("on_seeding.two_loaders_share_a_seed", marks=pytest.mark.release),
    pytest.param("on_batches.every_batch_is_kept", marks=pytest.mark.release),
    "on_patches.open_is_wrapped",
    pytest.param("on_start_methods.spawn", marks=pytest.mark.release),
]
# Each of two workers replays its first two calls through the library.
MOST_REPLAYS = 4
IS_OLDEST_TORCH = version("torch").startswith("2.1.")


def habits():
    """Read from the source, since a habit's imports and patches must stay out of this process."""
    for file in sorted(HERE.glob("on_*.py")):
        for node in ast.parse(file.read_text()).body:
            if any("habit" in ast.unparse(each).partition("(")[0] for each in getattr(node, "decorator_list", [])):
                yield pytest.param(f"{file.stem}.{node.name}", marks=[pytest.mark.slow] * (file.stem in SLOW_THEMES))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    root = tmp_path_factory.mktemp("habits")
    write_folder(root / "photos", 16)
    write_folder(root / "large", 24, size=(230, 190))
    mixed = write_folder(root / "mixed", 12)
    kinds = ["L.jpg", "CMYK.jpg", "RGB.png", "RGBA.png", "P.png", "L.png", "LA.png", "1.png", "RGB.webp", "RGB.bmp"]
    for number, kind in enumerate([*kinds, "RGB.tiff"]):
        picture(70, 55, number).convert(kind.partition(".")[0]).save(mixed / f"class{number % 3}" / kind)
    picture(70, 55).save(mixed / "class2" / "progressive.jpg", progressive=True)
    return root


@pytest.fixture
def folders(images, tmp_path):
    for side in ("stock", "fixed"):
        (tmp_path / side).mkdir()
        for folder in images.iterdir():
            (tmp_path / side / folder.name).symlink_to(folder)
    return tmp_path / "stock", tmp_path / "fixed"


def environment():
    return {**os.environ, "PYTHONPATH": str(HERE.parents[2]), "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def server():
    with subprocess.Popen(RUNNER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment()) as child:
        yield child


def printed(folder):
    """Warnings, and each worker's last generator states. Sorted, since workers print at once."""
    return sorted(re.sub(r"0x[0-9a-f]{6,}|pid=\d+", "...", (folder / "output.txt").read_text()).splitlines())


def assert_alike(folders, statuses):
    if statuses[0] != 0 and (IS_OLDEST_TORCH or "ModuleNotFoundError" in (folders[0] / "output.txt").read_text()):
        pytest.skip("this habit needs a library, or a part of PyTorch, that is not installed")
    for folder, status in zip(folders, statuses):
        assert status == 0, f"{folder.name}: {(folder / 'output.txt').read_text()}"
    stock, fixed = (json.loads((folder / "result.json").read_text()) for folder in folders)
    assert len(stock["seen"]) > 1
    assert fixed["seen"] == stock["seen"]
    assert printed(folders[1]) == printed(folders[0])
    assert not stock["counts"]
    turned_off = [line for line in fixed["counts"] if "gave other values" in line]
    assert not [line for line in turned_off if not (IS_OLDEST_TORCH and "gaussian_blur" in line)]
    if fixed["must_be_native"]:
        assert fixed["native"] > MOST_REPLAYS, fixed["counts"]


@pytest.mark.parametrize("name", list(habits()))
def test_habit(name, server, folders):
    print(json.dumps([name, *map(str, folders)]), file=server.stdin, flush=True)
    assert_alike(folders, json.loads(server.stdout.readline()))


@pytest.mark.slow
@pytest.mark.parametrize("name", THROUGH_THE_COMMAND)
def test_habit_through_the_command(name, folders):
    # The job's output is kept apart from Stoker's report.
    script = ["sh", "-c", 'exec "$@" >>output.txt 2>&1', "sh", *RUNNER, name]
    commands = script, [STOKER, "run", "--fix", "--", *script]
    jobs = [subprocess.Popen(each, cwd=folder, env=environment()) for each, folder in zip(commands, folders)]
    assert_alike(folders, [job.wait() for job in jobs])
