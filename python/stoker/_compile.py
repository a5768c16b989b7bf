"""`stoker.compile`: a transform that runs natively inside any dataset."""

from __future__ import annotations

import enum
import os
from typing import Any, Callable

import numpy as np
import torch
from PIL import Image

import stoker._engine._core as core
from stoker._deferred import DeferredImage, open_image, undecoded_file
from stoker._libraries.pillow import files
from stoker._libraries.translate import Form, Recipe, UntranslatableError, flatten, is_known, new_builder
from stoker._torch import buffers
from stoker._torch.draws import GlobalDraws

_DRAWS = GlobalDraws()
_CHANNELS_OF_MODE = {"RGB": 3, "L": 1}
_TAKE_ARRAYS = ("ToTensor", "MaybeToTensor", "ToImage", "ToPILImage")
_TRANSFORM_MODULES = ("torchvision.transforms.", "timm.data.", "torch.nn.modules.container", __name__)
_PRIVATE_SETTINGS = ("_modules", "_forward_hooks", "_forward_pre_hooks", "_fill")
# Enough for the samples of a large batch, which are all alive until it is collated.
_POOL = core.BufferPool(max_idle=512)
_MAX_POOLED_BYTES = 4 << 20


def _kind_of(value: Any) -> tuple[Form, int] | None:
    """The form and channels of an image that the engine takes."""
    if isinstance(value, Image.Image):
        return (Form.PIL, _CHANNELS_OF_MODE[value.mode]) if value.mode in _CHANNELS_OF_MODE else None
    if type(value) is np.ndarray and value.dtype == np.uint8 and value.shape[2:] in ((1,), (3,)):
        return Form.ARRAY, value.shape[2]
    if isinstance(value, torch.Tensor) and value.dtype is torch.uint8 and value.ndim == 3 and len(value) in (1, 3):
        form = {"torch": Form.TENSOR, "torchvision.tv_tensors._image": Form.TV_IMAGE}.get(type(value).__module__)
        return (form, len(value)) if form is not None and value.device.type == "cpu" else None
    return None


def _settings(thing: Any, found: list[Any]) -> list[Any]:
    """Every attribute of a transform and of those inside it, to notice a change by."""
    if isinstance(thing, (list, tuple, dict)):
        for item in thing.values() if isinstance(thing, dict) else thing:
            _settings(item, found)
        return found
    found.append(thing)
    if type(thing).__module__.startswith(_TRANSFORM_MODULES) and not isinstance(thing, enum.Enum):
        for name, value in vars(thing).items():
            if not name.startswith("_") or name in _PRIVATE_SETTINGS:
                _settings(value, found)
    return found


def run_recipe(recipe: Recipe, image: Any) -> Any:
    """Draws from the global generators, as the original would. Raises core.Declined."""
    file = pixels = None
    if isinstance(image, Image.Image):
        file, size = undecoded_file(image), image.size
        if file is None:
            pixels = files.pixels_of(image)
    else:
        pixels = image if isinstance(image, np.ndarray) else image.numpy().transpose(1, 2, 0)
    if pixels is not None:
        size = pixels.shape[1], pixels.shape[0]
    draft = recipe.pipeline.draw(size, _DRAWS)
    shape = (recipe.channels, *draft.height_width)
    count = buffers.byte_count(shape, recipe.dtype)
    pooled = recipe.size is not None and count <= _MAX_POOLED_BYTES
    out = _POOL.take(count) if pooled else np.empty(count, np.uint8)
    if file is None or not recipe.pipeline.run_on_file(draft, file, out):
        recipe.pipeline.run_on_pixels(draft, files.pixels_of(image) if pixels is None else pixels, out)
    if recipe.form is not Form.PIL:
        return recipe.wrap(buffers.tensor_on(out, shape, recipe.dtype))
    result = Image.frombytes("L" if recipe.channels == 1 else "RGB", (shape[2], shape[1]), out)
    result.info = dict(getattr(image, "info", {}))
    return result


