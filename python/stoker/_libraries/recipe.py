"""The state of a translation, and its result."""

from __future__ import annotations

import copy
import enum
import functools
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Callable

import torch

import stoker._engine._core as core
from stoker._libraries.pillow import files, trials
from stoker._tensors import buffers

_EXAMPLE_SIZE = 3, 5


class UntranslatableError(Exception):
    """The engine cannot reproduce a transform exactly; the message says why."""


class Form(enum.Enum):
    """What the original transforms would be passing along."""

    PIL = enum.auto()
    ARRAY = enum.auto()
    TENSOR = enum.auto()
    TV_IMAGE = enum.auto()


def library_of(transform: object) -> str | None:
    """V1, V2 or TIMM, for an untouched object of one of those libraries' own classes."""
    kind = type(transform)
    if kind.__module__.startswith("torchvision.transforms.v2."):
        library = "V2"
    elif kind.__module__.startswith("torchvision.transforms.") or kind is torch.nn.Sequential:
        library = "V1"
    elif kind.__module__.startswith("timm.data."):
        library = "TIMM"
    else:
        return None
    if getattr(sys.modules.get(kind.__module__), kind.__name__, None) is not kind:
        return None
    own = getattr(transform, "__dict__", {})
    if any(hooks for name, hooks in own.items() if name.endswith("_hooks")) or own.get("_compiled_call_impl"):
        return None
    # A method that was replaced on the object itself.
    return None if any(callable(getattr(kind, name, None)) for name in own) else library


def origin_of(transform: object) -> core.Origin:
    return core.Origin[library_of(transform) or ""]


def as_tv_image(tensor: torch.Tensor) -> torch.Tensor:
    from torchvision import tv_tensors

    image: torch.Tensor = tv_tensors.Image(tensor)
    return image


def strides_of(shape: tuple[int, ...], interleaved: bool) -> tuple[int, ...]:
    channels, height, width = shape
    return (1, width * channels, channels) if interleaved else (height * width, width, 1)


def example_tensor(channels: int, interleaved: bool) -> torch.Tensor:
    shape = (channels, *_EXAMPLE_SIZE)
    return torch.empty_strided(shape, strides_of(shape, interleaved), dtype=torch.uint8, device="cpu").zero_()


@dataclass(frozen=True)
class Recipe:
    """A pipeline, and what it makes."""

    pipeline: core.Pipeline
    names: tuple[str, ...]
    form: Form
    dtype: torch.dtype
    channels: int
    size: tuple[int, int] | None  # Height and width, if they are the same for every image.
    table: torch.Tensor = field(compare=False)  # Each channel's value for each of the 256 levels.
    erases: bool
    make_pipeline: Callable[..., core.Pipeline] = field(compare=False)
    interleaved: bool | None = None  # The layout of the original's result, if that is the same for every image.

    def writing(self, table: torch.Tensor, channels_last: bool) -> Recipe:
        """The same draws and pixels through another table. If its type differs, erasing is left to the caller."""
        pipeline = self.make_pipeline(
            table=buffers.packed(table), element_bytes=table.element_size(), channels_last=channels_last
        )
        if self.erases and table.dtype != self.dtype:
            pipeline.paints_patches = False
        return replace(self, pipeline=pipeline, dtype=table.dtype, table=table)

    def wrap(self, tensor: torch.Tensor) -> torch.Tensor:
        """One sample, as the type that the original returns."""
        return as_tv_image(tensor) if self.form is Form.TV_IMAGE else tensor


