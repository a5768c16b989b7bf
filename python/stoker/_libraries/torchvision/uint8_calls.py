"""torchvision's functions of uint8 tensors, each as the engine's operations, and with its made-up cases.

A function here takes the API, the image and the call's other arguments. For odd ones it raises TypeError or ValueError,
and torchvision then accepts or refuses them in its own words.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple, TypeVar, Union

import numpy as np
import torch
from torchvision.transforms import InterpolationMode, _functional_tensor

import stoker._engine._core as core
from stoker._libraries.pillow.calls import is_size
from stoker._libraries.pillow.classes import Size
from stoker._libraries.pillow.recording import UnrecordableError
from stoker._libraries.pillow.trials import byte_pipeline

Api = core.TensorApi
Taps = Union[int, list[int], tuple[int, ...]]
Sigmas = Union[float, list[float], tuple[float, ...], None]
_V2 = "torchvision.transforms.v2.functional"
EXAMPLE_SHAPE = 3, 5, 7
_MOST_TAPS = 127
_FILTERS: dict[object, core.Filter] = {"bilinear": core.Filter.BILINEAR, "bicubic": core.Filter.BICUBIC}


class Call(NamedTuple):
    ops: Sequence[core.Op]
    like: tuple[object, ...]  # Arguments with which the original leaves an image of `EXAMPLE_SHAPE` in the same layout.


Number = TypeVar("Number", int, float)
Describe = TypeVar("Describe", bound=Callable[..., Call])


@dataclass(frozen=True)
class Function:
    """As a decorator, it declares that a function here describes torchvision's of the same name."""

    cases: Sequence[tuple[object, ...]]  # The arguments with which it is tried on a made-up image before its first use.
    is_in_v1: bool = True

    def __call__(self, describe: Describe) -> Describe:
        FUNCTIONS[describe.__name__] = describe, self
        return describe


FUNCTIONS: dict[str, tuple[Callable[..., Call], Function]] = {}


def names_in(api: Api) -> list[str]:
    return [name for name, (_, function) in FUNCTIONS.items() if function.is_in_v1 or api is Api.V2]


def pixels_of(image: torch.Tensor) -> core.Input:
    # Through DLPack, since `numpy()` would leave the tensor unable to grow.
    pixels: Any = image.permute(1, 2, 0)
    return core.Input(pixels)


def _factor(factor: object) -> float:
    if type(factor) is not float or not 0 <= factor < 1e6:
        raise ValueError(factor)
    return factor


@Function([(0.7,), (1.3,)])
def adjust_brightness(api: Api, image: torch.Tensor, brightness_factor: object) -> Call:
    return Call([core.tensor_blend_op(_factor(brightness_factor), 0, api)], (0.5,))


@Function([(0.0,), (0.7,), (1.3,)])
def adjust_saturation(api: Api, image: torch.Tensor, saturation_factor: object) -> Call:
    return Call([core.tensor_blend_op(_factor(saturation_factor), None, api)], (0.5,))


@Function([(0.6,), (1.37,)])
def adjust_contrast(api: Api, image: torch.Tensor, contrast_factor: object) -> Call:
    factor, source = _factor(contrast_factor), pixels_of(image)
    luma = torch.empty((1, *image.shape[1:]), dtype=torch.uint8)
    draft = core.Draft(source.size, 3, [core.tensor_grey_op(api)])
    source.write(draft, byte_pipeline(1), luma.data_ptr(), luma.nbytes)
    # torch takes the mean, since its rounding depends on the order of the sum.
    mean = torch.mean(luma.to(torch.float32), dim=(-3, -2, -1), keepdim=True)
    return Call([core.tensor_blend_op(factor, mean.item(), api)], (0.5,))


@Function([(-0.23,), (0.0,), (0.5,)])
def adjust_hue(api: Api, image: torch.Tensor, hue_factor: object) -> Call:
    if type(hue_factor) is not float or not -0.5 <= hue_factor <= 0.5:
        raise ValueError(hue_factor)
    return Call([core.tensor_hue_op(hue_factor, api)], (0.25,))


def channel_order(permutation: object) -> list[int]:
    order = permutation.tolist() if type(permutation) is torch.Tensor else permutation
    if type(order) is not list or any(type(each) is not int for each in order) or sorted(order) != [0, 1, 2]:
        raise ValueError(permutation)
    return order


@Function([([1, 2, 0],)], is_in_v1=False)
def permute_channels(api: Api, image: torch.Tensor, permutation: object) -> Call:
    return Call([core.pick_channels_op(3, channel_order(permutation))], ([2, 0, 1],))


