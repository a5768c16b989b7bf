"""The patches through which Pillow's calls are recorded."""

from __future__ import annotations

import functools
import gc
import io
import opcode
import os
import sys
from collections.abc import Sequence
from types import FrameType
from typing import IO, Any, Callable, Protocol

from PIL import Image, ImageFile, ImageFilter, ImageOps

from stoker._fetch import patches, trust
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope, current
from stoker._libraries.pillow import cached_decoding, edge_cases, pending, png, png_rows
from stoker._libraries.pillow import cached_webp as cached_webp
from stoker._libraries.pillow.chain import CHANNELS, DECODE, Node, decode_with_pillow
from stoker._libraries.pillow.classes import Colour, Core, OpenedFile, Size
from stoker._libraries.pillow.pending import PendingCore
from stoker._libraries.pillow.recording import CALLS
from stoker._probe.signals import raise_if_from_handler

Function = Callable[..., object]

# What stands between a file and its pixels, and what lies beneath the transforms that are translated.
DECODING = Library(
    {
        "PIL.Image": ["Image.load", "_getdecoder"],
        "PIL.ImageFile": ["ImageFile"],
        "PIL.JpegImagePlugin": ["JpegImageFile"],
    }
)
OPENING = Library({"PIL.Image": ["open", "Image"], "PIL.JpegImagePlugin": None, "PIL.PngImagePlugin": ["PngImageFile"]})
PIXELS = Library(
    dict.fromkeys(["PIL.Image", "PIL.ImageOps", "PIL.ImageEnhance", "PIL.ImageFilter", "PIL.ImageStat"]),
    ignored=["open"],
)
_FILTERS = Library({"PIL.ImageFilter": None})

# Pillow's functions that do nothing with a core but call its methods, and so may be shown the stand-in.
_SEE_PENDING = {
    *("load", "copy", "_copy", "thumbnail", "histogram", "isImageType", "exif_transpose"),
    *(caller for call in CALLS.values() for caller in call.callers),
}
# These are shown one for a real core too: to record a costly call, or since their other core may be pending.
_SEE_REAL_AS_PENDING = {"histogram", *(caller for call in CALLS.values() if call.takes_real for caller in call.callers)}
_NATIVE_FILTERS = tuple(kind for call in CALLS.values() for kind in call.filters)
_IMAGE, _OPS = vars(Image), vars(ImageOps)
_SLOT = "_im" if "im" in vars(Image.Image) else "im"  # A property since Pillow 11.
_READ_BYTES, _MAX_FILE_BYTES = 1 << 16, 1 << 28
_CHANGED = "the image or its decoder was changed"
_NEEDS_REAL_PIXELS = "no recorded call takes its mode"
_POP_TOP = opcode.opmap["POP_TOP"]


class _Property(Protocol):
    """Pillow's own `im`."""

    fget: Callable[[Image.Image], Core]
    fset: Callable[[Image.Image, Core], None]


def _core_property(original: _Property) -> property:
    def get(image: Image.Image) -> object:
        pixels: Any = image.__dict__.get(_SLOT)  # A core, a stand-in, None, or what a closed image holds.
        if type(pixels) is PendingCore:
            caller = sys._getframe(1)
            home = caller.f_globals
            shown = (home is _IMAGE or home is _OPS) and caller.f_code.co_name in _SEE_PENDING
            if shown and current.scope is not None and pixels.real is None:
                if caller.f_code.co_name != "load":
                    return pixels
                if not _is_access_used(caller):
                    return _LoadedCore(pixels)
            pixels = image.__dict__[_SLOT] = pixels.make()
        elif original is not patches.ABSENT:
            pixels = original.fget(image)
        if current.scope is not None:
            caller = sys._getframe(1)
            if (
                caller.f_code.co_name in _SEE_REAL_AS_PENDING
                and caller.f_globals is _IMAGE
                and hasattr(pixels, "pixel_access")
            ):
                return PendingCore(pixels.mode, pixels.size, real=pixels)
        return pixels

    def put(image: Image.Image, pixels: Core) -> None:
        image.__dict__[_SLOT] = pixels

    return property(get, put if original is patches.ABSENT else original.fset)


def _is_access_used(load: FrameType) -> bool:
    """Whether the caller of `load()` keeps the pixel access object, rather than drop it with its next instruction."""
    frame = load.f_back
    while frame is not None and frame.f_code.co_name == "load" and _is_pillows_or_ours(frame):
        frame = frame.f_back
    if frame is None:
        return True
    code, at = frame.f_code.co_code, frame.f_lasti + 2
    while at < len(code) and code[at] == 0:  # The interpreter's caches.
        at += 2
    return at >= len(code) or code[at] != _POP_TOP


