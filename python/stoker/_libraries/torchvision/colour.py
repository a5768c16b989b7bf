"""torchvision's colour transforms."""

from __future__ import annotations

from typing import Any

import stoker._engine._core as core
from stoker._libraries import arguments
from stoker._libraries.recipe import Builder, Rule, UntranslatableError


def _color_jitter(builder: Builder, transform: Any) -> None:
    ranges = (transform.brightness, transform.contrast, transform.saturation, transform.hue)
    if transform.hue is not None and max(map(abs, transform.hue)) > 0.5:
        raise UntranslatableError("its hue is outside -0.5 to 0.5")
    builder.change_pil_pixels(
        core.color_jitter(*(None if each is None else arguments.interval(each) for each in ranges))
    )


def _grayscale(builder: Builder, transform: Any) -> None:
    if transform.num_output_channels not in (1, 3):
        raise UntranslatableError("it asks for neither 1 nor 3 channels")
    builder.change_pil_pixels(core.grayscale(transform.num_output_channels))
    builder.channels = transform.num_output_channels


def _random_grayscale(builder: Builder, transform: Any) -> None:
    builder.change_pil_pixels(core.random_grayscale(transform.p))


RULES: dict[str, Rule] = {"ColorJitter": _color_jitter, "Grayscale": _grayscale, "RandomGrayscale": _random_grayscale}