@Function(
    [([23, 90], InterpolationMode.BILINEAR, None, True), ([50, 29], InterpolationMode.BICUBIC, None, True)],
    is_in_v1=False,  # It resizes in floating point.
)
def resize(
    api: Api,
    image: torch.Tensor,
    size: object,
    interpolation: object = "bilinear",
    max_size: object = None,
    antialias: object = True,
) -> Call:
    mode = getattr(interpolation, "value", interpolation)
    if mode not in _FILTERS or antialias is not True:
        raise UnrecordableError("it is native with antialias, bilinear or bicubic")
    before = tuple(image.shape[1:])
    after = sys.modules[f"{_V2}._geometry"]._compute_resized_output_size(before, size=size, max_size=max_size)
    if tuple(after) == before:
        raise UnrecordableError("")  # It gives the same tensor back.
    if not is_size(after) or min(after) < 2:
        raise ValueError(size)
    op = core.resize_op(core.Size(*after[::-1]), _FILTERS[mode], core.Arithmetic.ATEN, None)
    like = [side - (old != new) for side, old, new in zip(EXAMPLE_SHAPE[1:], before, after)]
    return Call([op], (like, InterpolationMode(mode), None, True))


@Function([([5, 3], [0.6, 1.9])])
def gaussian_blur(api: Api, image: torch.Tensor, kernel_size: Taps, sigma: Sigmas = None) -> Call:
    height, width = image.shape[1:]
    return Call(blur_ops(api, (width, height), kernel_size, sigma), ([3, 3], [1.0, 1.0]))


def _pair(value: Number | list[Number] | tuple[Number, ...], kind: type[Number]) -> tuple[Number, Number]:
    across, down = value if type(value) is list or type(value) is tuple else (value, value)
    if type(across) is not kind or type(down) is not kind:
        raise TypeError(value)
    return across, down


def blur_ops(api: Api, size: Size, kernel_size: Taps, sigma: Sigmas) -> list[core.Op]:
    taps = _pair(kernel_size, int)
    sigmas = tuple(count * 0.15 + 0.35 for count in taps) if sigma is None else _pair(sigma, float)
    for count, deviation, side in zip(taps, sigmas, size):
        if count % 2 == 0 or not 0 < count <= min(_MOST_TAPS, 2 * side - 1) or not 1e-3 < deviation < 1e6:
            raise ValueError(kernel_size, sigma)
    if not _sums_row_by_row(taps, _convolution_settings()):
        raise UnrecordableError("torch's convolution adds up in another order here")
    library = _functional_tensor if api is Api.V1 else sys.modules[f"{_V2}._misc"]
    kernels = {
        each: library._get_gaussian_kernel1d(*each, torch.float32, torch.device("cpu")).tolist()
        for each in set(zip(taps, sigmas))
    }
    padding = core.pad_op(core.Margins(*[count // 2 for count in taps * 2]), core.PadMode.REFLECT, (0, 0, 0))
    return [padding, core.convolve_op(*(kernels[each] for each in zip(taps, sigmas)))]


def _convolution_settings() -> tuple[object, ...]:
    mkldnn = torch.backends.mkldnn
    with_precision = getattr(mkldnn, "conv", None)
    is_cast = torch.mm(*[torch.empty(0, 0)] * 2).dtype is not torch.float32  # Autocast's own query changes by release.
    return mkldnn.enabled, getattr(with_precision, "fp32_precision", None), is_cast


@functools.lru_cache(maxsize=256)
def _sums_row_by_row(taps: tuple[int, int], settings: tuple[object, ...]) -> bool:
    """Tried on floats, since bytes would hide another order in all but a few pixels."""
    across, down = taps
    weights = 1 / (2 + torch.arange(down * across, dtype=torch.float32).reshape(down, across) % 13)
    image = (torch.arange(3 * (down + 4) * (across + 10)) ** 2 % 251).reshape(1, 3, down + 4, -1).to(torch.float32)
    sums, exact = np.zeros((1, 3, 5, 11), np.float32), image.numpy().astype(np.float64)
    for (y, x), weight in np.ndenumerate(weights.numpy()):
        sums = (sums + exact[..., y : y + 5, x : x + 11] * float(weight)).astype(np.float32)
    layouts = image, image.contiguous(memory_format=torch.channels_last)
    return all(torch.conv2d(each, weights.expand(3, 1, -1, -1), groups=3).tolist() == sums.tolist() for each in layouts)
