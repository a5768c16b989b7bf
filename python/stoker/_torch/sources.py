"""The datasets that the engine can read, and how an index finds its sample in them."""

from __future__ import annotations

import bisect
import sys
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset

import stoker._engine._core as core
from stoker._libraries.pillow import files, trials
from stoker._libraries.translate import UntranslatableError, translate


def _qualified(thing: Any) -> str:
    return f"{getattr(thing, '__module__', '')}.{getattr(thing, '__qualname__', '')}"


def _is_untouched(dataset: Any, kind: type) -> bool:
    return type(dataset) is kind and _qualified(kind.__getitem__).startswith("torch.")


class Leaf:
    """A dataset of images: what the engine reads for a row, and that row's label."""

    # Whether the dataset's own `__getitem__` has a way to deal with a file that cannot be read.
    recovers_itself = False

    def __init__(self, dataset: Any, images: Any = None) -> None:
        self.dataset = dataset
        self.images = images
        if images is None:
            if not trials.decodes_jpeg_alike():
                raise UntranslatableError("this build of Pillow decodes JPEG differently from libjpeg-turbo")
            self.recipe = translate(dataset.transform)
        else:
            self.recipe = translate(dataset.transform, images.shape[3], images.shape[1:3])
        self.source = core.Source(self.recipe.pipeline, images)

    def look_up(self, rows: list[Any]) -> tuple[list[Any], list[Any]]:
        """Each row's path (or place in `images`), and its target before `target_transform`."""
        raise NotImplementedError

    def pixels(self, item: Any) -> files.Pixels:
        return files.decode(item) if self.images is None else self.images[item]

    def final_target(self, target: Any) -> Any:
        return target if self.dataset.target_transform is None else self.dataset.target_transform(target)


class _Folder(Leaf):
    def __init__(self, dataset: Any) -> None:
        folder = sys.modules["torchvision.datasets.folder"]
        by_default = dataset.loader is folder.default_loader and sys.modules["torchvision"].get_image_backend() == "PIL"
        stock_loaders = all(each.__module__ == folder.__name__ for each in (dataset.loader, folder.pil_loader))
        if not (by_default or dataset.loader is folder.pil_loader) or not stock_loaders:
            raise UntranslatableError("the dataset has a `loader` of its own")
        super().__init__(dataset)

    def _samples(self) -> Any:
        return self.dataset.samples

    def look_up(self, rows: list[Any]) -> tuple[list[Any], list[Any]]:
        samples = self._samples()
        pairs = [samples[row] for row in rows]
        return [path for path, _ in pairs], [target for _, target in pairs]


class _Unclipped(_Folder):
    """With the default loader of Stoker's datasets. The engine declines every file that this could refuse."""

    def __init__(self, dataset: Any) -> None:
        Leaf.__init__(self, dataset)

    def pixels(self, item: Any) -> files.Pixels:
        return files.pixels_of(files.load_unclipped(item))


class _TimmFolder(_Folder):
    recovers_itself = True

    def __init__(self, dataset: Any) -> None:
        if _qualified(type(dataset.reader)) != "timm.data.readers.reader_image_folder.ReaderImageFolder":
            raise UntranslatableError("timm's dataset does not read from a folder")
        if dataset.load_bytes or dataset.input_img_mode != "RGB" or getattr(dataset, "additional_features", None):
            raise UntranslatableError("timm's dataset does not give plain RGB images")
        Leaf.__init__(self, dataset)

    def _samples(self) -> Any:
        return self.dataset.reader.samples

    def final_target(self, target: Any) -> Any:
        return -1 if target is None else super().final_target(target)


class _InMemory(Leaf):
    def __init__(self, dataset: Any, grey: bool) -> None:
        data = dataset.data
        if not (isinstance(data, torch.Tensor) and data.device.type == "cpu" if grey else isinstance(data, np.ndarray)):
            raise UntranslatableError("the dataset's `data` is not one array")
        images = data.numpy()[..., None] if grey else data
        if images.dtype != np.uint8 or images.shape[3:] != ((1,) if grey else (3,)) or 0 in images.shape[1:]:
            raise UntranslatableError("the dataset's `data` does not hold uint8 images")
        super().__init__(dataset, images)
        self._int_targets = grey

    def look_up(self, rows: list[Any]) -> tuple[list[Any], list[Any]]:
        every_place, targets = range(len(self.images)), self.dataset.targets
        places = [every_place[row] for row in rows]
        if not self._int_targets:
            return places, [targets[place] for place in places]
        picked = targets[places].tolist() if isinstance(targets, torch.Tensor) else [targets[at] for at in places]
        return places, [int(target) for target in picked]


