"""A Paddle worker's arrays, in shared blocks that become the loop's tensors.

Stock stacks a batch, copies it into a tensor, and copies that into a new shared segment.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import paddle

import stoker._engine._core as core
from stoker._fetch.blocks import LEAST_BYTES, Borrower, Lender, Loan, Memory
from stoker._probe.signals import raise_if_from_handler

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import TypeGuard

_PADDLE = paddle.base.core
# Paddle gives some other types a meaning of its own.
_DTYPES = {np.dtype(name) for name in ("uint8", "int16", "int32", "int64", "float32", "float64")}


def _array_on(memory: Memory, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[np.generic]:
    """It keeps `memory` itself alive, which a plain view would not."""
    return np.frombuffer(memory.data, dtype).reshape(shape)


def _is_large(array: object, copies: int = 1) -> TypeGuard[NDArray[np.generic]]:
    return type(array) is np.ndarray and array.dtype in _DTYPES and array.nbytes * copies >= LEAST_BYTES


def _copy(array: NDArray[np.generic], out: NDArray[np.generic]) -> None:
    # NumPy is slow to separate interleaved channels.
    if array.ndim == 3 and array.itemsize == 4 and (len(array), array.strides[::2]) == (3, (4, 12)):
        is_aligned = array.flags.aligned and array.strides[1] > 0
        if is_aligned:
            words = [[stride // 4 for stride in each.strides] for each in (array, out)]
            core.copy_words(array.shape, array.ctypes.data, words[0], out.ctypes.data, words[1])
            return
    np.copyto(out, array)


def _arrays_on(tensors: Sequence[paddle.Tensor]) -> list[object]:
    """Views, or one None if a tensor is not an ordinary one in the CPU's memory."""
    if not all(type(each) is paddle.Tensor and each.is_dense() and each.place.is_cpu_place() for each in tensors):
        return [None]
    try:
        return [np.from_dlpack(each) for each in tensors]
    except Exception as error:  # Its type, or this release of Paddle, does not allow it.
        raise_if_from_handler(error)
        return [None]


def stack(samples: Sequence[object], lender: Lender) -> NDArray[np.generic] | None:
    """An array, which reaches the loop as a tensor. None unless the samples are plain, alike and large."""
    head: paddle.Tensor = samples[0]
    if type(head) is paddle.Tensor and head.size * len(samples) * head.element_size() >= LEAST_BYTES:
        samples = _arrays_on(samples)
    first = samples[0]
    if not _is_large(first, len(samples)):
        return None
    arrays = [each for each in samples if type(each) is np.ndarray]
    if len(arrays) < len(samples) or any((each.shape, each.dtype) != (first.shape, first.dtype) for each in arrays):
        return None
    memory = lender.allocate(first.nbytes * len(samples))
    if memory is None:
        return None
    batch = _array_on(memory, (len(samples), *first.shape), first.dtype)
    for number, sample in enumerate(arrays):
        _copy(sample, batch[number, ...])
    return batch


class Lent(NamedTuple):
    loan: Loan
    sides: tuple[int, ...]
    dtype: str

    def open(self, borrower: Borrower) -> object:
        array = _array_on(borrower.receive(self.loan), self.sides, self.dtype)
        if _borrows_memory():
            return _PADDLE.from_dlpack(core.lend_array(array))
        tensor = (getattr(_PADDLE, "DenseTensor", None) or _PADDLE.LoDTensor)()
        tensor.set(array, _PADDLE.CPUPlace())
        return tensor


def lend(array: object, lender: Lender) -> Lent | None:
    """None if it goes Paddle's way."""
    if not _is_large(array):
        return None
    block = lender.block_at(array.ctypes.data)
    if block is None:
        memory = lender.allocate(array.nbytes, to_lend_now=True)
        if memory is None:
            return None
        _copy(array, _array_on(memory, array.shape, array.dtype))
        block = lender.block_at(memory.ctypes.data)
    try:
        return None if block is None else Lent(block.lend(array.nbytes), array.shape, array.dtype.str)
    except OSError:  # There is no socket to pass a descriptor through.
        return None


@functools.cache
def _borrows_memory() -> bool:
    """Whether this Paddle makes a tensor on DLPack's own memory, and ends the loan when the tensor dies."""
    array = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
    alive = weakref.ref(array)
    try:
        tensor = _PADDLE.from_dlpack(core.lend_array(array))
        is_same = tensor._ptr() == array.ctypes.data and np.array_equal(np.array(tensor), array)
    except Exception as error:
        raise_if_from_handler(error)
        return False
    del array
    core.release_ended_loans()
    is_kept = alive() is not None
    del tensor
    core.release_ended_loans()
    return is_same and is_kept and alive() is None
