"""The transforms that have been drawn for one array, and how their pixels are made."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Callable, Union

import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker._engine.pixels import Pixels
from stoker._fetch import trust
from stoker._fetch.scope import Scope, suspended
from stoker._libraries.opencv import build

Result = npt.NDArray[Union[np.uint8, np.float32]]

_LEAST_PIXELS = 48 * 48
_NOTHING = bytes(1)


def can_record(value: object) -> bool:
    if type(value) is not np.ndarray or value.dtype != np.uint8 or value.shape[2:] not in ((), (1,), (3,)):
        return False
    return value.ndim > 1 and value.shape[0] * value.shape[1] >= _LEAST_PIXELS


@functools.lru_cache(maxsize=16)
def _float_pipeline(table: bytes, channels: int) -> core.Pipeline:
    return core.Pipeline([], channels, core.PassOrder.WIDTH_FIRST, None, table, 4, True)


class Chain:
    def __init__(self, source: Pixels) -> None:
        self._source = source
        self.height, self.width = source.shape[:2]
        self.depth = source.shape[2:]
        self.ops: list[core.Op] = []
        # The library is as quick at crops, flips and padding alone, and may return a view of the source for them.
        self.is_costly = False
        self.floats: bytes | None = None  # The float32 of each channel's levels. Nothing is recorded after it.
        self.calls: list[tuple[str, Callable[..., Pixels], Mapping[str, object]]] = []

    def blank(self) -> Pixels:
        """Of the right shape and type, for the library's identified code, which reads nothing else."""
        shape = (self.height, self.width, *self.depth)
        return np.ndarray(shape, np.uint8, _NOTHING, strides=(0,) * len(shape))

    def make(self, scope: Scope) -> Result:
        if not self.is_costly:
            return self._replay()
        ours = self._run()
        kinds = [kind for kind, _, _ in self.calls]
        if any(map(trust.needs_replay, kinds)):
            with suspended():
                theirs = self._replay()
            agrees = build.is_same(ours, theirs)
            for kind in kinds:
                trust.replay_agreed(kind) if agrees else trust.turn_off(kind)
            if not agrees:
                return theirs
        for kind in kinds:
            scope.counts.ran(kind)
        return ours

    def _run(self) -> Result:
        channels = self.depth[0] if self.depth else 1
        source = core.Input(self._source if self.depth else self._source[..., None])
        draft = core.Draft(source.size, channels, self.ops)
        out: Result = np.empty((self.height, self.width, *self.depth), np.uint8 if self.floats is None else np.float32)
        pipeline = build.pipeline(channels) if self.floats is None else _float_pipeline(self.floats, channels)
        source.write(draft, pipeline, out.ctypes.data, out.nbytes)
        return out

    def _replay(self) -> Result:
        image = self._source
        for _, function, params in self.calls:
            image = np.ascontiguousarray(function(np.ascontiguousarray(image), **params))
        return image
