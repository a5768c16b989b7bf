"""A batch of a dataset that the engine knows. Draws are made in order, while threads read files and write samples."""

from __future__ import annotations

import collections
import functools
import io
import os
from typing import TYPE_CHECKING, Callable, NamedTuple

import torch
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import suspended
from stoker._libraries import runs
from stoker._libraries.pillow import files
from stoker._libraries.pillow.chain import DECODE
from stoker._libraries.recipe import Form, example_tensor
from stoker._probe.signals import raise_if_from_handler
from stoker._tensors import pool
from stoker._tensors.collating import BatchScope, stacks_to_plain
from stoker._torch.keys import listed
from stoker._torch.sources import Images, Leaf
from stoker._torch.tensor_source import stacks_tensors

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

    from stoker._torch.sources import Item

# A smaller image is made sooner than it is handed to another thread.
_LEAST_BYTES_FOR_A_THREAD = 64 << 10


# What the engine needs to write a sample: its operations, their pipeline, an address and a size.
_Where = tuple[core.Draft, core.Pipeline, int, int]


class _Sample(NamedTuple):
    leaf: Leaf
    row: int
    item: Item
    target: object


@functools.cache
def _stacks_planar(channels: int) -> bool:
    """Whether `torch.stack` gives the same strides whichever layout the samples have."""
    examples = [example_tensor(channels, interleaved) for interleaved in (False, True)]
    batches = [torch.stack([example] * count) for example in examples for count in (1, 2)]
    return all(batch.stride() == pool.planar_strides(tuple(batch.shape)) for batch in batches)


def _shape_in_place(leaves: list[Leaf], collate: object) -> tuple[int, ...] | None:
    """Of each sample, if all are alike and would only be stacked."""
    kinds = {(leaf.recipe.channels, leaf.recipe.size, leaf.recipe.dtype, leaf.recipe.form) for leaf in leaves}
    channels, size, _, form = next(iter(kinds))
    if len(kinds) > 1 or size is None or not stacks_tensors(collate):
        return None
    if form is Form.TV_IMAGE and not stacks_to_plain(type(leaves[0].recipe.wrap(torch.empty(1, 1, 1)))):
        return None
    return (channels, *size) if torch.utils.data.get_worker_info() is not None or _stacks_planar(channels) else None


def make_batch(
    images: Images, indices: object, is_batched: bool, collate: Callable[..., object], scope: BatchScope
) -> object:
    """NotImplemented, with nothing done, if the dataset's own code has to run."""
    samples: list[_Sample] = []
    try:
        for leaf, rows in images.locate(listed(indices, is_batched)):
            samples += map(_Sample, [leaf] * len(rows), rows, *leaf.look_up(rows))
    except Exception as error:  # If it is the job's error, the dataset raises it in its own turn.
        raise_if_from_handler(error)
        return NotImplemented
    if not samples or any(leaf.run.warns for leaf in images.leaves):
        return NotImplemented
    if not all(each.leaf.images is not None or isinstance(each.item, (str, bytes, os.PathLike)) for each in samples):
        return NotImplemented
    shape = _shape_in_place(images.leaves, collate) if is_batched else None
    if shape is None and any(leaf.recipe.interleaved is None for leaf in images.leaves):
        return NotImplemented
    batch = _Batch(samples, shape, scope)
    try:
        batch.make_samples()
    finally:
        batch.stop()
    return batch.collated(collate) if is_batched else collate(batch.samples()[0])


