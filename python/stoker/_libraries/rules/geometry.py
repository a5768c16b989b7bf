"""torchvision's transforms that move pixels, and its containers."""

from __future__ import annotations

import functools
import platform
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

import stoker._engine._core as core
from stoker._libraries.pillow import trials
from stoker._libraries.recipe import Builder, Form, Rule, UntranslatableError, library_of, origin_of
from stoker._libraries.rules import arguments

if TYPE_CHECKING:
    from torchvision.transforms import _presets, v2


@functools.cache
def _resizes_bytes_as_bytes(mode: str) -> bool:
    """Which way v2 goes depends on its release and the CPU: 0.16 resizes in floating point under AVX-512."""
    from torchvision.transforms.v2 import InterpolationMode, functional

    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512") and platform.machine() != "aarch64":
        return False
    image = (torch.arange(3 * 37 * 41, device="cpu") ** 2 % 251).to(torch.uint8).reshape(1, 3, 37, 41)
    as_bytes = torch.nn.functional.interpolate(image, (23, 29), mode=mode, antialias=True)
    return torch.equal(functional.resize(image, [23, 29], InterpolationMode(mode), antialias=True), as_bytes)


def arithmetic_for(builder: Builder, transform: v2.Transform, kind: core.Filter) -> core.Arithmetic:
    """Whose resize the transform would call."""
    if builder.form is Form.PIL:
        builder.warns |= getattr(transform, "antialias", None) is False
        if trials.pass_order() is None:
            raise UntranslatableError("this build of Pillow resizes in a way that the engine does not know")
        return core.Arithmetic.PILLOW
    if builder.table is not None or library_of(transform) != "V2":
        raise UntranslatableError("it resizes a tensor in floating point; put it before the conversion to a tensor")
    if kind not in (core.Filter.NEAREST, core.Filter.NEAREST_EXACT):
        if transform.antialias is not True or kind not in (core.Filter.BILINEAR, core.Filter.BICUBIC):
            raise UntranslatableError("tensors are resized natively only with antialias, bilinear or bicubic")
        if not _resizes_bytes_as_bytes(kind.name.lower()):
            raise UntranslatableError("on this CPU it resizes tensors in floating point; resize the PIL image instead")
    return core.Arithmetic.ATEN


def _add_resize(
    builder: Builder, transform: v2.Transform, size: int | Sequence[int] | None, max_size: int | None
) -> None:
    kind = arguments.filter_of(transform.interpolation)
    arithmetic = arithmetic_for(builder, transform, kind)
    sides = [size] if size is None or isinstance(size, int) else list(size)
    if len(sides) == 2 and max_size is None:
        both = arguments.height_width(sides)
        builder.move_pixels(core.resize(arguments.engine_size(both), kind, arithmetic), both)
        return
    (short,) = sides
    short = None if short is None and max_size is not None else arguments.whole(short)
    longest = None if max_size is None else arguments.whole(max_size, least=(short or 0) + 1)
    square = builder.size is not None and builder.size[0] == builder.size[1]
    builder.move_pixels(
        core.resize_short_side(short, longest, kind, arithmetic), (short, short) if square and short else None
    )


def _resize(builder: Builder, transform: v2.Resize) -> None:
    _add_resize(builder, transform, transform.size, transform.max_size)


def _add_center_crop(builder: Builder, size: tuple[int, int]) -> None:
    fits = builder.size is not None and builder.size[0] >= size[0] and builder.size[1] >= size[1]
    if not fits and not builder.keeps_black():
        raise UntranslatableError("it may have to pad after Normalize")
    builder.move_pixels(core.center_crop(arguments.engine_size(size)), size)


def _center_crop(builder: Builder, transform: v2.CenterCrop) -> None:
    _add_center_crop(builder, arguments.height_width(transform.size))


def _margins(padding: int | Sequence[int]) -> list[int]:
    """Left, top, right and bottom."""
    sides = [padding] if isinstance(padding, int) else list(padding)
    if len(sides) not in (1, 2, 4):
        raise UntranslatableError(f"padding {padding!r} has neither 1, 2 nor 4 sides")
    return [arguments.whole(side, least=-(1 << 16)) for side in (sides * 4)[:4]]


def _padding(
    builder: Builder, transform: v2.Pad | v2.RandomCrop, margins: list[int], may_grow: bool = False
) -> core.Padding:
    mode = core.PadMode[transform.padding_mode.upper()]
    on_tensor = builder.form is not Form.PIL
    if on_tensor and min(margins) < 0:
        raise UntranslatableError("negative padding of a tensor is not native")
    fills = mode is core.PadMode.CONSTANT and (may_grow or any(margins))
    fill = arguments.colour(builder, getattr(transform, "_fill", transform.fill)) if fills else (0, 0, 0)
    return core.Padding(core.Margins(*margins), mode, fill, on_tensor)