class Builder:
    """Follows an image through the transforms, collecting the engine's steps.

    Transforms that map each level to a value (scaling, casting, normalising) add no step. They are run, themselves, on
    a table of all 256 levels, which is why their rounding is exact in any version of torchvision.
    """

    def __init__(self, add: Rule, form: Form, channels: int, size: tuple[int, int] | None) -> None:
        self._add = add
        self._input_channels = channels
        self.form = form
        self.channels = channels
        self.size = size
        self.names: list[str] = []
        self.steps: list[core.Step] = []
        # Columns past the 256 levels carry erasing constants through the transforms that follow them.
        self.table: torch.Tensor | None = None
        self.erasers: list[Callable[[torch.Tensor], core.Step]] = []
        self.has_noise = False
        # A small image that goes through the same conversions, to show the layout that they leave. None once a tensor's
        # pixels have been moved, since the layout then depends on the draws.
        self.example: torch.Tensor | None = None
        self.warns = False  # Whether the originals give a warning.

    def add(self, transform: object) -> None:
        self._add(self, transform)

    def copy(self) -> Builder:
        twin = copy.copy(self)
        twin.names, twin.steps, twin.erasers = list(self.names), list(self.steps), list(self.erasers)
        return twin

    def move_pixels(self, step: core.Step, size: tuple[int, int] | None) -> None:
        """Adds a step that only moves pixels, and so gives the same before the table as after it."""
        if self.form is Form.ARRAY:
            raise UntranslatableError("it does not take an array")
        if self.erasers:
            raise UntranslatableError("it comes after RandomErasing")
        self.steps.append(step)
        self.size = size
        self.example = None

    def change_pil_pixels(self, step: core.Step) -> None:
        if self.form is not Form.PIL:
            raise UntranslatableError("it is native on PIL images, but comes after the conversion to a tensor")
        self.steps.append(step)

    def branch(self, transforms: Iterable[object]) -> tuple[core.Step, tuple[int, int] | None]:
        """One step for transforms that may or may not run, and the size that they leave."""
        twin = self.copy()
        twin.steps = []
        for transform in transforms:
            twin.add(transform)
        same_kind = (twin.form, twin.channels, twin.erasers) == (self.form, self.channels, self.erasers)
        if not same_kind or twin.table is not self.table:
            raise UntranslatableError("it holds a transform that changes the image's type")
        self.warns = twin.warns
        return core.sequence(twin.steps), twin.size

    def become_tensor(self, form: Form, interleaved: bool) -> None:
        """From a PIL image or an array."""
        self.form, self.example = form, example_tensor(self.channels, interleaved)

    def levels(self) -> torch.Tensor:
        """The table, as an image of one row."""
        if self.table is not None:
            return self.table
        return torch.arange(256, dtype=torch.uint8, device="cpu").repeat(self.channels, 1, 1)

    def keeps_black(self) -> bool:
        """Whether padding with level 0 is padding with the value 0."""
        return self.table is None or not self.table[..., 0].any()

    def map_levels(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        if self.form not in (Form.TENSOR, Form.TV_IMAGE):
            raise UntranslatableError("it comes before the conversion to a tensor")
        if self.has_noise:
            raise UntranslatableError("it comes after erasing with noise")
        before = self.levels()
        after = function(as_tv_image(before.clone()) if self.form is Form.TV_IMAGE else before.clone())
        if after.shape != before.shape or after.dtype not in buffers.DTYPES or after.requires_grad:
            raise UntranslatableError(f"it gives a {after.dtype} tensor that the engine cannot write")
        if self.example is not None:
            example = self.example.clone()
            self.example = function(as_tv_image(example) if self.form is Form.TV_IMAGE else example).as_subclass(
                torch.Tensor
            )
        self.form = Form.TENSOR if type(after) is torch.Tensor else Form.TV_IMAGE
        if after.dtype != before.dtype or not torch.equal(after, before):
            self.table = after.as_subclass(torch.Tensor)

    def finish(self) -> Recipe:
        table = self.levels()
        make_pipeline = functools.partial(
            core.Pipeline,
            steps=self.steps + [make_step(table) for make_step in self.erasers],
            input_channels=self._input_channels,
            pass_order=trials.pass_order() or core.PassOrder.WIDTH_FIRST,
            max_file_pixels=files.max_pixels(),
        )
        table = table[..., :256].reshape(-1, 256).contiguous()
        pipeline = make_pipeline(
            table=buffers.packed(table), element_bytes=table.element_size(), channels_last=self.form is Form.PIL
        )
        names, erases = tuple(self.names), bool(self.erasers)
        layouts = {strides_of((self.channels, *_EXAMPLE_SIZE), each): each for each in (True, False)}
        interleaved = None if self.example is None or self.warns else layouts.get(self.example.stride())
        return Recipe(
            pipeline, names, self.form, table.dtype, self.channels, self.size, table, erases, make_pipeline, interleaved
        )


# Each rule takes the class of transform that it is listed under.
Rule = Callable[[Builder, Any], None]
