"""Keeps Stoker and torch.compile apart, for a loop over a loader that is itself inside a compiled function."""

from __future__ import annotations

import os

import torch

from stoker._probe import ImportHooks, hiding_from_dynamo

_set_callback = torch._C._dynamo.eval_frame.set_eval_frame

ImportHooks(hiding_from_dynamo(os.path.dirname(os.path.dirname(__file__))))


def is_compiling_calls() -> bool:
    """Whether the dataset's code would be compiled if it ran now, and so might round or draw in another way."""
    callback = _set_callback(None)
    _set_callback(callback)
    return callback is not None
