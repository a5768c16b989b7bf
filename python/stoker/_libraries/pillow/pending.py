"""What a plain `Image` holds in place of its core, until something touches its pixels.

Pillow's own methods check their arguments, copy `info` and raise their errors as ever. Only their last step, the call
on the core, comes here. The stand-in is shown to no other code.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import patches, trust
from stoker._fetch.scope import current
from stoker._libraries.pillow import calls
from stoker._libraries.pillow.chain import CHANNELS, MASK_BYTES, Node
from stoker._libraries.pillow.classes import Box, Colour, Core, Size
from stoker._libraries.pillow.recording import CALLS, Step, UnrecordableError

_fill: Callable[..., Core] = patches.original_of(Image.core.fill)
_new: Callable[..., Core] = patches.original_of(Image.core.new)
_blend: Callable[..., Core] = patches.original_of(Image.core.blend)
_TRANSFORM = "transform2" if hasattr(_fill("L", (1, 1), 0), "transform2") else "transform"  # Older releases' name.
_LEAST_PIXELS_TO_COPY = 4096  # Pillow is done with a smaller image of its own before the engine has it.
_MOVES = {call.kind for call in CALLS.values() if call.takes_masks}


@dataclass
class _Call:
    name: str
    arguments: tuple[Any, ...]  # Each method takes its own.

    def __call__(self, pixels: Core) -> Core:
        result: Core = getattr(pixels, self.name)(*self.arguments)
        return result


def _copied(arguments: tuple[object, ...]) -> tuple[object, ...]:
    """Pillow may be given them much later, when the caller has changed its list or array."""
    return tuple([each.copy() if isinstance(each, (list, np.ndarray)) else each for each in arguments])


def _recorded(describe: Callable[..., Step]) -> Callable[..., object]:
    """The core's method that has the name of this function from `calls`."""
    name, kind = describe.__name__, CALLS[describe].kind

    def method(self: PendingCore, *arguments: object) -> object:
        try:
            return self.then(kind, lambda: describe(self, *arguments), _Call(name, _copied(arguments)))
        except UnrecordableError as error:
            reason = str(error)
        return getattr(self.fall_back(kind, reason), name)(*arguments)

    return method


class PendingCore(Core):
    """One of three things: a `node`, one `colour` all over, or a `real` core. Once it is real, it stays so.

    It also has a method for each call that `calls` declares.
    """

    __slots__ = ("__weakref__", "colour", "mode", "node", "real", "size")
    readonly = 0
    getband: Callable[[int], object]

    def __init__(
        self, mode: str, size: Size, node: Node | None = None, colour: Colour | None = None, real: Core | None = None
    ) -> None:
        self.mode, self.size, self.node, self.colour, self.real = mode, size, node, colour, real

    @classmethod
    def of(cls, node: Node) -> PendingCore:
        pending = cls(node.mode, node.size, node)
        pending._settle_at_exit()
        return pending

    def _settle_at_exit(self) -> None:
        """An image that outlives the fetch, such as a cached thumbnail, must not keep its large source alive."""
        scope = current.scope
        if scope is not None and self.node is not None and self.node.parent is not None:
            scope.outliving.add(self)

    def settle(self) -> None:
        if self.node is not None and self.node.holds_more_than_its_pixels():
            self.node.keep()

    def make(self) -> Core:
        node = self.node
        if self.real is None:
            made = _fill(self.mode, self.size, self.colour) if node is None else node.to_core()
            if self.real is None:  # Another thread may have been quicker.
                self.real, self.node, self.colour = made, None, None
        return self.real

    def fall_back(self, kind: str, reason: str) -> Core:
        if current.scope is not None and reason:
            current.scope.counts.fell_back(kind, reason)
        return self.make()

    def __getattr__(self, name: str) -> object:
        return getattr(self.make(), name)

    @property
    def bands(self) -> int:
        return CHANNELS.get(self.mode, 1) if self.real is None else int(self.real.bands)

    def then(self, kind: str, describe: Callable[[], Step], call: Callable[[Core], Core]) -> PendingCore:
        """The result of one more call. Raises UnrecordableError."""
        if self.mode not in CHANNELS and not (self.mode in MASK_BYTES and kind in _MOVES):
            raise UnrecordableError(f"mode {self.mode} is not native")
        if self.colour is not None or 0 in self.size:
            raise UnrecordableError("")
        try:
            step = describe()
        except (TypeError, ValueError, OverflowError, LookupError):
            raise UnrecordableError("its arguments are unusual") from None
        if self.node is None and max(math.prod(self.size), math.prod(step.size or ())) < _LEAST_PIXELS_TO_COPY:
            raise UnrecordableError("")
        if objection := trust.objection(kind):
            raise UnrecordableError(objection)
        parent = self.node or Node.of_core(self.real)  # type: ignore[arg-type]
        return PendingCore.of(
            Node(kind, step.size or self.size, step.mode or self.mode, parent, step.ops, call, step.is_costly)
        )

    _convert = _recorded(calls.convert)

    def copy(self) -> object:
        if self.node is not None:
            return PendingCore.of(self.node)
        return PendingCore(self.mode, self.size, colour=self.colour) if self.real is None else self.real.copy()

    def convert(self, mode: str, *arguments: object) -> object:
        if type(self.colour) is int and (self.mode, mode) == ("L", "RGB"):
            return PendingCore(mode, self.size, colour=(self.colour,) * 3)
        return self._convert(mode, *arguments)

    def split(self) -> tuple[object, ...]:
        return tuple(self.getband(band) for band in range(self.bands))

    def histogram(self, *arguments: object) -> object:
        node = self.node
        if node is None or arguments or node.mode == "I":
            return self.make().histogram(*map(made, arguments))
        # Such as a contrast's mean: the image that it was taken from is wanted next.
        if node.kind == "Image.convert" and node.parent is not None:
            node.parent.keep()
        source = node.keep()
        return [count for channel in range(node.channels) for count in source.count_levels(channel)]

    def paste(self, source: Core, box: Box, *mask: Core) -> None:
        def call(pixels: Core) -> Core:
            canvas = _fill(mode, size, colour)
            canvas.paste(pixels, box)
            return canvas

        mode, size, colour = self.mode, self.size, self.colour
        if mask or not self._take("Image.paste", source, lambda: calls.paste(source, self, box), call):
            self.make().paste(made(source), box, *map(made, mask))

    def transform(self, box: Box, source: Core, *given: object) -> None:
        def call(pixels: Core) -> Core:
            canvas = _fill(mode, size, colour)
            getattr(canvas, _TRANSFORM)(box, pixels, *arguments)
            return canvas

        mode, size, colour = self.mode, self.size, self.colour
        arguments: tuple[Any, ...] = tuple(tuple(each) if isinstance(each, list) else each for each in given)
        if not self._take("Image.transform", source, lambda: calls.transform(self, box, *arguments), call):
            getattr(self.make(), _TRANSFORM)(box, made(source), *arguments)

    transform2 = transform

    def _take(self, kind: str, source: Core, describe: Callable[[], Step], call: Callable[[Core], Core]) -> bool:
        """Turns a blank canvas into the result of a call on `source`, if that can be recorded."""
        if type(source) is not PendingCore or source.node is None:
            return False
        try:
            if self.colour is None or source.mode != self.mode:
                raise UnrecordableError("it draws on an image that is not blank")
            self.node = source.then(kind, describe, call).node
        except UnrecordableError as error:
            source.fall_back(kind, str(error))
            return False
        self.colour = None
        self._settle_at_exit()
        return True