class Compiled:
    """A transform whose known steps run in the engine, and whose other steps run as they are, in between."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original
        self._seen: list[Any] = []
        self._steps: list[Any] = []
        self._runs: dict[tuple[int, Form, int], tuple[Recipe | None, int]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.original,)

    def __getattr__(self, name: str) -> Any:
        """Code that reaches into a transform, as for its `.transforms`, goes on working."""
        if name.startswith("_") or name == "original":
            raise AttributeError(name)
        return getattr(self.original, name)

    def __repr__(self) -> str:
        return f"stoker.compile({self.original!r})"

    def __call__(self, image: Any, *more: Any) -> Any:
        if more:  # v2 transforms take several inputs, and move boxes and masks with the image.
            return self.original(image, *more)
        if isinstance(image, (str, os.PathLike, bytes, bytearray, memoryview)):
            image = open_image(image)
        elif isinstance(image, np.ndarray) and image.dtype == np.uint8:
            first = next(iter(flatten(self.original)), None)
            if is_known(first) and type(first).__name__ not in _TAKE_ARRAYS:
                image = Image.fromarray(image)
        return self.apply(image)

    def apply(self, value: Any) -> Any:
        """Exactly `original(value)`."""
        seen = _settings(self.original, [torch.get_default_dtype()])
        if len(seen) != len(self._seen) or any(now is not then for now, then in zip(seen, self._seen)):
            self._seen, self._steps, self._runs = seen, flatten(self.original), {}
        steps, at = self._steps, 0
        while at < len(steps):
            recipe, end = self._native_run(at, value)
            try:
                if recipe is not None:
                    value, at = run_recipe(recipe, value), end
                    continue
            except core.Declined:
                pass  # The original raises its own error.
            for step in steps[at:end]:
                if type(value) is DeferredImage and hasattr(step, "_fill"):
                    value.load()  # v2 chooses a fill by the image's exact type.
                value = step(value)
            at = end
        return value

    def native_start(self) -> tuple[Recipe, list[Any]] | None:
        """The recipe for the first steps that run natively on an RGB image, and those steps."""
        self._steps = flatten(self.original)
        for start in range(len(self._steps)):
            recipe, end = self._translate(start, Form.PIL, 3)
            if recipe is not None:
                return recipe, self._steps[start:end]
        return None

    def _native_run(self, start: int, value: Any) -> tuple[Recipe | None, int]:
        kind = _kind_of(value)
        if kind is None:
            return None, start + 1
        key = (start, *kind)
        if key not in self._runs:
            self._runs[key] = self._translate(*key)
        return self._runs[key]

    def _translate(self, start: int, form: Form, channels: int) -> tuple[Recipe | None, int]:
        """The longest native run of steps from `start`, and where it ends."""
        builder, end = new_builder(form, channels), start
        for step in self._steps[start:]:
            longer = builder.copy()
            try:
                longer.add(step)
            except UntranslatableError:
                break
            builder, end = longer, end + 1
        # Getting pixels out of a PIL image and back costs more than a lone flip, or a change of type, saves.
        trivial = len(builder.steps) <= (builder.form is Form.PIL and start > 0) and builder.table is None
        if end == start or builder.form is Form.ARRAY or (trivial and (start > 0 or form is not Form.PIL)):
            return None, max(end, start + 1)
        return builder.finish(), end


def compile(transform: Callable[..., Any]) -> Compiled:
    """A picklable, fork-safe stand-in for a torchvision or timm transform, for use in any Dataset.

    It takes a path, a file's bytes, a PIL image, an array or a tensor. It gives what `transform` gives, and draws from
    the same generators, draw for draw. A path or bytes stand for `Image.open(...).convert("RGB")`.
    """
    if not callable(transform):
        raise TypeError(f"stoker.compile expected a transform that can be called, but got {type(transform).__name__}")
    return transform if isinstance(transform, Compiled) else Compiled(transform)
