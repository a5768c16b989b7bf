"""Has a batch made where it is to go, so that it is not copied again: in a shared block, or in reused memory."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from typing import Any, Callable

import torch
from torch.utils.data._utils import collate

import stoker._engine._core as core
from stoker._fetch import patches
from stoker._fetch.scope import Scope, current
from stoker._torch import buffers, pool
from stoker._torch.transport.blocks import LEAST_BYTES, Lender

# What torchvision's own tensors stack to is a plain tensor, unless a script has asked otherwise.
_TV_MODULE = "torchvision.tv_tensors._torch_function_helpers"
_PAST_CACHE_BYTES = 4 << 20
_MOST_BLOCK_BYTES = 8 << 30
_STACK: Any = torch._C._VariableFunctions.stack


class BatchScope(Scope):
    """The scope of a loader's fetch. It has a `lender` where the batch goes on to another process."""

    lender: Lender | None = None
    least_block_bytes = 0  # Of what the script's own `torch.stack` and `torch.zeros` make in a block.

    def empty_batch(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        nbytes, strides = math.prod(shape) * dtype.itemsize, pool.planar_strides(shape)
        storage = self.lender.allocate(nbytes) if self.lender is not None and nbytes >= LEAST_BYTES else None
        if storage is None:
            return pool.empty(shape, strides, dtype)
        return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, strides)


def has_torch_modes() -> bool:
    """Such as a default device or `vmap`, which may give any of torch's functions another meaning."""
    modes = torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack()
    return bool(modes or torch._C._are_functorch_transforms_active())


def stacks_to_plain(kind: type) -> bool:
    if kind is torch.Tensor:
        return True
    is_torchvisions = kind.__module__.startswith("torchvision.tv_tensors.")
    return is_torchvisions and getattr(sys.modules.get(_TV_MODULE), "_TORCHFUNCTION_SUBCLASS", True) is False


def _stack_in_place(samples: Any, least_bytes: int, keeps_layout: bool) -> torch.Tensor | None:
    """None unless the samples are plain, alike and large."""
    scope = current.scope
    if not isinstance(scope, BatchScope) or type(samples) not in (list, tuple) or not samples:
        return None
    first = samples[0]
    if not isinstance(first, torch.Tensor) or not stacks_to_plain(type(first)) or first.is_nested:
        return None
    kind, shape, dtype = type(first), first.shape, first.dtype
    if math.prod(shape) * dtype.itemsize * len(samples) < least_bytes or has_torch_modes() or first.is_quantized:
        return None
    for each in samples:
        if type(each) is not kind or each.is_nested or each.layout is not torch.strided or not each.is_cpu:
            return None
        if each.requires_grad or each.dtype != dtype or each.shape != shape:
            return None
    # Without `out`, torch would give its samples' layout to a batch that has one.
    if keeps_layout and len(shape) in (3, 4) and _STACK([first]).stride() != pool.planar_strides((1, *shape)):
        return None
    out = scope.empty_batch((len(samples), *shape), dtype)
    plain = samples if kind is torch.Tensor else [each.as_subclass(torch.Tensor) for each in samples]
    is_large = out.nbytes >= _PAST_CACHE_BYTES
    if is_large and all(each.is_contiguous() and not (each.is_neg() or each.is_conj()) for each in plain):
        core.concatenate([each.data_ptr() for each in plain], plain[0].nbytes, out.data_ptr())
    else:
        _STACK(plain, out=out)
    return out


def _collate_tensors(original: Callable[..., Any]) -> Callable[..., Any]:
    if getattr(original, "__globals__", None) is not vars(collate):
        return original

    @functools.wraps(original)
    def collate_tensors(batch: Any, **options: Any) -> Any:
        in_worker = torch.utils.data.get_worker_info() is not None
        scope = current.scope
        if not isinstance(scope, BatchScope) or (in_worker and scope.lender is None):
            return original(batch, **options)
        if patches.original_of(torch.stack) is not _STACK:
            return original(batch, **options)
        # Stock's shared segment for a few labels costs more than they do.
        out = _stack_in_place(batch, 1 if in_worker else 16 * LEAST_BYTES, keeps_layout=not in_worker)
        return original(batch, **options) if out is None else out

    return collate_tensors


patches.during_fetches(collate.default_collate_fn_map, torch.Tensor, _collate_tensors)


