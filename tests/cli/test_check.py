"""`stoker check`, against what Pillow really does."""

import contextlib
import io
import json
import os
import random
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

import stoker
from support.datasets import STOKER, run_stoker, succeed, write_tar
from support.images import encoded, picture


def pillow_raises(path):
    try:
        with warnings.catch_warnings(), open(path, "rb") as file:
            warnings.simplefilter("ignore")
            Image.open(file).convert("RGB")
    except Exception:
        return True
    return False


def check(root, files=(), program=None):
    (root / "a").mkdir(exist_ok=True)
    for name, contents in files:
        (root / "a" / name).write_bytes(contents)
    if program is None:
        result = run_stoker("check", root, "--json")
    else:
        environment = {"PATH": "/nowhere", "STOKER_CACHE": os.environ["STOKER_CACHE"]}
        result = subprocess.run([program, "check", root, "--json"], capture_output=True, text=True, env=environment)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["bad"] or report["unchecked"])
    return report, *(
        {os.path.basename(each["path"]): each["reason"] for each in report[key]} for key in ("bad", "unchecked")
    )


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The program, with no Python beside it."""
    return shutil.copy(STOKER, tmp_path_factory.mktemp("alone"))


def test_each_bad_file_is_listed_with_its_reason(tmp_path):
    jpeg, png, webp = (encoded(picture(64, 48), kind) for kind in ("JPEG", "PNG", "WEBP"))
    odd_name = os.fsdecode(b'"\x1b[2J\n\xff.jpg')
    good = {"good.jpg": jpeg, "png.jpg": png, "good.webp": webp, "cmyk.jpg": encoded(picture(9, 9).convert("CMYK"))}
    files = {"cut.jpg": jpeg[:900], "cut.png": png[:900], "cut.webp": webp[:90], "page.jpg": b"<html>", odd_name: b""}
    (tmp_path / "a").mkdir()
    (tmp_path / "a/dead.jpg").symlink_to("nowhere")
    os.mkfifo(tmp_path / "a/pipe.jpg")
    report, bad, unchecked = check(tmp_path, {**good, **files, "old.bmp": encoded(picture(9, 9), "BMP")}.items())
    assert bad == {
        odd_name: "the file is empty",
        "cut.jpg": "the JPEG file is truncated",
        "cut.png": "the PNG file is truncated",
        "cut.webp": "the WebP file is truncated",
        "dead.jpg": "No such file or directory",
        "page.jpg": "not an image, but a web page or XML",
        "pipe.jpg": "it is not a regular file",
    }
    assert (report["schema"], report["samples"], report["checked"], list(unchecked)) == (1, 12, 12, [])
    text = run_stoker("check", tmp_path).stdout
    assert "\x1b" not in text
    assert text.endswith("12 files: 5 good, 7 bad, 0 unchecked\n")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_no_format_that_pillow_reads_is_bad(tmp_path, alone):
    Image.init()
    files = {"deep.png": encoded(Image.new("I;16", (9, 9)), "PNG")}
    for kind in Image.SAVE:
        for mode in ("RGB", "P", "1", "F"):
            try:
                file = encoded(picture(16, 16).convert(mode), kind)
                Image.open(io.BytesIO(file)).convert("RGB")
            except Exception:
                continue
            files[f"{kind}-{mode}.jpg"] = file
    _, bad, unchecked = check(tmp_path, files.items(), alone)
    assert bad == {}
    assert len(unchecked) > 20
    assert check(tmp_path)[1:] == ({}, {})


def test_verdicts_on_damaged_files_are_pillows(tmp_path, alone):
    image, generator, files = picture(56, 40), random.Random(0), []
    originals = [encoded(image), encoded(image, progressive=True), encoded(image, "PNG"), encoded(image, "WEBP")]
    originals += [encoded(image.convert("P"), "PNG"), encoded(image, "WEBP", lossless=True)]
    for number in range(900):
        file = bytearray(originals[number % 6])
        place = generator.randrange(len(file)) if number % 5 else len(file) - generator.randint(1, 24)
        if number // 6 % 3 == 0:
            del file[place:]
        else:
            file[place] = generator.choice([0, 255, generator.randrange(256)])
        files.append((f"{number}.jpg", file))
    _, bad, unchecked = check(tmp_path, files, alone)
    raising = {name for name, _ in files if pillow_raises(tmp_path / "a" / name)}
    assert {name: reason for name, reason in bad.items() if name not in raising} == {}
    assert raising - set(bad) - set(unchecked) == set()
    assert len(bad) > 0.95 * len(raising) > 200
    _, bad, unchecked = check(tmp_path)
    assert (set(bad), unchecked) == (raising, {})


def test_verdicts_on_odd_files_are_pillows(tmp_path, test_data):
    shutil.copytree(test_data / "odd", tmp_path / "a")
    _, bad, _ = check(tmp_path)
    dataset = stoker.ImageFolder(tmp_path)
    for row, (path, _) in enumerate(dataset.samples):
        with pytest.raises((OSError, ValueError)) if os.path.basename(path) in bad else contextlib.nullcontext():
            dataset[row]
    assert "truncated_jpeg.jpg" in bad


@pytest.mark.parametrize(("kind", "good", "bad"), [("json", b'{"a": NaN}', b'{"a": '), ("txt", "é".encode(), b"\xe9")])
def test_a_label_that_cannot_be_read_is_bad(tmp_path, kind, good, bad):
    jpeg = encoded(picture(9, 9))
    write_tar(tmp_path / "a.tar", [("0.jpg", jpeg), (f"0.{kind}", good), ("1.jpg", jpeg), (f"1.{kind}", bad)])
    report = json.loads(run_stoker("check", "--json", tmp_path / "a.tar").stdout)
    assert [each["path"] for each in report["bad"]] == [f"{tmp_path}/a.tar:1.jpg"]
    shards = stoker.Shards(tmp_path / "a.tar")
    assert shards[0][1]
    with pytest.raises(OSError, match=kind):
        shards[1]


def test_what_only_pillow_refuses_is_bad(tmp_path):
    _, bad, _ = check(tmp_path, [("profile.png", encoded(picture(9, 9), "PNG", icc_profile=bytes(2 << 20)))])
    assert bad["profile.png"].startswith("Pillow raises ValueError")


@pytest.mark.parametrize(
    ("name", "kind", "largest", "reason"),
    [
        ("a.png", np.uint16, 4095, "would clip"),
        ("a.tif", np.int32, 70000, "would clip"),
        ("a.tif", np.float32, 1, "to black"),
    ],
)
def test_values_that_would_be_clipped_are_refused_with_a_way_out(tmp_path, name, kind, largest, reason):
    def scale(path):
        return Image.fromarray(np.uint8(np.asarray(Image.open(path), float) / largest * 255)).convert("RGB")

    root = tmp_path / "images"
    (root / "a").mkdir(parents=True)
    Image.fromarray(np.linspace(0, largest, 2500).reshape(50, 50).astype(kind)).save(root / "a" / name)
    Image.fromarray(np.full((50, 50), 200, kind)).save(root / "a" / f"fits-{name}")
    assert {file: reason in why for file, why in check(root)[1].items()} == {name: True}
    succeed("pack", root, tmp_path / "shards")
    assert reason in run_stoker("check", tmp_path / "shards").stdout
    (tmp_path / "list").write_text(f"images/a/{name} 0\nimages/a/fits-{name} 0\n")
    for make, path in [
        (stoker.ImageFolder, root),
        (stoker.ImageList, tmp_path / "list"),
        (stoker.Shards, tmp_path / "shards"),
    ]:
        loader = stoker.DataLoader(make(path, transforms.Compose([transforms.CenterCrop(32), transforms.ToTensor()])))
        assert loader.plan.native
        for read in (loader, loader.dataset):
            with pytest.raises(ValueError, match=f"{reason}.*loader="):
                next(iter(read))
        assert make(path)[1][0].getpixel((0, 0)) == (200,) * 3
        assert make(path, loader=scale)[0][0].getextrema()[0] == (0, 255)


def test_a_list_of_which_no_file_exists_is_asked_for_its_root(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.jpg").write_bytes(encoded(picture(16, 16)))
    (tmp_path / "list.txt").write_text("a.jpg\n")
    assert "--root" in run_stoker("check", tmp_path / "list.txt").stderr
    assert "--root" not in run_stoker("check", tmp_path / "list.txt", "--root", tmp_path / "images").stderr
    assert "a text file that lists their paths" in run_stoker("check", tmp_path / "images").stderr
