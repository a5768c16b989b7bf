"""torchvision's functions that take a PIL image through NumPy or a tensor, and so would make its pixels.

Each is recorded instead. A description takes the API, the image's size and the call's other arguments, and raises
TypeError or ValueError for odd ones.
"""

from __future__ import annotations

import copy
from typing import Callable

import torch
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope, current
from stoker._libraries import known_code
from stoker._libraries.pillow import edge_cases
from stoker._libraries.pillow.chain import image_on
from stoker._libraries.pillow.classes import Core, Size
from stoker._libraries.pillow.hooks import pending_core
from stoker._libraries.pillow.recording import Step, UnrecordableError
from stoker._libraries.torchvision import uint8_calls
from stoker._libraries.torchvision.uint8_calls import Api, Sigmas, Taps
from stoker._libraries.torchvision.uint8_tensors import LIBRARIES


def _adjust_hue(api: Api, size: Size, hue_factor: object) -> Step:
    if type(hue_factor) is not float or not -0.5 <= hue_factor <= 0.5:
        raise ValueError(hue_factor)
    return Step([core.shift_hue_op(int(hue_factor * 255) % 256)], is_costly=True)


def _to_grayscale(api: Api, size: Size, num_output_channels: object) -> Step:
    if type(num_output_channels) is not int or num_output_channels != 3:
        raise UnrecordableError("")  # Pillow's own call is recorded.
    return Step([core.grey_op(3)])


def _permute_channels(api: Api, size: Size, permutation: object) -> Step:
    return Step([core.pick_channels_op(3, uint8_calls.channel_order(permutation))])


def _gaussian_blur(api: Api, size: Size, kernel_size: Taps, sigma: Sigmas = None) -> Step:
    return Step(uint8_calls.blur_ops(api, size, kernel_size, sigma), is_costly=True)


# With the arguments on which each is tried.
_DESCRIPTIONS: dict[str, tuple[Callable[..., Step], tuple[object, ...]]] = {
    "adjust_hue": (_adjust_hue, (-0.23,)),
    "to_grayscale": (_to_grayscale, (3,)),
    "permute_channels": (_permute_channels, ([1, 2, 0],)),
    "gaussian_blur": (_gaussian_blur, ([5, 3], [0.6, 1.9])),
}


class PilFunction:
    """Stands in for `original`, which is torchvision's function `name`. Its results have no `info`."""

    def __init__(self, name: str, api: Api, original: Callable[..., Image.Image]) -> None:
        self.api, self.original = api, original
        self.kind = name if api is Api.V1 else f"v2 {name}"
        self._describe, self._case = _DESCRIPTIONS[name]
        trust.add_trial(self.kind, lambda: edge_cases.agrees([self._try]))

    def call(self, scope: Scope, image: object, *arguments: object, **options: object) -> object:
        if (
            not isinstance(image, Image.Image)
            or image.mode != "RGB"
            or known_code.objection(LIBRARIES[self.api], scope)
        ):
            return NotImplemented
        pixels = pending_core(image, scope)
        if pixels is None or "transparency" in image.info:
            return NotImplemented

        def replay(before: Core) -> Core:
            return self.original(image_on(before), *kept[0], **kept[1]).im

        try:
            made = pixels.then(self.kind, lambda: self._describe(self.api, image.size, *arguments, **options), replay)
        except UnrecordableError as error:
            if str(error):
                scope.counts.fell_back(self.kind, str(error))
            return NotImplemented
        # It may be replayed much later, when the caller has changed its list.
        kept = [_copied(each) for each in arguments], {name: _copied(each) for name, each in options.items()}
        return image_on(made)

    def _try(self, image: Image.Image) -> Image.Image:
        made = NotImplemented if current.scope is None else self.call(current.scope, image, *self._case)
        return made if isinstance(made, Image.Image) else self.original(image, *self._case)


def _copied(argument: object) -> object:
    return argument.clone() if isinstance(argument, torch.Tensor) else copy.copy(argument)
