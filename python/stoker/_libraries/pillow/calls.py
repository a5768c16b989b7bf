"""The calls on Pillow's core that can be recorded, each as the engine's operations, and with its made-up cases.

A function here takes the call's arguments unchecked. It raises TypeError, ValueError or LookupError for odd ones, which
Pillow then accepts or refuses in its own words.
"""

from __future__ import annotations

import array
import functools
import math
import operator
from collections.abc import Sequence
from operator import methodcaller

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import stoker._engine._core as core
from stoker._libraries.pillow.chain import CHANNELS, MASK_BYTES
from stoker._libraries.pillow.classes import Box, Colour, Size
from stoker._libraries.pillow.recording import Call, Case, Source, Step, UnrecordableError

_MAX_SIDE = 1 << 16
_MAX_PIXELS = 1 << 26
_FILTERS = {each.value: core.Filter[each.name] for each in Image.Resampling if each.name in core.Filter.__members__}
_MAX_BLUR = 16
_COEFFICIENTS: dict[int, int] = {Image.Transform.AFFINE: 6, Image.Transform.PERSPECTIVE: 8}
SMOOTH = core.smooth_op()
# By their size, divisor, offset and weights.
_KERNELS = [
    (((3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1)), SMOOTH),
    (((5, 5), 16, 0, (*[1] * 5, *[1, 0, 0, 0, 1] * 3, *[1] * 5)), core.ring_blur_op()),
]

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


def is_size(size: Sequence[int]) -> bool:
    width, height = size
    plain = type(width) is int and type(height) is int
    return plain and 0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE and width * height <= _MAX_PIXELS


def _size(width: int, height: int) -> Size:
    size = operator.index(width), operator.index(height)
    if not is_size(size):
        raise ValueError(size)
    return size


def _window(image: Source, left: int, top: int, size: Size, colour: Colour | None) -> Step:
    """The part of the image at that corner, with `colour` wherever the image is not."""
    right, bottom = left + size[0] - image.size[0], top + size[1] - image.size[1]
    if max(abs(left), abs(top)) > _MAX_SIDE:
        raise ValueError(left, top)
    if left >= 0 and top >= 0 and right <= 0 and bottom <= 0:
        return Step([core.crop_op(core.Rect(left, top, *size))], size)
    return Step([core.pad_op(core.Margins(-left, -top, right, bottom), core.PadMode.CONSTANT, _levels(colour))], size)


def _levels(colour: Colour | None) -> tuple[int, ...]:
    return colour if isinstance(colour, tuple) else (colour or 0,) * 3


@Call("Image.crop", [methodcaller("crop", box) for box in ((3, 2, 20, 9), (-2, 5, 44, 30))], ["crop"], takes_masks=True)
def crop(image: Source, box: Box) -> Step:
    left, top, right, bottom = map(operator.index, box)
    return _window(image, left, top, _size(right - left, bottom - top), 0)


@Call(
    "Image.paste",
    [lambda image: ImageOps.expand(image, (1, 2, 3, 4), "teal")],
    ["paste"],
    takes_real=True,
    is_method=False,
)
def paste(image: Source, canvas: Source, box: Box) -> Step:
    left, top, right, bottom = map(operator.index, box)
    if type(box) is not tuple or (right - left, bottom - top) != image.size:
        raise ValueError(box)
    return _window(image, -left, -top, canvas.size, canvas.colour)


@Call(
    "Image.resize",
    [
        *(methodcaller("resize", (13 + way * 5, 9), way) for way in Image.Resampling),
        lambda image: image.resize((17, 31), Image.Resampling.BICUBIC, (1.5, 2, 30.25, 20)),
        lambda image: (
            image.convert("L").convert("P").resize((51, 7), box=(3, 1, 33, 20)).crop((-1, 2, 9, 9)).convert("RGB")
        ),
        lambda image: image.convert("1").resize((190, 31)).convert("L"),
        lambda image: image.convert("I").resize((190, 31), Image.Resampling.NEAREST),
    ],
    ["resize"],
    takes_masks=True,
    takes_real=True,
)
def resize(image: Source, size: Size, resample: int, box: tuple[float, ...]) -> Step:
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


@Call("Image.reduce", [methodcaller("reduce", factor) for factor in (2, 3, (7, 5))], ["reduce"], takes_real=True)
def reduce(image: Source, factors: Size, box: Box) -> Step:
    across, down = _size(*factors)
    left, top, right, bottom = map(operator.index, box)
    if across * down > _MAX_SIDE or not (0 <= left < right <= image.size[0] and 0 <= top < bottom <= image.size[1]):
        raise ValueError(box)
    ops = [core.crop_op(core.Rect(left, top, right - left, bottom - top)), core.reduce_op(core.Size(across, down))]
    return Step(ops, (math.ceil((right - left) / across), math.ceil((bottom - top) / down)), is_costly=True)


