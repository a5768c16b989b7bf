"""Transforms for `stoker.ArrayLoader`, which needs no PyTorch.

Each gives the same pixels as the torchvision transform of the same name. They only describe what the loader should do,
and cannot be called on an image. The loader checks their arguments when it is made.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, Union

import numpy as np
import numpy.typing as npt

import stoker._engine._core as core

Sides = Union[int, tuple[int, int]]
Interval = tuple[float, float]
Levels = npt.NDArray[Union[np.uint8, np.float32]]
_Choice = TypeVar("_Choice", bound=enum.Enum)

_MAX_SIDE = 1 << 16


def _height_width(size: Sides) -> tuple[int, int]:
    sides = (size, size) if isinstance(size, int) else tuple(size)
    if len(sides) != 2 or not all(isinstance(side, int) and 0 < side <= _MAX_SIDE for side in sides):
        raise ValueError(f"expected a side or (height, width), each from 1 to {_MAX_SIDE}, but got {size!r}")
    return sides[0], sides[1]


def _choice(kinds: type[_Choice], name: str, allowed: Sequence[str]) -> _Choice:
    if name not in allowed:
        raise ValueError(f"expected one of {', '.join(allowed)}, but got {name!r}")
    return kinds[name.upper()]


def _filter(name: str) -> core.Filter:
    return _choice(core.Filter, name, ("nearest", "bilinear", "bicubic", "lanczos"))


def _range(bounds: Interval, least: float) -> core.Range:
    low, high = bounds
    if not least <= low <= high < float("inf"):
        raise ValueError(f"expected a range (low, high) with {least:g} <= low <= high, but got {bounds!r}")
    return core.Range(low, high)


def _padding(pixels: int, fill: int, mode: str) -> core.Padding:
    if not (0 <= pixels <= _MAX_SIDE and 0 <= fill <= 255):
        raise ValueError(
            f"expected padding from 0 to {_MAX_SIDE} and a fill from 0 to 255, but got {pixels} and {fill}"
        )
    kind = _choice(core.PadMode, mode, ("constant", "edge", "reflect", "symmetric"))
    return core.Padding(core.Margins(*[pixels] * 4), kind, [fill] * 3, False)


class PixelTransform:
    """The base of the transforms that act on 8-bit pixels, and so must come before `ToFloat` and `Normalize`."""

    def _step(self) -> core.Step:
        raise NotImplementedError

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        size = getattr(self, "size", None)
        return before if size is None else _height_width(size)

    def _engine_size(self) -> core.Size:
        height, width = self._size_after(None) or (0, 0)
        return core.Size(width, height)


@dataclass
class Resize(PixelTransform):
    """Resizes the image.

    Args:
        size: The size of the result, as `(height, width)`. A single number gives the shorter side, and the image keeps
            its aspect ratio.
        interpolation: The filter, which is "nearest", "bilinear", "bicubic" or "lanczos".
    """

    size: Sides
    interpolation: str = "bilinear"

    def _step(self) -> core.Step:
        kind, arithmetic = _filter(self.interpolation), core.Arithmetic.PILLOW
        if isinstance(self.size, int):
            return core.resize_short_side(_height_width(self.size)[0], None, kind, arithmetic)
        return core.resize(self._engine_size(), kind, arithmetic)

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        keeps_aspect = isinstance(self.size, int) and (before is None or before[0] != before[1])
        return None if keeps_aspect else _height_width(self.size)


@dataclass
class CenterCrop(PixelTransform):
    """Crops the middle of the image. An image that is too small is first padded with black.

    Args:
        size: The size of the result, as the side of a square or as `(height, width)`.
    """

    size: Sides

    def _step(self) -> core.Step:
        return core.center_crop(self._engine_size())


@dataclass
class RandomCrop(PixelTransform):
    """Crops the image at a random place.

    Args:
        size: The size of the result, as the side of a square or as `(height, width)`.
        padding: The number of pixels that are added on each side before the crop.
        pad_if_needed: Whether to pad an image that is smaller than the crop. Otherwise such an image is an error.
        fill: The level of constant padding, from 0 to 255.
        padding_mode: How the padding is made, which is "constant", "edge", "reflect" or "symmetric".
    """

    size: Sides
    padding: int = 0
    pad_if_needed: bool = False
    fill: int = 0
    padding_mode: str = "constant"

    def _step(self) -> core.Step:
        padding = _padding(self.padding, self.fill, self.padding_mode)
        return core.random_crop(core.Origin.V1, self._engine_size(), padding, self.pad_if_needed)


@dataclass
class RandomResizedCrop(PixelTransform):
    """Crops a part of the image with a random area and shape, and resizes it.

    Args:
        size: The size of the result, as the side of a square or as `(height, width)`.
        scale: The least and the greatest area of the part, as shares of the image's area.
        ratio: The least and the greatest ratio of the part's width to its height.
        interpolation: The filter, which is "nearest", "bilinear", "bicubic" or "lanczos".
    """

    size: Sides
    scale: Interval = (0.08, 1.0)
    ratio: Interval = (3 / 4, 4 / 3)
    interpolation: str = "bilinear"

    def _step(self) -> core.Step:
        scale, ratio, kinds = _range(self.scale, 0), _range(self.ratio, 1e-9), [_filter(self.interpolation)]
        return core.random_resized_crop(
            core.Origin.V1, self._engine_size(), scale, ratio, kinds, core.Arithmetic.PILLOW
        )


@dataclass
class Pad(PixelTransform):
    """Pads the image on all four sides.

    Args:
        padding: The number of pixels that are added on each side.
        fill: The level of constant padding, from 0 to 255.
        padding_mode: How the padding is made, which is "constant", "edge", "reflect" or "symmetric".
    """

    padding: int
    fill: int = 0
    padding_mode: str = "constant"

    def _step(self) -> core.Step:
        return core.pad(_padding(self.padding, self.fill, self.padding_mode))

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        return before and (before[0] + 2 * self.padding, before[1] + 2 * self.padding)


@dataclass
class RandomHorizontalFlip(PixelTransform):
    """Mirrors some of the images from left to right.

    Args:
        p: The probability that an image is mirrored.
    """

    p: float = 0.5

    def _step(self) -> core.Step:
        return core.random_flip(True, self.p)


@dataclass
class RandomVerticalFlip(PixelTransform):
    """Flips some of the images from top to bottom.

    Args:
        p: The probability that an image is flipped.
    """

    p: float = 0.5

    def _step(self) -> core.Step:
        return core.random_flip(False, self.p)


@dataclass
class RandomRotation(PixelTransform):
    """Rotates the image about its centre by a random angle. It keeps its size, and the corners become black.

    Args:
        degrees: The greatest angle in either direction, up to 360.
        interpolation: The filter, which is "nearest", "bilinear" or "bicubic".
    """

    degrees: float
    interpolation: str = "nearest"

    def _step(self) -> core.Step:
        style = core.WarpStyle(_choice(core.Filter, self.interpolation, ("nearest", "bilinear", "bicubic")), [0] * 3)
        return core.random_rotation(_range((-self.degrees, self.degrees), -360), style, False)


@dataclass
class ColorJitter(PixelTransform):
    """Changes the image's brightness, contrast, saturation and hue by random amounts, in a random order.

    Args:
        brightness: The brightness is multiplied by a factor from `max(0, 1 - brightness)` to `1 + brightness`.
        contrast: The contrast is multiplied by a factor that is drawn in the same way.
        saturation: The saturation is multiplied by a factor that is drawn in the same way.
        hue: The greatest shift of the hue in either direction, as a share of the colour wheel from 0 to 0.5.
    """

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    hue: float = 0

    def _step(self) -> core.Step:
        spreads = (self.brightness, self.contrast, self.saturation)
        brightness, contrast, saturation = [
            _range((max(0, 1 - spread), 1 + spread), 0) if spread else None for spread in spreads
        ]
        return core.color_jitter(
            brightness, contrast, saturation, _range((-self.hue, self.hue), -0.5) if self.hue else None
        )


@dataclass
class RandomGrayscale(PixelTransform):
    """Turns some of the images grey. They keep their three channels.

    Args:
        p: The probability that an image is turned grey.
    """

    p: float = 0.1

    def _step(self) -> core.Step:
        return core.random_grayscale(self.p)


class LevelTransform:
    """The base of the transforms that map each of the 256 levels of each channel to a value."""

    def _map(self, table: Levels) -> Levels:
        raise NotImplementedError


@dataclass
class ToFloat(LevelTransform):
    """Turns the levels from 0 to 255 into float32 values from 0 to 1, as torchvision's `ToTensor` does."""

    def _map(self, table: Levels) -> Levels:
        if table.dtype != np.uint8:
            raise ValueError("the pixels are floats already")
        return table.astype(np.float32) / np.float32(255)


@dataclass
class Normalize(LevelTransform):
    """Subtracts a mean from each channel, and divides it by a standard deviation. It must come after `ToFloat`.

    Args:
        mean: The mean of each of the three channels, or a sequence of one for all of them.
        std: The standard deviations, given likewise. None of them may be zero.
    """

    mean: Sequence[float]
    std: Sequence[float]

    def _map(self, table: Levels) -> Levels:
        if table.dtype != np.float32:
            raise ValueError("it needs floats: put ToFloat() before it")
        mean, std = (np.asarray(values, np.float32).reshape(-1, 1) for values in (self.mean, self.std))
        if not std.all() or {len(mean), len(std)} - {1, len(table)}:
            raise ValueError(f"expected a mean and a deviation other than zero for each of {len(table)} channels")
        return (table - mean) / std
