"""Stand-ins for the calls with which a script's own `collate_fn` makes a batch, so that it is made in a block."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable

import torch
from torch.jit import _builtins

import stoker._engine._core as core
from stoker._fetch import patches
from stoker._fetch.scope import current
from stoker._reach import is_a
from stoker._tensors import buffers
from stoker._tensors.collating import (
    PAST_CACHE_BYTES,
    BatchScope,
    copy_image,
    has_torch_modes,
    is_compiling,
    stack_in_place,
    stacks_to_plain,
)
from stoker._tensors.rows import Rows

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

_MOST_BLOCK_BYTES = 8 << 30
_LEAST_IMAGE_BYTES = 512 << 10
# PyTorch 2.1 makes a new object for a storage at each use, so a tensor in a block could not be recognised and resized.
_CAN_MARK_STORAGES = torch.__version__ >= "2.2"


def _stack(
    scope: BatchScope, tensors: object = None, dim: object = 0, *more: object, **others: object
) -> torch.Tensor | None:
    is_plain = type(dim) is int and dim == 0 and not more and not others
    return stack_in_place(tensors, scope.least_block_bytes, keeps_layout=True) if is_plain else None


def _filled(
    scope: BatchScope,
    shape: Sequence[object],
    value: int | None,
    dtype: object,
    device: object = None,
    **others: object,
) -> torch.Tensor | None:
    shape = shape[0] if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    sides = tuple(side for side in shape if type(side) is int and side > 0)
    if (
        others
        or len(sides) < len(shape)
        or type(dtype) is not torch.dtype
        or dtype not in (*buffers.DTYPES, torch.bool)
    ):
        return None
    if not scope.least_block_bytes <= math.prod(sides) * dtype.itemsize <= _MOST_BLOCK_BYTES or has_torch_modes():
        return None
    if device is not None and str(device) != "cpu":
        return None
    made = scope.empty_batch(sides, dtype)
    return made if value is None else made.fill_(value)


def _fill(scope: BatchScope, out: object, value: object = None, *more: object, **others: object) -> torch.Tensor | None:
    """For `fill_` of a whole batch."""
    if more or others or type(value) is not int or has_torch_modes() or not _is_in_block(out) or out.is_nested:
        return None
    if out.nbytes < PAST_CACHE_BYTES or not out.is_contiguous() or out.data_ptr() % 64 or not _is_plainly_writable(out):
        return None
    least, most = {torch.uint8: (0, 255), torch.int8: (-128, 127)}.get(out.dtype, (-256, 256))
    if out.dtype not in buffers.DTYPES or not least <= value <= most:
        return None
    core.fill(out.data_ptr(), out.nbytes, _pattern_of(value, out.dtype))
    return _written(out)


def _is_plainly_writable(tensor: torch.Tensor) -> bool:
    return not (tensor.requires_grad or tensor.is_inference() or tensor.is_neg())


def _written(tensor: torch.Tensor) -> torch.Tensor:
    tensor[:0].zero_()  # torch counts each write.
    return tensor


@functools.cache
def _pattern_of(value: int, dtype: torch.dtype) -> int:
    return int.from_bytes(buffers.packed(torch.full((8 // dtype.itemsize,), value, dtype=dtype)), sys.byteorder)


def _is_in_block(tensor: object) -> TypeGuard[torch.Tensor]:
    if type(tensor) is not torch.Tensor or tensor.layout is not torch.strided:
        return False
    return hasattr(tensor.untyped_storage(), "_stoker_memory")


def _copy(scope: BatchScope, out: object, image: object = None, *more: object, **others: object) -> torch.Tensor | None:
    """For `copy_` of an image into its padded place. torch is slow to separate interleaved channels."""
    if more or others or has_torch_modes() or not _is_in_block(out) or out.is_nested or out.nbytes < _LEAST_IMAGE_BYTES:
        return None
    if not is_a(image, torch.Tensor):
        return None
    if not stacks_to_plain(type(image)) or not image.is_cpu or image.layout is not torch.strided or image.is_nested:
        return None
    if (image.shape, image.dtype) != (out.shape, out.dtype) or image.requires_grad or not _is_plainly_writable(out):
        return None
    source, target = image.untyped_storage(), out.untyped_storage()
    overlap = -source.nbytes() < source.data_ptr() - target.data_ptr() < target.nbytes()
    return _written(out) if not overlap and copy_image(image, out) else None


def _constant(value: int | None) -> Callable[..., torch.Tensor | None]:
    """For `torch.zeros` and its like."""

    def make(scope: BatchScope, *shape: object, dtype: object = None, **others: object) -> torch.Tensor | None:
        return _filled(scope, shape, value, dtype or torch.get_default_dtype(), **others)

    return make


def _like(value: int | None) -> Callable[..., torch.Tensor | None]:
    """For `Tensor.new_zeros` and its like. A list given to `new` is its values."""

    def make(scope: BatchScope, like: object, *shape: object, **others: object) -> torch.Tensor | None:
        if type(like) is not torch.Tensor or not like.is_cpu or like.layout is not torch.strided or others:
            return None
        is_shape = value is not None or all(type(side) is int for side in shape)
        return _filled(scope, shape, value, like.dtype) if is_shape else None

    return make


def _new_full(
    scope: BatchScope, like: object, size: object = None, fill_value: object = None, *more: object, **others: object
) -> torch.Tensor | None:
    if more or not isinstance(size, (tuple, list)) or type(fill_value) is not int or not 0 <= fill_value <= 127:
        return None
    return _like(fill_value)(scope, like, size, **others)


def _make_room(scope: BatchScope, tensor: object, *shape: Any, **options: Any) -> None:
    """For `resize_`: a block cannot grow, so the tensor moves out of it first."""
    if _is_in_block(tensor):
        storage = tensor.untyped_storage()
        grown = torch.empty(0, dtype=tensor.dtype, device="meta").resize_(*shape, **options)
        if grown.nbytes + tensor.storage_offset() * tensor.element_size() > storage.nbytes():
            tensor.set_(storage.clone(), tensor.storage_offset(), tensor.shape, tensor.stride())


def _make_room_as(scope: BatchScope, tensor: object, other: object = None, **options: object) -> None:
    if isinstance(other, torch.Tensor):
        _make_room(scope, tensor, other.shape)


def _may_be_overridden(arguments: list[object]) -> bool:
    items = [item for each in arguments if isinstance(each, (list, tuple)) for item in each]
    return torch.overrides.has_torch_function([*arguments, *items]) or has_torch_modes()


def _stand_in(
    owner: ModuleType | type, name: str, make: Callable[..., torch.Tensor | None], always: bool = False
) -> patches.Patch:
    own = getattr(torch._C._VariableFunctions if owner is torch else torch.Tensor.__base__, name)

    @functools.wraps(own)
    def call(*arguments: object, **options: object) -> object:
        if is_compiling():
            return own(*arguments, **options)
        scope = current.scope
        # A `__torch_function__` is told of the call by this name, and knows only torch's own. Undoing a patch to a
        # class makes Python forget what it has learnt about it, so it is not done for plain calls.
        was_applied = _may_be_overridden([*arguments, *options.values()]) and patch.undo()
        try:
            is_wanted = _CAN_MARK_STORAGES and isinstance(scope, BatchScope) and (scope.least_block_bytes or always)
            made = make(scope, *arguments, **options) if is_wanted else None
            return own(*arguments, **options) if made is None else made
        finally:
            if was_applied:
                patch.apply()

    if owner is torch:
        _builtins._register_builtin(call, f"aten::{name}")  # TorchScript knows torch's functions by their ids.
    patch = patches.Patch(
        owner, name, lambda original: call if original is own or original is patches.ABSENT else original
    )
    return patch


_RESIZES = [
    _stand_in(torch.Tensor, "resize_", _make_room, always=True),
    _stand_in(torch.Tensor, "resize_as_", _make_room_as, always=True),
]
_FOR_OWN_COLLATES = [
    _stand_in(torch, "stack", _stack),
    _stand_in(torch, "zeros", _constant(0)),
    _stand_in(torch, "ones", _constant(1)),
    _stand_in(torch.Tensor, "new", _like(None)),
    _stand_in(torch.Tensor, "new_zeros", _like(0)),
    _stand_in(torch.Tensor, "new_full", _new_full),
    _stand_in(torch.Tensor, "fill_", _fill),
    _stand_in(torch.Tensor, "copy_", _copy),
    *_RESIZES,
]


@contextlib.contextmanager
def allocating_in_blocks(scope: BatchScope, rows: Rows) -> Iterator[None]:
    """For a worker whose own code has been seen to make large batches elsewhere. Samples in rows need only to grow."""
    needed = _FOR_OWN_COLLATES if scope.least_block_bytes else _RESIZES * rows.expects_samples()
    for patch in needed:
        patch.apply()
    try:
        yield
    finally:
        for patch in needed:
            patch.undo()
