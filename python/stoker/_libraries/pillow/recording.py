"""What it takes to declare a call of Pillow's that can be recorded. The calls themselves are in `calls`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable, NamedTuple, Protocol, TypeVar

from PIL import Image, ImageFilter

import stoker._engine._core as core
from stoker._libraries.pillow.chain import Node
from stoker._libraries.pillow.classes import Colour, Size


class UnrecordableError(Exception):
    """The message says why. It is empty where nothing is lost, and so nothing is counted."""


class Source(Protocol):
    """What a description may know of an image, whose pixels it cannot see."""

    mode: str
    size: Size
    node: Node | None  # None if its pixels are real, or all of one colour.
    colour: Colour | None

    @property
    def bands(self) -> int: ...


class Step(NamedTuple):
    ops: Sequence[core.Op]
    size: Size | None = None  # If it changes.
    mode: str | None = None
    is_costly: bool = False  # Worth keeping, rather than doing twice.


Case = Callable[[Image.Image], Image.Image]
Describe = TypeVar("Describe", bound=Callable[..., Step])


@dataclass(frozen=True)
class Call:
    """As a decorator, it declares that a function describes the core's method of the same name."""

    kind: str  # Its name in reports.
    cases: Sequence[Case]  # Before its first use, each must give Pillow's result on a made-up RGB image of 40 by 24.
    # The functions of `PIL.Image` and `PIL.ImageOps` that make it. They may do nothing with a core but call methods.
    callers: Sequence[str] = ()
    filters: Sequence[type[ImageFilter.Filter]] = ()  # The classes that make it for `Image.filter`.
    takes_masks: bool = False  # Whether it can move the numbers of modes P, 1 and I without computing with them.
    takes_real: bool = False  # Whether it is recorded on real pixels too, which have to be copied for that.
    is_method: bool = True  # If not, `pending` has code of its own that leads to the description.

    def __call__(self, describe: Describe) -> Describe:
        CALLS[describe] = self
        return describe


CALLS: dict[Callable[..., Step], Call] = {}
