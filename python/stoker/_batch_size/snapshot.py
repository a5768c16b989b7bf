"""A model and its optimizer, as they were before the trial steps."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import torch

from stoker._batch_size.meters import storage_bytes


def _is_expanded(tensor: torch.Tensor) -> bool:
    """Such a view cannot be written to, by a step or by us."""
    return tensor.layout is torch.strided and any(n > 1 and s == 0 for n, s in zip(tensor.shape, tensor.stride()))


class Snapshot:
    """Copies are kept in host memory, and put back into the very tensors that they came from."""

    def __init__(self, model: torch.nn.Module | None, optimizer: torch.optim.Optimizer | None) -> None:
        self._optimizer = optimizer
        modules = list(model.modules()) if model is not None else []
        groups = optimizer.param_groups if optimizer is not None else []
        owned = [*(model.parameters() if model is not None else ()), *(p for group in groups for p in group["params"])]
        self._parameters = list(dict.fromkeys(owned))
        self._buffers = list(model.buffers()) if model is not None else []
        if any(torch.nn.parameter.is_lazy(tensor) for tensor in self._parameters + self._buffers):
            raise ValueError("find_batch_size cannot restore a lazy module that has not run: call the model once first")

        # A module's plain attributes too, since they often describe its buffers, as a cache's length does.
        tables = [*groups, *(table for module in modules for table in (vars(module), module._buffers))]
        self._tables = [(table, dict(table)) for table in tables]
        self._state = {
            parameter: {key: value if torch.is_tensor(value) else copy.deepcopy(value) for key, value in state.items()}
            for parameter, state in (optimizer.state.items() if optimizer is not None else ())
        }
        rates = [group["lr"] for group in groups if torch.is_tensor(group.get("lr"))]
        tensors = [*self._parameters, *self._buffers, *self._state_tensors(), *rates]
        self._values = [(tensor, tensor.detach().to("cpu", copy=True)) for tensor in tensors]
        self._gradients = {p: p.grad.detach().to("cpu", copy=True) for p in self._parameters if p.grad is not None}

    @property
    def own_bytes(self) -> int:
        return storage_bytes([*(value for _, value in self._values), *self._gradients.values()])

    def parts(self, device: torch.device) -> dict[str, int]:
        """Bytes on `device` of what was given. The optimizer has its state only after a step."""

        def on_device(tensors: Any) -> list[torch.Tensor]:
            return [tensor for tensor in tensors if tensor.device == device]

        parts = {}
        if self._parameters:
            trained = on_device(parameter for parameter in self._parameters if parameter.requires_grad)
            parts["weight_bytes"] = storage_bytes(on_device(self._parameters + self._buffers))
            parts["gradient_bytes"] = sum(parameter.numel() * parameter.element_size() for parameter in trained)
        if self._optimizer is not None:
            parts["optimizer_bytes"] = storage_bytes(on_device(self._state_tensors()))
        return parts

    def drop_gradients(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def restore(self) -> None:
        self.drop_gradients()
        if self._optimizer is not None:
            self._optimizer.state.clear()
            self._optimizer.state.update(self._state)
        for table, entries in self._tables:
            table.clear()
            table.update(entries)
        for tensor, value in self._values:
            if tensor.shape != value.shape:  # Quantisation's observers resize their buffers.
                tensor.data = value.to(tensor.device)
            elif not _is_expanded(tensor):
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data.copy_(value)
        for parameter, gradient in self._gradients.items():
            parameter.grad = gradient.to(parameter.device)

    def _state_tensors(self) -> Iterator[torch.Tensor]:
        for state in self._optimizer.state.values() if self._optimizer is not None else ():
            yield from filter(torch.is_tensor, state.values())
