"""Recorded Pillow calls, each on the result of the one before, and how their pixels are made."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Sequence
from typing import Callable, TypeVar

import numpy as np
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope, current, suspended
from stoker._libraries.pillow.classes import Core, Size
from stoker._libraries.pillow.trials import byte_pipeline

DECODE = "Image.load"
CHANNELS = {"L": 1, "RGB": 3}
PALETTE = "P"
# The bytes of each of a mask's numbers, which are only ever moved.
MASK_BYTES = {PALETTE: 1, "1": 1, "I": 4}
_PLANES = {**CHANNELS, **MASK_BYTES}
MODES = {1: "L", 3: "RGB"}

Result = TypeVar("Result")

# A node that is made loses its parent and its operations, which another thread may be collecting.
_lock = threading.RLock()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


def image_on(pixels: Core) -> Image.Image:
    return Image.Image()._new(pixels)


def _input_on(packed: bytes, size: Size, channels: int) -> core.Input:
    return core.Input(np.frombuffer(packed, np.uint8).reshape(size[1], size[0], -1)[..., :channels])


def _relabelled(pixels: Core, mode: str) -> Core:
    """Between 1 and L. A bit is kept as a byte of any value, which packing would lose."""
    copy: Core = Image.core.new(mode, pixels.size)
    copy.paste(pixels, (0, 0, *pixels.size))
    return copy


def bytes_of(pixels: Core, layout: str | None = None) -> bytes:
    with suspended():
        pixels = _relabelled(pixels, "L") if pixels.mode == "1" else pixels
        return image_on(pixels).tobytes("raw", layout or pixels.mode)


def _copy_of(pixels: Core) -> core.Input:
    # RGBX is Pillow's own layout, so it takes no repacking.
    return _input_on(bytes_of(pixels, "RGBX" if pixels.mode == "RGB" else None), pixels.size, _PLANES[pixels.mode])


class Node:
    """An image that never changes: an `input`, or `ops` on its `parent`. `call` has Pillow do the same to a core."""

    __slots__ = ("call", "channels", "input", "is_costly", "kind", "mode", "ops", "palette", "parent", "size", "uses")

    def __init__(
        self,
        kind: str,
        size: Size,
        mode: str,
        parent: Node | None,
        ops: Sequence[core.Op],
        call: Callable[[Core], Core] | None,
        is_costly: bool = False,
    ) -> None:
        self.kind, self.size, self.mode, self.channels = kind, size, mode, _PLANES[mode]
        self.palette: Core | None = None if parent is None else parent.palette  # One pixel, which carries it.
        self.parent, self.ops, self.call, self.is_costly = parent, ops, call, is_costly
        self.input: core.Input | None = None
        self.uses = [0]

    @classmethod
    def of_input(cls, source: core.Input, mode: str, decode: Callable[[Core], Core] | None = None) -> Node:
        if current.scope is not None:
            current.scope.hold(source.size[0] * source.size[1])
        node = cls("" if decode is None else DECODE, source.size, mode, None, (), decode)
        node.input = source
        return node

    @classmethod
    def of_core(cls, pixels: Core) -> Node:
        """A copy, since a core may be written to later."""
        node = cls.of_input(_copy_of(pixels), pixels.mode)
        node.palette = pixels.crop((0, 0, 1, 1)) if pixels.mode == PALETTE else None
        return node

    def holds_more_than_its_pixels(self) -> bool:
        node = self
        while node.parent is not None and node.size == self.size and not node.is_costly:
            node = node.parent
        return node.parent is not None or node.size != self.size

    def _become(self, source: core.Input) -> None:
        with _lock:
            self.input, self.kind, self.parent, self.ops, self.call = source, "", None, (), None

    def keep(self) -> core.Input:
        """Makes the pixels, for all that come after."""
        if self.input is None or not self.input.is_decoded:
            self.is_costly = False
            pipeline = byte_pipeline(self.channels)
            self._become(self.run(lambda source, draft: source.to_input(draft, pipeline), whole=True))
        assert self.input is not None
        return self.input

    def to_bytes(self) -> bytes:
        pipeline = byte_pipeline(self.channels)
        packed: bytes = self.run(lambda source, draft: source.to_bytes(draft, pipeline), whole=True)
        self._become(_input_on(packed, self.size, self.channels))
        return packed

    def to_core(self) -> Core:
        return self._core_from(self.to_bytes())

    def _core_from(self, packed: bytes | None) -> Core:
        mode = "L" if self.mode == "1" else self.mode
        with suspended():
            blank = Image.core.new(mode, self.size) if self.palette is None else self.palette.crop((0, 0, *self.size))
            image_on(blank).frombytes(packed or b"")
            return blank if mode == self.mode else _relabelled(blank, self.mode)

    def run(self, work: Callable[[core.Input, core.Draft], Result | None], whole: bool = False) -> Result:
        """`work` gives None if the file is for Pillow after all."""
        source, draft, root = self.draft(current.scope, whole)
        return work(source, draft) or work(root.decoded_by_pillow(), draft)  # type: ignore[return-value]

    def decoded_by_pillow(self) -> core.Input:
        if current.scope is not None:
            current.scope.counts.ran(DECODE, -1)
            current.scope.counts.fell_back(DECODE, "the file's data is damaged")
        self._become(_copy_of(self.replay()))
        assert self.input is not None
        return self.input

    def draft(self, scope: Scope | None, whole: bool = False) -> tuple[core.Input, core.Draft, Node]:
        """What to start from, what to do to it, and the node that holds the start."""
        with _lock:
            return self._draft(scope, whole)

    def _draft(self, scope: Scope | None, whole: bool) -> tuple[core.Input, core.Draft, Node]:
        chain = self._chain()
        if any(node.kind and trust.needs_replay(node.kind) for node in chain):
            self._compare_with_pillow(chain)
            chain = self._chain()
        # Work that is asked for a second time is kept, so that views share a decode and a resize.
        for node in chain[whole:]:
            is_file = node.input is not None and not node.input.is_decoded
            expected = is_file and scope is not None and scope.uses_of_last_file[0] > 1
            if (node.is_costly or is_file) and (node.uses[0] or expected):
                node.keep()
                node.uses[0] -= 1
                chain = self._chain()
                break
        for node in chain:
            node.uses[0] += 1
            if scope is not None and node.kind:
                scope.counts.ran(node.kind)
        root = chain[-1]
        assert root.input is not None
        if scope is not None and root.kind == DECODE:
            scope.uses_of_last_file = root.uses
        return root.input, _draft_of(chain), root

    def _chain(self) -> list[Node]:
        """From this node back to the one with an input."""
        chain = [self]
        while (parent := chain[-1].parent) is not None:
            chain.append(parent)
        return chain

    def replay(self) -> Core:
        """The pixels, by Pillow's own calls."""
        pixels: Core = None  # type: ignore[assignment]  # The first node needs none.
        with _lock, suspended():
            for node in reversed(self._chain()):
                if node.call is not None:
                    pixels = node.call(pixels)
                else:  # Pixels, or a translated run, which has had a replay of its own.
                    pixels = node._core_from(_native_bytes([node] if pixels is None else [node, Node.of_core(pixels)]))
        return pixels

    def _compare_with_pillow(self, chain: list[Node]) -> None:
        theirs = self.replay()
        if _agree(chain, theirs):
            for kind in {node.kind for node in chain if node.kind}:
                trust.replay_agreed(kind)
            return
        guilty = next(node for at, node in reversed(list(enumerate(chain))) if not _agree(chain[at:], node.replay()))
        trust.turn_off(guilty.kind)
        self._become(_copy_of(theirs))


def _draft_of(chain: list[Node]) -> core.Draft:
    return core.Draft(chain[-1].size, chain[-1].channels, [op for node in reversed(chain) for op in node.ops])


def _native_bytes(chain: list[Node]) -> bytes | None:
    source = chain[-1].input
    assert source is not None
    return source.to_bytes(_draft_of(chain), byte_pipeline(chain[0].channels))


def _agree(chain: list[Node], theirs: Core) -> bool:
    return _native_bytes(chain) in (None, bytes_of(theirs))


def decode_with_pillow(file: bytes, mode: str, size: Size, arguments: object) -> Callable[[Core], Core]:
    return functools.partial(_decode, file, mode, size, arguments)


def _decode(file: bytes, mode: str, size: Size, arguments: object, nothing: Core) -> Core:
    return Image.frombytes(mode, size, file, "jpeg", arguments).im