class _Batch:
    def __init__(self, samples: list[_Sample], shape: tuple[int, ...] | None, scope: BatchScope) -> None:
        self._samples, self._scope, self._draws = samples, scope, runs.draws()
        self._window = scope.executor.window
        self._whole = None if shape is None else scope.empty_batch((len(samples), *shape), samples[0].leaf.recipe.dtype)
        self._address, self._sample_bytes = (
            (0, 0) if self._whole is None else (self._whole.data_ptr(), self._whole[0].nbytes)
        )
        self._reading: dict[int, core.Job] = {}
        self._writing: collections.deque[tuple[core.Job, _Sample, _Where]] = collections.deque()
        self._apart: dict[int, object] = {}  # The images that are not in `_whole`.
        self._targets: list[object] = []
        self._made: collections.Counter[Leaf] = collections.Counter()

    def make_samples(self) -> None:
        executor, max_pixels, samples = self._scope.executor, files.max_pixels(), self._samples
        ahead, calls_back = 0, False
        for place, sample in enumerate(samples):
            while ahead < min(place + self._window + 1, len(samples)):
                if samples[ahead].leaf.images is None:
                    self._reading[ahead] = executor.start_reading(samples[ahead].item, max_pixels)
                ahead += 1
            leaf = sample.leaf
            source = (
                self._reading.pop(place).take_input() if leaf.images is None else core.Input(leaf.images[sample.item])  # type: ignore[index]
            )
            # The script's own function has run since the transform was looked at.
            changed = calls_back and not (leaf.dataset.transform is leaf.transform and leaf.run.is_current())
            if source is not None and not changed and self._start(place, sample, source):
                if leaf.dataset.target_transform is not None:
                    self._draws.put_back()
                    calls_back = True
                self._targets.append(leaf.final_target(sample.target))
            else:
                self._draws.put_back()
                self._apart[place], target = leaf.dataset[sample.row]
                self._targets.append(target)
            while len(self._writing) > self._window:
                self._finish_oldest()
        while self._writing:
            self._finish_oldest()

    def stop(self) -> None:
        self._draws.put_back()
        self._reading.clear()
        self._writing.clear()
        self._scope.executor.rest()
        for leaf, count in self._made.items():
            if leaf.images is None:
                self._scope.counts.ran(DECODE, count)
            leaf.run.count(self._scope, count)

    def _start(self, place: int, sample: _Sample, source: core.Input) -> bool:
        """False, with nothing drawn, if the sample is for the dataset's own code."""
        leaf = sample.leaf
        if trust.needs_replay(leaf.run.name):
            return self._compare(place, sample, source)
        if not source.is_plain and not _opens_alike(source):
            return False
        draft = core.Draft(source.size, leaf.channels, ())
        pipeline = leaf.run.sample_pipeline if self._whole is None else leaf.recipe.pipeline
        if not self._draws.extend(draft, pipeline, least_side=2):
            return False
        if self._whole is None:
            out = leaf.run.empty_sample(draft)
            where = draft, pipeline, out.data_ptr(), out.nbytes
            self._apart[place] = leaf.recipe.wrap(out)
        else:
            out = self._whole
            where = draft, pipeline, self._address + place * self._sample_bytes, self._sample_bytes
        self._made[leaf] += 1
        if leaf.images is not None and where[3] < _LEAST_BYTES_FOR_A_THREAD:
            source.write(*where)
        else:
            self._writing.append((self._scope.executor.start_writing(source, *where, out), sample, where))
        return True

    def _finish_oldest(self) -> None:
        job, (leaf, _, item, _), where = self._writing.popleft()
        if not job.wait():
            self._scope.counts.ran(DECODE, -1)
            self._scope.counts.fell_back(DECODE, "the file's data is damaged")
            with suspended():
                core.Input(leaf.pixels(item)).write(*where)

    def _compare(self, place: int, sample: _Sample, source: core.Input) -> bool:
        leaf, recipe = sample.leaf, sample.leaf.recipe

        def ours() -> torch.Tensor | None:
            draft = core.Draft(source.size, leaf.channels, ())
            pipeline = leaf.run.sample_pipeline
            drew = self._draws.extend(draft, pipeline, least_side=2)
            self._draws.put_back()
            if not drew:
                return None
            out = leaf.run.empty_sample(draft)
            return recipe.wrap(out) if source.write(draft, pipeline, out.data_ptr(), out.nbytes) else None

        self._draws.put_back()
        try:
            with suspended():
                image = leaf.image(sample.item)
        except Exception as error:
            raise_if_from_handler(error)
            return False
        self._apart[place] = leaf.run.compare(ours, image)
        return True

    def samples(self) -> list[tuple[object, object]]:
        def image(place: int) -> object:
            if place in self._apart or self._whole is None:
                return self._apart[place]
            return self._samples[place].leaf.recipe.wrap(self._whole[place].clone())

        return [(image(place), target) for place, target in enumerate(self._targets)]

    def collated(self, collate: Callable[..., object]) -> object:
        whole = self._whole
        fitting = {place: each for place, each in self._apart.items() if whole is not None and _fits(each, whole)}
        if whole is None or len(fitting) < len(self._apart):
            return collate(self.samples())
        for place, image in fitting.items():
            whole[place] = image
        self._scope.counts.ran("default_collate")
        return [whole, collate(tuple(self._targets))]


def _fits(image: object, batch: torch.Tensor) -> TypeGuard[torch.Tensor]:
    if not isinstance(image, torch.Tensor) or not stacks_to_plain(type(image)) or image.requires_grad:
        return False
    return (image.shape, image.dtype, image.device) == (batch.shape[1:], batch.dtype, batch.device)


def _opens_alike(source: core.Input) -> bool:
    """Pillow reads a file's metadata, and gives whatever warning it has."""
    try:
        return Image.open(io.BytesIO(source.file())).size == source.size
    except Exception as error:
        raise_if_from_handler(error)
        return False
