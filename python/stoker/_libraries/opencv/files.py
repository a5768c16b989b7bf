"""`cv2.imread` and `cv2.imdecode`. A file that is bad, or unusual in any way, is OpenCV's to judge."""

from __future__ import annotations

import functools
import os
import pathlib
import stat
from typing import NamedTuple

import cv2
import numpy as np

import stoker._engine._core as core
from stoker._engine.pixels import Pixels, noise
from stoker._fetch.scope import Scope
from stoker._libraries.opencv import build
from stoker._libraries.opencv.build import DeclinedError

_UNCHANGED, _COLOUR, _ANY_DEPTH, _ANY_COLOUR, _IGNORE_ORIENTATION, _RGB = -1, 1, 2, 4, 128, 256
_MOST_FILE_BYTES = 1 << 28
_UNUSUAL = "the file is damaged or unusual"
_FRAMES, _APP1, _SCAN = (0xC0, 0xC1, 0xC2), 0xE1, 0xDA
_SAMPLINGS = (b"\x11\x11\x11", b"\x21\x11\x11", b"\x22\x11\x11")
# OpenCV reads others in its own way, warns of them, or refuses the file.
_PNG_CHUNKS = frozenset(b"IHDR PLTE IDAT IEND gAMA cHRM sRGB sBIT bKGD pHYs tIME tEXt zTXt iTXt".split())
_MOST_TEXT_BYTES = 1 << 20
# Each of EXIF's eight: whether to transpose, then to mirror, then to turn upside down.
_TURNS = [(transposes, mirrors, flips) for transposes in (0, 1) for mirrors in (0, 1) for flips in (0, 1)]
_LIMITS = ("OPENCV_IO_MAX_IMAGE_PIXELS", "OPENCV_IO_MAX_IMAGE_WIDTH", "OPENCV_IO_MAX_IMAGE_HEIGHT")


class _Header(NamedTuple):
    channels: int
    is_plain: bool  # Of 8 bits, with no alpha and no palette.
    metadata: bytes = b""  # The segments in which EXIF may be.


def _jpeg_header(file: bytes) -> _Header:
    at, sampling, metadata = 2, b"", b""
    while at + 4 <= len(file) and file[at] == 0xFF and file[at + 1] not in (_SCAN, 0xFF):
        end = at + 2 + (file[at + 2] << 8 | file[at + 3])
        if file[at + 1] in _FRAMES:
            sampling = file[at + 11 : end : 3]
        elif file[at + 1] == _APP1:
            metadata += file[at:end]
        at = end
    if file[at : at + 2] != b"\xff\xda" or not (len(sampling) == 1 or sampling in _SAMPLINGS):
        raise DeclinedError(_UNUSUAL)
    return _Header(len(sampling), True, metadata)


def _png_header(file: bytes) -> _Header:
    at, name = 8, b""
    while name != b"IEND":
        name, length = file[at + 4 : at + 8], int.from_bytes(file[at : at + 4], "big")
        at += 12 + length
        if name not in _PNG_CHUNKS or at > len(file) or (length > _MOST_TEXT_BYTES and name != b"IDAT"):
            raise DeclinedError(_UNUSUAL)
    if len(file) < 33 or file[24] > 8:
        raise DeclinedError(_UNUSUAL)
    return _Header(3 if file[25] & 2 else 1, file[24] == 8 and file[25] in (0, 2))


@functools.cache
def _upright() -> tuple[bytes, dict[tuple[tuple[int, ...], bytes], tuple[int, int, int]]]:
    """A small JPEG, and the turn that each of its eight views stands for."""
    file = build.own("imencode")(".jpg", noise(4, 6))[1]
    pixels, turns = build.own("imdecode")(file, 0), {}
    for transposes, mirrors, flips in _TURNS:
        view = (pixels.T if transposes else pixels)[:: -1 if flips else 1, :: -1 if mirrors else 1]
        turns[view.shape, view.tobytes()] = transposes, mirrors, flips
    return file.tobytes(), turns


def _turn_of(metadata: bytes) -> tuple[int, int, int]:
    """OpenCV itself says what it makes of the metadata, when it is given them in a small file."""
    file, turns = _upright()
    try:
        shown = build.own("imdecode")(np.frombuffer(file[:2] + metadata + file[2:], np.uint8), 0)
        return turns[shown.shape, shown.tobytes()]
    except (cv2.error, AttributeError, KeyError):
        raise DeclinedError(_UNUSUAL) from None