def _stack(scope: BatchScope, tensors: Any = None, dim: Any = 0, *more: Any, **others: Any) -> torch.Tensor | None:
    is_plain = type(dim) is int and dim == 0 and not more and not others
    return _stack_in_place(tensors, scope.least_block_bytes, keeps_layout=True) if is_plain else None


def _filled(
    scope: BatchScope, shape: Any, value: Any, dtype: Any, device: Any = None, **others: Any
) -> torch.Tensor | None:
    shape = shape[0] if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    if (
        others
        or not all(type(side) is int and side > 0 for side in shape)
        or dtype not in (*buffers.DTYPES, torch.bool)
    ):
        return None
    if not scope.least_block_bytes <= math.prod(shape) * dtype.itemsize <= _MOST_BLOCK_BYTES or has_torch_modes():
        return None
    if device is not None and str(device) != "cpu":
        return None
    made = scope.empty_batch(tuple(shape), dtype)
    return made if value is None else made.fill_(value)


def _constant(value: int | None) -> Callable[..., torch.Tensor | None]:
    """For `torch.zeros` and its like."""

    def make(scope: BatchScope, *shape: Any, dtype: Any = None, **others: Any) -> torch.Tensor | None:
        return _filled(scope, shape, value, dtype or torch.get_default_dtype(), **others)

    return make


def _like(value: int | None) -> Callable[..., torch.Tensor | None]:
    """For `Tensor.new_zeros` and its like. A list given to `new` is its values."""

    def make(scope: BatchScope, like: Any, *shape: Any, **others: Any) -> torch.Tensor | None:
        if type(like) is not torch.Tensor or not like.is_cpu or like.layout is not torch.strided or others:
            return None
        is_shape = value is not None or all(type(side) is int for side in shape)
        return _filled(scope, shape, value, like.dtype) if is_shape else None

    return make


def _new_full(
    scope: BatchScope, like: Any, size: Any = None, fill_value: Any = None, *more: Any, **others: Any
) -> torch.Tensor | None:
    is_plain = isinstance(size, (tuple, list)) and type(fill_value) is int and 0 <= fill_value <= 127 and not more
    return _like(fill_value)(scope, like, size, **others) if is_plain else None


def _make_room(scope: BatchScope, tensor: Any, *shape: Any, **options: Any) -> None:
    """For `resize_`: a block cannot grow, so the tensor moves out of it first."""
    if (
        type(tensor) is torch.Tensor
        and tensor.layout is torch.strided
        and hasattr(storage := tensor.untyped_storage(), "_stoker_memory")
    ):
        grown = torch.empty(0, dtype=tensor.dtype, device="meta").resize_(*shape, **options)
        if grown.nbytes + tensor.storage_offset() * tensor.element_size() > storage.nbytes():
            tensor.set_(storage.clone(), tensor.storage_offset(), tensor.shape, tensor.stride())


def _stand_in(owner: Any, name: str, make: Callable[..., torch.Tensor | None]) -> patches.Patch:
    own = getattr(torch._C._VariableFunctions if owner is torch else torch.Tensor.__base__, name)

    @functools.wraps(own)
    def call(*arguments: Any, **options: Any) -> Any:
        scope = current.scope
        # A `__torch_function__` is told of the call by this name, and knows only torch's own.
        was_applied = patch.undo()
        try:
            made = (
                make(scope, *arguments, **options)
                if isinstance(scope, BatchScope) and scope.least_block_bytes
                else None
            )
            return own(*arguments, **options) if made is None else made
        finally:
            if was_applied:
                patch.apply()

    patch = patches.Patch(
        owner, name, lambda original: call if original is own or original is patches.ABSENT else original
    )
    return patch


_FOR_OWN_COLLATES = [
    _stand_in(torch, "stack", _stack),
    _stand_in(torch, "zeros", _constant(0)),
    _stand_in(torch, "ones", _constant(1)),
    _stand_in(torch.Tensor, "new", _like(None)),
    _stand_in(torch.Tensor, "new_zeros", _like(0)),
    _stand_in(torch.Tensor, "new_full", _new_full),
    _stand_in(torch.Tensor, "resize_", _make_room),
]


@contextlib.contextmanager
def allocating_in_blocks() -> Iterator[None]:
    """For a worker whose own code has been seen to make large batches elsewhere."""
    for patch in _FOR_OWN_COLLATES:
        patch.apply()
    try:
        yield
    finally:
        for patch in _FOR_OWN_COLLATES:
            patch.undo()
