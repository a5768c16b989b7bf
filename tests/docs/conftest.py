import shutil

import pytest

import stoker
from support.images import write_folder
from support.pages import Workspace
from support.simulated_gpu import A100, Machine


@pytest.fixture(scope="session")
def _photos(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("photos"))


@pytest.fixture
def workspace(_photos, tmp_path, monkeypatch):
    """The current folder, with what the manual's examples take for granted.

    `photos`, `images` and `imagenet/train` each hold 24 small JPEGs in three classes, `train.csv` lists those of
    `images`, and `train.py` only prints a word.
    """
    root = tmp_path / "workspace"
    for name in ("photos", "images", "imagenet/train"):
        shutil.copytree(_photos, root / name)
    rows = [f"{path.relative_to(_photos)},{path.parent.name}\n" for path in sorted(_photos.glob("*/*"))]
    (root / "train.csv").write_text("".join(["path,label\n", *rows]))
    (root / "train.py").write_text("print('trained')\n")
    monkeypatch.chdir(root)
    yield Workspace(root)
    stoker.uninstall()


@pytest.fixture
def machine(workspace, tmp_path):
    """Two simulated, idle A100s, which the workspace's commands see."""
    machine = Machine(tmp_path / "gpus", [A100, A100])
    workspace.env = machine.env(PATH=workspace.env["PATH"], LC_ALL="C.UTF-8")
    return machine
