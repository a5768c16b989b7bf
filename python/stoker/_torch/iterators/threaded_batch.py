"""One batch on the threaded tier, from its indices to what the loop receives."""

from __future__ import annotations

import contextlib
import os
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Callable, cast

import torch
from torch.utils.data import default_collate

import stoker._engine._core as core
from stoker._libraries.pillow import files
from stoker._libraries.recipe import Recipe
from stoker._tensors import buffers, generators
from stoker._torch.device.packed_images import PackedImages
from stoker._torch.iterators.epoch_resources import EpochResources, Located
from stoker._torch.keys import listed, numbers_of
from stoker._torch.pixel_cache import pixels_through
from stoker._torch.skipping import SkipLimit
from stoker._torch.sources import Leaf

if TYPE_CHECKING:
    from stoker._torch.sources import Item

# Python's own draws for a batch come from another stream than its first sample's.
_COLLATE_STREAM = 1


def _make_from_pixels(
    cache: core.PixelCache | None, leaf: Leaf, recipe: Recipe, item: Item, key: int, out: torch.Tensor | None
) -> torch.Tensor:
    """Decodes with Pillow, and transforms natively with the draws that the engine would have made."""
    pixels = leaf.pixels(item) if cache is None else pixels_through(cache, leaf, item)
    draft = recipe.pipeline.draw((pixels.shape[1], pixels.shape[0]), key)
    if out is None:
        out = torch.empty((recipe.channels, *draft.height_width), dtype=recipe.dtype, device="cpu")
    recipe.pipeline.run_on_pixels(draft, pixels, buffers.bytes_of(out))
    return out


def _collate_targets(targets: list[object]) -> object:
    column: Any = tuple(targets)  # As stock passes it, which shows when the targets are strings.
    return default_collate(column)


