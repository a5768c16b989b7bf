"""The calls on Pillow's core that can be recorded, each as the engine's operations.

A function here takes the call's arguments. It raises TypeError, ValueError or LookupError for odd ones, which Pillow
then accepts or refuses in its own words.
"""

from __future__ import annotations

import array
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

import stoker._engine._core as core
from stoker._libraries.pillow.chain import CHANNELS, MASK_BYTES, Size

if TYPE_CHECKING:
    from stoker._libraries.pillow.pending import PendingCore

_MAX_SIDE = 1 << 16
_MAX_PIXELS = 1 << 26
_FILTERS = {each.value: core.Filter[each.name] for each in Image.Resampling if each.name in core.Filter.__members__}
_MAX_BLUR = 16
_COEFFICIENTS = {Image.Transform.AFFINE: 6, Image.Transform.PERSPECTIVE: 8}
_SMOOTH = ((3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1))

_MIRROR, _FLIP, _SWAP = core.flip_op(True), core.flip_op(False), core.transpose_op()
# By the values of `Image.Transpose`.
_TURNS = {
    0: (_MIRROR,),
    1: (_FLIP,),
    2: (_SWAP, _FLIP),
    3: (_MIRROR, _FLIP),
    4: (_SWAP, _MIRROR),
    5: (_SWAP,),
    6: (_SWAP, _MIRROR, _FLIP),
}


class UnrecordableError(Exception):
    """The message says why. It is empty where nothing is lost, and so nothing is counted."""


class Step(NamedTuple):
    ops: Sequence[core.Op]
    size: Size | None = None  # If it changes.
    mode: str | None = None
    is_costly: bool = False  # Worth keeping, rather than doing twice.


def is_size(size: Sequence[Any]) -> bool:
    width, height = size
    plain = type(width) is int and type(height) is int
    return plain and 0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE and width * height <= _MAX_PIXELS


def _size(width: Any, height: Any) -> Size:
    size = operator.index(width), operator.index(height)
    if not is_size(size):
        raise ValueError(size)
    return size


def _window(image: PendingCore, left: int, top: int, size: Size, colour: Any) -> Step:
    """The part of the image at that corner, with `colour` wherever the image is not."""
    right, bottom = left + size[0] - image.size[0], top + size[1] - image.size[1]
    if max(abs(left), abs(top)) > _MAX_SIDE:
        raise ValueError(left, top)
    if left >= 0 and top >= 0 and right <= 0 and bottom <= 0:
        return Step([core.crop_op(core.Rect(left, top, *size))], size)
    return Step([core.pad_op(core.Margins(-left, -top, right, bottom), core.PadMode.CONSTANT, _levels(colour))], size)


def _levels(colour: Any) -> tuple[int, ...]:
    return colour if isinstance(colour, tuple) else (colour,) * 3


def crop(image: PendingCore, box: Any) -> Step:
    left, top, right, bottom = map(operator.index, box)
    return _window(image, left, top, _size(right - left, bottom - top), 0)


def paste(image: PendingCore, canvas: PendingCore, box: Any) -> Step:
    left, top, right, bottom = map(operator.index, box)
    if type(box) is not tuple or (right - left, bottom - top) != image.size:
        raise ValueError(box)
    return _window(image, -left, -top, canvas.size, canvas.colour)


def resize(image: PendingCore, size: Any, resample: Any, box: Any) -> Step:
    if operator.index(resample) not in _FILTERS:
        raise UnrecordableError("this filter is not native")
    if image.mode in MASK_BYTES and resample != Image.Resampling.NEAREST:
        raise UnrecordableError(f"mode {image.mode} is native only with the nearest filter")
    if type(box) is not tuple or not all(type(side) in (int, float) for side in box):
        raise TypeError(box)
    (left, top, right, bottom), size = array.array("f", box), _size(*size)
    if not (0 <= left < right <= image.size[0] and 0 <= top < bottom <= image.size[1]):
        raise ValueError(box)
    pixels_read = size[0] * size[1] if resample == Image.Resampling.NEAREST else (right - left) * (bottom - top)
    if image.node is None and 4 * pixels_read < image.size[0] * image.size[1]:
        raise UnrecordableError("")  # A real image would have to be copied whole.
    if left % 1 == top % 1 == 0 and (right - left, bottom - top) == size:
        return _window(image, int(left), int(top), size, 0)
    op = core.resize_op(core.Size(*size), _FILTERS[resample], core.Arithmetic.PILLOW, (left, top, right, bottom))
    return Step([op], size, is_costly=True)


