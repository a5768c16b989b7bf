"""The patches through which torchvision's transforms and functions run natively."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Sequence
from typing import TYPE_CHECKING, Callable, TypeVar

import torch
from PIL import Image
from torchvision.transforms import _functional_pil, _functional_tensor, _presets, functional, transforms

from stoker._fetch import patches
from stoker._fetch.scope import Scope, current, suspended
from stoker._libraries import known_code, runs
from stoker._libraries.torchvision import calls, uint8_calls, uint8_tensors
from stoker._libraries.torchvision.pil_calls import PilFunction
from stoker._libraries.torchvision.uint8_calls import Api
from stoker._libraries.torchvision.uint8_tensors import TensorFunction
from stoker._tensors import collating, dynamo

if TYPE_CHECKING:
    from torchvision.transforms.v2 import Transform

Function = Callable[..., object]
StandIn = TypeVar("StandIn", PilFunction, TensorFunction)

# They draw nothing, and what they do to boxes and masks does not depend on the image beside them.
_CONVERSIONS = {"ToImage", "PILToTensor", "ToDtype", "ConvertImageDtype", "Normalize", "ToPureTensor"}


def _native(stand_in: Function) -> Callable[[Function], Function]:
    """`stand_in` takes the scope and the call's arguments. A call that does not fit it goes to the original."""

    def replace(original: Function) -> Function:
        inner = inspect.unwrap(stand_in)
        spec = inspect.getfullargspec(inner)
        takes = spec.args[1 + inspect.ismethod(inner) :]
        needs = len(takes) - len(spec.defaults or ())
        most, takes_any_name = sys.maxsize if spec.varargs else len(takes), spec.varkw is not None
        # `call` does not see this module's names.
        is_traced, is_compiling_calls, this_thread = collating.is_compiling, dynamo.is_compiling_calls, current

        def fits(given: int, options: dict[str, object]) -> bool:
            if takes_any_name:
                return given >= needs and not options.keys() & {"self", "scope", *takes}
            return given <= most and {*takes[given:needs]} <= options.keys() <= {*takes[given:]}

        def call(*arguments: object, **options: object) -> object:
            scope = None if is_traced() or is_compiling_calls() else this_thread.scope
            if scope is not None and fits(len(arguments), options):
                result = stand_in(scope, *arguments, **options)
                if result is not NotImplemented:
                    return result
            return original(*arguments, **options)

        # `torch.jit.script` compiles the original's source, but looks its names up in the globals of what it is given.
        home = getattr(inspect.unwrap(original), "__globals__", globals())
        return functools.wraps(original)(types.FunctionType(call.__code__, home, closure=call.__closure__))

    return replace


def _steps_of(compose: object, scope: Scope) -> Sequence[Transform] | None:
    steps = vars(compose).get("transforms")
    is_plain = type(steps) in (list, tuple) and steps and not known_code.objection_to_compose(compose, scope)
    return steps if is_plain else None


def _compose(scope: Scope, compose: object, img: object) -> object:
    steps = _steps_of(compose, scope)
    return NotImplemented if steps is None else runs.apply_all(steps, img, scope)


def _compose_v2(scope: Scope, compose: object, first: object, *others: object) -> object:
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


def _convert_beside(steps: Sequence[Transform], values: tuple[object, ...], scope: Scope) -> tuple[object, ...] | None:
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


def _normalize_v2(
    scope: Scope, image: object, mean: Sequence[float], std: Sequence[float], inplace: bool = False
) -> object:
    if known_code.objection(_V2, scope) or not isinstance(image, torch.Tensor) or image.ndim != 3 or len(image) == 1:
        return NotImplemented
    return calls.normalize(scope, image, mean, std, inplace)


def _keeping_type(stand_in: Function) -> Function:
    """For torchvision's own class of images."""

    @functools.wraps(stand_in)
    def call(scope: Scope, image: torch.Tensor, *arguments: object, **options: object) -> object:
        tv_tensors = sys.modules["torchvision.tv_tensors"]
        if type(image) is not tv_tensors.Image:
            return NotImplemented
        made = stand_in(scope, image.as_subclass(torch.Tensor), *arguments, **options)
        return made if made is NotImplemented else tv_tensors.wrap(made, like=image)

    return call


def _patch_kernels(functions: types.ModuleType) -> None:
    """v2 finds a function's kernel in a table, by the type of its input."""

    def patch(name: str, kind: type, own: Function, stand_in: Function) -> None:
        kernels = functions._utils._KERNEL_REGISTRY.get(getattr(functions, name), {})
        if own in (kernels.get(kind), getattr(kernels.get(kind), "__wrapped__", None)):
            patches.during_fetches(kernels, kind, _native(stand_in))

    def patch_for_tensors(name: str, stand_in: Function) -> None:
        own = getattr(functions, f"{name}_image")
        patch(name, torch.Tensor, own, stand_in)
        patch(name, sys.modules["torchvision.tv_tensors"].Image, own, _keeping_type(stand_in))

    patch_for_tensors("normalize", _normalize_v2)
    patch_for_tensors("to_dtype", calls.to_dtype)
    patch("adjust_hue", Image.Image, _HUE.original, _HUE.call)
    for name, module in [("permute_channels", functions._color), ("gaussian_blur", functions._misc)]:
        on_image = PilFunction(name, Api.V2, getattr(module, f"_{name}_image_pil"))
        patch(name, Image.Image, on_image.original, on_image.call)
    for name in uint8_calls.names_in(Api.V2):
        patch_for_tensors(name, TensorFunction(name, Api.V2, getattr(functions, f"{name}_image")).call)


def _patch_v1(module: types.ModuleType, name: str, kind: type[StandIn]) -> StandIn:
    function = kind(name, Api.V1, getattr(module, name))
    patches.during_fetches(module, name, _native(function.call))
    return function


_V2 = uint8_tensors.LIBRARIES[Api.V2]
_has_v2 = False


def prepare() -> None:
    """Importing v2 takes long, and older releases warn of it, so it is left to the job."""
    global _has_v2
    v2 = None if _has_v2 else sys.modules.get("torchvision.transforms.v2")
    if v2 is None or not hasattr(v2, "Compose"):
        return
    _has_v2 = True
    patches.during_fetches(v2.Compose, "forward", _native(_compose_v2))
    patches.during_fetches(v2.functional._type_conversion, "pil_to_tensor", _native(calls.pil_to_tensor))
    _patch_kernels(v2.functional)


patches.during_fetches(transforms.Compose, "__call__", _native(_compose))
patches.during_fetches(_presets.ImageClassification, "forward", _native(calls.preset))
patches.during_fetches(functional, "to_tensor", _native(calls.to_tensor))
patches.during_fetches(functional, "pil_to_tensor", _native(calls.pil_to_tensor))
patches.during_fetches(_functional_tensor, "convert_image_dtype", _native(calls.convert_image_dtype))
patches.during_fetches(_functional_tensor, "normalize", _native(calls.normalize))
_HUE = _patch_v1(_functional_pil, "adjust_hue", PilFunction)
_patch_v1(_functional_pil, "to_grayscale", PilFunction)
_patch_v1(functional, "gaussian_blur", PilFunction)
for _name in uint8_calls.names_in(Api.V1):
    _patch_v1(_functional_tensor, _name, TensorFunction)
