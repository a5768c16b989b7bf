"""`stoker pack` and `stoker.Shards`."""

import io
import itertools
import os
import pickle
import resource
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import datasets

import stoker
from support.datasets import STOKER, flip, run_stoker, succeed, write_tar
from support.images import assert_same, encoded, picture, write_folder

SMALL = ("--shard-size", "24KiB")
JPEG = encoded(picture(48, 40))


@pytest.fixture
def packed(folder, tmp_path):
    succeed("pack", folder, tmp_path / "shards", *SMALL)
    return tmp_path / "shards"


def contents_of(folder):
    """Seek tables are stored in the order in which threads finish them, so only their size is compared."""
    return {
        path.name: path.stat().st_size if path.suffix == ".seek" else path.read_bytes() for path in folder.iterdir()
    }


def test_shards_give_the_tensors_of_their_files(tmp_path, recipe):
    root = write_folder(tmp_path / "images")
    for name in ("a.png", "b.bmp", "c.webp", "d.with.dots.JPEG"):
        picture(50, 60).save(root / "class1" / name)
    succeed("pack", root, tmp_path / "shards", *SMALL)
    shards, stock = stoker.Shards(tmp_path / "shards", recipe), datasets.ImageFolder(root, recipe)
    assert (shards.classes, shards.targets) == (stock.classes, stock.targets)
    loader, wanted = stoker.DataLoader(shards, 5), list(torch.utils.data.DataLoader(stock, 5))
    assert loader.plan.native
    assert_same(list(loader), wanted)
    plain = torch.utils.data.DataLoader(pickle.loads(pickle.dumps(shards)), 5)
    assert_same(list(plain), wanted)
    stoker.install()
    served = torch.utils.data.DataLoader(shards, 5)
    stoker.uninstall()
    assert_same(list(served), wanted)
    assert served.plan.native_calls["Image.load"] >= 20


def test_tar_reads_the_same_bytes(folder, packed, tmp_path):
    tars = sorted(packed.glob("*.tar"))
    assert len(tars) > 2
    for tar in tars:
        assert tar.stat().st_size <= 24 << 10
        subprocess.run(["tar", "xf", tar, "-C", tmp_path], check=True)
    for number, (path, label) in enumerate(datasets.ImageFolder(folder).samples):
        assert (tmp_path / f"{number:09}.jpg").read_bytes() == Path(path).read_bytes()
        assert (tmp_path / f"{number:09}.cls").read_text() == str(label)


def test_webdataset_reads_ours_and_we_read_its(folder, packed, tmp_path):
    wds = pytest.importorskip("webdataset")
    theirs = list(wds.WebDataset(sorted(map(str, packed.glob("*.tar"))), shardshuffle=False).decode("pil"))
    assert_same([(each["jpg"], each["cls"]) for each in theirs], list(datasets.ImageFolder(folder)))
    with wds.TarWriter(str(tmp_path / "theirs.tar")) as writer:
        writer.write({"__key__": "one", "png": picture(9, 8), "cls": 7})
    assert_same(list(stoker.Shards(tmp_path / "theirs.tar")), [(picture(9, 8), 7)])


