"""What lies in a folder and is no sample, links that multiply, and mounts that keep no times."""

import os
import subprocess
import types

import pytest
from torchvision import datasets

import stoker
from stoker._datasets import listing
from support.datasets import run_stoker, touch

SAMPLES = ["cat/a.jpg", "dog/b.jpg"]
STRAYS = [".ipynb_checkpoints/a.jpg", "__MACOSX/cat/._a.jpg", "cat/._a.jpg", "dog/.git/c.jpg"]


@pytest.fixture
def root(tmp_path):
    return touch(tmp_path / "images", *SAMPLES, *STRAYS)


@pytest.mark.parametrize("options", [{}, {"is_valid_file": os.path.exists}])
def test_strays_are_no_samples_and_are_named_once(root, options, capfd):
    for _ in range(2):
        dataset = stoker.ImageFolder(root, **options)
        assert dataset.classes == ["cat", "dog"]
        assert dataset.samples == [(str(root / name), label) for label, name in enumerate(SAMPLES)]
    said = capfd.readouterr().err
    assert (said.count("__MACOSX"), said.count("cat/._a.jpg")) == (1, 1)


def test_under_fix_the_classes_stay_stocks_and_the_strays_are_noted(root, monkeypatch):
    monkeypatch.setattr(listing, "stray_folders", [])
    module = types.SimpleNamespace(make_dataset=datasets.folder.make_dataset)
    listing.speed_up(module)
    stock = datasets.ImageFolder(root)
    for _ in range(2):
        assert module.make_dataset(root, stock.class_to_idx, stock.extensions) == stock.samples
    assert listing.stray_folders == [str(root / name) for name in (".ipynb_checkpoints", "__MACOSX", "dog/.git")]


def test_pack_names_every_kind_of_file_that_it_leaves_out(root, tmp_path):
    others = ["cat/moving.gif", "cat/notes.txt", "top.jpg"]
    (touch(root, *others) / "unmounted").symlink_to("nowhere")
    assert "notes.txt" not in run_stoker("index", root).stderr
    said = run_stoker("pack", root, tmp_path / "shards").stderr
    assert [name for name in [*others, "unmounted", "cat/._a.jpg", "dog/.git"] if name not in said] == []
    assert len(stoker.Shards(tmp_path / "shards")) == 2


def test_links_that_multiply_are_refused(tmp_path):
    touch(tmp_path, "level30/a.jpg", "images/cat/a.jpg")
    for level in range(30):
        (tmp_path / f"level{level}").mkdir()
        for name in "ab":
            (tmp_path / f"level{level}/{name}").symlink_to(f"../level{level + 1}")
    (tmp_path / "images/cat/few").symlink_to("../../level25")
    assert len(stoker.ImageFolder(tmp_path / "images")) == 33
    (tmp_path / "images/cat/many").symlink_to("../../level0")
    with pytest.raises(ValueError, match="limit of 1,000"):
        stoker.ImageFolder(tmp_path / "images")


FROZEN_FOLDERS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#define REAL(name, a, b) ((int (*)(__typeof__(a), __typeof__(b)))dlsym(RTLD_NEXT, name))(a, b)
static int freeze(int result, struct stat* status) {
  if (result == 0 && S_ISDIR(status->st_mode)) status->st_mtim = status->st_ctim = (struct timespec){TIME, 5};
  return result;
}
int stat(const char* path, struct stat* status) { return freeze(REAL("stat", path, status), status); }
int fstat(int fd, struct stat* status) { return freeze(REAL("fstat", fd, status), status); }
int statfs(const char* path, struct statfs* mount) {
  const int result = REAL("statfs", path, mount);
  mount->f_type = KIND;
  return result;
}
"""


@pytest.mark.parametrize(("kind", "time"), [(0x65735546, 1_700_000_000), (0x6969, 0)], ids=["fuse", "nfs"])
def test_a_mount_that_keeps_no_times_is_listed_afresh(root, tmp_path, kind, time):
    command = ["cc", "-shared", "-fPIC", f"-DKIND={kind}", f"-DTIME={time}", "-xc", "-", "-o", tmp_path / "mount.so"]
    subprocess.run([*command, "-ldl"], input=FROZEN_FOLDERS, text=True, check=True)
    for count in (3, 4):
        touch(root, f"cat/{count}.jpg")
        result = run_stoker("index", root, env={**os.environ, "LD_PRELOAD": str(tmp_path / "mount.so")})
        assert result.stdout.startswith(f"{count} samples")
