"""`cache=`: decoded images, kept in memory that the ranks on a host share."""

from __future__ import annotations

import numbers
import warnings
from typing import TYPE_CHECKING, Any

import stoker._engine._core as core

if TYPE_CHECKING:
    from stoker._torch.sources import Images, Leaf

# Less than this was surely meant in another unit.
_LEAST_BYTES = 1 << 20
_MOST_BYTES = 1 << 50


def check_size(cache: object) -> int:
    """The budget in bytes; zero turns the cache off."""
    if isinstance(cache, bool) or not isinstance(cache, (str, numbers.Real)):
        raise TypeError(f"cache should be a size such as '8GiB', or a number of bytes, but got {cache!r}")
    size: Any = core.parse_bytes(cache) if isinstance(cache, str) else cache
    if size is None or not (size == 0 or _LEAST_BYTES <= size <= _MOST_BYTES):
        raise ValueError(f"cache should be a size of 1MiB or more, such as '8GiB', but got {cache!r}")
    return int(size)


class _Held:
    """A loader's hold on its cache, from one epoch to the next."""

    def __init__(self, identity: str, images: int, budget: int) -> None:
        self.request = identity, images, budget
        self._warned = False
        try:
            self.cache: core.PixelCache | None = core.PixelCache(identity, images, budget)
        except RuntimeError as error:
            self.cache = None
            warnings.warn(f"cache= is off, and every epoch will decode its images: {error}", stacklevel=2)

    @property
    def hit_rate(self) -> float | None:
        if self.cache is None or not (asked := self.cache.hits + self.cache.misses):
            return None
        return float(self.cache.hits / asked)

    def warn_if_shrunk(self) -> None:
        budget = self.request[2]
        if self.cache is not None and self.cache.capacity_bytes < budget and not self._warned:
            self._warned = True
            warnings.warn(
                f"cache= is limited to {core.format_bytes(self.cache.capacity_bytes)}, "
                f"not {core.format_bytes(budget)}, to fit the memory that this job has. "
                "Images beyond that are decoded in every epoch",
                stacklevel=2,
            )


def for_loader(loader: Any, images: Images) -> Any:
    """The cache for this epoch's engines, or None."""
    budget = check_size(loader.cache)
    leaves = [leaf for leaf in images.leaves if leaf.images is None and len(leaf.dataset)]
    if not budget or not leaves:
        loader._pixel_cache = None
        return None
    # This only decides who shares a budget: each image is looked up by its own file.
    identity = ascii([leaf.look_up([0, len(leaf.dataset) - 1])[0] for leaf in leaves])
    request = identity, sum(len(leaf.dataset) for leaf in leaves), budget
    if loader._pixel_cache is None or loader._pixel_cache.request != request:
        loader._pixel_cache = None  # First, so that the old cache's memory is free for the new.
        loader._pixel_cache = _Held(*request)
    loader._pixel_cache.warn_if_shrunk()
    return loader._pixel_cache.cache


def pixels_through(cache: Any, leaf: Leaf, item: Any) -> Any:
    """What Pillow decodes for the engine is kept too, so that the engine finds it in the next epoch."""
    # The key comes first: should the file change meanwhile, its pixels must not pass for the new file's.
    key = core.PixelCache.key_of(item) if leaf.images is None else None
    pixels = leaf.pixels(item)
    if key is not None:
        cache.keep(key, pixels)
    return pixels