@pytest.mark.parametrize("kind", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_anybodys_tars_are_read(tmp_path, kind):
    long = "v1.0/" + "深" * 40 + "/b"
    members = [("a.cls", b"3\n"), (f"{long}.JPEG", JPEG), ("._a.jpg", b"x"), ("a.jpg", JPEG), ("a.seg.png", b"x")]
    write_tar(tmp_path / "part-08.tar", [*members, ("README", b""), (f"{long}.cls", b"5")], kind)
    write_tar(tmp_path / "part-09.tar", [("c.jpg", JPEG), ("c.cls", b"1")], kind)
    for path in (tmp_path, tmp_path / "part-{08..09}.tar", tmp_path / "*.tar", sorted(tmp_path.glob("*.tar"))):
        shards = stoker.Shards(path)
        assert [(part.name, part.read(), label) for part, label in shards.samples] == [
            ("a.jpg", JPEG, 3),
            (f"{long}.JPEG", JPEG, 5),
            ("c.jpg", JPEG, 1),
        ]
    write_tar(tmp_path / "part-10.tar", [("d.jpg", JPEG), ("d.cls", b"0")], kind)
    assert len(stoker.Shards(tmp_path)) == 4


def test_captions_and_json_are_targets(tmp_path, recipe):
    tar = write_tar(tmp_path / "a.tar", [("a.jpg", JPEG), ("a.txt", "一只猫".encode()), ("a.json", b'{"age": 4}')])
    assert next(iter(stoker.DataLoader(stoker.Shards(tar, recipe))))[1] == ("一只猫",)
    assert stoker.Shards(tar, target_transform=lambda record: record["age"], label="json")[0][1] == 4
    assert stoker.Shards(tar, label="none").targets == [-1]


def test_unusable_tars_are_named(tmp_path):
    whole = write_tar(tmp_path / "whole.tar", [("a.jpg", JPEG), ("a.png", JPEG), ("b.jpg", JPEG), ("a.cls", b"1")])
    (tmp_path / "cut.tar").write_bytes(whole.read_bytes()[:1000])
    (tmp_path / "page.tar").write_text("<html>" * 200)
    write_tar(tmp_path / "zipped.tar", [("a.jpg", JPEG)], mode="w:gz")
    for name, message in [("whole", "image="), ("cut", "cut short"), ("page", "a tar file"), ("zipped", "compressed")]:
        with pytest.raises(ValueError, match=f"{name}.tar.*{message}"):
            stoker.Shards(tmp_path / f"{name}.tar")
    with pytest.raises(ValueError, match=r"b\.jpg .* has no \.cls"):
        stoker.Shards(whole, image="jpg")
    with pytest.raises(FileNotFoundError, match=r"other\.tar"):
        stoker.Shards(tmp_path / "{whole,other}.tar")


@pytest.mark.parametrize("path", ["", "shard-00000{0..1}.tar"])
def test_damage_names_the_shard_and_the_sample(packed, recipe, path):
    shards = stoker.Shards(packed / path, recipe)
    part = shards.samples[2][0]
    flip(part.shard, part.offset + part.size - 20)
    message = r"shard-000000\.tar.*000000002\.jpg.*class0/006\.jpg.*checksum"
    with pytest.raises(OSError, match=message):
        list(stoker.DataLoader(shards, 4))
    with pytest.raises(OSError, match=message):
        shards[2]
    assert "shard-000000.tar:000000002.jpg: its checksum" in run_stoker("check", packed / path).stdout
    for dataset in (shards, stoker.Shards(packed / path, lambda image: image.width)):
        loader = stoker.DataLoader(dataset, 4, on_error="skip")
        assert len(list(loader)) == len(loader)
        assert list(loader.stats().skipped) == [os.fspath(part)]


def test_a_lost_shard_or_index_is_noticed(packed, capfd):
    before = stoker.Shards(packed)
    classes, targets = before.classes, list(before.targets)
    shutil.copytree(packed, copy := packed.with_name("copy"))
    flip(copy / "stoker.index", 100)
    assert (stoker.Shards(copy).classes, stoker.Shards(copy).targets) == (classes, targets)
    assert "stoker.index is damaged" in capfd.readouterr().err
    os.truncate(packed / "shard-000000.tar", 2000)
    with pytest.raises(OSError, match=r"shard-000000\.tar.*cut short"):
        before[1]
    (packed / "shard-000001.tar").unlink()
    with pytest.raises(ValueError, match=r"shard-000001\.tar is missing"):
        stoker.Shards(packed)


def test_block_shuffle_keeps_to_a_few_stretches_at_a_time(tmp_path):
    tar = write_tar(tmp_path / "a.tar", [(f"{number}.jpg", b"x") for number in range(1030)], tarfile.USTAR_FORMAT)
    shards = stoker.Shards(tar, block_shuffle=8)
    order = list(stoker.DataLoader(shards, shuffle=True).sampler)
    assert sorted(order) == list(range(1030)) != order
    window = set(order[:256])
    assert sum(row - 1 not in window for row in window) <= 33
    assert sorted(itertools.chain(*(shards.sampler(2, rank) for rank in (0, 1)))) == list(range(1030))


def test_a_full_disk_leaves_whole_shards_and_packing_goes_on(tmp_path):
    root, out = write_folder(tmp_path / "images"), tmp_path / "out"
    (root / "class2/large.jpg").write_bytes(JPEG * 100)
    succeed("pack", root, tmp_path / "clean", *SMALL)
    clean = contents_of(tmp_path / "clean")
    full = run_stoker(
        "pack", root, out, *SMALL, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2)
    )
    assert (full.returncode, "make room" in full.stderr) == (1, True)
    kept = {tar.name: tar.stat().st_ino for tar in out.glob("*.tar")}
    assert kept
    assert all((out / name).read_bytes() == clean[name] for name in kept)
    assert not list(out.rglob("*.tmp"))
    with pytest.raises(ValueError, match="has not finished"):
        stoker.Shards(out)
    for other in [(root, out), (write_folder(tmp_path / "other", 3), out, *SMALL)]:
        assert "unfinished shards of another dataset" in run_stoker("pack", *other).stderr
    (out / "classes.txt").write_text("mine")
    assert "classes.txt of other classes" in run_stoker("pack", root, out, *SMALL).stderr
    (out / "classes.txt").unlink()
    assert "had been packed before" in succeed("pack", root, out, *SMALL)
    assert contents_of(out) == clean
    assert all((out / name).stat().st_ino == inode for name, inode in kept.items())


@pytest.mark.parametrize("changes", [False, True])
def test_packing_goes_on_after_a_kill(tmp_path, changes):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    (tmp_path / "list").write_text("".join(f"a.jpg {number}\n" for number in range(200)))
    packer = subprocess.Popen([STOKER, "pack", tmp_path / "list", tmp_path / "out", *SMALL], stderr=subprocess.DEVNULL)
    while not (tmp_path / "out/shard-000001.tar").exists() and packer.poll() is None:
        time.sleep(0.0002)
    packer.kill()
    packer.wait()
    if changes and not (tmp_path / "out/stoker.index").exists():
        (tmp_path / "a.jpg").write_bytes(JPEG[:500])
    for out in ("out", "clean"):
        succeed("pack", tmp_path / "list", tmp_path / out, *SMALL)
    assert contents_of(tmp_path / "out") == contents_of(tmp_path / "clean")


