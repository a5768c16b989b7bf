"""`stoker.ImageFolder`, its index, and the listing under `--fix`."""

import copy
import os
import pickle
import subprocess
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision import datasets

import stoker
from stoker._datasets import listing
from support.datasets import STOKER, flip, run_stoker, succeed, touch
from support.images import assert_same


@pytest.fixture
def tree(tmp_path):
    """Everything on which two orders could differ."""
    root = touch(
        tmp_path / "tree",
        *["b/2.JPG", "b/10.jpg", "b/a/z.png", "b/a-b/y.webp", "b/a/deep/x.jpeg", "b/a.b/w.bmp", "b/notes.txt"],
        *[
            "B/.hidden.jpg",
            "B/.jpg",
            "b c/x.jpg/inner.jpg",
            "猫/图 1.jpg",
            "猫/\U0001f431.jpg",
            "猫/\uff21.jpg",
            "top.jpg",
        ],
        *[
            os.fsdecode(b"\xe9t\xe9/" + name)
            for name in (b"\xff.jpg", b"\x80.jpg", "é.jpg".encode(), b"\xef\xbc\xa1.jpg")
        ],
    )
    touch(tmp_path, "elsewhere/far.jpg")
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "b/dead.jpg").symlink_to("nowhere")
    return root


def index_in(cache):
    (path,) = cache.glob("*.index")
    return path


def assert_like_stock(root):
    ours, theirs = stoker.ImageFolder(root), datasets.ImageFolder(root)
    for name in ("root", "classes", "class_to_idx", "samples", "imgs", "targets", "extensions"):
        assert getattr(ours, name) == getattr(theirs, name), name


@pytest.mark.parametrize("spelling", [Path, str, "{}/".format, os.path.relpath])
def test_attributes_are_torchvisions(tree, spelling):
    before = sorted(tree.rglob("*"))
    assert_like_stock(spelling(tree))
    assert sorted(tree.rglob("*")) == before


def test_views_read_like_lists(tree):
    ours, theirs = stoker.ImageFolder(tree), datasets.ImageFolder(tree)
    assert isinstance(ours, datasets.ImageFolder)
    for place in (0, -1, np.int64(3), torch.tensor(2), slice(2, 7), slice(None, None, -2), slice(9, 3)):
        assert ours.samples[place] == theirs.samples[place]
    assert np.array_equal(np.bincount(ours.targets), np.bincount(theirs.targets))
    assert torch.tensor(ours.targets).tolist() == theirs.targets
    assert ours.targets.count(1) == theirs.targets.count(1)
    with pytest.raises(IndexError):
        ours.samples[len(ours)]
    ours.samples = ours.samples[:3]
    assert len(ours) == 3


def test_batches_are_native_and_stocks(folder, recipe):
    loader = stoker.DataLoader(stoker.ImageFolder(folder, recipe, str), batch_size=5)
    assert loader.plan.native
    assert_same(list(loader), list(torch.utils.data.DataLoader(datasets.ImageFolder(folder, recipe, str), 5)))


def test_an_unchanged_folder_is_not_listed_again(tree, cache):
    succeed("index", tree)
    before = index_in(cache).stat()
    stoker.ImageFolder(tree)
    assert (index_in(cache).stat().st_ino, index_in(cache).stat().st_mode & 0o777) == (before.st_ino, 0o600)


def test_each_change_is_noticed_at_once(tree):
    for change in (
        lambda: touch(tree, "b/a/deep/new.jpg"),
        lambda: (tree / "b/2.JPG").unlink(),
        lambda: (tree / "b/10.jpg").rename(tree / "b/11.jpg"),
        lambda: touch(tree, "a new class/1.jpg"),
        lambda: touch(tree.parent, "elsewhere/farther.jpg"),
        lambda: (tree / "late").symlink_to(tree.parent / "unmounted"),
        lambda: touch(tree.parent, "unmounted/1.jpg"),
    ):
        stoker.ImageFolder(tree)
        change()
        assert_like_stock(tree)


def test_a_damaged_index_is_rebuilt(tree, cache):
    stoker.ImageFolder(tree)
    size = index_in(cache).stat().st_size
    for offset in range(0, size, 23):
        flip(index_in(cache), offset)
        assert_like_stock(tree)
    for length in (0, 30, size - 1):
        os.truncate(index_in(cache), length)
        assert_like_stock(tree)


def test_damage_that_is_met_while_reading_is_repaired(tree, cache):
    dataset = stoker.ImageFolder(tree)
    flip(index_in(cache), 70)
    assert dataset.samples == datasets.ImageFolder(tree).samples


