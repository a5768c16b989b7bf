"""Stand-ins for torchvision's functions. Each gives NotImplemented to leave the call to the original."""

from __future__ import annotations

import functools
import sys
from collections.abc import Hashable, Sequence

import torch
from torchvision.transforms import _functional_tensor, transforms

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope, suspended
from stoker._libraries import known_code, runs
from stoker._libraries.recipe import strides_of
from stoker._libraries.torchvision.uint8_calls import Api
from stoker._libraries.torchvision.uint8_tensors import LIBRARIES
from stoker._tensors.collating import empty_sample, stacks_to_plain

_V1 = LIBRARIES[Api.V1]


@functools.lru_cache(maxsize=32)
def _step(kind: type, *arguments: Hashable) -> tuple[object]:
    return (kind(*arguments),)


def _as_step(scope: Scope, value: object, kind: type, *arguments: Hashable) -> object:
    """For a function that does just what a transform does."""
    result, count = runs.apply(_step(kind, *arguments), value, scope, at_once=True)
    return result if count else NotImplemented


def preset(scope: Scope, preset: object, img: object) -> object:
    result, count = runs.apply((preset,), img, scope)
    return result if count else NotImplemented


def to_tensor(scope: Scope, pic: object) -> object:
    return _as_step(scope, pic, transforms.ToTensor)


def pil_to_tensor(scope: Scope, pic: object) -> object:
    return _as_step(scope, pic, transforms.PILToTensor)


def convert_image_dtype(scope: Scope, image: object, dtype: object = torch.float32) -> object:
    is_plain = type(image) is torch.Tensor and isinstance(dtype, torch.dtype)
    return _as_step(scope, image, transforms.ConvertImageDtype, dtype) if is_plain else NotImplemented


def to_dtype(scope: Scope, image: object, dtype: object = torch.float32, scale: object = False) -> object:
    """v2's, which a `Compose` that is not torchvision's calls by itself."""
    if type(image) is not torch.Tensor or not isinstance(dtype, torch.dtype) or scale is not True:
        return NotImplemented
    return _as_step(scope, image, sys.modules["torchvision.transforms.v2"].ToDtype, dtype, True)


def _floats(values: Sequence[float], count: int) -> list[float] | None:
    if type(values) not in (list, tuple) or len(values) not in (1, count):
        return None
    is_plain = all(type(each) in (int, float) and abs(each) < 1e30 for each in values)
    return list(values) * (count // len(values)) if is_plain else None


def normalize(
    scope: Scope, tensor: torch.Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False
) -> object:
    if type(tensor) is not torch.Tensor and stacks_to_plain(type(tensor)):
        tensor = tensor.as_subclass(torch.Tensor)  # What is computed from torchvision's own types is a plain tensor.
    if type(tensor) is not torch.Tensor or inplace or tensor.dtype is not torch.float32 or not tensor.is_cpu:
        return NotImplemented
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.requires_grad or tensor.is_neg():
        return NotImplemented
    shape, strides = tuple(tensor.shape), tensor.stride()
    if len(shape) != 3 or shape[0] not in (1, 3, 4) or min(shape[1:]) < 2:
        return NotImplemented
    means, deviations, interleaved = _floats(mean, shape[0]), _floats(std, shape[0]), strides == strides_of(shape, True)
    if means is None or deviations is None or min(map(abs, deviations)) < 1e-30:
        return NotImplemented
    if not interleaved and strides != strides_of(shape, False):
        return NotImplemented
    if objection := known_code.objection(_V1, scope) or trust.objection("normalize"):
        scope.counts.fell_back("normalize", objection)
        return NotImplemented
    out = empty_sample(shape, strides, torch.float32)
    core.normalize(tensor.data_ptr(), shape[1] * shape[2], interleaved, means, deviations, out.data_ptr())
    scope.counts.ran("normalize")
    return out


def _normalizes_alike() -> bool:
    levels = torch.arange(3 * 256, dtype=torch.float32, device="cpu") % 256 / 255
    images = [
        levels.reshape(3, 16, 16),
        levels.reshape(16, 16, 3).permute(2, 0, 1),
        levels.reshape(48, 16, 1).permute(2, 0, 1),
    ]

    def results() -> list[object]:
        made = [_functional_tensor.normalize(image, [0.485, 0.4, 0.3][: len(image)], [0.229]) for image in images]
        return [(each.tolist(), each.stride()) for each in made]

    with suspended():
        theirs = results()
    with Scope():
        return results() == theirs


trust.add_trial("normalize", _normalizes_alike)