def test_no_stale_shard_outlasts_a_gap(tmp_path):
    root, out = write_folder(tmp_path / "images"), tmp_path / "out"
    (root / "class2/zz.jpg").symlink_to("nowhere")
    assert "zz.jpg: No such file" in run_stoker("pack", root, out, *SMALL, "--threads", 1).stderr
    for path in [*out.rglob("shard-000001.*"), *root.glob("class[12]/*"), *sorted(root.glob("class0/*"))[1:]]:
        path.unlink()
    assert "starts again from shard-000000.tar" in run_stoker("pack", root, out, *SMALL).stderr
    assert len(stoker.Shards(out)) == len(list(out.glob("*.tar"))) == 1


def test_folders_with_other_classes_are_not_merged(packed, tmp_path):
    shutil.copytree(packed, tmp_path / "same")
    assert len(stoker.Shards([packed, tmp_path / "same"])) == 48
    succeed("pack", write_folder(tmp_path / "images", 2), tmp_path / "other")
    with pytest.raises(ValueError, match=r"classes\.txt differ"):
        stoker.Shards([packed, tmp_path / "other"])


def test_only_the_owners_files_speak_for_a_shard(packed):
    (packed / "classes.txt").rename(packed / "names")
    os.mkfifo(packed / "classes.txt")
    assert stoker.Shards(packed / "*.tar").classes == ["0", "1", "2"]
    if os.geteuid() == 0:
        (packed / "names").rename(packed / "classes.txt")
        for name in ("classes.txt", "stoker.index"):
            os.chown(packed / name, 12345, 12345)
        shards = stoker.Shards(packed)
        assert (shards.classes, shards.samples[0][0].origin) == (["0", "1", "2"], "")


def test_pack_overwrites_nothing(folder, packed, tmp_path):
    before = contents_of(packed)
    assert "24 of them had been packed" in succeed("pack", folder, packed, *SMALL)
    write_tar(tmp_path / "mine.tar", [])
    for out, message in [(packed, "other files or options"), (tmp_path, "tar files"), (folder / "out", "inside")]:
        result = run_stoker("pack", folder, out)
        assert (result.returncode, message in result.stderr) == (1, True)
    assert contents_of(packed) == before


def test_pack_shuffles_and_keeps_real_labels(folder, tmp_path):
    files = sorted(folder.glob("*/*.jpg"))
    (tmp_path / "list").write_text("".join(f"{path},{number / 2}\n" for number, path in enumerate(files)))
    succeed("pack", tmp_path / "list", tmp_path / "out", "--shuffle")
    shards = stoker.Shards(tmp_path / "out")
    assert sorted(shards.targets) == [number / 2 for number in range(24)] != shards.targets
    assert all(part.read() == files[int(label * 2)].read_bytes() for part, label in shards.samples)
    assert_same(stoker.Shards(tmp_path / "out/*.tar").targets[:], shards.targets[:])


def test_max_side_shrinks_only_what_is_larger(tmp_path):
    (tmp_path / "in/a").mkdir(parents=True)
    for name, size in [("1.jpg", (300, 200)), ("2.png", (100, 240)), ("3.jpg", (120, 90)), ("4.bmp", (200, 200))]:
        picture(*size).save(tmp_path / "in/a" / name)
    assert "2 shrunk; 2 unchanged" in succeed("pack", tmp_path / "in", tmp_path / "out", "--max-side", 120)
    shards = stoker.Shards(tmp_path / "out")
    assert [image.size for image, _ in shards] == [(120, 80), (50, 120), (120, 90), (200, 200)]
    assert shards.samples[2][0].read() == (tmp_path / "in/a/3.jpg").read_bytes()
    wanted = Image.open(tmp_path / "in/a/1.jpg").resize((120, 80), Image.LANCZOS)
    assert np.array_equal(shards[0][0], Image.open(io.BytesIO(encoded(wanted, quality=90))))


@pytest.mark.parametrize(("version", "classes"), [(1, ["cat", "dog"]), (2, [" cat\n", "dog"])])
def test_shards_of_every_version_still_open(version, classes):
    shards = stoker.Shards(Path(__file__).parents[2] / f"loader/dataset/samples/shards_v{version}")
    assert shards.classes == classes
    assert [(part.origin, part.checksum is not None) for part, _ in shards.samples] == [
        (f"{classes[0]}/a.jpg", True),
        ("dog/b.png", True),
    ]
    assert [(image.size, label) for image, label in shards] == [((16, 8), 0), ((8, 8), 1)]


def test_a_pipe_among_the_images_is_not_waited_for(tmp_path):
    images = write_folder(tmp_path / "images")
    os.mkfifo(next(images.iterdir()) / "pipe.jpg")
    succeed("index", "--seek", images)
    result = run_stoker("pack", images, tmp_path / "shards")
    assert result.returncode == 1
    assert "pipe.jpg" in result.stderr
