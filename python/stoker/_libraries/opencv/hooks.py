"""The patches through which OpenCV's calls run natively."""

from __future__ import annotations

import functools
from typing import Callable

import cv2

from stoker._engine.pixels import Pixels
from stoker._fetch import patches, trust
from stoker._fetch.scope import current
from stoker._libraries.opencv import build, cached_decoding, calls, files
from stoker._libraries.opencv.build import DeclinedError

_STAND_INS: dict[str, Callable[..., Pixels]] = dict(calls.STAND_INS, imread=files.imread, imdecode=files.imdecode)


def _native(name: str, original: Callable[..., Pixels | None]) -> Callable[..., object]:
    stand_in, label = _STAND_INS[name], f"cv2.{name}"
    decodes = name not in calls.STAND_INS
    kind = files.TRIAL.kind if decodes else label
    try:
        build.own(name)
    except DeclinedError:
        return original

    @functools.wraps(original)
    def call(*arguments: object, **options: object) -> object:
        scope = current.scope
        if scope is None:
            return original(*arguments, **options)
        reason = ""
        try:
            ours = stand_in(scope, *arguments, **options)
        except DeclinedError as declined:
            ours, reason = None, str(declined)
        except TypeError:  # The arguments fit no signature, which OpenCV says in its own words.
            ours = None
        if ours is None and decodes:
            return cached_decoding.call(name, original, scope, reason, arguments, options)
        if ours is None:
            if reason:
                scope.counts.fell_back(label, reason)
            return original(*arguments, **options)
        if trust.needs_replay(kind):
            theirs = original(*arguments, **options)
            if not build.is_same(ours, theirs):
                trust.turn_off(kind)
                return theirs
            trust.replay_agreed(kind)
            ours = theirs  # It may be the caller's `dst`.
        scope.counts.ran(label)
        return ours

    call.__module__ = "cv2"  # For pickle.
    return call


def prepare() -> None:
    pass


for _name in _STAND_INS:
    patches.during_fetches(cv2, _name, functools.partial(_native, _name))
