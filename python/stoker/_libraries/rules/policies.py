"""torchvision's RandAugment, TrivialAugmentWide and AutoAugment. Their tables are read from the objects themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import stoker._engine._core as core
from stoker._libraries.recipe import Builder, Rule, UntranslatableError, library_of, origin_of
from stoker._libraries.rules import arguments

if TYPE_CHECKING:
    from torchvision.transforms import v2

_SHIFT_SHARE = 150 / 331
_AUTO_AUGMENT_BINS = 10


def _space(transform: v2.Transform, bins: int) -> dict[str, core.PolicyOp]:
    """Each effect's name and engine description, in the order in which they are drawn."""
    wide = type(transform).__name__ == "TrivialAugmentWide"
    if library_of(transform) == "V2":
        rows = {name: (of(bins, 1, 1), signed) for name, (of, signed) in transform._AUGMENTATION_SPACE.items()}
    else:
        rows = transform._augmentation_space(*((bins,) if wide else (bins, (1, 1))))
    space = {}
    for name, (tensor, signed) in rows.items():
        magnitudes = [] if tensor is None or tensor.ndim == 0 else [float(value) for value in tensor.tolist()]
        if name == "Solarize" and library_of(transform) == "V2":
            magnitudes = [255.0 * value for value in magnitudes]
        share = _SHIFT_SHARE if name.startswith("Translate") and not wide else 0.0
        if share and abs(magnitudes[-1] - share) > 1e-6:
            raise UntranslatableError("its shifts have an unknown range")
        space[name] = core.PolicyOp(core.Effect[name], magnitudes, signed, share)
    return space


def _rand_augment(builder: Builder, transform: v2.RandAugment) -> None:
    bins = arguments.whole(transform.num_magnitude_bins, least=2)
    space, style = list(_space(transform, bins).values()), arguments.warp_style(builder, transform)
    magnitude = range(bins)[transform.magnitude]
    builder.change_pil_pixels(core.rand_augment(origin_of(transform), space, transform.num_ops, magnitude, style))


def _trivial_augment(builder: Builder, transform: v2.TrivialAugmentWide) -> None:
    space = list(_space(transform, arguments.whole(transform.num_magnitude_bins, least=2)).values())
    builder.change_pil_pixels(
        core.trivial_augment(origin_of(transform), space, arguments.warp_style(builder, transform))
    )


def _auto_augment(builder: Builder, transform: v2.AutoAugment) -> None:
    space = _space(transform, _AUTO_AUGMENT_BINS)
    policy = [
        [core.SubPolicyOp(space[name], chance, range(_AUTO_AUGMENT_BINS)[level or 0]) for name, chance, level in pair]
        for pair in (transform._policies if library_of(transform) == "V2" else transform.policies)
    ]
    builder.change_pil_pixels(core.auto_augment(origin_of(transform), policy, arguments.warp_style(builder, transform)))


RULES: dict[str, Rule] = {
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": _trivial_augment,
    "AutoAugment": _auto_augment,
}