def _is_pillows_or_ours(frame: FrameType) -> bool:
    return frame.f_globals is globals() or str(frame.f_globals.get("__name__")).startswith("PIL.")


class _LoadedCore:
    """For a `load()` whose result is dropped. Where C code such as `map` made the call, it is not, and has to work."""

    def __init__(self, pixels: PendingCore) -> None:
        self._pixels = pixels

    def __getattr__(self, name: str) -> object:
        return getattr(self._pixels, name)

    def pixel_access(self, readonly: int) -> _LoadedCore:
        self._readonly = readonly
        return self

    def __getitem__(self, place: Size) -> object:
        return self._pixels.make().pixel_access(self._readonly)[place]

    def __setitem__(self, place: Size, value: Colour) -> None:
        self._pixels.make().pixel_access(self._readonly)[place] = value


def _read(stream: IO[bytes]) -> bytes:
    """A stream may give less than it is asked for, and go on for long after the image."""
    if type(stream) is io.BytesIO:
        return stream.read(_MAX_FILE_BYTES)
    if type(stream) is io.BufferedReader and type(stream.raw) is io.FileIO:
        return stream.read(min(os.fstat(stream.fileno()).st_size, _MAX_FILE_BYTES))
    parts = [stream.read(_READ_BYTES)]
    while parts[-1] and len(parts) * _READ_BYTES < _MAX_FILE_BYTES:
        parts.append(stream.read(_READ_BYTES))
    return b"".join(parts)


def _objection_to_jpeg(image: OpenedFile) -> str | None:
    if type(image) is not getattr(sys.modules.get("PIL.JpegImagePlugin"), "JpegImageFile", None):
        return f"{image.format} is decoded by Pillow"
    if image.mode not in CHANNELS:
        return f"mode {image.mode} is not native"
    if image.decoderconfig:
        return "it is a draft"
    return None if list(map(tuple, image.tile)) == [("jpeg", (0, 0, *image.size), 0, (image.mode, ""))] else _CHANGED


def _objection_to_decoding(image: OpenedFile, scope: Scope) -> str | None:
    is_png = png.is_png(image)
    if objection := png.objection_to(image) if is_png else _objection_to_jpeg(image):
        return objection
    changed = any(callable(value) for value in vars(image).values()) or vars(image).get(_SLOT) is not None
    if changed or image.decoderconfig or image.fp is None or image.tile[0][0] in Image.DECODERS:
        return _CHANGED
    if objection := scope.objection_to(DECODING) or trust.objection(DECODE):
        return objection
    return (scope.objection_to(png.DECODING) or trust.objection(png.TRIAL)) if is_png else None


def _defer(image: OpenedFile, scope: Scope) -> str | None:
    """Does all that loading does to an opened file, but for having Pillow decode it. Otherwise it says why not."""
    if objection := _objection_to_decoding(image, scope):
        return objection
    is_png = png.is_png(image)
    try:
        if is_png and not png.can_be_pending(image):
            return _NEEDS_REAL_PIXELS
        image.fp.seek(0)
        file = _read(image.fp)
    except Exception as error:
        raise_if_from_handler(error)
        return "the file cannot be read"
    source = scope.open(png.for_engine(image, file) if is_png else file) if type(file) is bytes else None
    if source is None or source.size != image.size:
        return "the file is damaged or unusual"
    if is_png:
        png.load(image, file, source)
    else:
        decode = decode_with_pillow(file, image.mode, image.size, image.tile[0][3])
        image.im = PendingCore.of(Node.of_input(source, image.mode, decode))
        image.map, image.tile, image.readonly = None, [], 0
    if image._exclusive_fp and image._close_exclusive_fp_after_loading:
        image.fp.close()
    image.fp = None
    return None


def _load(original: Function) -> Function:
    @functools.wraps(original)
    def load(self: OpenedFile) -> object:
        scope = current.scope
        if scope is not None and getattr(self, "tile", None) and (reason := _defer(self, scope)):
            if reason is _NEEDS_REAL_PIXELS:
                return cached_decoding.load(
                    self, functools.partial(png_rows.load, original, scope), scope, lambda: None
                )
            return cached_decoding.load(self, original, scope, lambda: scope.counts.fell_back(DECODE, reason))
        return original(self)

    return load


