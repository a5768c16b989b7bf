"""For each transform that Stoker records, the operations that its drawn parameters stand for.

A rule raises DeclinedError where the library would raise, or does something else. It may have changed the chain first.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Callable, TypeVar

import cv2
import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker._engine.pixels import Pixels
from stoker._libraries.albumentations.chain import Chain
from stoker._libraries.opencv import build, trials
from stoker._libraries.opencv.build import DeclinedError

if TYPE_CHECKING:
    from albumentations import BasicTransform

Params = dict[str, Any]
# It is given the transform, its parameters, and whether the array is a mask.
Rule = Callable[[Chain, "BasicTransform", Params, bool], None]
Level = TypeVar("Level", bound=np.generic)

_GEOMETRY = sys.modules["albumentations.augmentations.geometric.functional"]
_MOST_SIDE = 1 << 13
_PLANAR, _MIRROR, _UPSIDE_DOWN = core.planar_op(), core.flip_op(True), core.flip_op(False)
_PAD_MODES = {
    cv2.BORDER_CONSTANT: core.PadMode.CONSTANT,
    cv2.BORDER_REPLICATE: core.PadMode.EDGE,
    cv2.BORDER_REFLECT: core.PadMode.SYMMETRIC,
    cv2.BORDER_REFLECT_101: core.PadMode.REFLECT,
}
_LEVELS = np.arange(256, dtype=np.int16)
_SIDES = ("pad_left", "pad_top", "pad_right", "pad_bottom")


def _whole_numbers(values: Sequence[int], least: int) -> list[int]:
    if not all(type(value) in (int, np.int64) and least <= value <= _MOST_SIDE for value in values):
        raise DeclinedError("a size is not a whole number, or is too large")
    return [int(value) for value in values]


def _crop(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    if params.get("pad_params") is not None:
        _pad(chain, transform, params["pad_params"], is_mask)
    left, top, right, bottom = _whole_numbers(params["crop_coords"], 0)
    if not (left < right <= chain.width and top < bottom <= chain.height):
        raise DeclinedError("the crop is not inside the image")
    chain.width, chain.height = right - left, bottom - top
    chain.ops.append(core.crop_op(core.Rect(left, top, chain.width, chain.height)))


def _pad(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    left, top, right, bottom = _whole_numbers([params[side] for side in _SIDES], 0)
    mode, value = transform.border_mode, transform.fill_mask if is_mask else transform.fill
    if mode not in _PAD_MODES:
        raise DeclinedError("its border mode is not native")
    try:
        fill = _GEOMETRY.pad_with_params(_ramp(chain.depth)[:, :1], 1, 0, 0, 0, border_mode=mode, value=value)[0, 0]
    except cv2.error:
        raise DeclinedError("OpenCV refuses its fill") from None
    if left or top or right or bottom:
        chain.width, chain.height = _whole_numbers([chain.width + left + right, chain.height + top + bottom], 1)
        margins = core.Margins(left, top, right, bottom)
        chain.ops += [_PLANAR, core.pad_op(margins, _PAD_MODES[mode], (fill.ravel().tolist() * 3)[:3])]


def _resize_to(chain: Chain, transform: BasicTransform, height_width: Sequence[int], is_mask: bool) -> None:
    height, width = _whole_numbers(height_width, 1)
    interpolation = transform.mask_interpolation if is_mask else transform.interpolation
    if transform.area_for_downscale is not None or interpolation not in (cv2.INTER_LINEAR, cv2.INTER_NEAREST):
        raise DeclinedError("only linear and nearest interpolation are native")
    if (height, width) != (chain.height, chain.width):
        build.arithmetic(trials.RESIZE)
        chain.ops.append(core.opencv_resize_op(core.Size(width, height), interpolation == cv2.INTER_NEAREST))
        chain.height, chain.width, chain.is_costly = height, width, True


def _resized_crop(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    _crop(chain, transform, params, is_mask)
    _resize_to(chain, transform, transform.size, is_mask)


def _resize(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    _resize_to(chain, transform, (transform.height, transform.width), is_mask)


def _random_scale(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    _resize_to(chain, transform, [int(side * params["scale"]) for side in (chain.height, chain.width)], is_mask)


def _max_size(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    size = [max(1, round(side * params["scale"])) for side in (chain.height, chain.width)]
    _resize_to(chain, transform, size, is_mask)


def _mirror(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    chain.ops += [_PLANAR, _MIRROR]


def _upside_down(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    chain.ops.append(_UPSIDE_DOWN)


@functools.cache
def _ramp(depth: tuple[int, ...]) -> Pixels:
    return np.arange(256, dtype=np.uint8).repeat(depth[0] if depth else 1).reshape(1, 256, *depth)


def _table_of(chain: Chain, transform: BasicTransform, params: Params, dtype: type[Level]) -> npt.NDArray[Level]:
    """What the library's own function makes of every level, in a column for each channel."""
    ramp = _ramp(chain.depth)
    table: npt.NDArray[Level] | None
    try:
        table = transform.apply(ramp.copy(), **params)
    except (ValueError, TypeError, IndexError, cv2.error):
        table = None
    if table is None or table.shape != ramp.shape or table.dtype != dtype:
        raise DeclinedError("it does not fit the image's channels")
    return table.reshape(256, -1)


