"""torchvision's colour transforms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import stoker._engine._core as core
from stoker._libraries.recipe import Builder, Rule, UntranslatableError
from stoker._libraries.rules import arguments

if TYPE_CHECKING:
    from torchvision.transforms import v2


def _color_jitter(builder: Builder, transform: v2.ColorJitter) -> None:
    ranges = (transform.brightness, transform.contrast, transform.saturation, transform.hue)
    if transform.hue is not None and max(map(abs, transform.hue)) > 0.5:
        raise UntranslatableError("its hue is outside -0.5 to 0.5")
    builder.change_pil_pixels(
        core.color_jitter(*(None if each is None else arguments.interval(each) for each in ranges))
    )


def _grayscale(builder: Builder, transform: v2.Grayscale) -> None:
    if transform.num_output_channels not in (1, 3):
        raise UntranslatableError("it asks for neither 1 nor 3 channels")
    builder.change_pil_pixels(core.grayscale(transform.num_output_channels))
    builder.channels = transform.num_output_channels


def _random_grayscale(builder: Builder, transform: v2.RandomGrayscale) -> None:
    builder.change_pil_pixels(core.random_grayscale(transform.p))


RULES: dict[str, Rule] = {"ColorJitter": _color_jitter, "Grayscale": _grayscale, "RandomGrayscale": _random_grayscale}
