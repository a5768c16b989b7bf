"""The patches through which torchvision's transforms and tensor calls run natively."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import torch
from PIL import Image
from torchvision.transforms import _functional_pil, _functional_tensor, _presets, functional, transforms

import stoker._engine._core as core
from stoker._fetch import patches, trust
from stoker._fetch.scope import Scope, current, suspended
from stoker._libraries import known_code, runs
from stoker._libraries.pillow import edge_cases
from stoker._libraries.pillow.calls import Step, UnrecordableError
from stoker._libraries.pillow.chain import Core, image_on
from stoker._libraries.pillow.hooks import pending_core
from stoker._torch import pool

Function = Callable[..., Any]

_V1 = known_code.libraries_of([])
_TO_TENSOR = (transforms.ToTensor(),)
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._utils.is_compiling


def _native(stand_in: Function) -> Callable[[Function], Function]:
    """`stand_in` takes the scope and the call's arguments, and gives NotImplemented to leave the call to the original."""

    def replace(original: Function) -> Function:
        takes = stand_in.__code__.co_varnames[1 : stand_in.__code__.co_argcount]
        needs = len(takes) - len(stand_in.__defaults__ or ())

        @functools.wraps(original)
        def call(*arguments: Any, **options: Any) -> Any:
            if not _is_compiling() and (scope := current.scope) is not None:
                rest = takes[len(arguments) :]
                fits = len(arguments) <= len(takes) and all(name in rest for name in options)
                if fits and all(name in options for name in takes[len(arguments) : needs]):
                    result = stand_in(scope, *arguments, **options)
                    if result is not NotImplemented:
                        return result
            return original(*arguments, **options)

        return call

    return replace


def _compose(scope: Scope, compose: Any, value: Any) -> Any:
    steps = vars(compose).get("transforms")
    if type(steps) not in (list, tuple) or not steps or known_code.objection_to_compose(compose, scope):
        return NotImplemented
    return runs.apply_all(steps, value, scope)


def _preset(scope: Scope, preset: Any, img: Any) -> Any:
    result, count = runs.apply((preset,), img, scope)
    return result if count else NotImplemented


def _to_tensor(scope: Scope, pic: Any) -> Any:
    result, count = runs.apply(_TO_TENSOR, pic, scope, at_once=True)
    return result if count else NotImplemented


def _floats(values: Any, count: int) -> list[float] | None:
    if type(values) not in (list, tuple) or len(values) not in (1, count):
        return None
    return list(values) * (count // len(values)) if all(type(each) in (int, float) for each in values) else None


def _normalize(scope: Scope, tensor: Any, mean: Any, std: Any, inplace: Any = False) -> Any:
    if type(tensor) is not torch.Tensor or inplace or tensor.dtype is not torch.float32 or not tensor.is_cpu:
        return NotImplemented
    if (
        tensor.layout is not torch.strided
        or tensor.is_nested
        or tensor.ndim != 3
        or tensor.requires_grad
        or tensor.is_neg()
    ):
        return NotImplemented
    shape = channels, height, width = tuple(tensor.shape)
    means, deviations, strides = _floats(mean, channels or 1), _floats(std, channels or 1), tensor.stride()
    if means is None or deviations is None or not tensor.is_contiguous() or min(height, width) < 2 or not channels:
        return NotImplemented
    if not all(1e-30 < abs(each) < 1e30 for each in deviations) or not all(abs(each) < 1e30 for each in means):
        return NotImplemented
    if objection := known_code.objection(_V1, scope) or trust.objection("normalize"):
        scope.counts.fell_back("normalize", objection)
        return NotImplemented
    out = pool.empty(shape, strides if channels == 1 and strides[0] == 1 else pool.planar_strides(shape), torch.float32)
    if out.stride() != strides:
        return NotImplemented
    core.normalize(tensor.data_ptr(), height * width, means, deviations, out.data_ptr())
    scope.counts.ran("normalize")
    return out


def _normalizes_alike() -> bool:
    levels = torch.arange(3 * 256, dtype=torch.float32, device="cpu").reshape(3, 16, 16) % 256 / 255
    arguments = levels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    with suspended():
        theirs = _functional_tensor.normalize(*arguments)
    with Scope():
        return torch.equal(_functional_tensor.normalize(*arguments), theirs)


def _recorded(kind: str, original: Function, scope: Scope, image: Any, step: Step, argument: Any) -> Any:
    """For functions that go through NumPy, and so would make the pixels. Their results have no `info`."""
    is_rgb = isinstance(image, Image.Image) and image.mode == "RGB"
    pixels = pending_core(image, scope) if is_rgb and not known_code.objection(_V1, scope) else None
    if pixels is None or "transparency" in image.info:
        return NotImplemented

    def call(before: Core) -> Core:
        return original(image_on(before), argument).im

    try:
        return image_on(pixels.then(kind, lambda: step, call))
    except UnrecordableError as error:
        scope.counts.fell_back(kind, str(error))
        return NotImplemented


def _adjust_hue(scope: Scope, img: Any, hue_factor: Any) -> Any:
    if type(hue_factor) is not float or not -0.5 <= hue_factor <= 0.5:
        return NotImplemented
    step = Step([core.shift_hue_op(int(hue_factor * 255) % 256)], is_costly=True)
    return _recorded("adjust_hue", _ADJUST_HUE, scope, img, step, hue_factor)


def _to_grayscale(scope: Scope, img: Any, num_output_channels: Any) -> Any:
    if type(num_output_channels) is not int or num_output_channels != 3:
        return NotImplemented
    return _recorded("to_grayscale", _TO_GRAYSCALE, scope, img, Step([core.grey_op(3)]), 3)


_ADJUST_HUE, _TO_GRAYSCALE = _functional_pil.adjust_hue, _functional_pil.to_grayscale
_has_v2 = False


def prepare() -> None:
    """Importing v2 takes long, and older releases warn of it, so it is left to the job."""
    global _has_v2
    if not _has_v2 and hasattr(v2 := sys.modules.get("torchvision.transforms.v2"), "Compose"):
        _has_v2 = True
        patches.during_fetches(v2.Compose, "forward", _native(_compose))  # type: ignore[union-attr]
        kernels = v2.functional._utils._KERNEL_REGISTRY.get(v2.functional.adjust_hue, {})  # type: ignore[union-attr]
        if getattr(kernels.get(Image.Image), "__wrapped__", kernels.get(Image.Image)) is _ADJUST_HUE:
            patches.during_fetches(kernels, Image.Image, _native(_adjust_hue))


patches.during_fetches(transforms.Compose, "__call__", _native(_compose))
patches.during_fetches(_presets.ImageClassification, "forward", _native(_preset))
patches.during_fetches(functional, "to_tensor", _native(_to_tensor))
patches.during_fetches(_functional_tensor, "normalize", _native(_normalize))
patches.during_fetches(_functional_pil, "adjust_hue", _native(_adjust_hue))
patches.during_fetches(_functional_pil, "to_grayscale", _native(_to_grayscale))
trust.add_trial("normalize", _normalizes_alike)
trust.add_trial("adjust_hue", lambda: edge_cases.agrees([lambda image: functional.adjust_hue(image, -0.23)]))
trust.add_trial("to_grayscale", lambda: edge_cases.agrees([lambda image: functional.rgb_to_grayscale(image, 3)]))
