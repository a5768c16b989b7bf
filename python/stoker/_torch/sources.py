"""The image datasets that the engine can read, and how an index finds its sample in them."""

from __future__ import annotations

import bisect
import functools
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Callable, Protocol, TypeVar, Union, cast

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, Subset

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope
from stoker._libraries import runs
from stoker._libraries.pillow import files, hooks
from stoker._libraries.pillow.chain import DECODE
from stoker._libraries.recipe import Form, UntranslatableError
from stoker._torch.tensor_source import TORCH_DATA, is_plain

if TYPE_CHECKING:
    from stoker._libraries.pillow.files import Pixels

_DATASETS = Library(
    {
        "builtins": ["open"],
        "torchvision": ["get_image_backend"],
        "torchvision.datasets.folder": ["DatasetFolder.__getitem__", "default_loader", "pil_loader", "Image", "open"],
        "torchvision.datasets.cifar": ["CIFAR10.__getitem__", "Image"],
        "torchvision.datasets.mnist": ["MNIST.__getitem__", "Image", "_Image_fromarray"],
        "timm.data.dataset": ["ImageDataset.__getitem__", "Image"],
        "timm.data.readers.reader_image_folder": ["ReaderImageFolder.__getitem__", "open"],
    }
)
_OPENERS = {"JPEG": "PIL.JpegImagePlugin", "PNG": "PIL.PngImagePlugin", "WEBP": "PIL.WebPImagePlugin"}
_READ_IN_GETITEM = ("samples", "data", "targets", "loader", "reader", "transform", "target_transform", "__getitems__")


_Rows = TypeVar("_Rows")
# What the engine reads for a sample: a file, or a place in the dataset's array of images.
Item = Union[str, bytes, "os.PathLike[str]", int]


class _ImageDataset(Protocol):
    """What every known dataset has."""

    transform: object
    target_transform: Callable[[object], object] | None

    def __len__(self) -> int: ...

    def __getitem__(self, row: int) -> tuple[torch.Tensor, object]: ...


class _FolderDataset(_ImageDataset, Protocol):
    loader: object
    samples: Sequence[tuple[Item, object]]


class _TimmReader(Protocol):
    samples: Sequence[tuple[Item, object]]


class _TimmDataset(_ImageDataset, Protocol):
    reader: _TimmReader
    load_bytes: bool
    input_img_mode: str


class _ArrayDataset(_ImageDataset, Protocol):
    data: torch.Tensor | Pixels
    targets: Sequence[int] | torch.Tensor


def _own(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), name, None)


def _plain_rows(rows: _Rows) -> _Rows:
    """Any other container may draw, or do anything else, as it is read."""
    if type(rows) in (list, tuple, np.ndarray, torch.Tensor) or type(rows).__module__.startswith("stoker._datasets."):
        return rows
    raise UntranslatableError(f"the dataset keeps its samples in a {type(rows).__name__}")


class Leaf:
    """A dataset of images: what the engine reads for a row, and that row's label."""

    # Whether the dataset's own `__getitem__` has a way to deal with a file that cannot be read.
    recovers_itself = False
    load = staticmethod(files.load)

    def __init__(self, dataset: _ImageDataset, scope: Scope, images: Pixels | None = None) -> None:
        self.dataset, self.images, self.transform = dataset, images, dataset.transform
        self.channels = 3 if images is None else images.shape[3]
        size = None if images is None else images.shape[1:3]
        run = runs.find((self.transform,), (Form.PIL, self.channels, False), scope, whole=True, size=size)
        assert run is not None
        if run.recipe is None:
            raise UntranslatableError(run.obstacle)
        if objection := run.objection(scope) or (images is None and _objection_to_reading(scope)):
            raise UntranslatableError(objection)
        self.run, self.recipe = run, run.recipe

    @functools.cached_property
    def source(self) -> core.Source:
        return core.Source(self.recipe.pipeline, self.images)

    def look_up(self, rows: list[int]) -> tuple[Sequence[Item], Sequence[object]]:
        """Each row's path (or place in `images`), and its target before `target_transform`."""
        raise NotImplementedError

    def image(self, item: Item) -> Image.Image:
        """By Pillow."""
        if self.images is None:
            return self.load(cast("str", item))
        pixels = self.pixels(item)
        return Image.fromarray(pixels if self.channels == 3 else pixels[..., 0])

    def pixels(self, item: Item) -> files.Pixels:
        return files.pixels_of(self.image(item)) if self.images is None else self.images[item]  # type: ignore[index]

    def final_target(self, target: object) -> object:
        return target if self.dataset.target_transform is None else self.dataset.target_transform(target)


def _objection_to_reading(scope: Scope) -> str | None:
    for name, module in _OPENERS.items():
        opener = Image.OPEN.get(name, (None,))[0]
        if module in sys.modules and opener is not _own(module, getattr(opener, "__name__", "?")):
            return f"Pillow has another opener for {name}"
        if module in sys.modules and opener is None:
            return f"Pillow has no opener for {name}"
    if "jpeg" in Image.DECODERS or "zip" in Image.DECODERS:
        return "Pillow has another decoder"
    return scope.objection_to(hooks.OPENING) or scope.objection_to(hooks.DECODING) or trust.objection(DECODE)


class _Folder(Leaf):
    def __init__(self, dataset: _FolderDataset, scope: Scope) -> None:
        folder = sys.modules["torchvision.datasets.folder"]
        by_default = dataset.loader is folder.default_loader and sys.modules["torchvision"].get_image_backend() == "PIL"
        if not (by_default or dataset.loader is folder.pil_loader or dataset.loader is files.load_unclipped):
            raise UntranslatableError("the dataset has a `loader` of its own")
        if dataset.loader is files.load_unclipped:  # The engine declines every file that this could refuse.
            self.load = files.load_unclipped
        self._samples = _plain_rows(dataset.samples)
        super().__init__(dataset, scope)

    def look_up(self, rows: list[int]) -> tuple[Sequence[Item], Sequence[object]]:
        pairs = [self._samples[row] for row in rows]
        return [path for path, _ in pairs], [target for _, target in pairs]


