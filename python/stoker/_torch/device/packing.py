"""Has the engine write batches in the loader's format, or as bytes if they are to cross the bus."""

from __future__ import annotations

import warnings

import numpy as np
import torch

import stoker._engine._core as core
from stoker._tensors import buffers
from stoker._torch.device.batch_format import BatchFormat
from stoker._torch.device.packed_images import PackedImages, Patch
from stoker._torch.sources import Images


class Packing:
    """For an epoch whose samples all have one size and type. `recipes` and `sources` replace the leaves' own."""

    def __init__(self, images: Images, batch_format: BatchFormat, crosses_bus: bool) -> None:
        first = images.leaves[0].recipe
        self._own_dtype, self._dtype = first.dtype, batch_format.dtype_for(first.dtype)
        self._channels_last = batch_format.channels_last
        tables = {leaf: leaf.recipe.table.to(self._dtype) for leaf in images.leaves}
        self._table: torch.Tensor | None = None
        if (
            crosses_bus
            and buffers.byte_count((), self._dtype) > 1
            and len(set(map(buffers.packed, tables.values()))) == 1
        ):
            self._table = tables[images.leaves[0]]
            levels = torch.arange(256, dtype=torch.uint8, device="cpu").expand(self._table.shape)
            tables = dict.fromkeys(tables, levels)
        self.recipes = {leaf: leaf.recipe.writing(table, self._channels_last) for leaf, table in tables.items()}
        self.sources = {leaf: core.Source(recipe.pipeline, leaf.images) for leaf, recipe in self.recipes.items()}
        self.leaves_erasing = any(recipe.erases and recipe.dtype != first.dtype for recipe in self.recipes.values())
        self.written_dtype = self.recipes[images.leaves[0]].dtype
        size = first.size or ()
        self.sample_shape = (*size, first.channels) if self._channels_last else (first.channels, *size)

    @classmethod
    def of(cls, images: Images, batch_format: BatchFormat, crosses_bus: bool) -> Packing | None:
        kinds = {(leaf.recipe.channels, leaf.recipe.size, leaf.recipe.dtype) for leaf in images.leaves}
        if len(kinds) != 1 or not (crosses_bus or batch_format.changes_tensors):
            return None
        _, size, dtype = kinds.pop()
        if batch_format.dtype is not None and not dtype.is_floating_point:
            warnings.warn(f"dtype= has no effect, because the transform gives {dtype}, not floats", stacklevel=7)
        return None if size is None else cls(images, batch_format, crosses_bus)

    def pack(self, written: torch.Tensor, work: core.Batch, whole_samples: dict[int, torch.Tensor]) -> PackedImages:
        """`whole_samples` were finished in Python, and replace whatever is in their places."""
        patches = [Patch(place, 0, 0, each.shape[1], each.shape[2], each) for place, each in whole_samples.items()]
        if self.leaves_erasing:
            element_bytes = buffers.byte_count((), self._own_dtype)
            for place, top, left, height, width, raw in work.unpainted_patches(element_bytes):
                if raw:
                    memory = np.frombuffer(bytearray(raw), np.uint8)
                    values = buffers.tensor_on(memory, (len(raw) // element_bytes,), self._own_dtype)
                    patches.append(Patch(place, top, left, height, width, values))
        return PackedImages(written, self._channels_last, self._table, patches)
