"""The calls on pixels for which Stoker has a faster kernel.

Each takes the scope and OpenCV's own arguments, unchecked. A call that does not fit its signature goes to OpenCV.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Callable

import cv2
import numpy as np

import stoker._engine._core as core
from stoker._engine.pixels import Pixels
from stoker._fetch import trust
from stoker._fetch.scope import Scope
from stoker._libraries.opencv import build, trials
from stoker._libraries.opencv.build import DeclinedError, Found, Trial

# Below this, the Python round a kernel costs more than the kernel saves.
LEAST_PIXELS = 96 * 96
_MOST_SIDE = 1 << 14
# With as many cores to spare, OpenCV's own threads finish sooner than one kernel.
_THREADS_THAT_WIN = 4
# OpenCV is as fast where it reads only a few of a row's pixels.
_LEAST_ZOOM = 0.3
_TO_HSV, _FROM_HSV = (cv2.COLOR_RGB2HSV, cv2.COLOR_BGR2HSV), (cv2.COLOR_HSV2RGB, cv2.COLOR_HSV2BGR)
_BORDERS = range(cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT_101 + 1)
_NUMBERS = (int, float, np.float64)


def _channels_of(image: Pixels, scope: Scope, *extras: object) -> tuple[int, ...]:
    """What follows the height and the width in the shape of a result."""
    if type(image) is not np.ndarray or any(extras) or image.ndim not in (2, 3) or not image.size:
        raise DeclinedError
    if scope.threads >= _THREADS_THAT_WIN and cv2.getNumThreads() >= _THREADS_THAT_WIN:
        raise DeclinedError
    height, width, channels = (*image.shape, 1)[:3]
    if image.dtype != np.uint8 or channels not in (1, 3) or max(height, width) > _MOST_SIDE:
        is_large = height * width >= LEAST_PIXELS
        raise DeclinedError("only uint8 images of one or three channels are native" * is_large)
    if image.strides[1] != channels or (channels == 3 and image.strides[2] != 1):
        raise DeclinedError
    return (3,) if channels == 3 else ()


def _size_of(dsize: Sequence[int]) -> tuple[int, int]:
    if type(dsize) not in (tuple, list) or len(dsize) != 2:
        raise DeclinedError
    if not all(type(side) in (int, np.int64, np.int32) and 0 < side <= _MOST_SIDE for side in dsize):
        raise DeclinedError
    return int(dsize[0]), int(dsize[1])


def _output(
    trial: Trial[Found],
    shape: tuple[int, ...],
    src: Pixels,
    dst: Pixels | None,
    *case: Hashable,
    may_be_src: bool = False,
) -> tuple[Pixels, Found]:
    """Where to write, and the build's arithmetic for that case."""
    if shape[0] * shape[1] < LEAST_PIXELS:
        raise DeclinedError
    if dst is not None:
        fits = type(dst) is np.ndarray and dst.shape == shape and dst.dtype == np.uint8 and dst.flags.carray
        if not fits or (not (dst is src and may_be_src) and np.may_share_memory(src, dst)):
            raise DeclinedError
    found = build.arithmetic(trial, *case)
    # A replay has OpenCV write into `dst`, and needs `src` as it was.
    return np.empty(shape, np.uint8) if dst is None or trust.needs_replay(trial.kind) else dst, found


def resize(
    scope: Scope,
    /,
    src: Pixels,
    dsize: Sequence[int] | None,
    dst: Pixels | None = None,
    fx: float = 0,
    fy: float = 0,
    interpolation: int = cv2.INTER_LINEAR,
    *more: object,
    **others: object,
) -> Pixels:
    channels = _channels_of(src, scope, more, others)
    height, width = src.shape[:2]
    if type(interpolation) is not int or type(fx) not in _NUMBERS or type(fy) not in _NUMBERS:
        raise DeclinedError
    if dsize is None or (type(dsize) is tuple and [*map(type, dsize)] == [int, int] and dsize == (0, 0)):
        # At exactly a half OpenCV averages blocks, and treats an odd edge in another way.
        if not (0 < fx < _MOST_SIDE and 0 < fy < _MOST_SIDE) or (math.isclose(fx, 0.5) and (width % 2 or height % 2)):
            raise DeclinedError
        size, zoom = _size_of((round(width * fx), round(height * fy))), (fx, fy)
    else:
        size = _size_of(dsize)
        zoom = size[0] / width, size[1] / height
    if size == (width, height) or zoom == (0.5, 0.5) or zoom[0] < _LEAST_ZOOM:
        raise DeclinedError
    if interpolation not in (cv2.INTER_LINEAR, cv2.INTER_NEAREST):
        raise DeclinedError("only linear and nearest interpolation are native")
    out, _ = _output(trials.RESIZE, (size[1], size[0], *channels), src, dst)
    core.opencv_resize(src, zoom, interpolation == cv2.INTER_NEAREST, out)
    return out


