"""What is in a batch of any type: a checksum of all of it, its bytes, and its count of samples."""

from __future__ import annotations

import hashlib
import pickle
import sys
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import Buffer


class _Reader(pickle.Pickler):
    """Pickling reaches every part of any container. Only the checksum of the result is kept."""

    def __init__(self, batch: object, with_values: bool) -> None:
        self.checksum = hashlib.sha256()
        self.arrays: list[tuple[tuple[int, ...], int]] = []  # The shape and the bytes of each.
        self._with_values = with_values
        super().__init__(self, protocol=4)
        self.fast = True  # Or the result would depend on which equal strings are one object.
        self.dump(batch)

    def write(self, data: Buffer) -> None:
        self.checksum.update(data)

    def persistent_id(self, part: object) -> str | None:
        torch, paddle = sys.modules.get("torch"), sys.modules.get("paddle")
        if torch is not None and isinstance(part, torch.Tensor):
            if part.layout is not torch.strided or part.is_nested or part.is_quantized:
                return None  # They pickle as plain tensors.
            strides, size = part.stride(), part.numel() * part.element_size()
            if self._with_values:
                plain = part.detach().as_subclass(torch.Tensor).cpu().resolve_conj()
                self.write(torch.empty(part.numel(), dtype=part.dtype).copy_(plain.flatten()).view(torch.uint8).numpy())
        elif paddle is not None and isinstance(part, paddle.Tensor):
            strides, size = part.strides, int(part.size) * part.element_size()
            if self._with_values:
                self.write(part.numpy().tobytes())
        elif isinstance(part, np.ndarray) and not part.dtype.hasobject:
            strides, size = part.strides, part.nbytes
            if self._with_values:
                self.write(part.tobytes())
        else:
            return None
        self.arrays.append((tuple(part.shape), size))
        return repr((type(part), part.dtype, tuple(part.shape), strides))


def _read(batch: object, with_values: bool) -> _Reader | None:
    try:
        return _Reader(batch, with_values)
    except Exception:  # With no workers, a batch may hold anything.
        return None


def checksum_of(batch: object) -> bytes | None:
    """Of its values, types, shapes and strides. None if it cannot be read."""
    reader = _read(batch, with_values=True)
    return None if reader is None else reader.checksum.digest()


def bytes_in(batch: object) -> int:
    reader = _read(batch, with_values=False)
    return 0 if reader is None else sum(size for _, size in reader.arrays)


def samples_in(batch: object, batch_size: int) -> int:
    """For a stream, each of whose workers ends on a short batch. It runs inside the timing, so it only peeks."""
    for _ in range(4):
        shape = getattr(batch, "shape", None)
        if shape is not None:
            return int(shape[0]) if len(shape) and shape[0] < batch_size else batch_size
        if not isinstance(batch, (dict, list, tuple)) or not batch:
            break
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch))
    return batch_size
