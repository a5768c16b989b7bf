"""Every kind of file gives Pillow's tensor or Pillow's error."""

import io
import os
import shutil
import struct
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, UnidentifiedImageError
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker
from support.fetching import native_size
from support.images import MEAN, STD, assert_same, encoded, picture, write_folder

WHOLE = transforms.ToTensor()
# The top left corner: a decode that stops there never sees the rest of the file.
CORNER = transforms.Compose(
    [transforms.Resize((64, 64)), transforms.Pad((48, 48, 0, 0)), transforms.CenterCrop(32), WHOLE]
)
VALIDATION = transforms.Compose(
    [transforms.Resize(256), transforms.CenterCrop(224), WHOLE, transforms.Normalize(MEAN, STD)]
)


def folder_of(root, files, transform):
    (root / "class").mkdir(exist_ok=True)
    for name, contents in files.items():
        (root / "class" / name).write_bytes(contents)
    return ImageFolder(root, transform, is_valid_file=lambda path: True)


def check_each_file(dataset):
    loader = stoker.DataLoader(dataset, batch_size=1)
    assert loader.plan.native
    batches = iter(loader)
    for index, (path, _) in enumerate(dataset.samples):
        try:
            expected = dataset[index][0]
        except Exception as error:
            with pytest.raises(type(error), match=os.path.basename(path)) as raised:
                next(batches)
            assert raised.type is type(error)  # noqa: PT017
        else:
            assert_same(next(batches)[0][0], expected)


@pytest.mark.parametrize("transform", [WHOLE, VALIDATION], ids=["whole", "validation"])
def test_the_photographs(test_data, transform):
    dataset = ImageFolder(test_data / "photos", transform)
    assert all(native_size(open(path, "rb").read()) for path, _ in dataset.samples)  # noqa: SIM115
    check_each_file(dataset)


@pytest.mark.parametrize("transform", [WHOLE, CORNER, VALIDATION], ids=["whole", "corner", "validation"])
def test_the_odd_files(test_data, tmp_path, transform):
    shutil.copytree(test_data / "odd", tmp_path / "class", copy_function=shutil.copyfile)
    check_each_file(ImageFolder(tmp_path, transform, is_valid_file=lambda path: True))


