"""The cache beneath a script's own code: `--cache`, and `cache=` on a loader that is not on threads."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import tarfile
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFile, PngImagePlugin
from torchvision import datasets, transforms

import stoker
import stoker._engine._core as core
from stoker._fetch.counts import CACHED
from stoker._fetch.scope import Scope
from support.images import assert_same, encoded, picture, write_folder
from support.jobs import STOKER, run_script, started, wait_until, write_script
from support.trying import processes_in


def with_text_after_the_pixels(file):
    chunk = io.BytesIO()
    PngImagePlugin.putchunk(chunk, b"tEXt", b"note\0late")
    return file[:-12] + chunk.getvalue() + file[-12:]


def with_damage(file):
    middle = len(file) // 2
    return file[:middle] + b"\xff\x00" * 8 + file[middle + 16 :]


PICTURE = picture(210, 150)
PNG, JPEG = encoded(PICTURE, "PNG"), encoded(PICTURE)
FILES = {
    "baseline": JPEG,
    "progressive": encoded(PICTURE, progressive=True),
    "grey": encoded(PICTURE.convert("L")),
    "cmyk": encoded(PICTURE.convert("CMYK")),
    "png": PNG,
    "late text": with_text_after_the_pixels(PNG),
    "palette": encoded(PICTURE.quantize(9), "PNG", transparency=3),
    "deep": encoded(Image.fromarray(np.asarray(PICTURE)[..., 0].astype(np.uint16) * 257), "PNG"),
    "webp": encoded(PICTURE, "WEBP"),
    "webp with alpha": encoded(PICTURE.convert("RGBA"), "WEBP", lossless=True),
    **{mode: encoded(PICTURE.convert(mode), "PNG") for mode in ("L", "LA", "RGBA")},
}
UNUSUAL_FILES = {
    "bits": encoded(PICTURE.convert("1"), "PNG"),
    "animation": encoded(PICTURE, "PNG", save_all=True, append_images=[PICTURE.rotate(9)]),
    "cut png": PNG[:-3000],
    "png with no end": PNG[:-14],
    "cut jpeg": JPEG[:-3000],
    "damaged png": with_damage(PNG),
    "damaged jpeg": with_damage(JPEG),
}


def outcome(file, draft=False):
    """All that a script can see. It then writes into the image, which the next caller must not see."""
    image = Image.open(io.BytesIO(file))
    if draft:
        image.draft("RGB", (50, 30))
    try:
        crop = image.crop((5, 7, 40, 30)).tobytes()
    except Exception as error:
        return type(error), str(error)
    seen = crop, image.mode, image.size, image.tobytes(), image.getpalette(), dict(image.info), image.tile, not image.fp
    image.paste(0, (0, 0, 30, 30))
    return seen


def in_fetch(cache, call, *arguments):
    with Scope(cache=cache) as scope:
        result = call(*arguments)
    return result, scope.counts.native.get(CACHED, 0)


@pytest.fixture
def cache(tmp_path):
    return core.PixelCache(str(tmp_path), 8 << 20)


@pytest.mark.parametrize("name", FILES)
def test_pillow_gets_its_own_pixels_from_the_cache(cache, name):
    for draft in (False, True)[: 2 if name == "baseline" else 1]:
        expected = outcome(FILES[name], draft)
        assert in_fetch(cache, outcome, FILES[name], draft)[0] == expected
        assert [in_fetch(cache, outcome, FILES[name], draft) for _ in range(2)] == [(expected, 1)] * 2


def test_cached_pixels_suit_a_decoder_that_refuses_a_memoryview(cache, monkeypatch):
    """As those of Pillow 9.1 do."""
    make = Image.core.raw_decoder

    class OldDecoder:
        def __init__(self, *arguments):
            self.real = make(*arguments)

        def __getattr__(self, name):
            return getattr(self.real, name)

        def decode(self, data):
            if isinstance(data, memoryview):
                raise TypeError("argument 1 must be read-only bytes-like object, not memoryview")
            return self.real.decode(data)

    expected = outcome(FILES["cmyk"])
    monkeypatch.setattr(Image.core, "raw_decoder", OldDecoder)
    assert [in_fetch(cache, outcome, FILES["cmyk"]) for _ in range(2)] == [(expected, 0), (expected, 1)]


@pytest.mark.parametrize("name", UNUSUAL_FILES)
def test_unusual_files_give_pillows_pixels_or_error_every_time(cache, monkeypatch, name):
    for forgives in (True, False):
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", forgives)
        expected = outcome(UNUSUAL_FILES[name])
        assert [in_fetch(cache, outcome, UNUSUAL_FILES[name])[0] for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("name", ["baseline", "progressive", "grey", "png", "L"])
def test_opencv_shares_the_cached_image_whatever_its_flags(cache, tmp_path, name):
    cv2 = pytest.importorskip("cv2")
    (tmp_path / "image").write_bytes(FILES[name])
    calls = [
        lambda: cv2.imread(str(tmp_path / "image")),
        lambda: cv2.imdecode(np.frombuffer(FILES[name], np.uint8), cv2.IMREAD_UNCHANGED),
    ]
    in_fetch(cache, calls[0])
    for call in calls * 2:
        pixels, served = in_fetch(cache, call)
        assert served == 1
        assert np.array_equal(pixels, call())
        pixels[:] = 0


@pytest.mark.parametrize(("name", "flags"), [("baseline", 0), ("RGBA", -1), ("deep", -1), ("webp", 1), ("cmyk", 1)])
def test_what_opencv_decodes_by_itself_is_kept_too(cache, tmp_path, name, flags):
    cv2 = pytest.importorskip("cv2")
    (tmp_path / "image").write_bytes(FILES[name])
    time.sleep(0.03)  # A file that has only just changed could change again unseen.
    for call in (
        lambda: cv2.imread(str(tmp_path / "image"), flags),
        lambda: cv2.imdecode(np.frombuffer(FILES[name], np.uint8), flags=flags),
    ):
        expected = call()
        for times in (0, 1, 1):
            pixels, served = in_fetch(cache, call)
            assert (served, pixels.dtype, pixels.strides) == (times, expected.dtype, expected.strides)
            assert np.array_equal(pixels, expected)
            pixels[:] = 0


def test_a_member_of_a_tar_is_kept(cache):
    with tarfile.open(fileobj=io.BytesIO(), mode="w") as archive:
        member, stream = tarfile.TarInfo("image"), archive.fileobj
        member.size = len(FILES["RGBA"])
        archive.addfile(member, io.BytesIO(FILES["RGBA"]))
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as archive:
        found = [in_fetch(cache, lambda: Image.open(archive.extractfile("image")).tobytes()) for _ in range(2)]
    assert found == [(PICTURE.convert("RGBA").tobytes(), served) for served in (0, 1)]


@pytest.mark.parametrize("library", ["PIL", "cv2"])
def test_an_augmentation_that_compresses_its_image_does_not_fill_the_cache(cache, library):
    cv2 = pytest.importorskip(library)

    def compress(quality):
        if library == "PIL":
            return Image.open(io.BytesIO(encoded(PICTURE, quality=quality))).tobytes()
        return cv2.imdecode(cv2.imencode(".jpg", np.asarray(PICTURE), [1, quality])[1], quality % 2).tobytes()

    before = cache.used_bytes
    for quality in range(50, 56):
        assert in_fetch(cache, compress, quality)[0] == compress(quality)
    assert cache.used_bytes == before


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_file_that_is_changed_through_a_mapping_is_not_served_stale(cache, tmp_path, kind):
    files = [encoded(picture(40, 30, seed), kind).ljust(8192, b"\0") for seed in range(3)]
    mapped = np.memmap(tmp_path / "image", np.uint8, "w+", shape=8192)  # Later writes leave its times as they are.
    for file in files * 2:
        mapped[:] = np.frombuffer(file, np.uint8)
        pixels, _ = in_fetch(cache, lambda: Image.open(tmp_path / "image").convert("RGB").tobytes())
        assert pixels == Image.open(io.BytesIO(file)).tobytes()


class Photos(torch.utils.data.Dataset):
    def __init__(self, root):
        self.paths = sorted(root.glob("*/*"))
        self.transform = transforms.Compose([transforms.RandomResizedCrop(32), transforms.ToTensor()])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


@pytest.mark.parametrize(("workers", "size", "share"), [(0, "16MiB", 1), (2, "16MiB", 1), (2, "1MiB", 0.1)])
def test_cache_argument_serves_a_hand_written_dataset_and_outlives_its_workers(tmp_path, workers, size, share):
    def epochs(loader):
        torch.manual_seed(0)
        return [list(loader) for _ in range(3)]

    dataset = Photos(write_folder(tmp_path, 80, size=(200, 200)))
    loader = stoker.DataLoader(dataset, 8, shuffle=True, num_workers=workers, cache=size)
    assert_same(epochs(loader), epochs(torch.utils.data.DataLoader(dataset, 8, shuffle=True, num_workers=workers)))
    assert loader.stats().cache_hit_rate == pytest.approx(share * 2 / 3)


SCRIPT = """
    import torch, zlib
    from torchvision import datasets, transforms as t

    if __name__ == "__main__":
        torch.manual_seed(0)
        dataset = datasets.ImageFolder("photos", t.Compose([t.RandomResizedCrop(32), t.ToTensor()]))
        for start in sys.argv[1:] or ["fork", "fork", "spawn"]:
            loader = torch.utils.data.DataLoader(dataset, 6, True, num_workers=1, multiprocessing_context=start)
            print(zlib.crc32(torch.cat([images for images, _ in loader]).numpy()), flush=True)
        if sys.argv[1:]:
            time.sleep(600)
