"""What the installed Pillow does, found by trying it."""

from __future__ import annotations

import functools
import io
from typing import Any

import numpy as np
from PIL import Image

import stoker._engine._core as core
from stoker._libraries.pillow.files import Pixels

_IDENTITY_TABLE = bytes(range(256)) * 3


def _noise(width: int, height: int) -> Pixels:
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


def sample_jpeg(width: int, height: int) -> bytes:
    """Noise, with subsampled chroma, on which any difference in arithmetic shows."""
    file = io.BytesIO()
    Image.fromarray(_noise(width, height)).save(file, "JPEG", subsampling=2)
    return file.getvalue()


def _plain_pipeline(steps: list[Any], pass_order: Any) -> Any:
    return core.Pipeline(steps, 3, pass_order, None, _IDENTITY_TABLE, 1, channels_last=True)


@functools.cache
def pass_order() -> Any:
    """The rule by which this Pillow orders a resize's two passes, or None if it resizes in no known way.

    Found by trial, not from the version: the rule has changed twice, and forks such as Pillow-SIMD round differently.
    """
    trials = [
        ((24, 20), (9, 14), Image.Resampling.BILINEAR),
        ((20, 40), (17, 12), Image.Resampling.BICUBIC),
        ((30, 41), (20, 20), Image.Resampling.BILINEAR),
        ((30, 40), (20, 20), Image.Resampling.BILINEAR),
        ((3, 310), (5, 40), Image.Resampling.BILINEAR),
        ((11, 9), (30, 23), Image.Resampling.BICUBIC),
    ]

    def agrees(order: Any, before: tuple[int, int], after: tuple[int, int], resampling: Image.Resampling) -> bool:
        step = core.resize(core.Size(*after), core.Filter[resampling.name], core.Arithmetic.PILLOW)
        pipeline, pixels, out = _plain_pipeline([step], order), _noise(*before), _noise(*after)
        pipeline.run_on_pixels(pipeline.draw(before, 0), pixels, out)
        return bool(np.array_equal(out, np.asarray(Image.fromarray(pixels).resize(after, resampling))))

    return next((order for order in core.PassOrder if all(agrees(order, *trial) for trial in trials)), None)


@functools.cache
def decodes_jpeg_alike() -> bool:
    """False where Pillow was built on a libjpeg with other arithmetic, such as IJG's release 9."""
    size = 40, 24
    try:
        file = sample_jpeg(*size)
    except (OSError, KeyError):
        return False
    pipeline, out = _plain_pipeline([], core.PassOrder.WIDTH_FIRST), _noise(*size)
    decoded = pipeline.run_on_file(pipeline.draw(size, 0), file, out)
    return bool(decoded and np.array_equal(out, np.asarray(Image.open(io.BytesIO(file)))))
