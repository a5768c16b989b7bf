"""The one table of Stoker's patches to other libraries.

Most are in place only while some thread fetches, so that the rest of a script, `torch.jit` and `mock.patch` included,
meets the libraries as they are. On any other thread, a patch calls what it replaced.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable
from typing import Any, Callable, TypeVar

T = TypeVar("T")

ABSENT = object()
PROBE_MODULE = "_probe.adapter"


def _entries_of(owner: object) -> dict[Any, Any]:
    return owner if isinstance(owner, dict) else vars(owner)


class Patch:
    """Of an attribute, or of a dict's entry. It never overwrites what somebody else has put there since."""

    def __init__(self, owner: object, name: Hashable, replace: Callable[[Any], object]) -> None:
        self._owner, self._name, self._attribute = owner, name, str(name)
        self._entries = _entries_of(owner)
        self.original = self._entries.get(name, ABSENT)
        self.replacement = replace(self.original)
        if self.replacement is not self.original:
            _originals[id(self.replacement)] = self

    def apply(self) -> None:
        self._swap(self.original, self.replacement)

    def undo(self) -> bool:
        return self._swap(self.replacement, self.original)

    def _swap(self, old: object, new: object) -> bool:
        if self._entries.get(self._name, ABSENT) is not old:
            return False
        if self._entries is self._owner:
            self._entries[self._name] = new
        elif new is ABSENT:
            delattr(self._owner, self._attribute)
        else:
            setattr(self._owner, self._attribute, new)
        return True


_lock = threading.RLock()
_originals: dict[int, Patch] = {}
_during_fetches: list[Patch] = []
_lasting: dict[tuple[int, str], Patch] = {}
_before_undoing: list[Callable[[], None]] = []
_fetches = 0


def original_of(value: T) -> T:
    """What `value` stands in for, if it is one of Stoker's patches."""
    patch = _originals.get(id(value))
    return value if patch is None else patch.original


def during_fetches(owner: object, name: Hashable, replace: Callable[[Any], object]) -> None:
    """`replace` is given the original. A name that this release of the library lacks is passed over."""
    if name in _entries_of(owner):
        with _lock:
            _during_fetches.append(Patch(owner, name, replace))
            if _fetches:
                _during_fetches[-1].apply()


def lasting(
    owner: object, name: str, replace: Callable[[Any], object], before_undoing: Callable[[], None] | None = None
) -> None:
    """Stays until `undo_all`. Asking again changes nothing."""
    with _lock:
        if (id(owner), name) not in _lasting:
            patch = _lasting[id(owner), name] = Patch(owner, name, replace)
            patch.apply()
            _before_undoing.extend([before_undoing] if before_undoing else [])


def beneath_probe(owner: type, name: str, replace: Callable[[Any], object]) -> None:
    """The probe stays outermost, so that it times all of the call. Asking again changes nothing."""
    outermost = layer = vars(owner)[name]
    while layer is not None and original_of(layer) is layer:
        layer = getattr(layer, "__wrapped__", None)
    if layer is None:
        is_probe = getattr(outermost, "__globals__", {}).get("__name__", "").endswith(PROBE_MODULE)
        lasting(outermost if is_probe else owner, "__wrapped__" if is_probe else name, replace)


def begin_fetch() -> None:
    global _fetches
    with _lock:
        _fetches += 1
        if _fetches == 1:
            for patch in _during_fetches:
                patch.apply()


def end_fetch() -> None:
    global _fetches
    with _lock:
        _fetches -= 1
        if _fetches == 0:
            for patch in _during_fetches:
                patch.undo()


def undo_all() -> None:
    """A patch that another library has wrapped in its turn has to stay."""
    with _lock:
        while _before_undoing:
            _before_undoing.pop()()
        for key, patch in reversed(list(_lasting.items())):
            if patch.undo():
                del _lasting[key]


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)