"""


def holders(processes):
    """For each cache that they have open, its inode."""
    inodes = []
    for link in (link for pid in processes for link in Path(f"/proc/{pid}/fd").glob("*")):
        with contextlib.suppress(OSError):
            inodes += [link.stat().st_ino] * ("stoker-pixels" in os.readlink(link))
    return inodes


@pytest.mark.slow
def test_the_option_serves_forked_and_spawned_workers_and_the_report_counts_it(tmp_path):
    write_folder(tmp_path / "photos")
    result = run_script(tmp_path, SCRIPT, "--fix", "--cache", "900TiB")
    counts = {row["call"]: row["count"] for loader in result.job["loaders"] for row in loader["native_calls"]}
    assert 2 * 24 - 4 <= counts[CACHED] <= 2 * 24
    assert result.stderr.count("stoker: --cache is limited to") == 1

    torch.manual_seed(0)
    dataset = datasets.ImageFolder(tmp_path / "photos", Photos(tmp_path).transform)
    epochs = [torch.utils.data.DataLoader(dataset, 6, True, num_workers=1) for _ in range(3)]
    assert result.stdout.split() == [str(zlib.crc32(torch.cat([x for x, _ in epoch]).numpy())) for epoch in epochs]


@pytest.mark.slow
def test_ranks_with_a_command_each_share_one_cache_and_a_kill_leaves_nothing(tmp_path):
    write_folder(tmp_path / "photos")
    script = [sys.executable, write_script(tmp_path, SCRIPT), "fork"]
    commands = [[STOKER, "run", "--fix", "--cache", "8MiB", "--", "env", f"RANK={rank}", *script] for rank in range(2)]
    before = set(os.listdir("/dev/shm"))
    options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(tmp_path)}}
    with started(commands[0], **options) as first, started(commands[1], **options) as second:
        assert first.stdout.readline() == second.stdout.readline() != ""
        inodes = holders(processes_in(tmp_path))
        assert inodes == [inodes[0]] * 2
        for rank in (first, second):
            os.killpg(rank.pid, signal.SIGKILL)
    wait_until(lambda: inodes[0] not in holders(filter(str.isdigit, os.listdir("/proc"))))
    assert not [name for name in set(os.listdir("/dev/shm")) - before if "stoker" in name]


def test_commands_that_name_other_datasets_do_not_share_a_budget(tmp_path):
    def name(*words):
        command = [STOKER, "run", "--fix", "--cache", "8MiB", "--", "sh", "-c", "echo $STOKER_FIX_CACHE", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    for folder in ("fold1", "fold2", "0"):
        (tmp_path / folder).mkdir()
    assert (
        name("--data=fold1", "--rank", "0")
        == name("--data=fold1", "--rank", "1")
        != name("--data=fold2", "--rank", "0")
    )
