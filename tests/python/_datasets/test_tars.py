"""Tars as people make and change them."""

import io
import os
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from PIL import Image, ImageOps

import stoker
from support.datasets import succeed, touch, write_tar
from support.images import picture


def read(tmp_path, *members, **options):
    """Each member is "NAME" or "NAME=CONTENTS"."""
    tar = write_tar(
        tmp_path / "a.tar", [(name, body.encode()) for name, _, body in (m.partition("=") for m in members)]
    )
    return [(part.name, label) for part, label in stoker.Shards(tar, **options).samples]


@pytest.mark.parametrize(
    ("members", "samples"),
    [
        ("cat.0.jpg dog.0.jpg cat.1.jpg cat.jpg", {"cat.0.jpg": -1, "dog.0.jpg": -1, "cat.1.jpg": -1, "cat.jpg": -1}),
        ("a.x.jpg a.y.jpg a.y.cls=2 a.x.cls=1 b.z.jpg b.z.cls=3", {"a.x.jpg": 1, "a.y.jpg": 2, "b.z.jpg": 3}),
        ("a.jpg a.cls=1 a.view2.jpg a.seg.png", {"a.jpg": 1}),
        ("a.jpg a.label=4", {"a.jpg": 4}),
        ("a.jpg a.cls=1 b.jpg b.cls=2 ./a.cls=3", {"a.jpg": 3, "b.jpg": 2}),
        ("README.txt x/a.jpg x/._a.jpg x/.ipynb_checkpoints/a.jpg __MACOSX/b.jpg", {"x/a.jpg": -1}),
    ],
)
def test_members_make_samples(tmp_path, members, samples):
    assert read(tmp_path, *members.split()) == list(samples.items())


@pytest.mark.parametrize(
    ("members", "message", "settlement", "labels"),
    [
        ("a.left.jpg a.right.jpg a.cls=1", 'each a sample with image="jpg"', {"image": "jpg"}, [1, 1]),
        ("a.0.jpg a.1.jpg a.cls=1", 'choose one with image="0.jpg"', {"image": "0.jpg"}, [1]),
        ("a.jpg a.cls=1 a.jpg a.cls=2", "a.jpg occurs twice", {"duplicates": "keep"}, [1, 2]),
        ("a.jpg a.cls=1 a.jpg a.cls=2", "a.jpg occurs twice", {"duplicates": "replace"}, [2]),
        ("a.jpg b.jpg b.cls=1", "a.jpg .* has no .cls", {"label": "none"}, [-1, -1]),
        ("a.jpg a.target=7", 'label="target"', {"label": "target"}, [b"7"]),
        ("a.jpg labels.csv", "labels.csv .* may hold the labels", {"label": "none"}, [-1]),
        ("t/dog/a.jpg t/cat/a.jpg", 'label="folder"', {"label": "folder"}, [1, 0]),
    ],
)
def test_what_is_ambiguous_names_a_way_out(tmp_path, members, message, settlement, labels):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, *members.split())
    assert [label for _, label in read(tmp_path, *members.split(), **settlement)] == labels


def test_joined_tars_may_each_count_from_zero(tmp_path):
    parts = [write_tar(tmp_path / "part", [("0.jpg", b""), ("0.cls", label)]).read_bytes() for label in (b"1", b"2")]
    (tmp_path / "a.tar").write_bytes(b"".join(parts))
    assert stoker.Shards(tmp_path / "a.tar").targets == [1, 2]


def test_what_a_tar_holds_besides_is_named(tmp_path, capfd):
    read(tmp_path, "a.jpg", "a.cls=1", "a.seg.png", "lost.cls=2")
    said = capfd.readouterr().err
    assert ("a.seg.png" in said, "lost.cls" in said) == (True, True)
    touch(tmp_path, "b.tar.gz")
    with pytest.raises(ValueError, match=r"b\.tar\.gz is compressed"):
        stoker.Shards(tmp_path)


@pytest.mark.parametrize(
    "pattern",
    [
        "{8..10}",
        "{10..8}",
        "{8..010}",
        "{0..9..4}",
        "{-02..1}",
        "{c..a}",
        "{a,b{1,2},}x{0..1}",
        "{a}{1,2}",
        "{{a,b}}",
        "{1..x}{a,b}",
        "{a{b,c}",
    ],
)
def test_braces_expand_as_in_bash(tmp_path, pattern):
    names = subprocess.run(
        ["bash", "-c", f"echo s{pattern}.tar"], capture_output=True, text=True, check=True
    ).stdout.split()
    for name in names:
        write_tar(tmp_path / name, [("a.jpg", b"")])
    assert [os.path.basename(part.shard) for part, _ in stoker.Shards(tmp_path / f"s{pattern}.tar").samples] == names