def reduce(image: PendingCore, factors: Any, box: Any) -> Step:
    across, down = _size(*factors)
    left, top, right, bottom = map(operator.index, box)
    if across * down > _MAX_SIDE or not (0 <= left < right <= image.size[0] and 0 <= top < bottom <= image.size[1]):
        raise ValueError(box)
    ops = [core.crop_op(core.Rect(left, top, right - left, bottom - top)), core.reduce_op(core.Size(across, down))]
    return Step(ops, (math.ceil((right - left) / across), math.ceil((bottom - top) / down)), is_costly=True)


def getband(image: PendingCore, band: Any) -> Step:
    if not 0 <= operator.index(band) < image.bands:
        raise ValueError(band)
    return Step([core.pick_channels_op(1, (band,) * 3)], mode="L")


def _blur(radii: Any, gaussian: bool) -> Step:
    across, down = radii if type(radii) is tuple else (radii, radii)
    if not all(isinstance(each, (int, float)) and each >= 0 for each in (across, down)):
        raise ValueError(radii)
    if max(across, down) > _MAX_BLUR:
        raise UnrecordableError("so wide a blur is quicker in Pillow")
    return Step([core.blur_op(float(across), float(down), gaussian)], is_costly=True)


def gaussian_blur(image: PendingCore, radii: Any) -> Step:
    return _blur(radii, gaussian=True)


def box_blur(image: PendingCore, radii: Any) -> Step:
    return _blur(radii, gaussian=False)


def transpose(image: PendingCore, method: Any) -> Step:
    ops = _TURNS[operator.index(method)]
    return Step(ops, image.size[::-1] if ops[0] is _SWAP else None)


def convert(image: PendingCore, mode: Any, dither: Any = 0) -> Step:
    if mode not in CHANNELS:
        raise UnrecordableError(f"mode {mode} is not native")
    operator.index(dither)
    return Step([core.grey_op(CHANNELS[mode])], mode=mode)


def point(image: PendingCore, table: Any, mode: Any) -> Step:
    if mode not in (None, image.mode):
        raise UnrecordableError(f"mode {mode} is not native")
    if type(table) is not list or len(table) != 256 * image.bands:
        raise ValueError(table)
    if min(table) < 0 or max(table) > 255:
        table = [min(max(level, 0), 255) for level in table]
    return Step([core.map_levels_op([table[at % len(table) :][:256] for at in (0, 256, 512)])])


def filter(image: PendingCore, *kernel: Any) -> Step:
    if kernel != _SMOOTH:
        raise UnrecordableError("this filter is not native")
    return Step([core.smooth_op()], is_costly=True)


def enhance(quality: core.Quality, factor: Any, level: int) -> Step:
    if not isinstance(factor, (int, float)) or not abs(factor) < 1e6:
        raise ValueError(factor)
    return Step([core.enhance_op(quality, float(factor), level)], is_costly=True)


def transform(canvas: PendingCore, box: Any, method: Any, data: Any, resample: Any, blackens: Any) -> Step:
    if method not in _COEFFICIENTS or box != (0, 0, *canvas.size):
        raise UnrecordableError("only affine and perspective transforms are native")
    if type(data) is not tuple or resample not in (0, 2, 3) or not all(math.fabs(each) < 1e9 for each in data):
        raise ValueError(data)
    if len(data) != _COEFFICIENTS[method]:
        raise ValueError(data)
    matrix, tilt = [float(each) for each in data[:6]], [float(each) for each in data[6:]]
    if tilt and 1 + sum(min(slope * side, 0) for slope, side in zip(tilt, canvas.size)) < 1e-3:
        raise UnrecordableError("the horizon crosses the image")
    fill = _levels(0 if blackens else canvas.colour)
    op = core.warp_op(matrix, _FILTERS[operator.index(resample)], fill, core.Size(*canvas.size), tilt or None)
    return Step([op], canvas.size, is_costly=True)
