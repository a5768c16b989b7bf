"""A PNG in a mode that no recorded call takes, such as a screenshot with alpha or a 16-bit scan.

Pillow's `load` runs whole. The engine stands in for the decoder that it feeds, and Pillow unpacks the engine's rows.
"""

from __future__ import annotations

import io
import math
from typing import Callable

from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope
from stoker._libraries.pillow import png
from stoker._libraries.pillow.chain import DECODE, bytes_of
from stoker._libraries.pillow.classes import OpenedFile
from stoker._libraries.pillow.decoders import Factory, StandIn

_DECODERS = Factory(Image.core, "zip_decoder")


class _Decoder(StandIn):
    """The real decoder gets whatever the engine declines, from the first byte."""

    def __init__(self, image: OpenedFile, scope: Scope) -> None:
        self._image, self._scope = image, scope
        self._has_tried = False
        self._on_replay: bytes | None = None

    def decode(self, data: bytes) -> tuple[int, int]:
        if not self._has_tried:
            self._has_tried = True
            if not self._fill():
                self._scope.counts.fell_back(DECODE, "the file is damaged or unusual")
            else:
                self._scope.counts.ran(DECODE)
                if not trust.needs_replay(png.TRIAL):
                    return -1, 0
                self._on_replay = bytes_of(self._pixels)
        taken, status = self._real.decode(data)
        if taken < 0 and self._on_replay is not None:
            agrees = status >= 0 and bytes_of(self._pixels) == self._on_replay
            (trust.replay_agreed if agrees else trust.turn_off)(png.TRIAL)
        return taken, status

    def _fill(self) -> bool:
        stream, layout = self._image.fp, self._image.tile[0][3]
        place, size = stream.tell(), stream.seek(0, io.SEEK_END)
        # The stream may go on for long after the image.
        most = (1 << 17) + 8 * math.prod(self._pixels.size)
        start = stream.seek(png.pixel_chunks(self._image))
        try:
            chunks = stream.read(min(size - start, most))
        except OSError:
            return False
        finally:
            stream.seek(place)
        rows = core.png_rows(chunks, self._pixels.size, png.PIXEL_BITS[layout])
        if rows is not None:
            self._unpack(rows, layout)
        return rows is not None


def load(original: Callable[[OpenedFile], object], scope: Scope, image: OpenedFile) -> object:
    return _DECODERS.load(_Decoder(image, scope), original, image)
