"""What the installed Pillow does, found by trying it."""

from __future__ import annotations

import functools
import io

import numpy as np
from PIL import Image

import stoker._engine._core as core
from stoker._engine.pixels import noise, plain_pipeline
from stoker._fetch.scope import suspended


def sample_jpeg(width: int, height: int) -> bytes:
    """Noise, with subsampled chroma, on which any difference in arithmetic shows."""
    file = io.BytesIO()
    Image.fromarray(noise(height, width, 3)).save(file, "JPEG", subsampling=2)
    return file.getvalue()


@functools.cache
def byte_pipeline(channels: int, interleaved: bool = True) -> core.Pipeline:
    """It writes a draft's pixels as `tobytes` does, or as planes."""
    return plain_pipeline([], pass_order() or core.PassOrder.WIDTH_FIRST, channels, interleaved)


@functools.cache
def pass_order() -> core.PassOrder | None:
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

    def agrees(
        order: core.PassOrder, before: tuple[int, int], after: tuple[int, int], resampling: Image.Resampling
    ) -> bool:
        step = core.resize(core.Size(*after), core.Filter[resampling.name], core.Arithmetic.PILLOW)
        pipeline, pixels, out = plain_pipeline([step], order), noise(*before[::-1], 3), noise(*after[::-1], 3)
        pipeline.run_on_pixels(pipeline.draw(before, 0), pixels, out)
        return bool(np.array_equal(out, np.asarray(Image.fromarray(pixels).resize(after, resampling))))

    with suspended():
        return next((order for order in core.PassOrder if all(agrees(order, *trial) for trial in trials)), None)
