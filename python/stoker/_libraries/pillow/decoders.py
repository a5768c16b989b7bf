"""Puts a stand-in in the place of the decoder that one call of Pillow's `load` feeds."""

from __future__ import annotations

import functools
import threading
from typing import Callable

from PIL import Image

from stoker._engine.pixels import Pixels
from stoker._fetch import patches
from stoker._libraries.pillow.classes import Box, Core, Decoder, OpenedFile


class StandIn:
    """It is called with the real decoder, which gets whatever it does not answer itself."""

    def __call__(self, real: Decoder) -> StandIn:
        self._real = real
        return self

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def setimage(self, pixels: Core, extents: Box) -> None:
        self._real.setimage(pixels, extents)
        self._pixels = pixels

    def _unpack(self, rows: bytes | Pixels, layout: str) -> None:
        """Fills the image from bytes that need no more decoding."""
        raw = Image._getdecoder(self._pixels.mode, "raw", layout)
        raw.setimage(self._pixels, (0, 0, self._pixels.size[0], self._pixels.size[1]))
        raw.decode(rows)


class _Next(threading.local):
    stand_in: StandIn | None = None


class Factory:
    """One of Pillow's functions that make decoders, which is patched during fetches."""

    def __init__(self, owner: object, name: str) -> None:
        self._next = _Next()
        patches.during_fetches(owner, name, self._replace)

    def load(self, stand_in: StandIn | None, original: Callable[[OpenedFile], object], image: OpenedFile) -> object:
        """`original(image)`, with the stand-in for the first decoder that it asks this function for."""
        self._next.stand_in = stand_in
        try:
            return original(image)
        finally:
            self._next.stand_in = None

    def _replace(self, original: Callable[..., Decoder]) -> Callable[..., object]:
        waiting = self._next

        @functools.wraps(original)
        def make(*arguments: object, **options: object) -> object:
            stand_in, waiting.stand_in = waiting.stand_in, None
            decoder = original(*arguments, **options)
            return decoder if stand_in is None else stand_in(decoder)

        return make
