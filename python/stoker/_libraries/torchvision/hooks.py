"""The patches through which torchvision's transforms and functions run natively."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Sequence
from typing import Any, Callable

import torch
from PIL import Image
from torchvision.transforms import _functional_pil, _functional_tensor, _presets, functional, transforms

from stoker._fetch import patches
from stoker._fetch.scope import Scope, current, suspended
from stoker._libraries import known_code, runs
from stoker._libraries.torchvision import calls

Function = Callable[..., Any]

# They draw nothing, and what they do to boxes and masks does not depend on the image beside them.
_CONVERSIONS = {"ToImage", "PILToTensor", "ToDtype", "ConvertImageDtype", "Normalize", "ToPureTensor"}
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._utils.is_compiling


def _native(stand_in: Function) -> Callable[[Function], Function]:
    """`stand_in` takes the scope and the call's arguments. A call that does not fit it goes to the original."""

    def replace(original: Function) -> Function:
        takes = stand_in.__code__.co_varnames[1 : stand_in.__code__.co_argcount]
        needs = len(takes) - len(stand_in.__defaults__ or ())
        most = sys.maxsize if stand_in is _compose_v2 else len(takes)
        is_compiling, this_thread = _is_compiling, current  # `call` does not see this module's names.

        def fits(given: int, options: dict[str, Any]) -> bool:
            return given <= most and {*takes[given:needs]} <= options.keys() <= {*takes[given:]}

        def call(*arguments: Any, **options: Any) -> Any:
            if not is_compiling() and (scope := this_thread.scope) is not None and fits(len(arguments), options):
                result = stand_in(scope, *arguments, **options)
                if result is not NotImplemented:
                    return result
            return original(*arguments, **options)

        # `torch.jit.script` compiles the original's source, but looks its names up in the globals of what it is given.
        home = getattr(inspect.unwrap(original), "__globals__", globals())
        return functools.wraps(original)(types.FunctionType(call.__code__, home, closure=call.__closure__))

    return replace


def _steps_of(compose: Any, scope: Scope) -> Sequence[Any] | None:
    steps = vars(compose).get("transforms")
    is_plain = type(steps) in (list, tuple) and steps and not known_code.objection_to_compose(compose, scope)
    return steps if is_plain else None


def _compose(scope: Scope, compose: Any, img: Any) -> Any:
    steps = _steps_of(compose, scope)
    return NotImplemented if steps is None else runs.apply_all(steps, img, scope)


def _compose_v2(scope: Scope, compose: Any, first: Any, *others: Any) -> Any:
    if not others:
        return _compose(scope, compose, first)
    steps = _steps_of(compose, scope)
    if steps is None:
        return NotImplemented
    values = (first, *others)
    for at, step in enumerate(steps):
        if type(values) is tuple and values and all(type(each).__name__ in _CONVERSIONS for each in steps[at:]):
            converted = _convert_beside(steps[at:], values, scope)
            if converted is not None:
                return converted
        values = step(*values)
    return values


def _convert_beside(steps: Sequence[Any], values: tuple[Any, ...], scope: Scope) -> tuple[Any, ...] | None:
    """The image in one pass. The library converts whatever is beside it, with a speck in its place."""
    image = values[0]
    # A plain tensor is taken for the image only if there is no other.
    if (
        type(image) is torch.Tensor
        or not isinstance(image, (Image.Image, torch.Tensor))
        or not all(type(step).__module__.startswith("torchvision.transforms.v2") for step in steps)
    ):
        return None
    made, count = runs.apply(steps, image, scope, only_whole=True)
    if not count:
        return None
    with suspended():
        speck = (
            Image.new(image.mode, (1, 1)) if isinstance(image, Image.Image) else type(image)(image[:, :1, :1].clone())
        )
        values = (speck, *values[1:])
        for step in steps:
            values = step(*values)
    return (made, *values[1:])


def _normalize_v2(scope: Scope, image: Any, mean: Any, std: Any, inplace: Any = False) -> Any:
    if known_code.objection(_V2, scope) or not isinstance(image, torch.Tensor) or image.ndim != 3 or len(image) == 1:
        return NotImplemented
    return calls.normalize(scope, image, mean, std, inplace)


_V2 = known_code.libraries_of(["torchvision.transforms.v2"])
_has_v2 = False


def prepare() -> None:
    """Importing v2 takes long, and older releases warn of it, so it is left to the job."""
    global _has_v2
    v2: Any = None if _has_v2 else sys.modules.get("torchvision.transforms.v2")
    if not hasattr(v2, "Compose"):
        return
    _has_v2 = True
    patches.during_fetches(v2.Compose, "forward", _native(_compose_v2))
    patches.during_fetches(v2.functional._type_conversion, "pil_to_tensor", _native(calls.pil_to_tensor))
    registry = v2.functional._utils._KERNEL_REGISTRY
    stand_in: Any
    for function, kind, own, stand_in in [
        (v2.functional.adjust_hue, Image.Image, calls.ADJUST_HUE, calls.adjust_hue),
        (v2.functional.normalize, torch.Tensor, v2.functional.normalize_image, _normalize_v2),
    ]:
        if registry.get(function, {}).get(kind) is own:
            patches.during_fetches(registry[function], kind, _native(stand_in))


patches.during_fetches(transforms.Compose, "__call__", _native(_compose))
patches.during_fetches(_presets.ImageClassification, "forward", _native(calls.preset))
patches.during_fetches(functional, "to_tensor", _native(calls.to_tensor))
patches.during_fetches(functional, "pil_to_tensor", _native(calls.pil_to_tensor))
patches.during_fetches(_functional_tensor, "convert_image_dtype", _native(calls.convert_image_dtype))
patches.during_fetches(_functional_tensor, "normalize", _native(calls.normalize))
patches.during_fetches(_functional_pil, "adjust_hue", _native(calls.adjust_hue))
patches.during_fetches(_functional_pil, "to_grayscale", _native(calls.to_grayscale))
