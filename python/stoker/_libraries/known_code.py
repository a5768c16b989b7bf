"""The code that a translated transform stands for, and whether anything has changed what it would do."""

from __future__ import annotations

import sys
from collections.abc import Iterable

import torch

from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope
from stoker._libraries.pillow.hooks import PIXELS
from stoker._tensors.collating import has_torch_modes

_V1, _V2 = "torchvision.transforms", "torchvision.transforms.v2"

_TORCH = Library(
    {
        "torch": [
            "rand",
            "randint",
            "randperm",
            "multinomial",
            "empty",
            "tensor",
            "as_tensor",
            "from_numpy",
            "exp",
            "log",
        ],
        "random": ["random", "uniform", "randint", "randrange", "choice", "choices", "gauss"],
        "numpy.random": ["choice"],
        "torch.nn.modules.module": ["Module.__call__", "Module._wrapped_call_impl", "Module._call_impl"],
        "torch.nn.modules.container": ["Sequential.forward", "Sequential.__iter__"],
    }
)
_TORCHVISION = Library(
    dict.fromkeys(
        f"{_V1}.{name}"
        for name in ("transforms", "functional", "_functional_pil", "_functional_tensor", "autoaugment", "_presets")
    )
)
_V2_PARTS = ("_augment", "_color", "_deprecated", "_geometry", "_meta", "_misc", "_type_conversion", "_utils")
_TORCHVISION_V2 = Library(
    dict.fromkeys(
        [
            *(f"{_V2}.{name}" for name in (*_V2_PARTS, "_auto_augment", "_container", "_transform", "functional")),
            *(f"{_V2}.functional.{name}" for name in _V2_PARTS),
        ]
    )
)
_COMPOSE = Library({f"{_V1}.transforms": ["Compose.__call__"], f"{_V2}._container": ["Compose.forward"]})
_TIMM = Library(dict.fromkeys(f"timm.data.{name}" for name in ("transforms", "auto_augment", "random_erasing")))


def libraries_of(packages: Iterable[str]) -> list[Library]:
    """For transforms from these modules."""
    found = [_TORCH, PIXELS, _TORCHVISION]
    names = list(packages)
    found += [_TORCHVISION_V2] * any(name.startswith(_V2) for name in names)
    return found + [_TIMM] * any(name.startswith("timm.") for name in names)


def objection_to_compose(compose: object, scope: Scope) -> str | None:
    """Its own loop is all that Stoker skips of it."""
    reason = scope.objection_to(_COMPOSE)
    if reason is not None:
        scope.counts.fell_back(type(compose).__name__, reason)
    return reason


def objection(libraries: list[Library], scope: Scope) -> str | None:
    for library in libraries:
        # What draws is looked at in every call, which is cheap: a script may fix the draws of one call alone.
        if reason := library.objection() if library is _TORCH else scope.objection_to(library):
            return reason
    hooks = sys.modules["torch.nn.modules.module"]
    if hooks._global_forward_hooks or hooks._global_forward_pre_hooks:
        return "every module has a hook"
    if has_torch_modes() or torch.get_default_dtype() is not torch.float32 or torch._C._get_tracing_state():
        return "torch has another default device or type, or is tracing"
    return None
