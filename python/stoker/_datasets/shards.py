"""`stoker.Shards`."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Sequence
from typing import Any, Callable, Literal, Union

from stoker._datasets.base import Indexed
from stoker._datasets.index import Index, Samples, Targets
from stoker._datasets.parts import DamagedShardError, Part, PartFile, read_range
from stoker._libraries.pillow import files

_Path = Union[str, "os.PathLike[str]"]

# 7 MB of ImageNet's photographs, which a spinning disk reads in five times as long as it takes to find them.
_DEFAULT_BLOCK_SIZE = 64


def _target(index: Index, stored: Any) -> Any:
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


def _load_with(loader: Callable[[Any], Any], part: Part) -> Any:
    return loader(PartFile(part))


class _ShardSamples(Samples):
    def _between(self, first: int, end: int) -> list[Any]:
        return [(Part._make(part), _target(self.index_, stored)) for part, stored in super()._between(first, end)]


class _ShardTargets(Targets):
    def _between(self, first: int, end: int) -> list[Any]:
        return [_target(self.index_, stored) for stored in super()._between(first, end)]


class Shards(Indexed):
    """The images in WebDataset tars, by `stoker pack` or anybody else, in any order.

    path: a folder of tars, a tar, a pattern such as "train-{000..127}.tar" or "*.tar", or a list of these.
    image: the extension of the member that is a sample's image, where there are several.
    label: that of its label. By default "cls", else "txt", else "json". With "folder", each image's folder is its
        class; with "none", every target is -1.
    duplicates: for an image whose name occurs twice in a tar: "keep" both, or let the later "replace" the earlier.
    loader: makes an image from an open file. The default refuses one whose values `convert("RGB")` would clip.
    block_shuffle: for spinning disks, shuffle blocks of neighbours, and read each from end to end. A number is the
        samples in a block.
    """

    _views = (_ShardSamples, _ShardTargets)

    def __init__(
        self,
        path: _Path | Sequence[_Path],
        transform: Callable[..., Any] | None = None,
        target_transform: Callable[..., Any] | None = None,
        *,
        image: str | None = None,
        label: str | None = None,
        duplicates: Literal["keep", "replace"] | None = None,
        loader: Callable[[Any], Any] | None = None,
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
