"""Runs the calls of `uint8_calls` at once, into a real tensor with the original's strides."""

from __future__ import annotations

import functools
from typing import Callable

import numpy as np
import torch

import stoker._engine._core as core
from stoker._engine.pixels import noise
from stoker._fetch import trust
from stoker._fetch.scope import Scope, suspended
from stoker._libraries import known_code
from stoker._libraries.pillow.recording import UnrecordableError
from stoker._libraries.pillow.trials import byte_pipeline
from stoker._libraries.recipe import strides_of
from stoker._libraries.torchvision import uint8_calls
from stoker._libraries.torchvision.uint8_calls import EXAMPLE_SHAPE, Api, Call
from stoker._tensors import pool

LIBRARIES = {Api.V1: known_code.libraries_of([]), Api.V2: known_code.libraries_of(["torchvision.transforms.v2"])}

# Whether the channels are interleaved, and whether it is a crop of a larger tensor.
Layout = tuple[bool, bool]


def _layout_of(image: torch.Tensor) -> Layout | None:
    (_, height, width), (channel, row, pixel) = image.shape, image.stride()
    interleaved = (channel, pixel) == (1, 3) and row >= 3 * width
    if not interleaved and not (pixel == 1 and row >= width and channel >= row * height):
        return None
    return interleaved, image.stride() != strides_of(tuple(image.shape), interleaved)


def _laid_out(pixels: torch.Tensor, layout: Layout) -> torch.Tensor:
    (channels, height, width), (interleaved, is_crop) = pixels.shape, layout
    shape = channels, height + is_crop, width + is_crop
    whole = torch.empty_strided(shape, strides_of(shape, interleaved), dtype=torch.uint8)
    return whole[:, :height, :width].copy_(pixels)


@functools.cache
def _hard_colours() -> torch.Tensor:
    """Noise, and colours whose luma is a whole number, which another rounding puts one lower."""
    red, green, blue = np.ogrid[0:256:50, :256, :256]
    whole = np.argwhere((2989 * red + 5870 * green + 1140 * blue) % 10000 == 0) * [50, 1, 1]
    colours = noise(41, 67, 3)
    colours.reshape(-1, 3)[-len(whole) :] = whole
    return torch.from_numpy(colours).permute(2, 0, 1)


def _are_same(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    return ours.dtype is theirs.dtype and ours.stride() == theirs.stride() and torch.equal(ours, theirs)


class TensorFunction:
    """Stands in for `original`, which is torchvision's function `name` of a plain tensor."""

    def __init__(self, name: str, api: Api, original: Callable[..., torch.Tensor]) -> None:
        self.name, self.api, self.original = name, api, original
        self.kind = f"{name} of a {api.name.lower()} tensor"
        self._describe, self._declared = uint8_calls.FUNCTIONS[name]
        self._interleaves: dict[tuple[Layout, str], bool | None] = {}
        trust.add_trial(self.kind, self._agrees)

    def call(self, scope: Scope, image: object, *arguments: object, **options: object) -> object:
        if type(image) is not torch.Tensor or not image.is_cpu or image.layout is not torch.strided or image.is_nested:
            return NotImplemented
        try:
            if image.dtype is not torch.uint8 or image.ndim != 3 or len(image) != 3 or min(image.shape) < 2:
                raise UnrecordableError("it is native on one uint8 image of three channels")
            if objection := known_code.objection(LIBRARIES[self.api], scope) or trust.objection(self.kind):
                raise UnrecordableError(objection)
            made = self._make(image, *arguments, **options)
        except UnrecordableError as error:
            if str(error):
                scope.counts.fell_back(self.name, str(error))
            return NotImplemented
        scope.counts.ran(self.name)
        if not trust.needs_replay(self.kind):
            return made
        with suspended():
            theirs = self.original(image, *arguments, **options)
        (trust.replay_agreed if _are_same(made, theirs) else trust.turn_off)(self.kind)
        return theirs

    def _make(self, image: torch.Tensor, *arguments: object, **options: object) -> torch.Tensor:
        layout = _layout_of(image)
        try:
            call = self._describe(self.api, image, *arguments, **options)
        except (TypeError, ValueError):
            raise UnrecordableError("its arguments are unusual") from None
        interleaved = None if layout is None else self._result_is_interleaved(layout, call)
        if interleaved is None:
            raise UnrecordableError("the tensor's strides are unusual")
        source = uint8_calls.pixels_of(image)
        draft = core.Draft(source.size, 3, call.ops)
        shape = 3, *draft.height_width
        out = pool.empty(shape, strides_of(shape, interleaved), torch.uint8)
        source.write(draft, byte_pipeline(3, interleaved), out.data_ptr(), out.nbytes)
        return out

    def _result_is_interleaved(self, layout: Layout, call: Call) -> bool | None:
        key = layout, repr(call.like)
        if key not in self._interleaves:
            with suspended():
                result = self.original(_laid_out(torch.zeros(EXAMPLE_SHAPE), layout), *call.like)
            layouts = {strides_of(tuple(result.shape), each): each for each in (True, False)}
            self._interleaves[key] = layouts.get(result.stride())
        return self._interleaves[key]

    def _agrees(self) -> bool:
        images = [_laid_out(_hard_colours(), (interleaved, False)) for interleaved in (True, False)]
        with suspended():
            return all(
                _are_same(self._make(image, *case), self.original(image, *case))
                for image in images
                for case in self._declared.cases
            )
