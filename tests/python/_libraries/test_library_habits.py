"""Things that are done with Pillow and torchvision give the same inside a fetch, with older releases too."""

import copy
import io
import pickle
import warnings

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from torchvision import transforms
from torchvision.transforms._presets import ImageClassification

from stoker._fetch import trust
from stoker._fetch.scope import Scope


def _jpeg():
    file = io.BytesIO()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)).save(file, "JPEG", exif=exif)
    return file.getvalue()


JPEG = _jpeg()


def described(value):
    if isinstance(value, Image.Image):
        return type(value), value.mode, value.size, value.info, value.readonly, value.tobytes()
    if isinstance(value, (list, tuple)):
        return [described(each) for each in value]
    return (value.strides, value.tolist()) if isinstance(value, np.ndarray) else value


def outcome(habit):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = described(habit(Image.open(io.BytesIO(JPEG))))
        except Exception as error:
            result = error
    return result, [str(each.message) for each in caught]


def counts_of_the_same(habit, raises=False):
    """Several times over, since the first uses of a call are replayed through Pillow."""
    theirs, their_warnings = outcome(habit)
    assert isinstance(theirs, Exception) == raises, theirs
    for _ in range(4):
        with Scope() as scope:
            ours, our_warnings = outcome(habit)
        assert repr(ours) == repr(theirs) if raises else ours == theirs
        assert our_warnings == their_warnings
    return scope.counts


def thumbnail(image):
    image = image.convert("RGB")
    image.thumbnail((30, 30), reducing_gap=None)
    return image


def drawn_on(image):
    image = image.crop((1, 2, 40, 30))
    before = image.copy()
    ImageDraw.Draw(image).line((0, 0, 20, 20), "red")
    return before, image


def written_to(image):
    image = image.transpose(0)
    image.load()[1, 1] = (1, 2, 3)
    return image


def closed_early(image):
    with image:
        result = image.convert("RGB").crop((0, 0, 9, 9))
    image.close()
    return result


CHAINS = {
    "recipe": (lambda image: image.convert("RGB").crop((3, 4, 50, 40)).resize((20, 20), 2).transpose(0), "resize"),
    "array": (lambda image: np.array(image.resize((21, 17))), "resize"),
    "grey": (lambda image: image.convert("L"), "convert"),
    "upright": (ImageOps.exif_transpose, "transpose"),
    "thumbnail": (thumbnail, "resize"),
    "rotated": (lambda image: image.rotate(20, 2, fillcolor=(1, 2, 3)), "transform"),
    "padded": (lambda image: ImageOps.expand(image, 3, "blue"), "paste"),
    "solarized": (ImageOps.solarize, "point"),
    "smoothed": (lambda image: image.filter(ImageFilter.SMOOTH), "filter"),
    "brighter": (lambda image: ImageEnhance.Brightness(image.convert("RGB")).enhance(1.2), "blend"),
    "contrast": (lambda image: ImageEnhance.Contrast(image.convert("RGB")).enhance(0.7), "blend"),
    "pickled": (lambda image: pickle.loads(pickle.dumps(image.crop((0, 0, 9, 9)))), "crop"),
    "copied": (lambda image: copy.deepcopy(image.crop((0, 0, 9, 9))), "crop"),
    "split": (lambda image: image.transpose(1).split(), "transpose"),
    "merged": (lambda image: Image.merge("RGB", image.split()[::-1]), "merge"),
    "reduced": (lambda image: image.resize((9, 7), 3, reducing_gap=2), "reduce"),
    "fitted": (lambda image: ImageOps.fit(image, (20, 20), 1), "resize"),
    "drawn on": (drawn_on, "crop"),
    "written to": (written_to, "transpose"),
    "closed early": (closed_early, "crop"),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_runs_natively_and_gives_pillows_result(name):
    habit, call = CHAINS[name]
    counts = counts_of_the_same(habit)
    assert {"Image.load", f"Image.{call}"} <= counts.native.keys(), counts.lines()


@pytest.mark.parametrize(
    "use",
    [
        Image.Image.load,
        Image.Image.tobytes,
        lambda image: image.resize((5, 5)),
        lambda image: image.filter(ImageFilter.SMOOTH),
    ],
)
def test_a_closed_image_raises_pillows_error(use):
    def habit(image):
        image = image.crop((0, 0, 9, 9))
        image.close()
        return use(image)

    counts_of_the_same(habit, raises=True)


@pytest.mark.parametrize("mask", [lambda image: Image.new("L", image.size, 255), lambda image: image.convert("L")])
def test_real_pixels_are_counted_under_a_pending_mask(mask):
    counts_of_the_same(
        lambda image: Image.linear_gradient("L").crop((0, 0, *image.size)).convert("RGBA").histogram(mask(image))
    )


@pytest.mark.parametrize("call", [Image.Image.resize, Image.Image.reduce])
def test_an_argument_may_be_changed_after_the_call(call, monkeypatch):
    def habit(image):
        sides = [4, 3]
        result = call(image, sides)
        sides[0] = 8
        return result

    monkeypatch.setattr(trust, "_replays", {})
    assert not counts_of_the_same(habit).fallbacks


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
@pytest.mark.parametrize(
    "transform", [transforms.Normalize([0.4] * 3, [0.2] * 3), ImageClassification(crop_size=4, resize_size=6)]
)
def test_a_patched_transform_can_be_scripted(transform):
    image = torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(0))
    with Scope():
        scripted = torch.jit.script(transform)
    assert torch.equal(scripted(image), transform(image))
