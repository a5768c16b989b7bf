"""Keeps Stoker and torch.compile apart, for a loop over a loader that is itself inside a compiled function."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import torch

from stoker._probe import ImportHooks, hiding_from_dynamo

_set_callback = torch._C._dynamo.eval_frame.set_eval_frame

_PACKAGE = Path(__file__).parents[1]
# A compiled transform or `collate_fn` must be traced through these stand-ins, to the functions that they replace.
_TRACED = [
    _PACKAGE / "_libraries/torchvision/hooks.py",
    _PACKAGE / "_torch/transport/own_collates.py",
]


def _all_but_traced(folder: Path) -> Iterator[str]:
    for path in folder.iterdir():
        if any(path in traced.parents for traced in _TRACED):
            yield from _all_but_traced(path)
        elif path not in _TRACED:
            yield str(path)


ImportHooks(hiding_from_dynamo(*_all_but_traced(_PACKAGE)))


def is_compiling_calls() -> bool:
    """Whether the dataset's code would be compiled if it ran now, and so might round or draw in another way."""
    callback = _set_callback(None)
    _set_callback(callback)
    return callback is not None
