"""Which kinds of call have been seen to give their library's very bits.

A kind is tried on made-up edge cases before its first use, and its first real uses are replayed through the library.
After one difference it is off for good. Workers pass on what they find, so that later workers start from it.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Callable

from stoker._fetch.identity import Library
from stoker._probe.signals import raise_if_from_handler

_REPLAYS = 2

_trials: dict[str, Callable[[], bool]] = {}
_tried_through: dict[str, Sequence[Library]] = {}
_passed: set[str] = set()
_off: dict[str, str] = {}
_replays: dict[str, int] = {}
_news: list[tuple[str, str | None]] = []
_on_trial: list[int] = []  # Threads.


def add_trial(kind: str, trial: Callable[[], bool], through: Sequence[Library] = ()) -> None:
    """It waits while one of the libraries that it calls is patched, since it would run the script's own code."""
    _trials[kind], _tried_through[kind] = trial, through


def objection(kind: str) -> str | None:
    """Why this kind of call must be left to its library, if it must."""
    if kind not in _passed:
        for library in _tried_through.get(kind, ()):
            if reason := library.objection():
                return reason
        _passed.add(kind)  # The trial itself makes such calls.
        agrees = False
        try:
            agrees = kind not in _trials or _trials[kind]()
        except Exception as error:
            raise_if_from_handler(error)
        finally:
            if not agrees:
                turn_off(kind, "the installed library gave other values on a test image")
    return _off.get(kind)


@contextlib.contextmanager
def trying() -> Iterator[None]:
    """The block's images are made up, so they do not use up the replays."""
    _on_trial.append(threading.get_ident())
    try:
        yield
    finally:
        _on_trial.remove(threading.get_ident())


def needs_replay(kind: str) -> bool:
    return (_replays.get(kind, 0) < _REPLAYS or kind in _off) and threading.get_ident() not in _on_trial


def replay_agreed(kind: str) -> None:
    _learn(kind, None)


def turn_off(kind: str, reason: str = "the installed library gave other values on a real image") -> None:
    if kind not in _off:
        _learn(kind, reason)


def _learn(kind: str, objection: str | None) -> None:
    if objection is not None:
        _off.setdefault(kind, objection)
    elif _replays.get(kind, 0) < _REPLAYS:
        _replays[kind] = _replays.get(kind, 0) + 1
    else:
        return
    _news.append((kind, objection))


def take_news() -> list[tuple[str, str | None]]:
    news, _news[:] = _news[:], []
    return news


def hear(news: Iterable[tuple[str, str | None]]) -> None:
    for kind, objection in news:
        _learn(kind, objection)
    _news.clear()


def has_replayed() -> bool:
    return bool(_replays)


def try_all_used() -> None:
    """Before workers are forked, so that each need not run the trials again in every epoch."""
    for kind in list(_replays):
        objection(kind)
