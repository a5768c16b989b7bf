"""`stoker.compile`: a transform that runs natively inside any dataset."""

from __future__ import annotations

import io
import os
import threading
from typing import Any, Callable

import numpy as np
from PIL import Image

from stoker._fetch.scope import Scope, current
from stoker._libraries import runs
from stoker._libraries.translate import flatten, is_known

_TAKE_ARRAYS = ("ToTensor", "MaybeToTensor", "ToImage", "ToPILImage")


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.own = Scope()


_scopes = _Scopes()


class Compiled:
    """Each call is a fetch of its own, unless it is made inside one. Its attributes are the original's."""

    original: Callable[..., Any]

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.original,)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "original":
            raise AttributeError(name)
        return getattr(self.original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "original":
            vars(self)[name] = value
        else:
            setattr(self.original, name, value)

    def __repr__(self) -> str:
        return f"stoker.compile({self.original!r})"

    def __call__(self, image: Any, *more: Any) -> Any:
        if current.scope is not None:
            return self._call(current.scope, image, *more)
        with _scopes.own as scope:
            return self._call(scope, image, *more)

    def _call(self, scope: Scope, image: Any, *more: Any) -> Any:
        if more:  # v2 transforms take several inputs, and move boxes and masks with the image.
            return self.original(image, *more)
        if isinstance(image, (str, os.PathLike, bytes, bytearray, memoryview)):
            with open(image, "rb") if isinstance(image, (str, os.PathLike)) else io.BytesIO(image) as file:
                image = Image.open(file).convert("RGB")
        elif isinstance(image, np.ndarray) and image.dtype == np.uint8:
            first = next(iter(flatten(self.original)), None)
            if is_known(first) and type(first).__name__ not in _TAKE_ARRAYS:
                image = Image.fromarray(image)
        return runs.apply_all((self.original,), image, scope)


def compile(transform: Callable[..., Any]) -> Compiled:
    """A picklable, fork-safe stand-in for a torchvision or timm transform, for use in any Dataset.

    It takes a path, a file's bytes, a PIL image, an array or a tensor. It gives what `transform` gives, and draws from
    the same generators, draw for draw. A path or bytes stand for `Image.open(...).convert("RGB")`.
    """
    if not callable(transform):
        raise TypeError(f"stoker.compile expected a transform that can be called, but got {type(transform).__name__}")
    return transform if isinstance(transform, Compiled) else Compiled(transform)
