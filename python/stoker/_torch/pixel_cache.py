"""`cache=`: decoded images, kept in memory that the ranks on a host share."""

from __future__ import annotations

import numbers
import os
import sys
from typing import TYPE_CHECKING, cast

from torch.utils.data import IterableDataset

import stoker._engine._core as core
from stoker._probe.options import length_of

if TYPE_CHECKING:
    from stoker._libraries.pillow.files import Pixels
    from stoker._torch.sources import Images, Item, Leaf

# Less than this was surely meant in another unit.
_LEAST_BYTES = 1 << 20
_MOST_BYTES = 1 << 50


def check_size(cache: object) -> int:
    """The budget in bytes; zero turns the cache off."""
    if isinstance(cache, bool) or not isinstance(cache, (str, numbers.Real)):
        raise TypeError(f"cache should be a size such as '8GiB', or a number of bytes, but got {cache!r}")
    size = core.parse_bytes(cache) if isinstance(cache, str) else cast("float", cache)
    if size is None or not (size == 0 or _LEAST_BYTES <= size <= _MOST_BYTES):
        raise ValueError(f"cache should be a size of 1MiB or more, such as '8GiB', but got {cache!r}")
    return int(size)


def name_of(dataset: object, images: Images | None) -> str | None:
    """It only decides who shares a budget: each image is looked up by its own file. None if there are no files."""
    if images is None:
        # An iterable may read all its data to give a length.
        length = None if isinstance(dataset, IterableDataset) else length_of(dataset)
        return ascii((type(dataset).__qualname__, length, os.path.basename("".join(sys.argv[:1]))))
    leaves = [leaf for leaf in images.leaves if leaf.images is None and len(leaf.dataset)]
    ends = [(len(leaf.dataset), leaf.look_up([0, len(leaf.dataset) - 1])[0]) for leaf in leaves]
    return ascii(ends) if ends else None


def pixels_through(cache: core.PixelCache, leaf: Leaf, item: Item) -> Pixels:
    """What Pillow decodes for the engine is kept too, so that the engine finds it in the next epoch."""
    # The key comes first: should the file change meanwhile, its pixels must not pass for the new file's.
    key = core.PixelCache.status_key_of(item) if leaf.images is None else None
    pixels = leaf.pixels(item)
    if key is not None:
        cache.keep(key, pixels)
    return pixels
