"""Seek tables are found by every native loader, change no pixel, and never outlive their file's bytes."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker
from support.images import assert_same, picture, write_folder
from support.jobs import STOKER

STORED = Path(__file__).with_name("stored")
CROP = transforms.Compose([transforms.RandomResizedCrop(24), transforms.ToTensor()])


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE", str(tmp_path / "cache"))
    return write_folder(tmp_path / "photos", 8, size=(200, 170))


def epoch(dataset):
    loader = stoker.DataLoader(dataset, 4, generator=torch.Generator().manual_seed(1))
    return list(loader), loader.stats().seek_table_share or 0


def test_files_and_shards_give_the_same_pixels_with_their_tables(photos, tmp_path):
    expected, share = epoch(ImageFolder(photos, CROP))
    assert share == 0
    for name, options, wanted in [("bare", ["--no-seek"], 0), ("shards", [], 1.0)]:
        subprocess.run([STOKER, "pack", *options, photos, tmp_path / name], check=True)
        assert_same(epoch(stoker.Shards(tmp_path / name, CROP)), (expected, wanted))
    subprocess.run([STOKER, "index", "--seek", photos], check=True)
    moved = photos.rename(tmp_path / "moved")
    for dataset in (ImageFolder(moved, CROP), stoker.ImageFolder(moved, CROP)):
        assert_same(epoch(dataset), (expected, 1.0))


def test_a_file_that_has_changed_has_no_table(photos, tmp_path):
    subprocess.run([STOKER, "index", "--seek", photos], check=True)
    picture(200, 170, 99).save(photos / "class0/000.jpg", subsampling=0)
    batches, share = epoch(ImageFolder(photos, CROP))
    assert share == 7 / 8
    shutil.rmtree(tmp_path / "cache")
    assert_same(batches, epoch(ImageFolder(photos, CROP))[0])


def test_version_1_is_still_used(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE", str(tmp_path / "cache"))
    for name, folder in [("seek-v1.jpg", "photos/class"), ("seek-v1.seek", "cache/seek")]:
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(STORED / name, tmp_path / folder)
    (tmp_path / "cache").chmod(0o700)
    dataset = ImageFolder(tmp_path / "photos", transforms.Compose([transforms.CenterCrop(16), transforms.ToTensor()]))
    assert_same(epoch(dataset), (list(torch.utils.data.DataLoader(dataset)), 1.0))
