"""A PNG inside a fetch: the engine gives the pixels, and Pillow's own code still reads the chunks around them."""

from __future__ import annotations

import functools
import io
import struct
import sys
import zlib

from PIL import Image

import stoker._engine._core as core
from stoker._fetch.identity import Library
from stoker._fetch.scope import suspended
from stoker._libraries.pillow.chain import CHANNELS, PALETTE, Node
from stoker._libraries.pillow.classes import Core, OpenedFile
from stoker._libraries.pillow.pending import PendingCore

TRIAL = "Image.load of a PNG"
DECODING = Library({"PIL.PngImagePlugin": ["PngImageFile", "PngStream", "ChunkStream"]})
# For each of Pillow's names for the layout of a row.
PIXEL_BITS = {
    **{"1": 1, "L;2": 2, "L;4": 4, "L": 8, "I;16B": 16, "P;1": 1, "P;2": 2, "P;4": 4, "P": 8},
    **{"LA": 16, "LA;16B": 32, "RGB": 24, "RGBA": 32},
}
_MOST_HEAD_BYTES = 1 << 16
_SIGNATURE_BYTES = _CHUNK_HEAD_BYTES = 8


def is_png(image: OpenedFile) -> bool:
    return type(image) is getattr(sys.modules.get("PIL.PngImagePlugin"), "PngImageFile", None)


def objection_to(image: OpenedFile) -> str | None:
    if image.is_animated or image.info.get("interlace"):
        return "an animated or interlaced PNG is decoded by Pillow"
    if [tile[:2] for tile in image.tile] != [("zip", (0, 0, *image.size))] or image.tile[0][3] not in PIXEL_BITS:
        return "a PNG with 16 bits for each colour, or with an unusual layout, is decoded by Pillow"
    # Its chunks are read twice.
    stream = image.fp
    is_file = type(stream) is io.BufferedReader and type(stream.raw) is io.FileIO
    return None if is_file or type(stream) is io.BytesIO else "a PNG from a stream is decoded by Pillow"


def can_be_pending(image: OpenedFile) -> bool:
    """Otherwise `png_rows` gives it real pixels."""
    is_plain = image.mode == PALETTE or (image.mode in CHANNELS and "transparency" not in image.info)
    if not is_plain or image.tile[0][3] != image.mode or pixel_chunks(image) > _MOST_HEAD_BYTES:
        return False
    # The engine reads from the stream's start, where a pack of files has another image.
    image.fp.seek(0)
    head = image.fp.read(pixel_chunks(image))
    return head.startswith(b"\x89PNG") and b"IDAT" not in head


def pixel_chunks(image: OpenedFile) -> int:
    """Where they start in its file."""
    return int(image.tile[0][2]) - _CHUNK_HEAD_BYTES


def for_engine(image: OpenedFile, file: bytes) -> bytes:
    """The engine would look a mask's numbers up in its palette, so it is told that they are grey."""
    if image.mode != PALETTE:
        return file
    header = b"IHDR" + struct.pack(">II5B", *image.size, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", len(header) - 4) + header + struct.pack(">I", zlib.crc32(header))
    return file[:_SIGNATURE_BYTES] + chunk + file[pixel_chunks(image) :]


def load(image: OpenedFile, file: bytes, source: core.Input) -> None:
    """Does what `ImageFile.load` does, up to closing the file."""
    image.fp.seek(image.tile[0][2])
    with suspended():
        # One pixel, to which Pillow gives the palette. Older releases first replace it with a core of the full size.
        image.im = Image.core.new(image.mode, (1, 1))
        image.load_prepare()
        carrier = image.im.crop((0, 0, 1, 1)) if image.mode == PALETTE else None
    node = Node.of_input(source, image.mode, functools.partial(_decode, type(image), file))
    node.palette = carrier
    image.im = PendingCore.of(node)
    image.map, image.tile, image.readonly = None, [], 0
    # It steps over the chunks of pixels that are left, and so over all of them.
    image.load_end()


def _decode(kind: type[OpenedFile], file: bytes, nothing: Core) -> Core:
    image = kind(io.BytesIO(file))
    image.load()
    return image.im
