"""`cache=` changes nothing but the time."""

import os
import shutil
import subprocess
import sys
import time

import pytest
import torch
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker
from support.images import assert_same, picture, write_folder


def epochs(dataset, count=3, **options):
    loader = stoker.DataLoader(dataset, 5, shuffle=True, generator=torch.Generator().manual_seed(1), **options)
    return loader, [list(loader) for _ in range(count)]


def test_batches_are_the_same_and_augmentation_is_fresh(tmp_path):
    write_folder(tmp_path, 6)
    for name, mode in [("a.png", "RGBA"), ("b.jpg", "L"), ("c.webp", "RGB"), ("d.bmp", "RGB"), ("e.jpg", "CMYK")]:
        picture(45, 61).convert(mode).save(tmp_path / "class0" / name)
    steps = [transforms.RandomResizedCrop(32), transforms.RandAugment(), transforms.ToTensor()]
    dataset = ImageFolder(tmp_path, transforms.Compose(steps))
    time.sleep(0.03)  # What Pillow decodes is kept only once its file has stopped changing.
    loader, cached = epochs(dataset, 6, cache="16MiB")
    assert_same(cached, epochs(dataset, 6)[1])
    assert cached[1][0][0].sum() != cached[2][0][0].sum()
    assert loader.stats().cache_hit_rate == pytest.approx(5 / 6)


def test_the_hit_rate_is_the_share_that_fits(tmp_path):
    write_folder(tmp_path, 60, size=(200, 200))
    dataset = ImageFolder(tmp_path, transforms.Compose([transforms.RandomCrop(32), transforms.ToTensor()]))
    loader, cached = epochs(dataset, 4, cache="4MiB")
    assert_same(cached, epochs(dataset, 4)[1])
    assert loader.stats().cache_hit_rate / (3 / 4) == pytest.approx((4 << 20) / (60 * 200 * 200 * 3), abs=0.05)


def test_a_file_that_changes_or_vanishes_is_not_served_from_the_cache(tmp_path):
    dataset = ImageFolder(write_folder(tmp_path, 3, size=(30, 30)), transforms.ToTensor())
    loader = stoker.DataLoader(dataset, 3, cache="4MiB")
    list(loader)
    shutil.copyfile(dataset.samples[1][0], dataset.samples[0][0])
    assert_same(list(loader), list(torch.utils.data.DataLoader(dataset, 3)))
    os.remove(dataset.samples[2][0])
    with pytest.raises(FileNotFoundError):
        list(loader)


def test_another_rank_finds_the_pixels_and_nothing_outlives_them(training_set):
    def cache_files():
        links = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
        return [link for link in links if "stoker-pixels" in link]

    before = cache_files()
    loader, _ = epochs(training_set, 1, cache="7MiB")
    rank = "import stoker._engine._core as c, sys; print(c.PixelCache(sys.argv[1], 7 << 20).used_bytes)"
    found = subprocess.check_output([sys.executable, "-c", rank, loader._pixel_cache.name])
    assert int(found) == loader._pixel_cache.pixels.used_bytes > 400_000
    assert epochs(training_set, 1, cache="7MiB")[0].stats().cache_hit_rate == 1
    del loader
    assert len(cache_files()) <= len(before)


def test_a_budget_beyond_the_memory_shrinks_with_a_warning(training_set):
    with pytest.warns(UserWarning, match=r"cache= is limited to .* not 900 TiB") as warned:
        loader, _ = epochs(training_set, cache="900TiB")
    assert len(warned) == 1
    assert loader.stats().cache_hit_rate == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("cache", "error"),
    [(True, TypeError), ("lots", ValueError), (8, ValueError), (-1, ValueError), (float("nan"), ValueError)],
)
def test_a_size_that_makes_no_sense_is_refused(training_set, cache, error):
    with pytest.raises(error, match="such as '8GiB'"):
        stoker.DataLoader(training_set, cache=cache)
