"""The classes in timm's `create_transform` recipes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, Protocol

import stoker._engine._core as core
from stoker._libraries.recipe import Builder, Form, Rule, UntranslatableError
from stoker._libraries.rules import arguments, geometry, tensors

# By the name of an AugmentOp's `aug_fn`.
_EFFECTS = {
    "auto_contrast": "AutoContrast",
    "equalize": "Equalize",
    "invert": "Invert",
    "rotate": "Rotate",
    "posterize": "Posterize",
    "solarize": "Solarize",
    "solarize_add": "SolarizeAdd",
    "color": "Color",
    "contrast": "Contrast",
    "brightness": "Brightness",
    "sharpness": "Sharpness",
    "shear_x": "ShearX",
    "shear_y": "ShearY",
    "translate_x_abs": "TranslateX",
    "translate_y_abs": "TranslateY",
    "translate_x_rel": "TranslateX",
    "translate_y_rel": "TranslateY",
}


class _AugmentOp(Protocol):
    name: str
    aug_fn: Callable[..., object]
    level_fn: Callable[..., object] | None
    prob: float
    magnitude: float
    magnitude_std: float
    magnitude_max: float | None
    hparams: dict[str, float]
    kwargs: dict[str, arguments.Fill]


class _RandAugment(Protocol):
    ops: Sequence[_AugmentOp]
    num_layers: int
    choice_weights: Sequence[float] | None


class _AutoAugment(Protocol):
    policy: Sequence[Sequence[_AugmentOp]]


class _RandomErasing(Protocol):
    probability: float
    per_pixel: bool
    rand_color: bool
    min_area: float
    max_area: float
    log_aspect_ratio: tuple[float, float]
    min_count: int
    max_count: int


def _level_rules(hparams: dict[str, float]) -> dict[str | None, dict[str, Any]]:
    """How a level becomes an argument (TimmOp in steps/policies.h), by the name of an AugmentOp's `level_fn`."""
    return {
        None: {},
        "_rotate_level_to_arg": {"gain": 30, "is_signed": True},
        "_enhance_level_to_arg": {"gain": 1.8, "offset": 0.1},
        "_enhance_increasing_level_to_arg": {"gain": 0.9, "is_signed": True, "offset": 1, "floor": 0.1},
        "_shear_level_to_arg": {"gain": 0.3, "is_signed": True},
        "_translate_abs_level_to_arg": {"gain": hparams.get("translate_const"), "is_signed": True},
        "_translate_rel_level_to_arg": {
            "gain": hparams.get("translate_pct", 0.45),
            "is_signed": True,
            "relative": True,
        },
        "_posterize_level_to_arg": {"gain": 4, "whole": True},
        "_posterize_increasing_level_to_arg": {"gain": 4, "whole": True, "offset": 4, "sign": -1},
        "_posterize_original_level_to_arg": {"gain": 4, "whole": True, "offset": 4},
        "_solarize_level_to_arg": {"gain": 256, "whole": True, "cap": 256},
        "_solarize_increasing_level_to_arg": {"gain": 256, "whole": True, "cap": 256, "offset": 256, "sign": -1},
        "_solarize_add_level_to_arg": {"gain": 110, "whole": True, "cap": 128},
    }


def _own_name(function: Callable[..., object] | None) -> str | None:
    if function is None:
        return None
    return str(function.__name__) if getattr(function, "__module__", "") == "timm.data.auto_augment" else "?"


def _augment_op(builder: Builder, op: _AugmentOp) -> None:
    effect = _EFFECTS.get(_own_name(op.aug_fn) or "")
    rule = _level_rules(op.hparams).get(_own_name(op.level_fn))
    if effect is None or rule is None:
        raise UntranslatableError(f"{op.name} is not native")
    resample = op.kwargs["resample"]
    if isinstance(resample, (list, tuple)) and len(resample) < 2:
        raise UntranslatableError("it draws from a single filter")
    description = core.TimmOp(
        core.Effect[effect],
        op.prob,
        op.magnitude,
        op.magnitude_std,
        op.magnitude_max or 10,
        **rule,
        filters=[
            arguments.warp_filter_of(each) for each in (resample if isinstance(resample, (list, tuple)) else [resample])
        ],
        fill=arguments.colour(builder, op.kwargs["fillcolor"]),
    )
    builder.change_pil_pixels(core.timm_op(description))


def _rand_augment(builder: Builder, transform: _RandAugment) -> None:
    steps = [builder.branch([op])[0] for op in transform.ops]
    weights = [] if transform.choice_weights is None else [float(weight) for weight in transform.choice_weights]
    if weights and sum(weight > 0 for weight in weights) < transform.num_layers:
        raise UntranslatableError("it picks more operations than have a weight")
    builder.change_pil_pixels(core.random_picks(steps, transform.num_layers, weights))


def _auto_augment(builder: Builder, transform: _AutoAugment) -> None:
    steps = [builder.branch(sub_policy)[0] for sub_policy in transform.policy]
    builder.change_pil_pixels(core.random_choice(core.Origin.TIMM, steps, []))


def _unless_tensor(rule: Rule) -> Rule:
    def maybe(builder: Builder, transform: object) -> None:
        if builder.form in (Form.PIL, Form.ARRAY):
            rule(builder, transform)

    return maybe


def _random_erasing(builder: Builder, transform: _RandomErasing) -> None:
    fill: core.EraseFill | list[float] = [0.0]
    if transform.per_pixel or transform.rand_color:
        fill = core.EraseFill.NOISE_PER_PIXEL if transform.per_pixel else core.EraseFill.NOISE_PER_CHANNEL
    tensors.add_erasing(
        builder,
        core.Origin.TIMM,
        float(transform.probability),
        arguments.interval((transform.min_area, transform.max_area), least=0),
        arguments.interval(transform.log_aspect_ratio),
        fill,
        (arguments.whole(transform.min_count), arguments.whole(transform.max_count, least=transform.min_count)),
    )


RULES: dict[str, Rule] = {
    "RandomResizedCropAndInterpolation": geometry.random_resized_crop,
    "MaybeToTensor": _unless_tensor(tensors.to_tensor),
    "MaybePILToTensor": _unless_tensor(tensors.pil_to_tensor),
    "AugmentOp": _augment_op,
    "RandAugment": _rand_augment,
    "AutoAugment": _auto_augment,
    "RandomErasing": _random_erasing,
}