def _channels_wanted(header: _Header, flags: int) -> int:
    known = _COLOUR | _ANY_DEPTH | _ANY_COLOUR | _IGNORE_ORIENTATION
    if type(flags) is not int:
        raise DeclinedError
    if flags > 0 and flags & _RGB and not flags & (_COLOUR | _ANY_COLOUR) and hasattr(cv2, "IMREAD_COLOR_RGB"):
        flags ^= _RGB | _COLOUR
    if flags != _UNCHANGED and flags & ~known:
        raise DeclinedError(f"flags {flags} are not native")
    if flags != _UNCHANGED and flags & _COLOUR:
        return 3
    if not header.is_plain:
        raise DeclinedError("a palette, alpha or packed bits are native only in colour")
    if header.channels == 3 and not flags & _ANY_COLOUR:
        raise DeclinedError("OpenCV has its own way from colour to grey")
    return header.channels


def _decode(file: bytes, flags: int, scope: Scope) -> Pixels:
    if not file.startswith((b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")):
        raise DeclinedError("only JPEG and PNG are native")
    header = _jpeg_header(file) if file[0] == 0xFF else _png_header(file)
    channels = _channels_wanted(header, flags)
    source = scope.open(file)
    if source is None:
        raise DeclinedError(_UNUSUAL)
    ops = [core.reverse_channels_op()] if header.channels == 3 and (flags < 0 or not flags & _RGB) else []
    if header.metadata and not flags & _IGNORE_ORIENTATION:
        transposes, mirrors, flips = _turn_of(header.metadata)
        ops += [core.transpose_op()] * transposes + [core.flip_op(True)] * mirrors + [core.flip_op(False)] * flips
    draft = core.Draft(source.size, channels, ops)
    out = np.empty(draft.height_width if channels == 1 else (*draft.height_width, 3), np.uint8)
    if not source.write(draft, build.pipeline(channels), out.ctypes.data, out.nbytes):
        raise DeclinedError(_UNUSUAL)
    return out


def _decodes_alike() -> bool:
    if any(name in os.environ for name in _LIMITS):
        raise DeclinedError("OPENCV_IO_MAX_IMAGE limits the size of an image")
    colour, encode, scope = noise(29, 43, 3), build.own("imencode"), Scope()
    kinds = [(".png", colour, []), (".jpg", colour, []), (".jpg", colour, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])]
    kinds += [(".png", noise(29, 43), []), (".jpg", noise(29, 43), [])]
    files = [encode(*kind)[1] for kind in kinds]
    return all(
        build.is_same(_decode(file.tobytes(), flags, scope), build.own("imdecode")(file, flags))
        for file in files
        for flags in (_COLOUR, _UNCHANGED)
    )


TRIAL = build.Trial("cv2.imdecode", _decodes_alike)


@functools.cache
def _takes_paths() -> bool:
    """Older releases take only a `str`."""
    try:
        build.own("haveImageWriter")(pathlib.PurePath("a.png"))
    except (cv2.error, TypeError, SystemError):
        return False
    return True


def read(path: object) -> bytes:
    if type(path) is not str and not (isinstance(path, pathlib.PurePath) and _takes_paths()):
        raise DeclinedError
    try:
        str(path).encode()  # OpenCV takes only UTF-8.
        status = os.stat(path)
        # A pipe can be read only once.
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_FILE_BYTES:
            raise DeclinedError(_UNUSUAL)
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        raise DeclinedError("the file cannot be read") from None


def bytes_in(buf: object) -> bytes:
    if type(buf) is not np.ndarray or buf.dtype != np.uint8 or not buf.flags.c_contiguous:
        raise DeclinedError
    if buf.shape not in ((buf.size,), (buf.size, 1)) or buf.size > _MOST_FILE_BYTES:
        raise DeclinedError
    return buf.tobytes()


def imread(scope: Scope, /, filename: object = None, flags: int = _COLOUR, *more: object, **others: object) -> Pixels:
    if more or others:
        raise DeclinedError
    build.arithmetic(TRIAL)
    return _decode(read(filename), flags, scope)


def imdecode(scope: Scope, /, buf: object, flags: int, *more: object, **others: object) -> Pixels:
    if more or others:
        raise DeclinedError
    file = bytes_in(buf)
    build.arithmetic(TRIAL)
    return _decode(file, flags, scope)
