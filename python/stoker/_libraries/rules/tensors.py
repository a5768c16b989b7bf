"""torchvision's conversions, and what it does to finished tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

import stoker._engine._core as core
from stoker._libraries.recipe import Builder, Form, Rule, UntranslatableError, library_of, origin_of
from stoker._libraries.rules import arguments
from stoker._tensors import buffers

if TYPE_CHECKING:
    from torchvision.transforms import v2


def pil_to_tensor(builder: Builder, transform: object) -> None:
    if builder.form is not Form.PIL:
        raise UntranslatableError("it is not given a PIL image")
    builder.become_tensor(Form.TENSOR, interleaved=True)


def to_tensor(builder: Builder, transform: object) -> None:
    if builder.form not in (Form.PIL, Form.ARRAY):
        raise UntranslatableError("it is not given a PIL image or an array")
    # With one channel, making it contiguous leaves its strides as they are.
    builder.become_tensor(Form.TENSOR, interleaved=builder.channels == 1)
    builder.map_levels(lambda levels: levels.to(torch.get_default_dtype()).div(255))


def _to_image(builder: Builder, transform: object) -> None:
    if builder.form in (Form.PIL, Form.ARRAY):
        builder.become_tensor(Form.TV_IMAGE, interleaved=builder.form is Form.PIL or builder.channels == 1)
    builder.form = Form.TV_IMAGE


def _to_pure_tensor(builder: Builder, transform: object) -> None:
    if builder.form is Form.TV_IMAGE:
        builder.form = Form.TENSOR


def _to_pil_image(builder: Builder, transform: v2.ToPILImage) -> None:
    if builder.form is Form.PIL or builder.table is not None or builder.erasers or transform.mode is not None:
        raise UntranslatableError("it is native only on plain uint8 pixels")
    builder.form, builder.example = Form.PIL, None


def _convert(builder: Builder, transform: v2.ToDtype) -> None:
    builder.map_levels(transform)


def _normalize(builder: Builder, transform: v2.Normalize) -> None:
    if any(torch.as_tensor(values).numel() not in (1, builder.channels) for values in (transform.mean, transform.std)):
        raise UntranslatableError("it does not have one mean and deviation for each channel")
    builder.map_levels(transform)


def add_erasing(
    builder: Builder,
    origin: core.Origin,
    chance: float,
    scale: core.Range,
    ratio: core.Range,
    fill: core.EraseFill | list[float],
    counts: tuple[int, int] = (1, 1),
) -> None:
    """`fill` is a kind of noise, or a value for each channel."""
    if builder.form not in (Form.TENSOR, Form.TV_IMAGE):
        raise UntranslatableError("it comes before the conversion to a tensor")
    table = builder.levels()
    column = table.shape[-1]
    if isinstance(fill, core.EraseFill):
        if table.dtype is not torch.float32:
            raise UntranslatableError("noise is native only on float32")
        builder.has_noise = True
    else:
        values = torch.tensor(fill, device="cpu").expand(builder.channels).reshape(-1, 1, 1)
        builder.table = torch.cat([table, values.to(table.dtype)], dim=-1)

    def make_step(final_table: torch.Tensor) -> core.Step:
        kind = fill if isinstance(fill, core.EraseFill) else core.EraseFill.CONSTANT
        constant = [] if kind is fill else list(buffers.packed(final_table[..., column]))
        return core.random_erasing(origin, core.Erasing(chance, scale, ratio, kind, constant, *counts))

    builder.erasers.append(make_step)


def _random_erasing(builder: Builder, transform: v2.RandomErasing) -> None:
    value = transform.value
    if isinstance(value, str) or (value is None and library_of(transform) == "V2"):
        fill: core.EraseFill | list[float] = core.EraseFill.NOISE_PER_PIXEL
    else:
        fill = [float(each) for each in ([value] if isinstance(value, (int, float)) else value)]
    scale, ratio = arguments.interval(transform.scale, least=0), arguments.positive_interval(transform.ratio)
    add_erasing(builder, origin_of(transform), float(transform.p), scale, ratio, fill)


RULES: dict[str, Rule] = {
    "ToTensor": to_tensor,
    "PILToTensor": pil_to_tensor,
    "ToImage": _to_image,
    "ToPureTensor": _to_pure_tensor,
    "ToPILImage": _to_pil_image,
    "ToDtype": _convert,
    "ConvertImageDtype": _convert,
    "Normalize": _normalize,
    "RandomErasing": _random_erasing,
}