def _leaf_for(dataset: Any) -> Leaf:
    kind = type(dataset)
    reader = "" if hasattr(dataset, "__getitems__") else _qualified(getattr(kind, "__getitem__", None))
    if reader == "torchvision.datasets.cifar.CIFAR10.__getitem__":
        return _InMemory(dataset, grey=False)
    if reader == "torchvision.datasets.mnist.MNIST.__getitem__":
        return _InMemory(dataset, grey=True)
    if kind.__module__ == "timm.data.dataset" and reader == "timm.data.dataset.ImageDataset.__getitem__":
        return _TimmFolder(dataset)
    if reader == "torchvision.datasets.folder.DatasetFolder.__getitem__":
        ancestors = [_qualified(each) for each in kind.__mro__]
        if "stoker._datasets.base.Indexed" in ancestors or kind.__module__.startswith("torchvision."):
            return _Unclipped(dataset) if dataset.loader is files.load_unclipped else _Folder(dataset)
    raise UntranslatableError(f"{kind.__name__} is not a dataset that the engine knows exactly")


class Images:
    """Image datasets, inside any nesting of Subset and ConcatDataset."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._by_id: dict[int, Leaf] = {}
        self._find_leaves(dataset)
        self.leaves = list(self._by_id.values())

    def _find_leaves(self, dataset: Any) -> None:
        if _is_untouched(dataset, Subset):
            self._find_leaves(dataset.dataset)
        elif _is_untouched(dataset, ConcatDataset):
            for part in dataset.datasets:
                self._find_leaves(part)
        elif id(dataset) not in self._by_id:
            self._by_id[id(dataset)] = _leaf_for(dataset)

    def locate(self, indices: list[Any]) -> list[tuple[Leaf, list[Any]]]:
        """The samples at these indices, in order, as runs of rows of one dataset."""
        return self._locate(self._dataset, indices)

    def _locate(self, dataset: Any, indices: list[Any]) -> list[tuple[Leaf, list[Any]]]:
        if type(dataset) is Subset:
            return self._locate(dataset.dataset, [dataset.indices[index] for index in indices])
        if type(dataset) is not ConcatDataset:
            return [(self._by_id[id(dataset)], indices)]
        runs = []
        for index in indices:
            if index < -len(dataset):
                raise ValueError("absolute value of index should not exceed dataset length")
            row = index + len(dataset) if index < 0 else index
            part = bisect.bisect_right(dataset.cumulative_sizes, row)
            runs += self._locate(dataset.datasets[part], [row - (dataset.cumulative_sizes[part - 1] if part else 0)])
        return runs


class Tensors:
    """A TensorDataset, inside any Subsets, whose batches are gathered in one call for each tensor."""

    def __init__(self, dataset: Any, subsets: list[Any]) -> None:
        self._dataset = dataset
        self._subsets = subsets
        self.whole = subsets[0] if subsets else dataset

    @classmethod
    def of(cls, dataset: Any) -> Tensors | None:
        subsets = []
        while _is_untouched(dataset, Subset):
            subsets.append(dataset)
            dataset = dataset.dataset
        if _is_untouched(dataset, TensorDataset) and all(
            type(each) is torch.Tensor and each.layout is torch.strided and not each.is_nested
            for each in dataset.tensors
        ):
            return cls(dataset, subsets)
        return None

    def gather(self, indices: list[Any]) -> list[torch.Tensor]:
        for subset in self._subsets:
            indices = [subset.indices[index] for index in indices]
        every_row = range(len(self._dataset))
        rows = torch.tensor([every_row[index] for index in indices], dtype=torch.int64, device="cpu")
        return [tensor.index_select(0, rows.to(tensor.device)).contiguous() for tensor in self._dataset.tensors]