for _describe, _call in CALLS.items():
    if _call.is_method:
        setattr(PendingCore, _describe.__name__, _recorded(_describe))


def made(value: object) -> object:
    return value.make() if type(value) is PendingCore else value


def blank(mode: str, size: Size, *colour: object) -> Core:
    """`core.fill` or, with no colour, `core.new`."""
    make = _fill if colour else _new
    if mode in CHANNELS and type(size) is tuple and len(size) == 2 and calls.is_size(size):
        return PendingCore(mode, size, colour=make(mode, (1, 1), *colour).getpixel((0, 0)))
    return make(mode, size, *colour)


def merge(bands: list[PendingCore]) -> PendingCore | None:
    """`core.merge` to RGB. It is recorded where all are bands of one image."""
    nodes = [band.node for band in bands if band.node is not None and band.node.kind == "Image.getchannel"]
    if len(nodes) != 3 or nodes[0].parent is None or any(node.parent is not nodes[0].parent for node in nodes):
        return None
    order = [node.call.arguments[0] for node in nodes if isinstance(node.call, _Call)]
    try:
        return PendingCore.of(nodes[0].parent).then(
            "Image.merge",
            lambda: calls.merge(order),
            lambda pixels: Image.core.merge("RGB", *map(pixels.getband, order)),
        )
    except UnrecordableError:
        return None


def blend(base: Core, image: Core, factor: float) -> Core:
    """`core.blend`. It is recorded where `base` is what ImageEnhance would have made of the image."""
    if type(base) is type(image) is PendingCore and image.node is not None:
        try:
            quality, level, make_base = _relation(base, image)
            return image.then(
                "Image.blend",
                lambda: calls.enhance(quality, factor, level),
                lambda pixels: _blend(make_base(pixels), pixels, factor),
            )
        except UnrecordableError as error:
            image.fall_back("Image.blend", str(error))
    return _blend(made(base), made(image), factor)


def _relation(base: PendingCore, image: PendingCore) -> tuple[core.Quality, int, Callable[[Core], Core]]:
    mode, size, colour = base.mode, base.size, base.colour
    if (mode, size) == (image.mode, image.size):
        levels: Sequence[int] = colour if isinstance(colour, tuple) else (colour or 0,)
        if colour is not None and len(set(levels)) == 1:
            return core.Quality.BRIGHTNESS, levels[0], lambda _: _fill(mode, size, colour)
        node = base.node
        if node is image.node and mode == "L":
            return core.Quality.SATURATION, 0, lambda pixels: pixels
        if node is not None and node.call is not None and node.parent is not None:
            if node.parent is image.node and list(node.ops) == [calls.SMOOTH]:
                return core.Quality.SHARPNESS, 0, node.call
            if node.kind == node.parent.kind == "Image.convert" and node.parent.parent is image.node and mode == "RGB":
                return core.Quality.SATURATION, 0, lambda pixels: pixels.convert("L").convert("RGB")
    raise UnrecordableError("it blends two different images")
