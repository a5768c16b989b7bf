"""Translation of torchvision's and timm's transform objects into the engine's pipelines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stoker._libraries.recipe import Builder, Form, Recipe, Rule, UntranslatableError, library_of
from stoker._libraries.rules import colour, geometry, policies, tensors, timm

if TYPE_CHECKING:
    from torchvision.transforms.v2 import Transform

__all__ = [
    "Builder",
    "Form",
    "Recipe",
    "UntranslatableError",
    "flatten",
    "is_known",
    "may_be_known",
    "new_builder",
    "translate",
]

_TORCHVISION_RULES = {**geometry.RULES, **colour.RULES, **policies.RULES, **tensors.RULES}
_CONTAINERS = ("Compose", "Sequential", "ModuleList", "Compiled")


def _rule_for(transform: object) -> Rule | None:
    library = library_of(transform)
    if library is None:
        return None
    return (timm.RULES if library == "TIMM" else _TORCHVISION_RULES).get(type(transform).__name__)


def is_known(transform: object) -> bool:
    return _rule_for(transform) is not None


def may_be_known(kind: type) -> bool:
    """A quick look at the class alone."""
    is_named = kind.__name__ in _TORCHVISION_RULES or kind.__name__ in timm.RULES or kind.__name__ in _CONTAINERS
    return is_named and kind.__module__.startswith(("torchvision.transforms.", "timm.data.", "torch.nn.", "stoker."))


def flatten(transform: Transform | None) -> list[Transform]:
    """The transforms that run one after another, out of any nesting of Compose and `stoker.compile`."""
    if transform is None:
        return []
    if type(transform).__module__ == "stoker._compile":
        return flatten(transform.original)
    if type(transform).__name__ in ("Compose", "Sequential") and library_of(transform) is not None:
        parts = list(transform) if type(transform).__name__ == "Sequential" else transform.transforms
        if all(part is not None for part in parts):
            return [leaf for part in parts for leaf in flatten(part)]
    return [transform]


def _add(builder: Builder, transform: object) -> None:
    for leaf in flatten(transform):
        name = getattr(leaf, "__name__", type(leaf).__name__)
        rule = _rule_for(leaf)
        if rule is None:
            raise UntranslatableError(f"{name} is not a transform that the engine knows exactly")
        try:
            rule(builder, leaf)
        except UntranslatableError as error:
            raise UntranslatableError(f"{name}: {error}") from None
        except Exception as error:
            # Odd arguments are for the transform itself to accept or refuse, in its own words.
            raise UntranslatableError(f"{name} has arguments that the engine does not take") from error
        if builder.form is Form.TV_IMAGE and library_of(leaf) != "V2":
            builder.form = Form.TENSOR  # Only v2 keeps its own type of tensor.
        builder.names.append(name)


def new_builder(form: Form, channels: int, size: tuple[int, int] | None = None) -> Builder:
    return Builder(_add, form, channels, size)


def translate(transform: object, channels: int = 3, size: tuple[int, int] | None = None) -> Recipe:
    """The whole of a transform of PIL images, ending in a tensor. Raises UntranslatableError."""
    builder = new_builder(Form.PIL, channels, size)
    builder.add(transform)
    if builder.form is Form.PIL:
        raise UntranslatableError("the transform does not end in a tensor")
    return builder.finish()