def _map_levels(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    chain.ops += [_PLANAR, core.map_tables_op(_table_of(chain, transform, params, np.uint8))]
    chain.is_costly = True


_normalized: dict[tuple[Hashable, ...], bytes] = {}


def _normalize(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    terms = [np.asarray(transform.mean_np), np.asarray(transform.denominator)]
    if transform.normalization != "standard":
        raise DeclinedError("it reads the image's pixels")
    key = (chain.depth, *((each.dtype, each.shape, each.tobytes()) for each in terms))
    if key not in _normalized:
        if len(_normalized) >= 16:
            _normalized.clear()
        _normalized[key] = _table_of(chain, transform, params, np.float32).T.tobytes()
    chain.floats, chain.is_costly = _normalized[key], True


@functools.lru_cache(maxsize=1024)
def _levels_plus(shift: int) -> Pixels:
    """The library drops a shift's fraction."""
    levels: Pixels = sys.modules["albucore"].add_constant(_ramp(()).copy(), shift)[0]
    return levels


def _shift_hsv(chain: Chain, transform: BasicTransform, params: Params, is_mask: bool) -> None:
    hue, saturation, value = params["hue_shift"], params["sat_shift"], params["val_shift"]
    if chain.depth != (3,) or {type(hue), type(saturation), type(value)} != {float}:
        raise DeclinedError("it is native only in colour, and with plain numbers")
    if not (hue or saturation or value):
        return
    tables = np.empty((3, 256), np.uint8)
    tables[0] = np.mod(_LEVELS + hue, 180) if hue else _LEVELS
    tables[1], tables[2] = _levels_plus(int(saturation)), _levels_plus(int(value))
    tables[1, 0] = 0  # Grey stays grey.
    chain.ops.append(core.map_hsv_op(tables.T, build.arithmetic(trials.HSV)))
    chain.is_costly = True


def draws_from_pixels(transform: BasicTransform) -> bool:
    return not vars(transform).get("brightness_by_max", True)


RULES: dict[str, Rule] = {
    **dict.fromkeys(["RandomCrop", "CenterCrop", "Crop"], _crop),
    **dict.fromkeys(["RandomResizedCrop", "RandomSizedCrop"], _resized_crop),
    **dict.fromkeys(["LongestMaxSize", "SmallestMaxSize"], _max_size),
    **dict.fromkeys(["Pad", "PadIfNeeded"], _pad),
    **dict.fromkeys(["RandomBrightnessContrast", "RandomGamma", "InvertImg", "Solarize"], _map_levels),
    "Resize": _resize,
    "RandomScale": _random_scale,
    "HorizontalFlip": _mirror,
    "VerticalFlip": _upside_down,
    "HueSaturationValue": _shift_hsv,
    "Normalize": _normalize,
}
