"""Progress lines, which must not fail where a job has no usable stderr."""

from __future__ import annotations

import contextlib
import sys


def write(text: str) -> None:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(text)
        sys.stderr.flush()


def can_redraw() -> bool:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    return False
