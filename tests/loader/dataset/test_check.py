"""`stoker check`, against what Pillow really does."""

import io
import json
import os
import random
import shutil
import warnings

import pytest
from PIL import Image

from support.datasets import run_stoker
from support.images import encoded, picture


def pillow_raises(path):
    try:
        with warnings.catch_warnings(), open(path, "rb") as file:
            warnings.simplefilter("ignore")
            Image.open(file).convert("RGB")
    except Exception:
        return True
    return False


def check(root, files=()):
    (root / "a").mkdir(exist_ok=True)
    for name, contents in files:
        (root / "a" / name).write_bytes(contents)
    result = run_stoker("check", root, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["bad"])
    return report, *(
        {os.path.basename(each["path"]): each["reason"] for each in report[key]} for key in ("bad", "unchecked")
    )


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
    assert (report["schema"], report["samples"], report["checked"], list(unchecked)) == (1, 12, 11, ["old.bmp"])
    text = run_stoker("check", tmp_path).stdout
    assert "\x1b" not in text
    assert text.endswith("12 files: 4 good, 7 bad, 1 unchecked\n")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_no_format_that_pillow_reads_is_bad(tmp_path):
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
    _, bad, unchecked = check(tmp_path, files.items())
    assert bad == {}
    assert len(unchecked) > 20


def test_verdicts_on_damaged_files_are_pillows(tmp_path):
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
    _, bad, unchecked = check(tmp_path, files)
    raising = {name for name, _ in files if pillow_raises(tmp_path / "a" / name)}
    assert {name: reason for name, reason in bad.items() if name not in raising} == {}
    assert raising - set(bad) - set(unchecked) == set()
    assert len(bad) > 0.95 * len(raising) > 200


def test_verdicts_on_odd_files_are_pillows(tmp_path, test_data):
    shutil.copytree(test_data / "odd", tmp_path / "a")
    _, bad, _ = check(tmp_path)
    assert set(bad) == {path.name for path in (tmp_path / "a").glob("*.*") if pillow_raises(path)} != set()
