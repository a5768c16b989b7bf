"""Arrays of 8-bit pixels, for every library."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

import stoker._engine._core as core

Pixels = npt.NDArray[np.uint8]


def noise(*shape: int) -> Pixels:
    """An image for trials. It is the same in every process, and takes nothing from any generator."""
    return np.frombuffer(bytearray(hashlib.shake_128().digest(math.prod(shape))), np.uint8).reshape(shape)


def plain_pipeline(
    steps: Sequence[core.Step], order: core.PassOrder, channels: int = 3, interleaved: bool = True
) -> core.Pipeline:
    """It writes each level as the byte that it is."""
    return core.Pipeline(steps, channels, order, None, bytes(range(256)) * channels, 1, channels_last=interleaved)