@Call("Image.getchannel", [lambda image: image.split()[2]], ["split", "getchannel"])
def getband(image: Source, band: int) -> Step:
    if not 0 <= operator.index(band) < image.bands:
        raise ValueError(band)
    return Step([core.pick_channels_op(1, (band,) * 3)], mode="L")


@Call("Image.merge", [lambda image: Image.merge("RGB", image.split()[::-1])], is_method=False)
def merge(order: list[int]) -> Step:
    return Step([core.pick_channels_op(3, order)], mode="RGB")


def _blur(radii: float | tuple[float, float], gaussian: bool) -> Step:
    across, down = radii if isinstance(radii, tuple) else (radii, radii)
    if not all(isinstance(each, (int, float)) and each >= 0 for each in (across, down)):
        raise ValueError(radii)
    if max(across, down) > _MAX_BLUR:
        raise UnrecordableError("so wide a blur is quicker in Pillow")
    return Step([core.blur_op(float(across), float(down), gaussian)], is_costly=True)


@Call(
    "ImageFilter.GaussianBlur",
    [methodcaller("filter", ImageFilter.GaussianBlur(radius)) for radius in (0.4, 2.7)],
    filters=[ImageFilter.GaussianBlur],
)
def gaussian_blur(image: Source, radii: float | tuple[float, float]) -> Step:
    return _blur(radii, gaussian=True)


@Call("ImageFilter.BoxBlur", [methodcaller("filter", ImageFilter.BoxBlur(1.3))], filters=[ImageFilter.BoxBlur])
def box_blur(image: Source, radii: float | tuple[float, float]) -> Step:
    return _blur(radii, gaussian=False)


@Call(
    "Image.transpose",
    [lambda image: functools.reduce(Image.Image.transpose, Image.Transpose, image)],
    ["transpose"],
    takes_masks=True,
)
def transpose(image: Source, method: int) -> Step:
    ops = _TURNS[operator.index(method)]
    return Step(ops, image.size[::-1] if ops[0] is _SWAP else None)


@Call("Image.convert", [lambda image: image.convert("L").convert("RGB")], ["convert"], is_method=False)
def convert(image: Source, mode: str, dither: int = 0) -> Step:
    if mode not in CHANNELS:
        raise UnrecordableError(f"mode {mode} is not native")
    operator.index(dither)
    return Step([core.grey_op(CHANNELS[mode])], mode=mode)


@Call("Image.point", [ImageOps.autocontrast, lambda image: image.point(lambda level: 3 * level - 90)], ["point"])
def point(image: Source, table: list[int], mode: str | None) -> Step:
    if mode not in (None, image.mode):
        raise UnrecordableError(f"mode {mode} is not native")
    if type(table) is not list or len(table) != 256 * image.bands:
        raise ValueError(table)
    if min(table) < 0 or max(table) > 255:
        table = [min(max(level, 0), 255) for level in table]
    return Step([core.map_levels_op([table[at % len(table) :][:256] for at in (0, 256, 512)])])


@Call(
    "Image.filter",
    [methodcaller("filter", each) for each in (ImageFilter.SMOOTH, ImageFilter.BLUR)],
    filters=[ImageFilter.SMOOTH, ImageFilter.BLUR],
)
def filter(image: Source, *kernel: object) -> Step:
    ops = [op for known, op in _KERNELS if kernel == known]
    if not ops:
        raise UnrecordableError("this filter is not native")
    return Step(ops, is_costly=True)


@Call(
    "Image.blend",
    [
        lambda image: ImageEnhance.Brightness(image).enhance(1.37),
        lambda image: ImageEnhance.Contrast(image).enhance(0.61),
        lambda image: ImageEnhance.Color(image).enhance(1.83),
        lambda image: ImageEnhance.Sharpness(image).enhance(0.3),
    ],
    ["blend"],
    is_method=False,
)
def enhance(quality: core.Quality, factor: float, level: int) -> Step:
    if not isinstance(factor, (int, float)) or not abs(factor) < 1e6:
        raise ValueError(factor)
    return Step([core.enhance_op(quality, float(factor), level)], is_costly=True)


def _affine(resample: int, expand: bool = False, fill: str | None = None) -> Case:
    return lambda image: image.rotate(33, Image.Resampling(resample), expand, fillcolor=fill)


def _perspective(resample: int) -> Case:
    coefficients = 1.1, 0.2, -3, -0.1, 0.9, 2, 0.004, -0.007
    return lambda image: image.transform((37, 29), Image.Transform.PERSPECTIVE, coefficients, resample)


@Call(
    "Image.transform",
    [_affine(0, fill="red"), _affine(2, expand=True), _affine(3), *map(_perspective, (0, 2))],
    ["__transformer"],
    takes_real=True,
    is_method=False,
)
def transform(canvas: Source, box: Box, method: int, data: tuple[float, ...], resample: int, blackens: bool) -> Step:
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
