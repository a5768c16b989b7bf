"""Makes an unedited dataset's own `__getitem__` faster, by standing in for two things that it calls.

While this is on, in one thread, a JPEG's `convert("RGB")` puts off decoding and a torchvision Compose runs compiled.
The classes are patched, not the dataset, so the user's objects stay as they are, wherever they keep their transforms.
"""

from __future__ import annotations

import collections
import functools
import io
import sys
import threading
from typing import Any

from PIL import Image, ImageFile, JpegImagePlugin

from stoker._compile import Compiled
from stoker._deferred import defer_conversion
from stoker._libraries.translate import Recipe
from stoker._reachable import reachable

# Module, class and method of the transforms that stand for a whole recipe.
_RECIPES = (
    ("torchvision.transforms.transforms", "Compose", "__call__"),
    ("torchvision.transforms.v2._container", "Compose", "forward"),
    ("torchvision.transforms._presets", "ImageClassification", "forward"),
)
_MAX_REMEMBERED = 32


class _Switches(threading.local):
    defers = False
    compiles = False
    running: Any = None  # The recipe whose compiled form is running, and may call the original.


_switches = _Switches()
_patched: set[type] = set()
_compiled: collections.OrderedDict[int, Compiled] = collections.OrderedDict()


def _convert(self: Any, mode: str | None = None, *arguments: Any, **options: Any) -> Any:
    if _switches.defers and mode == "RGB" and not arguments and not options:
        deferred = defer_conversion(self)
        if deferred is not None:
            # Pillow would have loaded the original and closed its file, so it must work without that file.
            if self._exclusive_fp:
                self.fp.close()
            self.fp, self._stoker_file = io.BytesIO(deferred._file or b""), deferred._file
            return deferred
    return Image.Image.convert(self, mode, *arguments, **options)


def _load(self: Any) -> Any:
    if self.fp is None and self.tile and hasattr(self, "_stoker_file"):  # A `with` block has ended since.
        self.fp = io.BytesIO(self._stoker_file)
    return ImageFile.ImageFile.load(self)


def _running_compiled(method: Any) -> Any:
    @functools.wraps(method)
    def call(self: Any, *inputs: Any, **options: Any) -> Any:
        if not _switches.compiles or len(inputs) != 1 or options or not type(self).__module__.startswith("torchvision"):
            return method(self, *inputs, **options)
        # Compiled only when seen again: translating a recipe that is made anew for each sample would gain nothing.
        compiled = _compiled.get(id(self))
        if compiled is None:
            _compiled[id(self)] = Compiled(self)
            if len(_compiled) > _MAX_REMEMBERED:
                _compiled.popitem(last=False)
            return method(self, *inputs)
        outer, _switches.running = _switches.running, self
        try:
            return method(self, *inputs) if outer is self else compiled.apply(inputs[0])
        finally:
            _switches.running = outer

    return call


def _patch() -> None:
    if JpegImagePlugin.JpegImageFile not in _patched:
        _patched.add(JpegImagePlugin.JpegImageFile)
        JpegImagePlugin.JpegImageFile.convert = _convert  # type: ignore[method-assign]
        JpegImagePlugin.JpegImageFile.load = _load  # type: ignore[method-assign]
    for module, name, method in _RECIPES:
        kind = getattr(sys.modules.get(module), name, None)
        if kind is not None and kind not in _patched:
            _patched.add(kind)
            setattr(kind, method, _running_compiled(getattr(kind, method)))


class Speedups:
    """On for good in a worker process, or for a `with` block in the training process."""

    def __init__(self, compile_transforms: bool, defer: bool = True) -> None:
        self._compiles, self._defers = compile_transforms, defer

    @classmethod
    def for_dataset(cls, dataset: Any, compile_transforms: bool) -> Speedups | None:
        """Without `compile_transforms`, deferring pays only in a dataset that has compiled its own."""
        things = list(reachable(dataset))
        if not compile_transforms and not any(isinstance(thing, Compiled) for thing in things):
            return None
        # v2 looks such a fill up by exact type, which a deferred image would miss.
        return cls(compile_transforms, defer=not any(map(_fills_by_type_of_image, things)))

    def turn_on(self) -> None:
        _patch()
        _switches.defers, _switches.compiles = self._defers, self._compiles

    def __enter__(self) -> None:
        self._before = _switches.defers, _switches.compiles
        self.turn_on()

    def __exit__(self, *error: object) -> None:
        _switches.defers, _switches.compiles = self._before


def _fills_by_type_of_image(thing: Any) -> bool:
    fill = vars(thing).get("_fill") if hasattr(thing, "__dict__") else None
    return isinstance(fill, dict) and any(isinstance(key, type) and issubclass(key, Image.Image) for key in fill)


def native_runs(dataset: Any) -> list[tuple[Recipe, list[Any]]]:
    """For each transform found in the dataset that would be compiled, its first native steps and their recipe."""
    kinds = (Compiled, *(getattr(sys.modules.get(module), name, Compiled) for module, name, _ in _RECIPES))
    found = [Compiled(thing).native_start() for thing in reachable(dataset) if isinstance(thing, kinds)]
    return [run for run in found if run is not None]