class _TimmFolder(_Folder):
    recovers_itself = True

    def __init__(self, dataset: _TimmDataset, scope: Scope) -> None:
        if type(dataset.reader) is not _own("timm.data.readers.reader_image_folder", "ReaderImageFolder"):
            raise UntranslatableError("timm's dataset does not read from a folder")
        if (
            dataset.load_bytes
            or dataset.input_img_mode != "RGB"
            or getattr(dataset, "additional_features", None) is not None
        ):
            raise UntranslatableError("timm's dataset does not give plain RGB images")
        self._samples = _plain_rows(dataset.reader.samples)
        Leaf.__init__(self, dataset, scope)

    def final_target(self, target: object) -> object:
        return -1 if target is None else super().final_target(target)


class _InMemory(Leaf):
    def __init__(self, dataset: _ArrayDataset, scope: Scope, grey: bool) -> None:
        data = dataset.data
        is_one = type(data) is torch.Tensor and data.is_cpu if grey else type(data) in (np.ndarray, np.memmap)
        if not is_one or data.dtype != (torch.uint8 if grey else np.uint8):
            raise UntranslatableError("the dataset's `data` is not one array of uint8")
        images = data.numpy()[..., None] if isinstance(data, torch.Tensor) else data
        if images.shape[3:] != ((1,) if grey else (3,)) or 0 in images.shape[1:]:
            raise UntranslatableError("the dataset's `data` does not hold images")
        self._every_place = range(len(images))
        self._targets, self._int_targets = _plain_rows(dataset.targets), grey
        super().__init__(dataset, scope, images)

    def look_up(self, rows: list[int]) -> tuple[Sequence[Item], Sequence[object]]:
        every_place, targets = self._every_place, self._targets
        places = [every_place[row] for row in rows]
        if not self._int_targets:
            return places, [targets[row] for row in rows]
        picked = targets[places].tolist() if isinstance(targets, torch.Tensor) else [targets[at] for at in places]
        return places, [int(target) for target in picked]


def _leaf_for(dataset: object, scope: Scope) -> Leaf:
    kind = type(dataset)
    owner = next((base for base in kind.__mro__ if "__getitem__" in vars(base)), object)
    is_open = kind.__getattribute__ is object.__getattribute__ and not hasattr(kind, "__getattr__")  # type: ignore[comparison-overlap]
    if is_open and not any(hasattr(kind, name) for name in _READ_IN_GETITEM) and not hasattr(dataset, "__getitems__"):
        makers: dict[object, Callable[..., Leaf]] = {
            _own("torchvision.datasets.folder", "DatasetFolder"): _Folder,
            _own("torchvision.datasets.cifar", "CIFAR10"): functools.partial(_InMemory, grey=False),
            _own("torchvision.datasets.mnist", "MNIST"): functools.partial(_InMemory, grey=True),
            _own("timm.data.dataset", "ImageDataset"): _TimmFolder,
        }
        if owner in makers:
            if objection := scope.objection_to(_DATASETS) or scope.objection_to(TORCH_DATA):
                raise UntranslatableError(objection)
            return makers[owner](dataset, scope)
    raise UntranslatableError(f"{kind.__name__} is not a dataset that the engine knows exactly")


class Images:
    """Image datasets, inside any nesting of Subset and ConcatDataset."""

    def __init__(self, dataset: object, scope: Scope) -> None:
        self._dataset, self._scope = dataset, scope
        self._by_id: dict[int, Leaf] = {}

    @property
    def leaves(self) -> list[Leaf]:
        """Those that have been reached."""
        return list(self._by_id.values())

    def look_at_every_part(self) -> str | None:
        """Returns why the engine cannot read one of them, if it cannot."""
        parts = [self._dataset]
        try:
            for part in parts:
                if is_plain(part, Subset):
                    parts.append(part.dataset)
                elif is_plain(part, ConcatDataset):
                    parts += part.datasets
                else:
                    self._leaf(part)
        except UntranslatableError as error:
            return str(error)
        return None

    def _leaf(self, dataset: object) -> Leaf:
        if id(dataset) not in self._by_id:
            try:
                self._by_id[id(dataset)] = _leaf_for(dataset, self._scope)
            except AttributeError as error:
                raise UntranslatableError(f"{type(dataset).__name__} lacks an attribute: {error}") from None
        return self._by_id[id(dataset)]

    def locate(self, indices: list[int]) -> list[tuple[Leaf, list[int]]]:
        """The samples at these indices, in order, as runs of rows of one dataset. Raises UntranslatableError."""
        return self._locate(self._dataset, indices)

    def _locate(self, dataset: object, indices: list[int]) -> list[tuple[Leaf, list[int]]]:
        if is_plain(dataset, Subset):
            return self._locate(dataset.dataset, [dataset.indices[index] for index in indices])
        if not is_plain(dataset, ConcatDataset):
            return [(self._leaf(dataset), indices)]
        found = []
        for index in indices:
            if index < -len(dataset):
                raise ValueError("absolute value of index should not exceed dataset length")
            row = index + len(dataset) if index < 0 else index
            part = bisect.bisect_right(dataset.cumulative_sizes, row)
            found += self._locate(dataset.datasets[part], [row - (dataset.cumulative_sizes[part - 1] if part else 0)])
        return found
