"""Transforms for `stoker.ArrayLoader`, which needs no PyTorch. Each gives the pixels of its torchvision namesake.

They only describe a pipeline, and cannot be called. A size is a side, or (height, width).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Union

import numpy as np

import stoker._engine._core as core

Sides = Union[int, tuple[int, int]]
Interval = tuple[float, float]

_MAX_SIDE = 1 << 16


def _height_width(size: Sides) -> tuple[int, int]:
    sides = (size, size) if isinstance(size, int) else tuple(size)
    if len(sides) != 2 or not all(isinstance(side, int) and 0 < side <= _MAX_SIDE for side in sides):
        raise ValueError(f"expected a side or (height, width), each from 1 to {_MAX_SIDE}, but got {size!r}")
    return sides[0], sides[1]


def _choice(kinds: Any, name: str, allowed: Sequence[str]) -> Any:
    if name not in allowed:
        raise ValueError(f"expected one of {', '.join(allowed)}, but got {name!r}")
    return kinds[name.upper()]


def _filter(name: str) -> Any:
    return _choice(core.Filter, name, ("nearest", "bilinear", "bicubic", "lanczos"))


def _range(bounds: Interval, least: float) -> Any:
    low, high = bounds
    if not least <= low <= high < float("inf"):
        raise ValueError(f"expected a range (low, high) with {least:g} <= low <= high, but got {bounds!r}")
    return core.Range(low, high)


def _padding(pixels: int, fill: int, mode: str) -> Any:
    if not (0 <= pixels <= _MAX_SIDE and 0 <= fill <= 255):
        raise ValueError(
            f"expected padding from 0 to {_MAX_SIDE} and a fill from 0 to 255, but got {pixels} and {fill}"
        )
    kind = _choice(core.PadMode, mode, ("constant", "edge", "reflect", "symmetric"))
    return core.Padding(core.Margins(*[pixels] * 4), kind, [fill] * 3, False)


class PixelTransform:
    """Acts on 8-bit pixels, and so comes before ToFloat and Normalize."""

    def _step(self) -> Any:
        raise NotImplementedError

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        size = getattr(self, "size", None)
        return before if size is None else _height_width(size)

    def _engine_size(self) -> Any:
        height, width = self._size_after(None) or (0, 0)
        return core.Size(width, height)


@dataclass
class Resize(PixelTransform):
    """A single number is the shorter side."""

    size: Sides
    interpolation: str = "bilinear"

    def _step(self) -> Any:
        kind, arithmetic = _filter(self.interpolation), core.Arithmetic.PILLOW
        if isinstance(self.size, int):
            return core.resize_short_side(_height_width(self.size)[0], None, kind, arithmetic)
        return core.resize(self._engine_size(), kind, arithmetic)

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        keeps_aspect = isinstance(self.size, int) and (before is None or before[0] != before[1])
        return None if keeps_aspect else _height_width(self.size)


@dataclass
class CenterCrop(PixelTransform):
    size: Sides

    def _step(self) -> Any:
        return core.center_crop(self._engine_size())


@dataclass
class RandomCrop(PixelTransform):
    size: Sides
    padding: int = 0
    pad_if_needed: bool = False
    fill: int = 0
    padding_mode: str = "constant"

    def _step(self) -> Any:
        padding = _padding(self.padding, self.fill, self.padding_mode)
        return core.random_crop(core.Origin.V1, self._engine_size(), padding, self.pad_if_needed)


@dataclass
class RandomResizedCrop(PixelTransform):
    size: Sides
    scale: Interval = (0.08, 1.0)
    ratio: Interval = (3 / 4, 4 / 3)
    interpolation: str = "bilinear"

    def _step(self) -> Any:
        scale, ratio, kinds = _range(self.scale, 0), _range(self.ratio, 1e-9), [_filter(self.interpolation)]
        return core.random_resized_crop(
            core.Origin.V1, self._engine_size(), scale, ratio, kinds, core.Arithmetic.PILLOW
        )


@dataclass
class Pad(PixelTransform):
    padding: int
    fill: int = 0
    padding_mode: str = "constant"

    def _step(self) -> Any:
        return core.pad(_padding(self.padding, self.fill, self.padding_mode))

    def _size_after(self, before: tuple[int, int] | None) -> tuple[int, int] | None:
        return before and (before[0] + 2 * self.padding, before[1] + 2 * self.padding)


@dataclass
class RandomHorizontalFlip(PixelTransform):
    p: float = 0.5

    def _step(self) -> Any:
        return core.random_flip(True, self.p)


@dataclass
class RandomVerticalFlip(PixelTransform):
    p: float = 0.5

    def _step(self) -> Any:
        return core.random_flip(False, self.p)


@dataclass
class RandomRotation(PixelTransform):
    """By up to `degrees` either way."""

    degrees: float
    interpolation: str = "nearest"

    def _step(self) -> Any:
        style = core.WarpStyle(_choice(core.Filter, self.interpolation, ("nearest", "bilinear", "bicubic")), [0] * 3)
        return core.random_rotation(_range((-self.degrees, self.degrees), -360), style, False)


@dataclass
class ColorJitter(PixelTransform):
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    hue: float = 0

    def _step(self) -> Any:
        spreads = (self.brightness, self.contrast, self.saturation)
        brightness, contrast, saturation = [
            _range((max(0, 1 - spread), 1 + spread), 0) if spread else None for spread in spreads
        ]
        return core.color_jitter(
            brightness, contrast, saturation, _range((-self.hue, self.hue), -0.5) if self.hue else None
        )


@dataclass
class RandomGrayscale(PixelTransform):
    p: float = 0.1

    def _step(self) -> Any:
        return core.random_grayscale(self.p)


class LevelTransform:
    """Maps each of the 256 levels of each channel to a value."""

    def _map(self, table: Any) -> Any:
        raise NotImplementedError


@dataclass
class ToFloat(LevelTransform):
    """To float32, from 0 to 1, as torchvision's ToTensor."""

    def _map(self, table: Any) -> Any:
        if table.dtype != np.uint8:
            raise ValueError("the pixels are floats already")
        return table.astype(np.float32) / np.float32(255)


@dataclass
class Normalize(LevelTransform):
    mean: Sequence[float]
    std: Sequence[float]

    def _map(self, table: Any) -> Any:
        if table.dtype != np.float32:
            raise ValueError("it needs floats: put ToFloat() before it")
        mean, std = (np.asarray(values, np.float32).reshape(-1, 1) for values in (self.mean, self.std))
        if not std.all() or {len(mean), len(std)} - {1, len(table)}:
            raise ValueError(f"expected a mean and a deviation other than zero for each of {len(table)} channels")
        return (table - mean) / std
