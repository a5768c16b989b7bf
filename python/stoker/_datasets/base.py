"""What Stoker's datasets share."""

from __future__ import annotations

import functools
from typing import Callable

import torch
from torchvision.datasets import DatasetFolder, VisionDataset

from stoker._datasets.index import Index, Samples, Targets, say_once
from stoker._datasets.samplers import KeyedDistributedSampler, KeyedSampler

Transform = Callable[..., object]

# Larger numbers are no classes, but identifiers or measurements.
_MOST_NUMBERED_CLASSES = 50_000_000


class Indexed(DatasetFolder):  # type: ignore[misc]
    """torchvision's DatasetFolder, whose `samples` and `targets` are views of an index."""

    _block_size = 0
    _views: tuple[type[Samples], type[Targets]] = (Samples, Targets)

    def _adopt(
        self,
        index: Index,
        root: object,
        loader: Callable[..., object],
        transform: Transform | None,
        target_transform: Transform | None,
    ) -> None:
        VisionDataset.__init__(self, root, transform=transform, target_transform=target_transform)
        self._index = index
        say_once(index.native.left_out())
        self.loader = loader
        self.extensions: tuple[str, ...] | None = None
        self.imgs = self.samples = self._views[0](index)
        self.targets = self._views[1](index)

    @functools.cached_property
    def classes(self) -> list[str]:
        """The names of the labels, in the order of their numbers.

        For labels that are numbers, the names are "0", "1" and so on up to the largest.
        """
        bound = self._index.native.integer_bound
        names = [name for name, _ in self._index.native.classes()]
        return names or [str(number) for number in range(bound if bound <= _MOST_NUMBERED_CLASSES else 0)]

    @functools.cached_property
    def class_to_idx(self) -> dict[str, int]:
        """The number of each name in `classes`."""
        return {name: number for number, name in enumerate(self.classes)}

    def sampler(
        self,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> KeyedDistributedSampler:
        """Returns a `DistributedSampler` for this dataset that takes no memory for each sample.

        Call its `set_epoch` before each epoch, or every epoch will have the same order.

        Args:
            num_replicas: The number of ranks that share the dataset. By default it is looked up in each epoch, from the
                process group or else from `WORLD_SIZE`.
            rank: The rank of this process. By default it is looked up likewise, from the process group or `RANK`.
            shuffle: Whether each epoch has a random order.
            seed: Together with the epoch, it decides the order. It must be the same on every rank.
            drop_last: Whether to drop the samples that do not divide evenly among the ranks. Otherwise a few samples
                are repeated, so that every rank has as many.
        """
        return KeyedDistributedSampler(self, num_replicas, rank, shuffle, seed, drop_last)

    def _default_sampler(self, shuffle: bool, generator: torch.Generator | None) -> KeyedSampler | None:
        return KeyedSampler(self, generator=generator) if shuffle else None

    def _has_indexed_samples(self) -> bool:
        return isinstance(self.samples, Samples)
