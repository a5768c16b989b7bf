"""PIL images whose JPEG is not decoded until something needs the pixels, so that a crop can decode only its region."""

from __future__ import annotations

import io
import os
from typing import Any

from PIL import Image, JpegImagePlugin

import stoker._engine._core as core
from stoker._libraries.pillow import trials

# An image that is used more often than this is cached by its dataset, or cut into many views: decoding once is cheaper.
_MAX_REGION_DECODES = 2


def _untouched_jpeg(image: Any) -> bytes | None:
    """The file behind an opened JPEG that is not yet loaded or drafted, if the engine would decode all of it."""
    if type(image) is not JpegImagePlugin.JpegImageFile or not image.tile or image.fp is None or image.decoderconfig:
        return None
    if image.mode not in ("RGB", "L") or not trials.decodes_jpeg_alike():
        return None
    try:
        image.fp.seek(0)  # Pillow seeks again before it reads.
        file = image.fp.read()
    except (OSError, ValueError):
        return None
    return file if core.native_size(file) == image.size else None


class DeferredImage(Image.Image):
    """The result of `convert("RGB")`. It becomes a plain Image when its pixels are first touched."""

    def __init__(self, opened: Image.Image, file: bytes) -> None:
        self._file: bytes | None = None
        super().__init__()
        setattr(self, "_mode" if hasattr(self, "_mode") else "mode", "RGB")  # A property since Pillow 10.1.
        self._size, self.info = opened.size, opened.info.copy()
        self._file, self._region_decodes = file, 0

    def _decode(self) -> None:
        file = self._file
        if file is not None:
            with Image.open(io.BytesIO(file)) as opened:
                pixels = Image.Image.convert(opened, "RGB").im
            del self._file, self._region_decodes
            self.__class__ = Image.Image  # type: ignore[assignment]
            self.im = pixels

    @property
    def im(self) -> Any:
        self._decode()
        return vars(self).get("_im") if self.__class__ is DeferredImage else self.im

    @im.setter
    def im(self, pixels: Any) -> None:
        if self._file is not None:
            self.__class__ = Image.Image  # type: ignore[assignment]
            del self._file, self._region_decodes
            self.im = pixels

    def load(self) -> Any:
        self._decode()
        return Image.Image.load(self)

    def close(self) -> None:
        self.im = None
        Image.Image.close(self)

    def convert(self, mode: str | None = None, *arguments: Any, **options: Any) -> Image.Image:
        if mode == "RGB" and not arguments and not options and self._file is not None:
            return DeferredImage(self, self._file)
        return Image.Image.convert(self, mode, *arguments, **options)

    def copy(self) -> Image.Image:
        return self.convert("RGB")

    __copy__ = copy

    def __eq__(self, other: object) -> bool:
        self._decode()
        return self == other

    def __reduce_ex__(self, protocol: Any) -> Any:
        self._decode()
        return self.__reduce_ex__(protocol)


def defer_conversion(image: Any, only_if_certain: bool = True) -> DeferredImage | None:
    """`image.convert("RGB")` without decoding, or None: a damaged file must raise now, where the user expects it."""
    file = _untouched_jpeg(image)
    if file is None or (only_if_certain and not core.is_sure_to_decode(file)):
        return None
    return DeferredImage(image, file)


def open_image(source: Any) -> Image.Image:
    """`Image.open(...).convert("RGB")` of a path or of a file's bytes, deferred where it can be."""
    with open(source, "rb") if isinstance(source, (str, os.PathLike)) else io.BytesIO(source) as file:
        opened = Image.open(file)
        return defer_conversion(opened, only_if_certain=False) or opened.convert("RGB")


def undecoded_file(image: Image.Image) -> bytes | None:
    """The JPEG from which the image's pixels have yet to be decoded, if decoding a region of it is worth while."""
    if type(image) is not DeferredImage:
        return _untouched_jpeg(image)
    image._region_decodes += 1
    return image._file if image._region_decodes <= _MAX_REGION_DECODES else None
