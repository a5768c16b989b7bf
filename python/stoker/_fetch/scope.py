"""The stretch of one thread's time in which Stoker may stand in for a library's calls."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Callable, Protocol

import stoker._engine._core as core
from stoker._fetch import arrays, identity, patches, trust
from stoker._fetch.counts import Counts
from stoker._fetch.identity import Library
from stoker._probe.signals import raise_if_from_handler

# Once the job has imported a library, the module of Stoker's that patches it. Its `prepare` runs before each fetch.
_HOOKS = {
    "PIL.Image": "stoker._libraries.pillow.hooks",
    "torchvision.transforms": "stoker._libraries.torchvision.hooks",
    "cv2": "stoker._libraries.opencv.hooks",
    "albumentations": "stoker._libraries.albumentations.hooks",
}
_MOST_HELD_PIXELS = 1 << 25
_prepared: dict[str, Callable[[], None]] = {}


class Pending(Protocol):
    def settle(self) -> None:
        """It is still alive long after it was recorded, or at the end of that fetch."""


class _Current(threading.local):
    scope: Scope | None = None


current = _Current()


class Scope:
    """One thread at a time enters it, once for each fetch."""

    def __init__(self, threads: int = 1, cache: core.PixelCache | None = None) -> None:
        self.cache = cache
        self._made_files: set[int] = set()  # Their sizes.
        self.counts = Counts()
        self.outliving: weakref.WeakSet[Pending] = weakref.WeakSet()
        # How often the latest file's pixels were asked for. A dataset of many views asks again for the next file's too.
        self.uses_of_last_file = [0]
        self._held_pixels = 0
        self.threads = threads
        self._objections: dict[Library, str | None] = {}
        self._outer: Scope | None = None
        self._allocator: object = None

    @functools.cached_property
    def executor(self) -> core.Executor:
        return core.Executor(self.threads, self.cache)

    def made_file(self, size: int) -> None:
        """An augmentation that compresses an image must not fill the cache, since none of its files comes twice."""
        self._made_files.add(size)

    def cache_for(self, file: bytes) -> core.PixelCache | None:
        return None if len(file) in self._made_files else self.cache

    def open(self, file: bytes) -> core.Input | None:
        return self.executor.open(file, len(file) not in self._made_files)

    def objection_to(self, library: Library) -> str | None:
        """Asked of the library once in each fetch."""
        if library not in self._objections:
            self._objections[library] = library.objection()
        return self._objections[library]

    def hold(self, pixels: int) -> None:
        """Told of each new source. A fetch that makes many thumbnails must not keep all their sources till its end."""
        if self._held_pixels > _MOST_HELD_PIXELS:
            self._settle()
        self._held_pixels += pixels

    def _settle(self) -> None:
        self._held_pixels = 0
        while self.outliving:
            self.outliving.pop().settle()

    def __enter__(self) -> Scope:
        if len(_prepared) < len(_HOOKS):
            _import_hooks(self.counts)
        for prepare in _prepared.values():
            prepare()
        self._objections.clear()
        self._made_files.clear()
        patches.begin_fetch()
        self._allocator = arrays.begin_reusing() if _HOOKS["cv2"] in _prepared else None
        self._outer, current.scope = current.scope, self
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._settle()
            if "executor" in vars(self):
                finds = self.executor.take_finds()
                self.counts.looked_up(finds.cache_look_ups, finds.cached, finds.seek_tables)
        finally:
            current.scope, self._outer = self._outer, None
            arrays.end_reusing(self._allocator)
            patches.end_fetch()


def _import_hooks(counts: Counts) -> None:
    for library, hooks in _HOOKS.items():
        spec = getattr(sys.modules.get(library), "__spec__", None)
        if hooks not in _prepared and spec is not None and not getattr(spec, "_initializing", False):
            _prepared[hooks] = lambda: None
            try:
                _prepared[hooks] = importlib.import_module(hooks).prepare
            except Exception as error:
                raise_if_from_handler(error)
                counts.fell_back(library, f"Stoker cannot work with this release ({type(error).__name__}: {error})")


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """The libraries' own code runs in the block."""
    scope, current.scope = current.scope, None
    try:
        yield
    finally:
        current.scope = scope


@contextlib.contextmanager
def entered() -> Iterator[Scope]:
    """The current scope, or one for the block alone."""
    if current.scope is not None:
        yield current.scope
    else:
        with Scope() as scope:
            yield scope


def warm_up() -> None:
    """What workers need is imported, and what earlier ones used is tried, once here rather than in every new worker."""
    with entered():
        if trust.has_replayed():
            trust.try_all_used()
            identity.look_at_all()
