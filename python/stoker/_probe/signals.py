"""Tells an exception that is meant for the job from a failure of Stoker's own work."""

import signal
import traceback
from typing import Any


def _handlers_code() -> "list[object]":
    codes = []
    for number in range(1, signal.NSIG):
        handler: Any = signal.getsignal(number)
        if callable(handler):
            function = getattr(handler, "func", handler)
            codes.append(getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None))
    return codes


def raise_if_from_handler(error: BaseException) -> None:
    """For each `except` that runs on the job's main thread: a signal's handler can run, and raise, anywhere."""
    codes = _handlers_code()
    cause: BaseException | None = error
    while cause is not None:
        if any(frame.f_code in codes for frame, _ in traceback.walk_tb(cause.__traceback__)):
            raise cause
        cause = cause.__cause__