class ThreadedBatch:
    def __init__(self, resources: EpochResources, indices: object, position: int) -> None:
        self.indices = indices
        self.position = position
        self._resources = resources
        self._leaves: list[Leaf] = []
        self._rows: list[int] = []
        self._items: list[Item] = []
        self._targets: list[object] = []
        self._fallbacks: dict[int, Future[torch.Tensor]] = {}
        self._error: Exception | None = None
        self._packed: PackedImages | None = None
        self._numbers: list[int] | None = None
        try:
            numbers = listed(indices, resources.batched)
            for leaf, rows in resources.images.locate(numbers):
                items, targets = leaf.look_up(rows)
                self._leaves += [leaf] * len(rows)
                self._rows += rows
                self._items += items
                self._targets += targets
            self._numbers = numbers_of(numbers).tolist() if resources.keys_by_index else None
        except Exception as error:
            self._error = error  # Raised in this batch's turn.
            self._leaves, self._items = [], []
        self._tensor = self._allocate()
        height, width = (0, 0) if self._tensor is None else self._leaves[0].recipe.size or (0, 0)
        sources = None if resources.packing is None else resources.packing.sources
        self._work = resources.engine.submit(
            tuple([leaf.source if sources is None else sources[leaf] for leaf in self._leaves]),
            self._items,
            resources.key,
            position,
            None if self._tensor is None else buffers.bytes_of(self._tensor),
            core.Size(width, height),
            self._numbers,
        )

    def __len__(self) -> int:
        return len(self._leaves)

    def _allocate(self) -> torch.Tensor | None:
        """Memory for the whole batch, if its samples are sure to be alike."""
        kinds = {(leaf.recipe.channels, leaf.recipe.size, leaf.recipe.dtype) for leaf in set(self._leaves)}
        if len(kinds) != 1:
            return None
        packing = self._resources.packing
        if packing is not None:
            return self._resources.allocate((len(self), *packing.sample_shape), packing.written_dtype)
        channels, size, dtype = kinds.pop()
        return None if size is None else self._resources.allocate((len(self), channels, *size), dtype)

    def _key(self, place: int) -> int:
        """As the engine derives it."""
        key = core.derive_key(self._resources.key, self.position + place)
        return core.derive_key(key, self._numbers[place] % 2**64) if self._numbers else key

    def _fallback_arguments(
        self, place: int
    ) -> tuple[core.PixelCache | None, Leaf, Recipe, Item, int, torch.Tensor | None]:
        leaf, packing = self._leaves[place], self._resources.packing
        if self._tensor is None or (packing is not None and packing.leaves_erasing):
            return self._resources.pixel_cache, leaf, leaf.recipe, self._items[place], self._key(place), None
        recipe = leaf.recipe if packing is None else packing.recipes[leaf]
        return self._resources.pixel_cache, leaf, recipe, self._items[place], self._key(place), self._tensor[place]

    @property
    def read_decode_transform_seconds(self) -> tuple[float, float, float]:
        seconds: tuple[float, float, float] = self._work.read_decode_transform_seconds()
        return seconds

    def images_if_made(self) -> torch.Tensor | PackedImages | None:
        """The very object that `collect` will put in the batch, if the engine has finished it alone. Else None."""
        if self._tensor is None or not self._resources.collates_in_place or not self.wait(0) or self._fallbacks:
            return None
        return self._images({})

    def _images(self, whole_samples: dict[int, torch.Tensor]) -> torch.Tensor | PackedImages | None:
        if self._resources.packing is None or self._tensor is None:
            return self._tensor
        if self._packed is None:
            self._packed = self._resources.packing.pack(self._tensor, self._work, whole_samples)
        return self._packed

    def start_fallbacks(self) -> None:
        """Hands the samples that the engine has declined so far to Pillow, which then also works ahead of the loop."""
        for place in self._work.take_declined():
            self._fallbacks[place] = self._resources.in_background(_make_from_pixels, *self._fallback_arguments(place))

    def wait(self, seconds: float) -> bool:
        finished = self._work.wait(seconds)
        self.start_fallbacks()
        if not finished:
            return False
        for future in self._fallbacks.values():
            with contextlib.suppress(Exception):
                future.exception(seconds)
            if not future.done():
                return False
        return True

    def collect(self, find_spare: Callable[[], Located | None]) -> object:
        """The collated batch, once `wait` has returned True."""
        try:
            return self._collect(find_spare)
        except BaseException as error:
            # These frames hold the error, and it holds them: a cycle that would keep the epoch's threads until a gc.
            self._fallbacks, self._error = {}, None
            for frame, _ in traceback.walk_tb(error.__traceback__):
                if frame.f_code in (ThreadedBatch._settle_fallbacks.__code__, SkipLimit.note.__code__):
                    frame.clear()
            frame = None  # type: ignore[assignment]
            raise

    def _collect(self, find_spare: Callable[[], Located | None]) -> object:
        if self._error is not None:
            raise self._error
        start = time.perf_counter()
        own = self._own_samples() if self._tensor is None else {}
        finished_targets = self._settle_fallbacks(own, find_spare) if self._fallbacks else {}
        if self._resources.skip_limit is not None and self._leaves:
            self._resources.last_good = self._description(0)
        batch = self._collate(own, finished_targets)
        self._resources.meter.count_stages(*self.read_decode_transform_seconds, time.perf_counter() - start)
        finds = self._work.finds()
        self._resources.counts.looked_up(finds.cache_look_ups, finds.cached, finds.seek_tables)
        return batch

    def _own_samples(self) -> dict[int, torch.Tensor]:
        own = {}
        for place, leaf in enumerate(self._leaves):
            made = self._work.take_sample(place)
            if made is not None:
                memory, height, width = made
                own[place] = buffers.tensor_on(memory, (leaf.recipe.channels, height, width), leaf.recipe.dtype)
        return own

    def _description(self, place: int) -> Located:
        return self._leaves[place], self._rows[place], self._items[place], self._targets[place]

    def good_samples(self) -> list[Located]:
        """Once `wait` has returned True."""
        failed = {place for place, future in self._fallbacks.items() if future.exception() is not None}
        return [self._description(place) for place in range(len(self)) if place not in failed]

    def _settle_fallbacks(
        self, own: dict[int, torch.Tensor], find_spare: Callable[[], Located | None]
    ) -> dict[int, object]:
        """Fills `own` with what Python made. Returns the targets that have been through the dataset's own code."""
        finished_targets = {}
        spares: Sequence[Located | None] = []
        for turn, (place, future) in enumerate(sorted(self._fallbacks.items())):
            error, leaf = future.exception(), self._leaves[place]
            if error is None:
                own[place] = future.result()
            elif isinstance(error, core.Declined) or leaf.recovers_itself:
                with generators.seeded(self._key(place)):
                    own[place], finished_targets[place] = leaf.dataset[self._rows[place]]
                if self._tensor is not None and self._resources.packing is None:
                    self._tensor[place] = own[place]
            elif (
                self._resources.skip_limit is not None and isinstance(error, Exception) and files.is_undecodable(error)
            ):
                self._resources.skip_limit.note(os.fsdecode(cast("str", self._items[place])), error)
                # From the samples that the sampler chose: any other could belong to a held-out split.
                spares = spares or self.good_samples() or [self._resources.last_good or find_spare()]
                spare = spares[turn % len(spares)]
                if spare is None:
                    raise error
                self._leaves[place], self._rows[place], self._items[place], self._targets[place] = spare
                own[place] = _make_from_pixels(*self._fallback_arguments(place))
            else:
                raise error
        return finished_targets

    def _collate(self, own: dict[int, torch.Tensor], finished_targets: dict[int, object]) -> object:
        resources, leaves = self._resources, self._leaves
        in_place = self._tensor is not None and resources.collates_in_place
        plain_targets = not finished_targets and all(
            leaf.dataset.target_transform is None and not leaf.recovers_itself for leaf in set(leaves)
        )
        all_whole = resources.packing is not None and resources.packing.leaves_erasing
        whole_samples = {place: own[place] for place in (own if all_whole else finished_targets)}
        if in_place and plain_targets:
            return [self._images(whole_samples), _collate_targets(self._targets)]
        # The user's code draws as it would in a worker: apart from the training loop, and the same on resuming.
        with generators.seeded(core.derive_key(self._key(0), _COLLATE_STREAM)):
            targets = [
                finished_targets[place] if place in finished_targets else leaf.final_target(target)
                for place, (leaf, target) in enumerate(zip(leaves, self._targets))
            ]
            if in_place:
                return [self._images(whole_samples), _collate_targets(targets)]
            images = [own[place] for place in range(len(self))] if self._tensor is None else self._tensor.unbind()
            samples = [(leaf.recipe.wrap(image), target) for leaf, image, target in zip(leaves, images, targets)]
            return resources.collate(samples if resources.batched else samples[0])
