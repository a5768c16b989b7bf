"""Has a batch made where it is to go, so that it is not copied again: in a shared block, or in reused memory."""

from __future__ import annotations

import functools
import math
import sys
from typing import Callable

import torch
from torch.utils.data._utils import collate

import stoker._engine._core as core
from stoker._fetch import patches
from stoker._fetch.blocks import LEAST_BYTES, Lender
from stoker._fetch.scope import Scope, current
from stoker._tensors import pool
from stoker._tensors.rows import Rows
from stoker._tensors.storages import storage_on

# What torchvision's own tensors stack to is a plain tensor, unless a script has asked otherwise.
_TV_MODULE = "torchvision.tv_tensors._torch_function_helpers"
PAST_CACHE_BYTES = 4 << 20
_STACK = torch._C._VariableFunctions.stack
is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._utils.is_compiling


class BatchScope(Scope):
    """The scope of a loader's fetch. It has a `lender` where the batch goes on to another process."""

    lender: Lender | None = None
    rows: Rows | None = None  # During a fetch whose samples may be made in their batch.
    least_block_bytes = 0  # Of what the script's own `torch.stack` and `torch.zeros` make in a block.

    def empty_batch(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        nbytes, strides = math.prod(shape) * dtype.itemsize, pool.planar_strides(shape)
        memory = self.lender.allocate(nbytes) if self.lender is not None and nbytes >= LEAST_BYTES else None
        if memory is None:
            return pool.empty(shape, strides, dtype)
        return torch.empty(0, dtype=dtype, device="cpu").set_(storage_on(memory), 0, shape, strides)


def empty_sample(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """`strides` leave no gaps."""
    rows = getattr(current.scope, "rows", None)
    elsewhere = functools.partial(pool.empty, shape, strides, dtype)
    if rows is None or strides != pool.planar_strides(shape):
        return elsewhere()
    sample: torch.Tensor = rows.empty_sample(shape, dtype, elsewhere)
    return sample


def has_torch_modes() -> bool:
    """Such as a default device or `vmap`, which may give any of torch's functions another meaning."""
    modes = torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack()
    return bool(modes or torch._C._are_functorch_transforms_active())


def stacks_to_plain(kind: type) -> bool:
    if kind is torch.Tensor:
        return True
    is_torchvisions = kind.__module__.startswith("torchvision.tv_tensors.")
    return is_torchvisions and getattr(sys.modules.get(_TV_MODULE), "_TORCHFUNCTION_SUBCLASS", True) is False


def copy_image(image: torch.Tensor, out: torch.Tensor) -> bool:
    """Between plain tensors of one shape and type that do not overlap. False if it is left to torch."""
    if image.ndim not in (2, 3) or image.dtype not in (torch.float32, torch.int64) or image.is_neg() or out.is_neg():
        return False
    if image.ndim == 2:
        image, out = image[None], out[None]
    if image.dtype is torch.int64:
        if image.stride(2) != 1 or out.stride(2) != 1:
            return False
        image, out = image.view(torch.int32), out.view(torch.int32)
    shape, strides, (channel, row, pixel) = tuple(image.shape), image.stride(), out.stride()
    is_packed = (shape[0], strides[0], strides[2]) == (3, 1, 3)
    if not (is_packed or strides[2] == 1) or pixel != 1 or row < shape[2] or channel < row * shape[1]:
        return False
    core.copy_words(shape, image.data_ptr(), strides, out.data_ptr(), out.stride())
    return True


def stack_in_place(samples: object, least_bytes: int, keeps_layout: bool) -> torch.Tensor | None:
    """None unless the samples are plain, alike and large."""
    scope = current.scope
    if not isinstance(scope, BatchScope) or not (type(samples) is list or type(samples) is tuple) or not samples:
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
    plain = samples if kind is torch.Tensor else [each.as_subclass(torch.Tensor) for each in samples]
    are_contiguous = all(each.is_contiguous() and not (each.is_neg() or each.is_conj()) for each in plain)
    if are_contiguous and scope.rows is not None and (stacked := scope.rows.stacked(plain)) is not None:
        return stacked
    out = scope.empty_batch((len(samples), *shape), dtype)
    is_large = out.nbytes >= PAST_CACHE_BYTES
    if is_large and are_contiguous:
        core.concatenate([each.data_ptr() for each in plain], plain[0].nbytes, out.data_ptr())
    elif not (is_large and all(map(copy_image, plain, out))):
        _STACK(plain, out=out)
    return out


def _collate_tensors(original: Callable[..., object]) -> Callable[..., object]:
    if getattr(original, "__globals__", None) is not vars(collate):
        return original

    @functools.wraps(original)
    def collate_tensors(batch: object, **options: object) -> object:
        in_worker = torch.utils.data.get_worker_info() is not None
        scope = current.scope
        if not isinstance(scope, BatchScope) or (in_worker and scope.lender is None):
            return original(batch, **options)
        if patches.original_of(torch.stack) is not _STACK:
            return original(batch, **options)
        # Stock's shared segment for a few labels costs more than they do.
        out = stack_in_place(batch, 1 if in_worker else 16 * LEAST_BYTES, keeps_layout=not in_worker)
        return original(batch, **options) if out is None else out

    return collate_tensors


patches.during_fetches(collate.default_collate_fn_map, torch.Tensor, _collate_tensors)
