"""`stoker.compile`: a transform that runs natively inside any dataset."""

from __future__ import annotations

import io
import os
import threading
from typing import Any, Callable, Generic, TypeVar, cast

import numpy as np
from PIL import Image

from stoker._fetch.scope import Scope, current
from stoker._libraries import runs
from stoker._libraries.translate import flatten, is_known

T_co = TypeVar("T_co", covariant=True)

_TAKE_ARRAYS = ("ToTensor", "MaybeToTensor", "ToImage", "ToPILImage")


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.own = Scope()


_scopes = _Scopes()


class Compiled(Generic[T_co]):
    """The transform that `stoker.compile` returns. Reading or setting an attribute reads or sets the original's.

    Attributes:
        original: The transform that was compiled.
    """

    original: Callable[..., T_co]

    def __init__(self, original: Callable[..., T_co]) -> None:
        self.original = original

    def __reduce__(self) -> tuple[object, ...]:
        return Compiled, (self.original,)

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401  A script may use the original's attributes in any way.
        if name.startswith("_") or name == "original":
            raise AttributeError(name)
        return getattr(self.original, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "original":
            vars(self)[name] = value
        else:
            setattr(self.original, name, value)

    def __repr__(self) -> str:
        return f"stoker.compile({self.original!r})"

    def __call__(self, image: object, *more: object) -> T_co:
        """Returns what the original transform returns.

        Args:
            image: A path, a file's bytes, a PIL image, an array or a tensor.
            *more: Further inputs, such as boxes and masks. With any, the original transform does all of the work.
        """
        if current.scope is not None:  # Otherwise the call is a fetch of its own.
            return self._call(current.scope, image, *more)
        with _scopes.own as scope:
            return self._call(scope, image, *more)

    def _call(self, scope: Scope, image: object, *more: object) -> T_co:
        if more:  # v2 transforms take several inputs, and move boxes and masks with the image.
            return self.original(image, *more)
        if isinstance(image, (str, os.PathLike, bytes, bytearray, memoryview)):
            with open(image, "rb") if isinstance(image, (str, os.PathLike)) else io.BytesIO(image) as file:
                image = Image.open(file).convert("RGB")
        elif isinstance(image, np.ndarray) and image.dtype == np.uint8:
            first = next(iter(flatten(self.original)), None)
            if is_known(first) and type(first).__name__ not in _TAKE_ARRAYS:
                image = Image.fromarray(image)
        return cast("T_co", runs.apply_all((self.original,), image, scope))


def compile(transform: Callable[..., T_co]) -> Compiled[T_co]:
    """Returns a version of a torchvision or timm transform that runs natively, for use in any dataset.

    The result gives what `transform` gives, and draws from the same random generators, draw for draw. It can be
    pickled, and it is safe to fork. It takes a PIL image, an array or a tensor. It also takes a path or a file's bytes,
    which stand for `Image.open(...).convert("RGB")`, and then decodes only the part of the image that is needed.

    Args:
        transform: Any transform that can be called. Its steps that Stoker does not know run in Python, as before.
    """
    if not callable(transform):
        raise TypeError(f"stoker.compile expected a transform that can be called, but got {type(transform).__name__}")
    return transform if isinstance(transform, Compiled) else Compiled(transform)
