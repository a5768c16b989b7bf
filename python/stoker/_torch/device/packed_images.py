"""A batch of images as the engine wrote it, and what is left to do to it where it arrives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch


class Patch(NamedTuple):
    """Finished values for a rectangle of one sample: one for each channel, or for each element."""

    place: int
    top: int
    left: int
    height: int
    width: int
    values: torch.Tensor


class PackedImages:
    """`written` is in memory order. With a `table`, it holds levels, and the table their values in each channel."""

    def __init__(
        self, written: torch.Tensor, channels_last: bool, table: torch.Tensor | None, patches: Sequence[Patch]
    ) -> None:
        self._channels_last = channels_last
        self._has_table = table is not None
        self._patches = patches
        self.tensors = [written] if table is None else [written, table]
        if patches:
            self.tensors.append(torch.cat([patch.values.reshape(-1) for patch in patches]))

    def unpack(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        """The images, from `self.tensors` or their copies. Values are only moved, so any device gives these bits."""
        images = tensors[0]
        channels = images.shape[3 if self._channels_last else 1]
        if self._has_table:
            starts = torch.arange(0, 256 * channels, 256, dtype=torch.int32, device=images.device)
            places = images + (starts if self._channels_last else starts.view(-1, 1, 1))
            images = tensors[1].view(-1).index_select(0, places.view(-1)).view(images.shape)
        if self._channels_last:
            images = images.permute(0, 3, 1, 2)
        if self._patches:
            pieces = tensors[-1].split([patch.values.numel() for patch in self._patches])
            for (place, top, left, height, width, _), values in zip(self._patches, pieces):
                shape = (channels, 1, 1) if len(values) == channels else (channels, height, width)
                images[place, :, top : top + height, left : left + width] = values.view(shape)
        return images.detach()  # No longer a view, on which some in-place methods are refused.
