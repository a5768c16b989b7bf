"""`stoker.Shards`."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Sequence
from typing import BinaryIO, Callable, Literal, Union

from stoker._datasets.base import Indexed, Transform
from stoker._datasets.index import Index, Samples, Targets
from stoker._fetch.shard_parts import DamagedShardError, Part, PartFile, read_range
from stoker._libraries.pillow import files

_Path = Union[str, "os.PathLike[str]"]

# 7 MB of ImageNet's photographs, which a spinning disk reads in five times as long as it takes to find them.
_DEFAULT_BLOCK_SIZE = 64


def _target(index: Index, stored: object) -> object:
    """A number is in the index. Any other label is a member of the shard."""
    if type(stored) is not tuple:
        return stored
    shard, offset, size = stored
    contents, kind = read_range(shard, offset, size), str(index.native.label_member).rpartition(".")[2]
    try:
        if len(contents) < size:
            raise ValueError("it is cut short")
        if kind in ("json", "jsn"):
            return json.loads(contents)
        if kind in ("txt", "text", "caption"):
            return contents.decode("utf-8-sig")
        return contents.decode().strip() if kind in ("cls", "cls2", "class", "label", "id") else contents
    except ValueError as error:
        raise DamagedShardError(f"cannot read the .{kind} at byte {offset} of the shard {shard!r}: {error}") from None


def _load_with(loader: Callable[[BinaryIO], object], part: Part) -> object:
    return loader(PartFile(part))


class _ShardSamples(Samples):
    def _between(self, first: int, end: int) -> list[tuple[Part, object]]:
        return [(Part._make(part), _target(self.index_, stored)) for part, stored in super()._between(first, end)]


class _ShardTargets(Targets):
    def _between(self, first: int, end: int) -> list[object]:
        return [_target(self.index_, stored) for stored in super()._between(first, end)]


class Shards(Indexed):
    """A dataset of the images in WebDataset tars, which it can read in any order.

    The tars may come from `stoker pack` or from anybody else, and must not be compressed.

    Args:
        path: A folder of tars, one tar, a pattern such as "train-{000..127}.tar" or "*.tar", or a list of these.
        transform: A function that is applied to each image.
        target_transform: A function that is applied to each target.
        image: The extension of the member that is a sample's image, for samples that have several.
        label: The extension of the member that is a sample's label. By default it is "cls" (a number), else "txt" (a
            string), else "json" (parsed). With "folder", each image's folder is its class. With "none", every target
            is -1.
        duplicates: What to do when an image's name occurs twice in a tar: "keep" both, or let the later one "replace"
            the earlier.
        loader: A function that makes an image from an open file. The default gives an RGB image, and raises
            `ValueError` for an image whose values 8 bits cannot hold.
        block_shuffle: Whether to shuffle blocks of neighbouring samples and read each block from end to end, which is
            meant for spinning disks. A number gives the samples in a block, and `True` means 64.

    Attributes:
        samples: The place in a shard and the target of each sample. It is a view of the index that reads like a list.
            To edit it, assign a list, as in `dataset.samples = dataset.samples[:1000]`.
        imgs: The view that `samples` starts as, under torchvision's other name for it.
        targets: The target of each sample, as a view of the same kind.
    """

    _views = (_ShardSamples, _ShardTargets)

    def __init__(
        self,
        path: _Path | Sequence[_Path],
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        *,
        image: str | None = None,
        label: str | None = None,
        duplicates: Literal["keep", "replace"] | None = None,
        loader: Callable[[BinaryIO], object] | None = None,
        block_shuffle: bool | int = False,
    ) -> None:
        if not isinstance(block_shuffle, int) or block_shuffle < 0:
            raise ValueError(f"block_shuffle should be True, False or a number of samples, but got {block_shuffle!r}")
        paths = [os.path.expanduser(each) for each in ([path] if isinstance(path, (str, os.PathLike)) else path)]
        if not paths:
            raise ValueError("no shards were named")
        options = {"image": image, "label": label, "duplicates": duplicates}
        index = Index("SHARDS", paths, os.path.abspath(paths[0]), options)
        load = files.load_unclipped if loader is None else functools.partial(_load_with, loader)
        self._adopt(index, path, load, transform, target_transform)
        self._block_size = _DEFAULT_BLOCK_SIZE if block_shuffle is True else int(block_shuffle)