def _pad(builder: Builder, transform: v2.Pad) -> None:
    left, top, right, bottom = margins = _margins(transform.padding)
    size = builder.size and (builder.size[0] + top + bottom, builder.size[1] + left + right)
    builder.move_pixels(core.pad(_padding(builder, transform, margins)), size if size and min(size) > 0 else None)


def _random_crop(builder: Builder, transform: v2.RandomCrop) -> None:
    margins = _margins(transform.padding or 0)
    if library_of(transform) == "V2":  # It stores left, right, top, bottom.
        margins[1], margins[2] = margins[2], margins[1]
    size, grows = arguments.height_width(transform.size), bool(transform.pad_if_needed)
    padding = _padding(builder, transform, margins, may_grow=grows)
    builder.move_pixels(core.random_crop(origin_of(transform), arguments.engine_size(size), padding, grows), size)


def random_resized_crop(builder: Builder, transform: v2.RandomResizedCrop) -> None:
    modes = transform.interpolation
    kinds = [arguments.filter_of(mode) for mode in (modes if isinstance(modes, (list, tuple)) else [modes])]
    size = arguments.height_width(transform.size)
    # v2 draws from the logarithms that it took when it was made.
    stored = getattr(transform, "_log_ratio", None)
    if stored is not None and not torch.equal(stored, torch.log(torch.tensor(transform.ratio))):
        raise UntranslatableError("its ratio was changed after it was made")
    step = core.random_resized_crop(
        origin_of(transform),
        arguments.engine_size(size),
        arguments.interval(transform.scale, least=0),
        arguments.positive_interval(transform.ratio),
        kinds,
        arithmetic_for(builder, transform, kinds[0]),
    )
    builder.move_pixels(step, size)


def _flip(builder: Builder, transform: v2.RandomHorizontalFlip | v2.RandomVerticalFlip) -> None:
    horizontal = type(transform).__name__ == "RandomHorizontalFlip"
    builder.move_pixels(core.random_flip(horizontal, transform.p), builder.size)


def _random_rotation(builder: Builder, transform: v2.RandomRotation) -> None:
    style, expand = arguments.warp_style(builder, transform), bool(transform.expand)
    builder.change_pil_pixels(core.random_rotation(arguments.interval(transform.degrees), style, expand))
    if expand:
        builder.size = None


def _random_affine(builder: Builder, transform: v2.RandomAffine) -> None:
    shear = transform.shear or []
    step = core.random_affine(
        origin_of(transform),
        arguments.interval(transform.degrees),
        None if transform.translate is None else core.Point(*transform.translate),
        None if transform.scale is None else arguments.positive_interval(transform.scale),
        [arguments.interval(shear[at : at + 2]) for at in range(0, len(shear), 2)],
        arguments.warp_style(builder, transform),
    )
    builder.change_pil_pixels(step)


def _random_apply(builder: Builder, transform: v2.RandomApply) -> None:
    step, size = builder.branch(transform.transforms)
    step = core.random_apply(origin_of(transform), step, transform.p)
    builder.move_pixels(step, size if size == builder.size else None)


def _random_choice(builder: Builder, transform: v2.RandomChoice) -> None:
    steps, sizes = zip(*(builder.branch([choice]) for choice in transform.transforms))
    weights = [] if transform.p is None else [float(weight) for weight in transform.p]
    if transform.p is not None and (len(weights) != len(steps) or min(weights) < 0 or not sum(weights) > 0):
        raise UntranslatableError("its weights do not suit its transforms")
    step = core.random_choice(origin_of(transform), steps, weights)
    builder.move_pixels(step, sizes[0] if len(set(sizes)) == 1 else None)


def _weights_preset(builder: Builder, transform: _presets.ImageClassification) -> None:
    """What `weights.transforms()` gives for a classification model."""
    from torchvision.transforms import functional

    _add_resize(builder, transform, transform.resize_size, None)
    _add_center_crop(builder, arguments.height_width(list(transform.crop_size) * 2))
    if builder.form is Form.PIL:
        builder.become_tensor(Form.TENSOR, interleaved=True)
    builder.form = Form.TENSOR
    builder.map_levels(lambda levels: functional.convert_image_dtype(levels, torch.float))
    builder.map_levels(lambda levels: functional.normalize(levels, transform.mean, transform.std))


RULES: dict[str, Rule] = {
    "Resize": _resize,
    "CenterCrop": _center_crop,
    "RandomCrop": _random_crop,
    "RandomResizedCrop": random_resized_crop,
    "Pad": _pad,
    "RandomHorizontalFlip": _flip,
    "RandomVerticalFlip": _flip,
    "RandomRotation": _random_rotation,
    "RandomAffine": _random_affine,
    "RandomApply": _random_apply,
    "RandomChoice": _random_choice,
    "ImageClassification": _weights_preset,
}
