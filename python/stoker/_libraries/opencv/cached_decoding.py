"""The cache, for what OpenCV's own decoders take: alpha, 16 bits, colour read as grey, WebP, TIFF."""

from __future__ import annotations

import functools
import os
import struct
import time
import types
from typing import Callable

import cv2
import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker._engine.pixels import Pixels
from stoker._fetch import patches
from stoker._fetch.decoded import Decoded, stamp_of
from stoker._fetch.scope import Scope, current
from stoker._libraries.opencv import files
from stoker._libraries.opencv.build import DeclinedError

_SOURCES = {"imread": "filename", "imdecode": "buf"}
# The other formats are hardly more than their pixels.
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF", b"II*\0", b"MM\0*", b"\0\0\0\x0cjP  ")
# Before the pixels: their type, the height, the width, and the channels or 0.
_HEADER = struct.Struct("=cxxxiii")


def _file_of(name: str, source: object) -> bytes | None:
    try:
        file = files.read(source) if name == "imread" else files.bytes_in(source)
    except DeclinedError:
        return None
    return file if file.startswith(_SIGNATURES) else None


def call(
    name: str,
    original: Callable[..., Pixels | None],
    scope: Scope,
    reason: str,
    arguments: tuple[object, ...],
    options: dict[str, object],
) -> npt.NDArray[np.generic] | None:
    """For a call that is left to OpenCV. It counts as one that fell back, unless the cache has its result."""
    named = dict(zip((_SOURCES[name], "flags"), arguments), **options)
    is_plain = len(named) == len(arguments) + len(options) and type(named.get("flags", 0)) is int
    decodes = is_plain and set(named) - {"flags"} == {_SOURCES[name]}
    source = named[_SOURCES[name]] if decodes else None
    file = _file_of(name, source) if decodes and scope.cache is not None else None
    cache = None if file is None else scope.cache_for(file)
    decoded = None
    if cache is not None and file is not None:
        decoded = Decoded(cache, file, name, named.get("flags"), cv2.__version__, cv2.useOptimized())
        if (kept := decoded.read(scope.counts)) is not None:
            core.count_decoding(len(kept), 0)
            kind, *sides = _HEADER.unpack_from(kept)
            return np.frombuffer(kept, kind.decode(), offset=_HEADER.size).reshape(*filter(None, sides)).copy()
    if reason:
        scope.counts.fell_back(f"cv2.{name}", reason)
    path = source if decoded is not None and isinstance(source, (str, os.PathLike)) else None
    stamp = None if path is None else stamp_of(path)
    start = time.perf_counter()
    pixels = original(*arguments, **options)
    if decodes and type(pixels) is np.ndarray and pixels.size:
        core.count_decoding(pixels.nbytes, time.perf_counter() - start)
        if decoded is None or not pixels.flags.c_contiguous or not decoded.has_room_for(pixels.nbytes):
            return pixels
        # A file that has changed since its key was taken must not pass for the old one.
        if _file_of(name, source) == file and (path is None or stamp == stamp_of(path)):
            decoded.keep(_HEADER.pack(pixels.dtype.char.encode(), *(*pixels.shape, 0)[:3]), pixels.data)
    return pixels


def _noting_files(original: Callable[..., tuple[bool, Pixels]]) -> Callable[..., tuple[bool, Pixels]]:
    @functools.wraps(original)
    def imencode(*arguments: object, **options: object) -> tuple[bool, Pixels]:
        result = original(*arguments, **options)
        if current.scope is not None:
            current.scope.made_file(np.size(result[1]))
        return result

    imencode.__module__ = "cv2"  # For pickle.
    return imencode if isinstance(original, types.BuiltinFunctionType) else original


patches.during_fetches(cv2, "imencode", _noting_files)
