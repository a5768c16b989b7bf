"""The cache, for a still WebP. Pillow hands the whole file to one object as it opens it, and later asks for a frame."""

from __future__ import annotations

import contextlib
import struct
import sys
import time
import types
from typing import Callable, Protocol, SupportsIndex

from PIL import Image

import stoker._engine._core as core
from stoker._fetch import patches
from stoker._fetch.decoded import Decoded
from stoker._fetch.scope import current

_TIMESTAMP = struct.Struct("=q")


class _AnimDecoder(Protocol):
    def get_info(self) -> tuple[object, ...]: ...

    def get_next(self) -> tuple[bytes, int] | None: ...

    def reset(self) -> None: ...


class _Frames:
    def __init__(self, decoder: _AnimDecoder, file: bytes) -> None:
        self._decoder, self._file, self._is_at_start = decoder, file, True

    def __getattr__(self, name: str) -> object:
        return getattr(self._decoder, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return self._decoder.__reduce_ex__(protocol)

    def reset(self) -> None:
        self._decoder.reset()
        self._is_at_start = True

    def get_next(self) -> tuple[bytes, int] | None:
        scope, is_at_start, self._is_at_start = current.scope, self._is_at_start, False
        if scope is None or not is_at_start:
            return self._decoder.get_next()
        cache = scope.cache_for(self._file)
        decoded = None if cache is None else Decoded(cache, self._file, "WebP", Image.__version__)
        if decoded is not None and (kept := decoded.read(scope.counts)) is not None:
            core.count_decoding(len(kept), 0)
            return kept[_TIMESTAMP.size :], _TIMESTAMP.unpack_from(kept)[0]
        start = time.perf_counter()
        frame = self._decoder.get_next()
        if frame is not None:
            core.count_decoding(len(frame[0]), time.perf_counter() - start)
            if decoded is not None and decoded.has_room_for(len(frame[0])):
                decoded.keep(_TIMESTAMP.pack(frame[1]), frame[0])
        return frame


def _open(original: Callable[[bytes], _AnimDecoder]) -> Callable[[bytes], object]:
    def decoder_of(file: bytes) -> object:
        decoder = original(file)
        is_pillows = sys._getframe(1).f_globals.get("__name__") == "PIL.WebPImagePlugin"
        # The count of frames stands second from the end.
        is_served = is_pillows and current.scope is not None and type(file) is bytes and decoder.get_info()[-2] == 1
        return _Frames(decoder, file) if is_served else decoder

    return decoder_of if isinstance(original, types.BuiltinFunctionType) else original


with contextlib.suppress(ImportError):  # Pillow may be built without it.
    from PIL import _webp

    patches.during_fetches(_webp, "WebPAnimDecoder", _open)
