"""`device=`, `dtype=` and `channels_last=`: what a batch is to be when the loop receives it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

import torch

from stoker._torch.batch_parts import parts_of, with_parts

_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _checked_device(given: torch.device | str | int) -> torch.device:
    try:
        device = torch.device("cuda", given) if type(given) is int else torch.device(given)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device should be 'cpu', 'cuda' or 'cuda:N', but got {given!r}")
    if device.type == "cpu":
        return device
    if not torch.cuda.is_available():
        built = torch.backends.cuda.is_built()
        why = "PyTorch finds no GPU (`stoker env` says why)" if built else "this PyTorch was built without CUDA"
        raise RuntimeError(f"device={str(device)!r} was asked for, but {why}. Use device='cpu', or leave it out")
    if (device.index or 0) >= torch.cuda.device_count():
        raise RuntimeError(
            f"device={str(device)!r} was asked for, but the last GPU that PyTorch sees is "
            f"cuda:{torch.cuda.device_count() - 1}. CUDA_VISIBLE_DEVICES numbers the cards anew, from 0"
        )
    return device


@dataclass(frozen=True)
class BatchFormat:
    device: torch.device | None = None
    dtype: torch.dtype | None = None
    channels_last: bool = False

    @classmethod
    def checked(
        cls, device: torch.device | str | int | None, dtype: torch.dtype | None, channels_last: bool
    ) -> BatchFormat:
        if dtype is not None and dtype not in _DTYPES:
            raise ValueError(f"dtype should be torch.float16, bfloat16, float32 or float64, but got {dtype!r}")
        return cls(None if device is None else _checked_device(device), dtype, bool(channels_last))

    @property
    def changes_tensors(self) -> bool:
        return self.dtype is not None or self.channels_last

    def dtype_for(self, own: torch.dtype) -> torch.dtype:
        return self.dtype if self.dtype is not None and own.is_floating_point else own

    def apply(self, batch: object) -> object:
        """Changes the images or, if there are none, the first tensor. Labels and weights keep their precision."""
        if not self.changes_tensors:
            return batch
        tensors = [part for part in parts_of(batch) if isinstance(part, torch.Tensor)]
        inputs = {id(tensor): tensor for tensor in [each for each in tensors if each.dim() >= 4] or tensors[:1]}
        return with_parts(batch, lambda part: self._changed(inputs[id(part)]) if id(part) in inputs else part)

    def _changed(self, tensor: torch.Tensor) -> torch.Tensor:
        layout = _CHANNELS_LAST.get(tensor.dim()) if self.channels_last and tensor.layout is torch.strided else None
        return tensor.to(self.dtype_for(tensor.dtype), memory_format=layout or torch.preserve_format)


class FormattingCollate:
    def __init__(self, collate: Callable[..., object], batch_format: BatchFormat) -> None:
        self._collate, self._format = collate, batch_format

    def __call__(self, samples: object) -> object:
        return self._format.apply(self._collate(samples))
