"""Tensors whose bytes the engine can write."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import torch

if TYPE_CHECKING:
    from stoker._fetch.blocks import Memory

_NUMPY_TYPES = {
    torch.uint8: np.uint8,
    torch.int8: np.int8,
    torch.int16: np.int16,
    torch.int32: np.int32,
    torch.int64: np.int64,
    torch.float16: np.float16,
    torch.bfloat16: np.int16,
    torch.float32: np.float32,
    torch.float64: np.float64,
}
DTYPES = frozenset(_NUMPY_TYPES)


def byte_count(shape: tuple[int, ...], dtype: torch.dtype) -> int:
    return math.prod(shape) * np.dtype(_NUMPY_TYPES[dtype]).itemsize


def tensor_on(memory: Memory, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """A tensor that shares, and keeps alive, a flat uint8 array."""
    # Shaped by NumPy, so that torch does not take the result for a view, on which some in-place methods are refused.
    tensor = torch.from_numpy(memory.view(_NUMPY_TYPES[dtype]).reshape(shape))
    return tensor if tensor.dtype == dtype else tensor.view(dtype)


def bytes_of(tensor: torch.Tensor) -> Memory:
    """The flat uint8 array under a contiguous tensor."""
    return tensor.reshape(-1).view(torch.uint8).numpy()


def packed(tensor: torch.Tensor) -> bytes:
    """The elements of any tensor, in order."""
    return bytes(bytes_of(tensor.clone(memory_format=torch.contiguous_format)))
