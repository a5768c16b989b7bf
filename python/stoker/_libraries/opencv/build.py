"""The installed OpenCV: its own functions, and what trials have shown of its arithmetic."""

from __future__ import annotations

import functools
import types
from collections.abc import Hashable
from typing import Any, Callable, Generic, TypeVar

import cv2
import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker._engine.pixels import plain_pipeline
from stoker._fetch import patches, trust
from stoker._fetch.scope import suspended
from stoker._probe.signals import raise_if_from_handler

Found = TypeVar("Found")

_UNKNOWN = "this build of OpenCV gave other values on a test image"
_SWITCHES = cv2.useOptimized, cv2.ipp.useIPP, cv2.ipp.useIPP_NotExact


class DeclinedError(Exception):
    """The call is for OpenCV. The message says why, unless OpenCV is as fast."""


def own(name: str) -> Callable[..., Any]:
    function = patches.original_of(vars(cv2).get(name))
    if not isinstance(function, types.BuiltinFunctionType) or function.__name__ != name:
        raise DeclinedError(f"cv2.{name} is not the library's own code")
    return function


class Trial(Generic[Found]):
    """`run` returns what it has found for a kind of call. None or False means that Stoker does not know this build.

    Its images stay under 65,536 pixels, so that OpenCV starts no threads that the script's own call would not have: a
    process that forks after that may hang.
    """

    def __init__(self, kind: str, run: Callable[..., Found | None]) -> None:
        self.kind, self.run = kind, run


@functools.cache
def _found(trial: Trial[object], case: tuple[Hashable, ...], *switches: bool) -> object:
    try:
        with suspended():
            return trial.run(*case)
    except DeclinedError:
        raise
    except Exception as error:
        raise_if_from_handler(error)
        return None


def arithmetic(trial: Trial[Found], *case: Hashable) -> Found:
    """What the trial found for that case, under the switches that are set now. Raises DeclinedError."""
    if reason := trust.objection(trial.kind):
        raise DeclinedError(reason)
    found = _found(trial, case, *[is_on() for is_on in _SWITCHES])
    if found is None or found is False:
        raise DeclinedError(_UNKNOWN)
    return found  # type: ignore[return-value]  # `functools.cache` cannot be generic.


def is_same(ours: npt.NDArray[np.generic], theirs: object) -> bool:
    if type(theirs) is not np.ndarray:
        return False
    return (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype) and ours.tobytes() == theirs.tobytes()


@functools.cache
def pipeline(channels: int) -> core.Pipeline:
    """It writes a draft's pixels as OpenCV lays them out."""
    return plain_pipeline([], core.PassOrder.WIDTH_FIRST, channels)
