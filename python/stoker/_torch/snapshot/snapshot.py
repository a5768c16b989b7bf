"""A job's models, optimizers, schedulers and scalers, as they were before the trial steps."""

from __future__ import annotations

import contextlib
import gc
import warnings
from collections.abc import Iterator
from typing import Callable

import torch

import stoker._engine._core as core
from stoker._reach import is_a
from stoker._tensors import generators
from stoker._torch.snapshot.contents import Contents, TensorCopy, bytes_to_copy, has_state
from stoker._torch.snapshot.discovery import alive, named_by

# torch's global hooks would find a module only once the step has changed its mode and its gradients, and never find
# an average of weights or a scheduler. So all of these in the process are kept, whether or not the step names them.
_KINDS = (
    torch.nn.Module,
    torch.optim.Optimizer,
    torch.optim.lr_scheduler.LRScheduler,
    torch.optim.lr_scheduler.ReduceLROnPlateau,
    getattr(torch, "GradScaler", torch.cuda.amp.GradScaler),
)
_LAZY = "a lazy module that has not run cannot be put back after the trial steps: call the model once first"


def _refuse_lazy(*_: object) -> None:
    raise ValueError(_LAZY)


def _is_lazy(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.modules.lazy.LazyModuleMixin) and bool(module.has_uninitialized_params())  # type: ignore[misc]


def _bytes_of(tensors: list[torch.Tensor]) -> int:
    return sum(bytes_to_copy(each) * (1 + (each.is_leaf and each.grad is not None)) for each in tensors)


class Snapshot:
    """Made before the first step, which is also when it warns of whatever it cannot put back."""

    def __init__(self, step: Callable[..., object], *given: object) -> None:
        gc.collect()
        named = list(named_by(step))
        self._contents = contents = Contents()
        own = contents.add([*given, *(each for _, each in named if has_state(each) or generators.saved_state(each))])
        if any(torch.nn.parameter.is_lazy(tensor) for tensor in own):
            raise ValueError(_LAZY)
        everything: list[object] = alive(*_KINDS, torch.Tensor)
        others = contents.add(
            each for each in everything if not is_a(each, torch.Tensor) or (each.requires_grad and each.is_leaf)
        )
        loose = contents.add(each for _, each in named if is_a(each, torch.Tensor))
        self._copies: list[TensorCopy] = []
        left_out = [f"the place of `{name}`, an iterator" for name, each in named if is_a(each, (Iterator,))]
        free = core.available_memory()
        if free is not None and _bytes_of(own) > free:
            raise MemoryError(
                f"putting the model back after the trial steps takes a copy of {core.format_bytes(_bytes_of(own))}, "
                f"and the host has {core.format_bytes(free)} free. Free some memory, or measure on a larger machine"
            )
        left_out += self._copy(own)
        for tensors, what in ((others, "the other models in this process"), (loose, "the tensors that it names")):
            free, needed = core.available_memory(), _bytes_of(tensors)
            if free is None or needed <= free // 2:
                left_out += self._copy(tensors)
            else:
                left_out.append(f"{what}, since a copy of {core.format_bytes(needed)} would crowd the host's memory")
        if left_out:
            listed = "; ".join(dict.fromkeys(left_out))
            warnings.warn(f"if the step changes these, they will not be put back: {listed}", stacklevel=3)

    def _copy(self, tensors: list[torch.Tensor]) -> list[str]:
        """Returns the kinds that have no copy."""
        failed = []
        for tensor in filter(bytes_to_copy, tensors):
            try:
                self._copies.append(TensorCopy(tensor))
            except (RuntimeError, TypeError):
                failed.append(f"a {type(tensor).__name__} on {tensor.device}, which cannot be copied")
        return failed

    @property
    def copies(self) -> list[torch.Tensor]:
        return [values for each in self._copies for values in each.copies]

    def drop_gradients(self) -> None:
        for each in self._copies:
            each.drop_gradient()

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        """Puts everything back when the block ends, however it does."""
        with contextlib.ExitStack() as stack:
            for restore in (*(each.restore for each in self._copies), *self._contents.restorers):
                stack.callback(restore)
            stack.callback(self.drop_gradients)  # First, to make room.
            for module in filter(_is_lazy, self._contents.modules):
                stack.enter_context(module.register_forward_pre_hook(_refuse_lazy, prepend=True))
            yield