def pending_core(image: Image.Image, scope: Scope) -> PendingCore | None:
    """For code that would use the image's pixels. None if they are not loaded, and loading could raise."""
    if not type(image).__module__.startswith("PIL."):
        return None
    if getattr(image, "tile", None) and _defer(image, scope):  # type: ignore[arg-type]  # Only a file has tiles.
        return None
    pixels = vars(image).get(_SLOT)
    if type(pixels) is not PendingCore or pixels.node is None:
        if type(pixels) is not PendingCore and not hasattr(pixels, "pixel_access"):
            return None
        image.load()  # An animation decodes the frame that it has moved to.
        pixels = PendingCore(image.im.mode, image.im.size, real=image.im)
    fits = (pixels.mode, pixels.size) == (image.mode, image.size) and pixels.mode in CHANNELS and 0 not in pixels.size
    return pixels if fits else None


def _tobytes(original: Function) -> Function:
    @functools.wraps(original)
    def tobytes(self: Image.Image, *arguments: object, **options: object) -> object:
        if current.scope is not None and not arguments and not options:
            if getattr(self, "tile", None):
                self.load()
            pixels = vars(self).get(_SLOT)
            node = pixels.node if type(pixels) is PendingCore else None
            if node is not None and (node.mode, node.size) == (self.mode, self.size) and node.mode != "1":
                return node.to_bytes()
        return original(self, *arguments, **options)

    return tobytes


def _filter(original: Function) -> Function:
    """Pillow hands the core to the filter, so only its own filters may be shown the stand-in."""

    @functools.wraps(original)
    def filter(self: Image.Image, filter: ImageFilter.Filter | type[ImageFilter.Filter]) -> object:
        scope = current.scope
        kind = filter if isinstance(filter, type) else type(filter)
        if (
            scope is not None
            and kind in _NATIVE_FILTERS
            and not (scope.objection_to(_FILTERS) or scope.objection_to(PIXELS))
        ):
            pixels, instance = pending_core(self, scope), filter() if isinstance(filter, type) else filter
            if pixels is not None and "filter" not in vars(instance):
                return self._new(instance.filter(pixels))
        result = original(self, filter)
        if scope is not None:
            scope.counts.fell_back("Image.filter", f"{kind.__name__} is not native")
        return result

    return filter


def _merge(original: Function) -> Function:
    @functools.wraps(original)
    def merge(mode: str, bands: Sequence[Image.Image]) -> object:
        if current.scope is not None and mode == "RGB" and type(bands) in (list, tuple) and len(bands) == 3:
            pixels = [vars(band).get(_SLOT) for band in bands if type(band) is Image.Image and band.mode == "L"]
            merged = pending.merge([each for each in pixels if type(each) is PendingCore])
            if merged is not None and not current.scope.objection_to(PIXELS):
                return bands[0]._new(merged)
        return original(mode, bands)

    return merge


def _for_pillow_alone(function: str, stand_in: Function) -> Callable[[Function], Function]:
    """A function of the C module, whose stand-in only Pillow's `function` may call."""

    def replace(original: Function) -> Function:
        def call(*arguments: object) -> object:
            caller = sys._getframe(1)
            if current.scope is not None and caller.f_code.co_name == function and caller.f_globals is _IMAGE:
                return stand_in(*arguments)
            return original(*arguments)

        return call

    return replace


def _make_all_pending() -> None:
    for image in gc.get_objects():
        if issubclass(type(image), Image.Image) and type(vars(image).get(_SLOT)) is PendingCore:
            vars(image)[_SLOT] = vars(image)[_SLOT].make()


def prepare() -> None:
    # This one lasts, since a pending image may outlive its fetch.
    patches.lasting(Image.Image, "im", _core_property, _make_all_pending)
    # Somebody else's `blend` could not take the stand-in.
    (_SEE_PENDING.add if patches.original_of(Image.core.blend) is pending._blend else _SEE_PENDING.discard)("blend")


patches.during_fetches(ImageFile.ImageFile, "load", _load)
patches.during_fetches(Image.Image, "tobytes", _tobytes)
patches.during_fetches(Image.Image, "filter", _filter)
patches.during_fetches(Image, "merge", _merge)
patches.during_fetches(Image.core, "fill", _for_pillow_alone("new", pending.blank))
patches.during_fetches(Image.core, "new", _for_pillow_alone("new", pending.blank))
patches.during_fetches(Image.core, "blend", _for_pillow_alone("blend", pending.blend))
edge_cases.add_trials(DECODING, PIXELS)
