"""Descriptors and memory: few are held, and no file is blamed when they run out."""

import contextlib
import errno
import json
import os
import resource
import subprocess

import pytest

import stoker
from support.datasets import STOKER, succeed, touch, write_tar
from support.images import encoded, picture

JPEG = encoded(picture(48, 40))


def open_files():
    return len(os.listdir("/proc/self/fd"))


@contextlib.contextmanager
def limit_of(count):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def limited(limit, *arguments):
    command = ["sh", "-c", f'ulimit {limit}; exec "$@"', "-", STOKER, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_any_number_of_datasets_shards_and_seek_stores_hold_few_descriptors(tmp_path, folder, cache, recipe):
    for number in range(100):
        write_tar(tmp_path / f"{number}.tar", [("a.jpg", JPEG)])
    succeed("index", "--seek", folder)
    (store,) = cache.glob("seek/*")
    for number in range(70):
        os.link(store, store.with_name(f"{number}.seek"))
    before = open_files()
    with limit_of(before + 64):
        folders = [stoker.ImageFolder(folder) for _ in range(100)]
        epochs = [iter(stoker.DataLoader(stoker.Shards(tmp_path, recipe), 50)) for _ in range(4)]
        assert [len(next(epoch)[0]) + len(next(epoch)[0]) for epoch in epochs] == [100] * 4
        assert open_files() - before <= (before + 64) // 4
    (index,) = (path for path in cache.glob("*.index") if b"class0" in path.read_bytes())
    os.truncate(index, 0)
    assert len(folders[-1].samples[:]) == 24


def test_python_hears_of_a_shortage(folder):
    stoker.ImageFolder(folder)
    with pytest.raises(OSError, match="no file is at fault") as caught, limit_of(3):
        stoker.ImageFolder(folder)
    assert caught.value.errno == errno.EMFILE


@pytest.mark.parametrize("limit", range(4, 10))
def test_a_command_that_is_short_of_descriptors_does_it_all_or_says_so(tmp_path, folder, limit):
    for arguments in [("pack", folder, tmp_path / "shards"), ("check", folder), ("index", "--seek", folder)]:
        result = limited(f"-n {limit}", *arguments)
        if result.returncode != 0:
            assert "no file is at fault" in result.stderr
        else:
            assert (
                result.stdout.replace("\n", " ").split(" (")[0] == succeed(*arguments).replace("\n", " ").split(" (")[0]
            )


def test_a_lack_of_memory_makes_no_file_bad(tmp_path):
    (tmp_path / "a").mkdir()
    jpeg = bytearray(encoded(picture(16, 16), progressive=True))
    start = jpeg.index(b"\xff\xc2") + 5
    jpeg[start : start + 4] = (9000).to_bytes(2, "big") * 2
    (tmp_path / "a/large.jpg").write_bytes(jpeg)
    result = limited("-v 200000", "check", "--json", "--threads", "1", tmp_path)
    report = json.loads(result.stdout)
    assert (result.returncode, report["bad"], "memory" in report["unchecked"][0]["reason"]) == (1, [], True)


@pytest.mark.parametrize("command", [["check"], ["index", "--seek"]])
def test_a_file_that_is_passed_over_is_not_read_whole(tmp_path, command):
    os.truncate(touch(tmp_path, "a/video.jpg") / "a/video.jpg", 900 << 20)
    result = limited("-v 400000", *command, tmp_path)
    assert "not an image" in result.stdout or "seek tables: none" in result.stdout
