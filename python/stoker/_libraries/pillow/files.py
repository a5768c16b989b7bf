"""Pillow as the decoder of last resort."""

from __future__ import annotations

import errno
import os
from typing import Union

import numpy as np
from PIL import Image, UnidentifiedImageError

from stoker._engine.pixels import Pixels as Pixels
from stoker._fetch.shard_parts import DamagedShardError, Part, PartFile
from stoker._libraries.pillow.verdicts import is_out_of_memory, why_clipped

Path = Union[str, bytes, "os.PathLike[str]"]


def pixels_of(image: Image.Image) -> Pixels:
    """An RGB or L image as (height, width, channels)."""
    return np.atleast_3d(np.asarray(image))


def max_pixels() -> int | None:
    """The size over which Pillow warns of a file, or refuses it."""
    return None if Image.MAX_IMAGE_PIXELS is None else int(min(Image.MAX_IMAGE_PIXELS, 1 << 62))


def is_undecodable(error: BaseException) -> bool:
    """Whether an error from opening an image is about the file's contents, rather than about reaching them."""
    # EINVAL comes from seeking to an offset that a damaged header gave.
    return not is_out_of_memory(error) and (not isinstance(error, OSError) or error.errno in (None, errno.EINVAL))


def decode(path: Path) -> Pixels:
    return pixels_of(load(path))


def load(path: Path) -> Image.Image:
    """What torchvision's loader gives, also for a part of a shard. An error has Pillow's type, and names the file."""
    return _load(path, may_clip=True)


def load_unclipped(path: Path) -> Image.Image:
    """The same, but it refuses an image whose values 8 bits cannot hold. It is the default of Stoker's datasets."""
    return _load(path, may_clip=False)


def _load(path: Path, may_clip: bool) -> Image.Image:
    try:
        with PartFile(path) if isinstance(path, Part) else open(path, "rb") as file:
            image = Image.open(file)
            clipped = "" if may_clip else why_clipped(image)
            if not clipped:
                return image.convert("RGB")
    except DamagedShardError:
        raise
    except Exception as error:
        if isinstance(error, UnidentifiedImageError):
            error.args = (f"cannot identify image file {os.fsdecode(path)!r}",)
        elif isinstance(error, OSError) and error.errno is not None:
            error.filename = error.filename or os.fspath(path)
        elif isinstance(path, (str, bytes, os.PathLike)):
            error.args = (f"{error} in {os.fsdecode(path)!r}",)
        raise
    raise ValueError(
        f"cannot load {os.fsdecode(path)!r}: {clipped}. Pass the dataset a `loader` that scales them, such as "
        "loader=lambda path: Image.fromarray(np.uint8(np.asarray(Image.open(path), float) / LARGEST * 255))"
        ".convert('RGB'), with the largest possible value for LARGEST"
    )
