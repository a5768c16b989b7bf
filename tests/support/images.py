"""Images that the tests make for themselves, and comparisons of batches."""

import io
import random

import numpy as np
import torch
from PIL import Image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def picture(width, height, seed=0):
    """Smooth colour with noise and hard edges, so that every filter and rounding shows."""
    generator = np.random.default_rng(seed)
    coarse = generator.integers(0, 256, (height // 7 + 2, width // 7 + 2, 3), dtype=np.uint8)
    pixels = np.asarray(Image.fromarray(coarse).resize((width, height), Image.BICUBIC)).astype(int)
    pixels += generator.integers(-20, 21, pixels.shape)
    pixels[height // 3 : height // 3 + 2] = 255 * generator.integers(0, 2, 3)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def encoded(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pillow_image(file):
    return Image.open(io.BytesIO(file)).convert("RGB")


def write_folder(root, count=24, classes=3, size=None):
    for number in range(count):
        folder = root / f"class{number % classes}"
        folder.mkdir(parents=True, exist_ok=True)
        width, height = size or (60 + 7 * (number % 9), 50 + 11 * (number % 7))
        picture(width, height, number).save(folder / f"{number:03}.jpg", subsampling=number % 3)
    return root


def seed_everything(seed):
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def next_draws():
    """Equal between two runs only if they consumed the global generators alike."""
    return torch.rand(1).item(), random.random(), np.random.rand()


def assert_same(ours, theirs):
    """Same structure, types, dtypes and bits."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert torch.equal(ours, theirs), f"{(ours != theirs).sum()} of {ours.numel()} values differ"
    elif isinstance(theirs, Image.Image):
        assert (ours.mode, ours.size, ours.tobytes()) == (theirs.mode, theirs.size, theirs.tobytes())
    elif isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, (list, tuple)):
        assert len(ours) == len(theirs)
        for our_item, their_item in zip(ours, theirs):
            assert_same(our_item, their_item)
    else:
        assert ours == theirs