def test_an_index_that_is_cut_short_while_open_is_repaired(tree, cache):
    dataset = stoker.ImageFolder(tree)
    os.truncate(index_in(cache), 0)
    assert dataset.samples == datasets.ImageFolder(tree).samples


def test_concurrent_builders_do_the_work_once(tree):
    builders = [subprocess.Popen([STOKER, "index", tree], stdout=subprocess.DEVNULL, stderr=-1) for _ in range(6)]
    assert sum(b"indexing 100%" in builder.communicate()[1] for builder in builders) == 1
    assert [builder.returncode for builder in builders] == [0] * 6


def test_a_pickle_is_small_and_keeps_its_samples(tree):
    dataset = stoker.ImageFolder(tree)
    saved = pickle.dumps(dataset)
    assert b"inner.jpg" not in saved
    touch(tree, "b/new.jpg")
    assert pickle.loads(saved).samples == copy.deepcopy(dataset).samples == list(dataset.samples)
    stoker.ImageFolder(tree)
    with pytest.raises(RuntimeError, match="has changed since"):
        pickle.loads(saved)


def test_a_cache_folder_that_others_can_enter_is_not_used_directly(tree, cache):
    cache.chmod(0o777)
    stoker.ImageFolder(tree)
    (own,) = cache.iterdir()
    assert own.stat().st_mode & 0o777 == 0o700
    assert index_in(own)


def test_without_a_home_the_temporary_folder_serves(tree, tmp_path):
    result = run_stoker("index", tree, env={"HOME": str(tree / "top.jpg"), "TMPDIR": str(tmp_path)})
    assert f"{tmp_path}/stoker-{os.geteuid()}/" in result.stdout


def test_errors(tree, tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        stoker.ImageFolder(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match="no subfolders"):
        stoker.ImageFolder(tmp_path / "elsewhere")
    (tree / "void").mkdir()
    with pytest.raises(FileNotFoundError, match=r"'void'.*allow_empty"):
        stoker.ImageFolder(tree)
    assert "void" in stoker.ImageFolder(tree, allow_empty=True).classes
    (tree / "b/a/loop").symlink_to(tree / "b")
    with pytest.raises(ValueError, match="b/a/loop leads to a folder above it"):
        stoker.ImageFolder(tree)


def test_is_valid_file_and_subclasses_are_obeyed(tree):
    def is_valid(path):
        return "2" not in Path(path).name

    def two_classes(self, root):
        return ["b", "B"], {"b": 0, "B": 1}

    ours, theirs = (kind(tree, is_valid_file=is_valid) for kind in (stoker.ImageFolder, datasets.ImageFolder))
    assert ours.samples == theirs.samples
    ours, theirs = (
        type("Two", (kind,), {"find_classes": two_classes})(tree) for kind in (stoker.ImageFolder, datasets.ImageFolder)
    )
    assert (ours.samples, ours.classes) == (theirs.samples, theirs.classes)


@pytest.mark.parametrize(("few_files", "is_saved"), [(10_000, False), (2, True)])
def test_only_a_large_listing_under_fix_makes_a_cache_folder(folder, tmp_path, monkeypatch, few_files, is_saved):
    monkeypatch.delenv("STOKER_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name in ("HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(listing, "_FEW_FILES", few_files)
    arguments = folder, datasets.folder.find_classes(folder)[1], datasets.folder.IMG_EXTENSIONS
    assert listing.faster(datasets.folder.make_dataset)(*arguments) == datasets.folder.make_dataset(*arguments)
    assert (tmp_path / ".cache/stoker").exists() == is_saved


def test_the_listing_under_fix_is_stocks(tree, cache):
    stock = datasets.folder.make_dataset
    module = types.SimpleNamespace(make_dataset=stock)
    listing.speed_up(module)
    classes, numbers = datasets.folder.find_classes(tree)

    def outcome(function, *arguments, **options):
        try:
            return function(*arguments, **options)
        except Exception as error:
            return repr(error)

    for arguments, options in [
        ((tree, numbers, datasets.folder.IMG_EXTENSIONS), {}),
        ((str(tree), dict(zip(classes, "abcdefgh"))), {"extensions": ".jpg"}),
        ((tree, numbers), {"is_valid_file": lambda path: "z" not in Path(path).name}),
        ((tree, numbers), {"extensions": (".txt",), "allow_empty": True}),
        ((tree, numbers), {"extensions": (".txt",)}),
        ((tree, {"b/a": 4}, ".png"), {}),
        ((tree, None, ".jpg"), {}),
        ((tree, numbers), {}),
        ((tree / "missing", numbers, ".jpg"), {}),
    ]:
        assert_same(outcome(module.make_dataset, *arguments, **options), outcome(stock, *arguments, **options))
    assert len(list(cache.glob("*.index"))) == 4
