"""NumPy's large arrays in memory that has been used before, since fresh pages cost a fault each.

They are ordinary arrays that own their data, whoever makes them.
"""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType

import stoker._engine._core as core

_ALLOCATOR = core.reusing_allocator()


@functools.cache
def _numpy_core() -> ModuleType | None:
    """None for a NumPy that takes no allocator, or whose table of functions may be another."""
    home = sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get("numpy.core._multiarray_umath")
    is_known = hasattr(home, "get_handler_name") and sys.modules["numpy"].__version__.startswith(("1.", "2."))
    return home if is_known else None


def begin_reusing() -> object:
    """For this thread, unless the script has an allocator of its own. Returns what `end_reusing` needs."""
    numpy = _numpy_core()
    if numpy is None or numpy.get_handler_name() != "default_allocator":
        return None
    return core.set_array_allocator(numpy._ARRAY_API, _ALLOCATOR)


def end_reusing(before: object) -> None:
    if before is not None and (numpy := _numpy_core()):
        core.set_array_allocator(numpy._ARRAY_API, before)


os.register_at_fork(after_in_child=core.free_idle_arrays)
