"""Transforms' arguments, in the many forms that torchvision takes, as the engine's values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Union

import torch
from PIL import Image

import stoker._engine._core as core
from stoker._libraries.recipe import Builder, Form, UntranslatableError, as_tv_image

if TYPE_CHECKING:
    from torchvision.transforms.v2 import Transform

Fill = Union[float, list[float], tuple[float, ...], None]

_MAX_SIDE = 1 << 16
_PILLOW_FILTERS: dict[object, str] = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}


def whole(value: object, least: int = 1) -> int:
    if not isinstance(value, int) or not least <= value <= _MAX_SIDE:
        raise UntranslatableError(f"{value!r} is not a whole number from {least} to {_MAX_SIDE}")
    return value


def height_width(size: Sequence[object]) -> tuple[int, int]:
    height, width = size
    return whole(height), whole(width)


def engine_size(size: tuple[int, int]) -> core.Size:
    return core.Size(width=size[1], height=size[0])


def interval(bounds: Sequence[float], least: float = -math.inf) -> core.Range:
    low, high = map(float, bounds)
    if not (least <= low <= high and math.isfinite(high - low)):
        raise UntranslatableError(f"{bounds!r} is not a range that the engine takes")
    return core.Range(low, high)


def positive_interval(bounds: Sequence[float]) -> core.Range:
    return interval(bounds, least=1e-30)


def filter_of(interpolation: object) -> core.Filter:
    """From an InterpolationMode, its string, or Pillow's constant."""
    value = getattr(interpolation, "value", interpolation)
    name = str(_PILLOW_FILTERS.get(value, value)).upper().replace("-", "_")
    if name not in core.Filter.__members__:
        raise UntranslatableError(f"interpolation {value!r} is not native")
    return core.Filter[name]


def warp_filter_of(interpolation: object) -> core.Filter:
    kind = filter_of(interpolation)
    if kind.name not in ("NEAREST", "NEAREST_EXACT", "BILINEAR", "BICUBIC"):
        raise UntranslatableError("Pillow does not warp with this filter")
    return kind


def colour(builder: Builder, fill: Fill | dict[type | str, Fill]) -> tuple[int, ...]:
    """Three levels, from a number, a sequence, or v2's dictionary by type of input."""
    if isinstance(fill, dict):
        if any(isinstance(key, type) and issubclass(key, Image.Image) for key in fill):
            raise UntranslatableError("a fill for one class of PIL image is not native")
        kinds: dict[Form, type] = {Form.TENSOR: torch.Tensor, Form.TV_IMAGE: type(as_tv_image(torch.empty(1, 1, 1)))}
        fill = fill[kinds[builder.form] if kinds.get(builder.form) in fill else "others"]
    values = list(fill) if isinstance(fill, (list, tuple)) else [fill or 0]
    if len(values) not in (1, builder.channels) or not all(isinstance(value, (int, float)) for value in values):
        raise UntranslatableError(f"fill {fill!r} does not suit an image of {builder.channels} channels")
    if not all(0 <= value <= 255 for value in values):
        raise UntranslatableError(f"fill {fill!r} is outside 0 to 255")
    if builder.table is not None and (any(values) or not builder.keeps_black()):
        raise UntranslatableError("it pads with a constant after the levels were scaled")
    return tuple(int(value) for value in (values * 3)[:3])


def warp_style(builder: Builder, transform: Transform) -> core.WarpStyle:
    centre = getattr(transform, "center", None)
    return core.WarpStyle(
        warp_filter_of(transform.interpolation),
        colour(builder, getattr(transform, "_fill", transform.fill)),
        None if centre is None else core.Point(*centre),
    )