def test_a_pattern_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="over a million shards"):
        stoker.Shards("{0..1000}-{0..1000}.tar")


@pytest.mark.parametrize("then", ["nothing", "hide the time", "copy"])
def test_an_edited_shard_is_seen(folder, tmp_path, cache, then):
    shards = tmp_path / "shards"
    succeed("pack", folder, shards)
    assert stoker.Shards(shards).targets[0] == 0
    assert len(list(cache.glob("*.index"))) == 1, "untouched shards need no scan"
    before = (shards / "shard-000000.tar").stat()
    while (shards / "shard-000000.tar").stat().st_ctime_ns <= (shards / "stoker.index").stat().st_ctime_ns:
        with open(shards / "shard-000000.tar", "r+b") as file:
            file.seek(512)
            file.write(b"2")
    if then == "hide the time":
        os.utime(shards / "shard-000000.tar", ns=(before.st_atime_ns, before.st_mtime_ns))
    if then == "copy":
        shards = shutil.copytree(shards, tmp_path / "copy", copy_function=shutil.copyfile)
    edited = stoker.Shards(shards)
    assert (edited.targets[0], edited.classes[2], edited.samples[0][0].origin) == (2, "class2", "class0/000.jpg")
    write_tar(shards / "shard-000000.tar", [("new.jpg", b""), ("new.cls", b"1")], mode="a")
    assert len(stoker.Shards(shards)) == 25


@pytest.mark.parametrize("name", ["a\nb", "a\r", " a ", "\ufeffa", "100%41\t", os.fsdecode(b"\xff"), "猫, %41"])
def test_classes_read_back_whatever_they_hold(tmp_path, name):
    root = touch(tmp_path / "images", f"{name}/a.jpg", "other/b.jpg")
    succeed("pack", root, tmp_path / "shards", "--no-seek")
    (tmp_path / "shards/stoker.index").unlink()
    assert stoker.Shards(tmp_path / "shards").classes == stoker.ImageFolder(root).classes


def shrunk(tmp_path, images):
    (tmp_path / "in/a").mkdir(parents=True)
    for name, (image, options) in images.items():
        image.save(tmp_path / "in/a" / name, **options)
    succeed("pack", tmp_path / "in", tmp_path / "out", "--max-side", 60)
    with tarfile.open(tmp_path / "out/shard-000000.tar") as tar:
        files = [(m.name, Image.open(io.BytesIO(tar.extractfile(m).read()))) for m in tar if not m.name.endswith("cls")]
    assert all(name.endswith(image.format.lower().replace("jpeg", "jpg")) for name, image in files)
    return {name: image for name, (_, image) in zip(sorted(images), files)}


def test_shrinking_keeps_the_orientation_and_the_profile(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    images = {f"photo.{kind}": (picture(120, 80), {"exif": exif}) for kind in ("png", "webp")}
    images["photo.jpg"] = picture(120, 80), {"exif": exif, "icc_profile": b"colours"}
    images["mask.png"] = Image.new("L", (120, 80)), {"exif": exif}
    smaller = shrunk(tmp_path, images)
    assert {ImageOps.exif_transpose(image).size for image in smaller.values()} == {(40, 60)}
    assert smaller["photo.jpg"].info["icc_profile"] == b"colours"


def test_the_file_that_macos_leaves_beside_a_tar_is_no_shard(tmp_path):
    write_tar(tmp_path / "a.tar", [("a.jpg", b"x")])
    (tmp_path / "._a.tar").write_bytes(b"\0\5\26\7Mac OS X")
    assert [part.name for part, _ in stoker.Shards(tmp_path).samples] == ["a.jpg"]


def test_shrinking_keeps_masks_and_transparency(tmp_path):
    mask = Image.fromarray(np.random.default_rng(0).choice(np.uint8([0, 7, 255]), (80, 120)))
    masks = {
        "grey.png": mask,
        "palette.png": mask.convert("RGB").quantize(3),
        "colour.png": mask.convert("RGB"),
        "bits.png": mask.convert("1"),
    }
    logo = picture(120, 80).convert("RGBA")
    logo.paste((0, 0, 0, 0), (0, 0, 60, 80))
    images = {**masks, "logo.png": logo, "logo.webp": logo}
    smaller = shrunk(tmp_path, {name: (image, {}) for name, image in images.items()})
    for name, image in masks.items():
        wanted = image.resize((60, 40), Image.NEAREST)
        assert (smaller[name].mode, smaller[name].tobytes(), smaller[name].getpalette()) == (
            wanted.mode,
            wanted.tobytes(),
            wanted.getpalette(),
        )
    assert np.abs(np.asarray(smaller["logo.png"], int) - np.asarray(logo.reduce(2))).max() <= 1
    assert (smaller["logo.webp"].mode, smaller["logo.webp"].size) == ("RGBA", (120, 80))
