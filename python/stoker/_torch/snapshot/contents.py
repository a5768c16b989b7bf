"""The containers and tensors that make up an object's state, and copies of them."""

from __future__ import annotations

import collections
import contextlib
import inspect
import operator
from collections.abc import Iterable
from typing import Callable

import torch

from stoker._reach import attributes_of, is_a
from stoker._tensors import generators

_NOT_STATE = (torch.utils.data.DataLoader, torch.utils.data.Dataset, type)


def has_state(thing: object) -> bool:
    """Modules, optimizers, schedulers, scalers and averages of weights all say so in the same way."""
    methods = (inspect.getattr_static(type(thing), name, None) for name in ("state_dict", "load_state_dict"))
    return not is_a(thing, _NOT_STATE) and all(methods)


def _flat(container: Iterable[object]) -> list[object]:
    return [*container, *container.values()] if is_a(container, dict) else list(container)


def refiller(
    container: dict[object, object] | list[object] | set[object] | collections.deque[object],
) -> Callable[[], None]:
    """What gives a dict, list, set or deque the entries that it has now."""
    flat = _flat(container)

    def refill() -> None:
        now = _flat(container)
        if len(now) == len(flat) and all(map(operator.is_, now, flat)):
            return
        container.clear()
        if isinstance(container, dict):
            for key, value in zip(flat, flat[len(flat) // 2 :]):
                container[key] = value
        else:
            (container.update if isinstance(container, set) else container.extend)(flat)

    return refill


class Contents:
    """Takes note of entries at once, and lists the tensors. Each object is counted once, however it is reached."""

    def __init__(self) -> None:
        self.modules: list[torch.nn.Module] = []
        self.restorers: list[Callable[[], object]] = []
        self._seen: dict[int, object] = {}

    def add(self, roots: Iterable[object]) -> list[torch.Tensor]:
        """Returns the tensors that had not been reached before."""
        tensors, stack = [], list(roots)
        while stack:
            thing = stack.pop()
            if is_a(thing, (str, int, float, type(None))) or id(thing) in self._seen:
                continue
            self._seen[id(thing)] = thing
            if is_a(thing, torch.Tensor):
                tensors.append(thing)
            elif is_a(thing, tuple):
                stack += thing
            elif is_a(thing, dict) or is_a(thing, list) or is_a(thing, set) or is_a(thing, collections.deque):
                self.restorers.append(refiller(thing))
                stack += _flat(thing)
            elif has_state(thing):
                # Plain attributes too, since they often describe buffers, as a cache's length does.
                stack += [attributes_of(thing), *self._of_module(thing)]
            elif (restore := generators.saved_state(thing)) is not None:
                self.restorers.append(restore)
        return tensors

    def _of_module(self, module: object) -> list[object]:
        if not is_a(module, torch.nn.Module):
            return []
        self.modules.append(module)
        if issubclass(type(module), getattr(torch.jit, "ScriptModule", ())):  # TorchScript keeps these outside Python.
            with contextlib.suppress(AttributeError):  # It is half made, or frozen.
                training = module.training
                self.restorers.append(lambda: setattr(module, "training", training))
                return [*module.parameters(), *module.buffers(), *module.children()]
        return []


def _values_of(tensor: torch.Tensor) -> torch.Tensor:
    local: torch.Tensor = getattr(tensor, "_local_tensor", tensor)  # This rank's part of a DTensor.
    return local


def bytes_to_copy(tensor: torch.Tensor) -> int:
    """0 for one that holds no values."""
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return 0
    with contextlib.suppress(RuntimeError, NotImplementedError):  # Sparse tensors and wrappers have no storage.
        if _values_of(tensor).untyped_storage().nbytes() == 0:  # FSDP frees what it has gathered.
            return 0
    return _values_of(tensor).numel() * tensor.element_size()


def _is_expanded(tensor: torch.Tensor) -> bool:
    """Such a view cannot be written to, by a step or by us."""
    return tensor.layout is torch.strided and any(n > 1 and s == 0 for n, s in zip(tensor.shape, tensor.stride()))


class TensorCopy:
    """It is kept in host memory, and put back into the very tensor that it came from."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self._device, self._requires_grad = tensor.device, tensor.requires_grad
        self._values = _values_of(tensor).detach().to("cpu", copy=True)
        gradient = tensor.grad if tensor.is_leaf else None
        # A DTensor's gradient cannot be made again from its values.
        self._spread_gradient = gradient if gradient is not None and _values_of(gradient) is not gradient else None
        self._gradient = None if gradient is None else _values_of(gradient).detach().to("cpu", copy=True)

    @property
    def copies(self) -> list[torch.Tensor]:
        return [self._values] if self._gradient is None else [self._values, self._gradient]

    def drop_gradient(self) -> None:
        if self.tensor.is_leaf and self.tensor.grad is not None:
            self.tensor.grad = None

    def _is_unchanged(self, now: torch.Tensor) -> bool:
        with contextlib.suppress(RuntimeError, NotImplementedError):
            if now.is_floating_point():  # As bits, since a NaN equals nothing.
                bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[now.element_size()]
                return torch.equal(now.detach().cpu().view(bits), self._values.view(bits))
            return torch.equal(now.cpu(), self._values)
        return False

    def restore(self) -> None:
        self.drop_gradient()
        tensor, now = self.tensor, _values_of(self.tensor)
        if (now.shape, now.dtype, tensor.device) != (self._values.shape, self._values.dtype, self._device):
            now.data = self._values.to(self._device)  # Quantisation's observers resize their buffers.
        elif not _is_expanded(now) and not self._is_unchanged(now):  # It may be mapped from a read-only file.
            with torch.inference_mode(now.is_inference()), torch.no_grad():
                (now.data if now.layout is torch.strided else now).copy_(self._values)
        if tensor.requires_grad != self._requires_grad:  # A sum of losses has joined their graph.
            (tensor if tensor.is_leaf else tensor.detach_()).requires_grad_(self._requires_grad)
        if self._gradient is not None and self._spread_gradient is not None:
            _values_of(self._spread_gradient).data.copy_(self._gradient)
            tensor.grad = self._spread_gradient
        elif self._gradient is not None:
            tensor.grad = self._gradient.to(self._device)