def native_files():
    image = picture(67, 45)
    see_through = Image.merge("RGBA", (*image.split(), image.convert("L")))
    return {
        "jpeg.png": encoded(image),
        "progressive": encoded(image, progressive=True),
        "rgb-jpeg": encoded(image, keep_rgb=True),
        "png.jpg": encoded(image, "PNG"),
        **{f"png-{mode}": encoded(see_through.convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGBA")},
        "png-4-bit": encoded(image.quantize(16), "PNG", bits=4, transparency=3),
        "webp": encoded(image, "WEBP"),
        "webp-alpha": encoded(see_through, "WEBP"),
        "webp-lossless": encoded(see_through, "WEBP", lossless=True),
    }


def with_text_bomb(png):
    body = b"zTXtkey\0\0" + zlib.compress(bytes(2 << 20))
    return png[:33] + struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) + png[33:]


def test_formats_are_recognised_by_content(tmp_path):
    # Inside a fetch, a file of which Pillow might warn is left to it.
    left = {name for name, file in native_files().items() if native_size(file) != (67, 45)}
    assert left == {"png-P", "png-4-bit", "webp-alpha", "webp-lossless"}
    check_each_file(folder_of(tmp_path, native_files(), WHOLE))


@pytest.mark.parametrize("transform", [WHOLE, CORNER], ids=["whole", "corner"])
def test_files_that_go_to_pillow(tmp_path, transform):
    image = picture(67, 45)
    jpeg, progressive = encoded(image), encoded(image, progressive=True)
    files = {
        "bmp": encoded(image, "BMP"),
        "cmyk": encoded(image.convert("CMYK")),
        "16-bit": encoded(Image.fromarray(np.arange(3000, dtype=np.uint16).reshape(50, 60)), "PNG"),
        "apng": encoded(image, "PNG", save_all=True, append_images=[image.rotate(9)]),
        "animated-webp": encoded(image, "WEBP", save_all=True, append_images=[image.rotate(9)]),
        "scans-missing": progressive[: progressive.rindex(b"\xff\xda")] + b"\xff\xd9",
        "cut": jpeg[:-40],
        "cut-and-closed": jpeg[:-400] + b"\xff\xd9",
        "stray-marker": jpeg[:-30] + b"\xff\x55" + jpeg[-30:],
        "text-bomb": with_text_bomb(encoded(image, "PNG")),
        "empty": b"",
        "text": b"not an image",
    }
    check_each_file(folder_of(tmp_path, files, transform))


@given(st.sampled_from(sorted(native_files())), st.randoms(use_true_random=False), st.sampled_from([WHOLE, CORNER]))
def test_damaged_files(tmp_path_factory, name, chance, transform):
    whole = native_files()[name]
    files = {"cut": whole[: chance.randrange(len(whole))]}
    for number in range(6):
        damaged = bytearray(whole)
        # Not the quantisation tables: absurd ones overflow the IDCT, where libjpeg's own SIMD paths disagree.
        damaged[chance.randrange(180 if whole[0] == 0xFF else 0, len(whole))] ^= 1 << chance.randrange(8)
        files[str(number)] = bytes(damaged)
    check_each_file(folder_of(tmp_path_factory.mktemp("damaged"), files, transform))


def test_pillows_own_settings_hold(tmp_path, monkeypatch):
    dataset = folder_of(
        tmp_path, {"cut.jpg": encoded(picture(67, 45))[:-300], "whole.jpg": encoded(picture(67, 45))}, WHOLE
    )
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert len(list(stoker.DataLoader(dataset))) == 2
    check_each_file(dataset)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(Image.DecompressionBombError, match="whole"):
        list(stoker.DataLoader(dataset, sampler=[1]))


def test_awkward_file_names(tmp_path):
    names = ["猫 1.jpg", os.fsdecode(b"\xff\xfe.jpg"), "new\nline.jpg"]
    check_each_file(folder_of(tmp_path, dict.fromkeys(names, encoded(picture(20, 20))), WHOLE))


class OwnFolder(ImageFolder):
    pass


@pytest.fixture(params=[(ImageFolder, None), (OwnFolder, 0), (OwnFolder, 1)], ids=["native", "stock", "workers"])
def spoilt(request, tmp_path):
    """Makes a loader over 40 files, of which those at the given indices are not images."""
    kind, workers = request.param

    def make(bad, **options):
        dataset = kind(write_folder(tmp_path, 40, classes=40, size=(16, 16)), WHOLE)
        for index in bad:
            with open(dataset.samples[index][0], "wb") as file:
                file.write(b"junk")
        return stoker.DataLoader(dataset, num_workers=workers, **options)

    return make


def test_a_bad_file_raises_in_its_turn_and_the_iterator_goes_on(spoilt):
    batches = iter(spoilt([9], batch_size=4))
    assert [next(batches)[1].tolist() for _ in range(2)] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    with pytest.raises(UnidentifiedImageError, match=r"\.jpg"):
        next(batches)
    assert next(batches)[1].tolist() == [12, 13, 14, 15]


def test_skipping_keeps_batches_full_and_lists_the_files(spoilt):
    bad = [1, 4, 5, 6, 7, 39]
    loader = spoilt(bad, batch_size=4, on_error="skip")
    batches = list(loader)
    assert [len(labels) for _, labels in batches] == [4] * 10
    for image, label in zip(torch.cat([images for images, _ in batches]), torch.cat([labels for _, labels in batches])):
        assert_same(image, loader.dataset[label][0])
    assert loader.stats().skipped == [loader.dataset.samples[index][0] for index in bad]
    assert "UnidentifiedImageError" in loader.stats().skipped[0].reason


def test_skipping_the_very_first_sample(tmp_path):
    dataset = folder_of(tmp_path, {"a": b"junk", "b": b"junk", "c": encoded(picture(9, 9))}, WHOLE)
    assert_same([images[0] for images, _ in stoker.DataLoader(dataset, on_error="skip")], [dataset[2][0]] * 3)


def test_skipping_a_first_batch_of_one(spoilt):
    assert [int(label) for _, label in spoilt([0], on_error="skip")][:3] == [1, 1, 2]


def test_skipping_still_raises_for_a_missing_file(spoilt):
    loader = spoilt([], batch_size=4, on_error="skip")
    os.remove(loader.dataset.samples[5][0])
    with pytest.raises(FileNotFoundError, match=r"\.jpg"):
        list(loader)


def test_skipping_bears_ten_files(spoilt):
    loader = spoilt(range(1, 20, 2), batch_size=4, on_error="skip")
    assert (len(list(loader)), len(loader.stats().skipped)) == (10, 10)


def test_skipping_still_raises_for_a_flood(spoilt):
    with pytest.raises(UnidentifiedImageError, match="stops after 10"):
        list(spoilt(range(1, 40, 2), batch_size=4, on_error="skip"))


def test_a_file_that_goes_to_pillow_gets_the_same_draws(tmp_path):
    image = Image.open(io.BytesIO(encoded(picture(80, 60))))
    transform = transforms.Compose([transforms.RandomResizedCrop(24), transforms.RandomHorizontalFlip(), WHOLE])
    batches = []
    for kind in ("PNG", "BMP"):
        dataset = folder_of(tmp_path, {str(number): encoded(image, kind) for number in range(8)}, transform)
        torch.manual_seed(0)
        batches.append(list(stoker.DataLoader(dataset, batch_size=3)))
    assert_same(*batches)