def convert_colour(
    scope: Scope, /, src: Pixels, code: int, dst: Pixels | None = None, *more: object, **others: object
) -> Pixels:
    if type(code) is not int or code not in _TO_HSV + _FROM_HSV or not _channels_of(src, scope, more, others):
        raise DeclinedError
    out, arithmetic = _output(trials.HSV, src.shape, src, dst, may_be_src=True)
    if code in _TO_HSV:
        core.opencv_to_hsv(src, code == cv2.COLOR_BGR2HSV, out)
    else:
        core.opencv_from_hsv(src, code == cv2.COLOR_HSV2BGR, arithmetic, out)
    return out


def look_up(
    scope: Scope, /, src: Pixels, lut: Pixels, dst: Pixels | None = None, *more: object, **others: object
) -> Pixels:
    if type(lut) is not np.ndarray or lut.dtype != np.uint8 or not lut.flags.c_contiguous:
        raise DeclinedError
    channels = _channels_of(src, scope, more, others)
    if lut.shape not in ((256,), (1, 256), (256, 1), (1, 256, *channels), (256, 1, *channels)):
        raise DeclinedError
    out, _ = _output(trials.LOOK_UP, (*src.shape[:2], *channels), src, dst, may_be_src=True)
    core.opencv_look_up(src, lut.reshape(256, -1), out)
    return out


def _fill_of(value: float | Sequence[float]) -> list[int]:
    levels = [value] if isinstance(value, (int, float)) else value
    if type(levels) not in (tuple, list) or not 0 < len(levels) <= 4:
        raise DeclinedError
    if not all(type(level) in _NUMBERS and 0 <= level <= 255 and level == int(level) for level in levels):
        raise DeclinedError
    return [*map(int, levels), 0, 0][:3]


def warp_affine(
    scope: Scope,
    /,
    src: Pixels,
    M: trials.Matrix,
    dsize: Sequence[int],
    dst: Pixels | None = None,
    flags: int = cv2.INTER_LINEAR,
    borderMode: int = cv2.BORDER_CONSTANT,
    borderValue: float | Sequence[float] = 0,
    *more: object,
    **others: object,
) -> Pixels:
    channels, (width, height) = _channels_of(src, scope, more, others), _size_of(dsize)
    if type(M) is not np.ndarray or M.shape != (2, 3) or M.dtype not in (np.float32, np.float64):
        raise DeclinedError
    if type(flags) is not int or type(borderMode) is not int or min(*src.shape[:2], width, height) < 8:
        raise DeclinedError
    if flags & ~cv2.WARP_INVERSE_MAP != cv2.INTER_LINEAR or borderMode not in _BORDERS:
        raise DeclinedError("only linear interpolation, with a border that is not transparent, is native")
    terms, fill = M.ravel().tolist() if flags & cv2.WARP_INVERSE_MAP else trials.inverse(M), _fill_of(borderValue)
    case = channels, borderMode, trials.is_along_axes(terms, borderMode)
    out, coordinates = _output(trials.WARP, (height, width, *channels), src, dst, *case)
    if coordinates == core.Coordinates.FIXED and borderMode != cv2.BORDER_CONSTANT:
        raise DeclinedError  # OpenCV 4 is as fast.
    if not trials.warp(src, terms, coordinates, borderMode, fill, out):
        raise DeclinedError("a coordinate is too large, or too close to where OpenCV's rounding is unknown")
    return out


# By the name of OpenCV's function.
STAND_INS: dict[str, Callable[..., Pixels]] = {
    "resize": resize,
    "cvtColor": convert_colour,
    "LUT": look_up,
    "warpAffine": warp_affine,
}
