"""The cache, for the files that Pillow's own decoders read: PNG of any mode, and JPEG as a draft or in CMYK.

Pillow's `load` runs whole, so it reads the same chunks and leaves the same `info`. Only the decoder that it feeds is
replaced, by one that takes as many chunks as the real one took, and then fills in the pixels.
"""

from __future__ import annotations

import functools
import io
import struct
import sys
import tarfile
import time
from typing import IO, Callable

import numpy as np
from PIL import Image, ImageFile

import stoker._engine._core as core
from stoker._fetch import patches
from stoker._fetch.decoded import Decoded, stamp_of
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope, current
from stoker._libraries.pillow.chain import bytes_of
from stoker._libraries.pillow.classes import OpenedFile
from stoker._libraries.pillow.decoders import Factory, StandIn

_CODE = Library(
    {
        "PIL.Image": ["Image.load", "Image.tobytes", "_getdecoder"],
        "PIL.ImageFile": ["ImageFile"],
        "PIL.JpegImagePlugin": ["JpegImageFile"],
        "PIL.PngImagePlugin": ["PngImageFile"],
    }
)
_CLASSES = {"zip": ("PIL.PngImagePlugin", "PngImageFile"), "jpeg": ("PIL.JpegImagePlugin", "JpegImageFile")}
# The modes whose bytes Pillow's raw decoder takes back unchanged, and how many a pixel has.
_MODES = {"L": 1, "P": 1, "LA": 2, "RGB": 3, "RGBA": 4, "CMYK": 4, "I": 4, "I;16": 2}
_MOST_BYTES = 1 << 28
# Before the pixels: how many chunks the decoder took, and the status that it ended with.
_HEADER = struct.Struct("=qq")
_DECODERS = Factory(Image, "_getdecoder")


class _Recorder(StandIn):
    _chunks = 0

    def __init__(self, decoded: Decoded, stream: IO[bytes], file: bytes) -> None:
        self._decoded, self._stream, self._file, self._stamp = decoded, stream, file, _stamp_of(stream)

    def decode(self, data: bytes) -> tuple[int, int]:
        taken, status = self._real.decode(data)
        self._chunks += 1
        # A file that has changed since its key was taken must not pass for the old one.
        if taken < 0 <= status and _read_all(self._stream) == self._file and _stamp_of(self._stream) == self._stamp:
            self._decoded.keep(_HEADER.pack(self._chunks, status), bytes_of(self._pixels))
        return taken, status


class _Replayer(StandIn):
    _chunks = 0

    def __init__(self, kept: bytes) -> None:
        self._kept = kept

    def decode(self, data: bytes) -> tuple[int, int]:
        chunks, status = _HEADER.unpack_from(self._kept)
        self._chunks += 1
        if self._chunks < chunks:
            return len(data), 0
        # A slice would be a copy, and Pillow 9.1's decoders refuse a memoryview.
        self._unpack(np.frombuffer(self._kept, np.uint8, offset=_HEADER.size), self._pixels.mode)
        return -1, status


def _is_served(image: OpenedFile, scope: Scope) -> bool:
    """Whether its pixels depend on nothing but its file."""
    if len(image.tile) != 1 or image.mode not in _MODES or getattr(image, "is_animated", False):
        return False
    decoder, extents = image.tile[0][:2]
    module, name = _CLASSES.get(decoder, ("", ""))
    if type(image) is not getattr(sys.modules.get(module), name, None) or decoder in Image.DECODERS:
        return False
    members = vars(image)
    is_changed = any(map(callable, members.values())) or members.get("_im", members.get("im")) is not None
    return not is_changed and extents == (0, 0, *image.size) and not scope.objection_to(_CODE)


def _beneath(stream: IO[bytes]) -> IO[bytes]:
    """The archive, for a member of a tar."""
    return vars(stream.raw)["fileobj"] if type(stream) is tarfile.ExFileObject else stream


def _stamp_of(stream: IO[bytes]) -> object:
    return None if type(_beneath(stream)) is io.BytesIO else stamp_of(_beneath(stream).fileno())


def _read_all(stream: IO[bytes]) -> bytes | None:
    """Another kind of stream may give other chunks each time, or mind being read twice."""
    whole = _beneath(stream)
    if type(whole) is not io.BytesIO and not (type(whole) is io.BufferedReader and type(whole.raw) is io.FileIO):
        return None
    try:
        place, size = stream.tell(), stream.seek(0, io.SEEK_END)
        try:
            stream.seek(0)
            file: bytes | None = stream.read(size) if size <= _MOST_BYTES else None
        finally:
            stream.seek(place)
    except (OSError, ValueError, tarfile.TarError):
        return None
    return file


def load(
    image: OpenedFile, original: Callable[[OpenedFile], object], scope: Scope, on_miss: Callable[[], None]
) -> object:
    """`original(image)`, with the cache's pixels if it has them. If not, `on_miss` is called first."""
    if not _is_served(image, scope):
        on_miss()
        return original(image)
    size = image.size[0] * image.size[1] * _MODES[image.mode]
    file = None if scope.cache is None else _read_all(image.fp)
    cache = None if file is None else scope.cache_for(file)
    recorder = None
    if cache is not None and file is not None:
        settings = image.mode, tuple(image.tile[0]), image.decoderconfig, image.decodermaxblock
        switches = Image.__version__, ImageFile.LOAD_TRUNCATED_IMAGES, bool(image.info.get("interlace"))
        decoded = Decoded(cache, file, settings, switches)
        if (kept := decoded.read(scope.counts)) is not None:
            core.count_decoding(size, 0)
            return _DECODERS.load(_Replayer(kept), original, image)
        recorder = _Recorder(decoded, image.fp, file) if decoded.has_room_for(size) else None
    on_miss()
    start = time.perf_counter()
    access = _DECODERS.load(recorder, original, image)
    core.count_decoding(size, time.perf_counter() - start)
    return access


def _noting_files(original: Callable[..., object]) -> Callable[..., object]:
    """It writes the last byte of a JPEG."""

    @functools.wraps(original)
    def save(image: Image.Image, stream: IO[bytes], *arguments: object, **options: object) -> object:
        result = original(image, stream, *arguments, **options)
        if current.scope is not None and type(stream) is io.BytesIO:
            current.scope.made_file(stream.tell())
        return result

    return save


patches.during_fetches(ImageFile, "_save", _noting_files)
