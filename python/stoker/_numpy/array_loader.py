"""`stoker.ArrayLoader`: the engine without PyTorch."""

from __future__ import annotations

import collections
import importlib.util
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

import stoker._engine._core as core
from stoker._cores import share_of_cores
from stoker.transforms import LevelTransform, PixelTransform

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_BATCHES_AHEAD = 2
_WAIT_SLICE_SECONDS = 0.05
_MAX_PIXELS_WITHOUT_PILLOW = 89_478_485


def _list_folder(root: str) -> tuple[list[str], list[tuple[str, int]]]:
    """The classes and the samples, in the order of torchvision's ImageFolder."""
    classes = sorted(entry.name for entry in os.scandir(root) if entry.is_dir())
    samples = [
        (os.path.join(folder, name), label)
        for label, each in enumerate(classes)
        for folder, _, names in sorted(os.walk(os.path.join(root, each), followlinks=True))
        for name in sorted(names)
        if name.lower().endswith(_EXTENSIONS)
    ]
    if not samples:
        raise FileNotFoundError(f"no images in {root!r}: expected a subfolder for each class, with image files in it")
    return classes, samples


def _pillow(part: str = "files") -> Any:
    return importlib.import_module(f"stoker._libraries.pillow.{part}") if importlib.util.find_spec("PIL") else None


def _build(transforms: Sequence[Any], channels_last: bool) -> tuple[Any, tuple[int, int], Any]:
    """The pipeline, and the size and dtype of what it makes."""
    steps, size, table = [], None, np.tile(np.arange(256, dtype=np.uint8), (3, 1))
    for transform in transforms:
        if not isinstance(transform, (PixelTransform, LevelTransform)):
            raise TypeError(f"expected transforms from stoker.transforms, but got {transform!r}")
        try:
            if isinstance(transform, LevelTransform):
                table = transform._map(table)
            elif table.dtype != np.uint8:
                raise ValueError("it must come before ToFloat()")
            else:
                steps.append(transform._step())
                size = transform._size_after(size)
        except ValueError as error:
            raise ValueError(f"{type(transform).__name__}: {error}") from None
    if size is None:
        raise ValueError("the images of a batch must have one size: add a crop, or Resize((height, width))")
    pillow = _pillow()
    order = (pillow and _pillow("trials").pass_order()) or core.PassOrder.HEIGHT_FIRST_IF_IT_SHRINKS_MORE
    max_pixels = pillow.max_pixels() if pillow else _MAX_PIXELS_WITHOUT_PILLOW
    pipeline = core.Pipeline(steps, 3, order, max_pixels, table.tobytes(), table.itemsize, channels_last)
    return pipeline, size, table.dtype


class ArrayLoader:
    """Yields `(images, labels)` as NumPy arrays, which any framework can take without a copy through DLPack.

    samples: a folder with a subfolder for each class, or a sequence of `(path, label)`.
    transforms: from `stoker.transforms`. They must leave every image the same size.
    rank, world_size: this process's share of each epoch. Shares are padded to the same length.

    Each `iter()` runs the epoch in `.epoch`, and adds one to it. Order and draws depend only on `seed`, the epoch and
    the rank.
    """

    def __init__(
        self,
        samples: str | os.PathLike[str] | Sequence[tuple[Any, Any]],
        transforms: Sequence[PixelTransform | LevelTransform],
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        layout: Literal["NCHW", "NHWC"] = "NCHW",
        drop_last: bool = False,
        num_workers: int | None = None,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if layout not in ("NCHW", "NHWC"):
            raise ValueError(f"layout should be 'NCHW' or 'NHWC', but got {layout!r}")
        if batch_size < 1 or seed < 0 or (num_workers or 0) < 0 or not 0 <= rank < world_size:
            raise ValueError("expected batch_size >= 1, seed >= 0, num_workers >= 0 and 0 <= rank < world_size")
        self._pipeline, size, self._dtype = _build(transforms, layout == "NHWC")
        self._size = core.Size(width=size[1], height=size[0])
        self._shape = (*size, 3) if layout == "NHWC" else (3, *size)
        self._pool = core.BufferPool(_BATCHES_AHEAD + 2)
        self.classes: list[str] | None = None
        self.samples: Sequence[tuple[Any, Any]]
        if isinstance(samples, (str, os.PathLike)):
            self.classes, self.samples = _list_folder(os.path.expanduser(samples))
        else:
            self.samples = samples
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last
        self.num_workers = share_of_cores() if num_workers is None else max(num_workers, 1)
        self.seed, self.rank, self.world_size, self.epoch = seed, rank, world_size, 0

    def _share(self) -> int:
        return -(-len(self.samples) // self.world_size)

    def __len__(self) -> int:
        return self._share() // self.batch_size if self.drop_last else -(-self._share() // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        self.epoch += 1
        return self._run(self.epoch - 1)

    def _run(self, epoch: int) -> Iterator[tuple[Any, Any]]:
        count = len(self.samples)
        order = np.random.default_rng([self.seed, epoch]).permutation(count) if self.shuffle else np.arange(count)
        order = np.resize(order, self._share() * self.world_size)[self.rank :: self.world_size]
        key = core.derive_key(core.derive_key(self.seed, self.rank), epoch)
        engine, source = core.Engine(self.num_workers), core.Source(self._pipeline)

        def submit(position: int) -> tuple[Any, ...]:
            paths, labels = zip(
                *(self.samples[index] for index in order[position : position + self.batch_size].tolist())
            )
            memory = self._pool.take(len(paths) * math.prod(self._shape) * self._dtype.itemsize)
            work = engine.submit((source,) * len(paths), list(paths), key, position, memory, self._size)
            return work, position, paths, memory.view(self._dtype).reshape(-1, *self._shape), np.asarray(labels)

        submitted = map(submit, range(0, len(self) * self.batch_size, self.batch_size))
        try:
            pending = collections.deque(itertools.islice(submitted, _BATCHES_AHEAD))
            while pending:
                work, position, paths, images, labels = pending.popleft()
                while not work.wait(_WAIT_SLICE_SECONDS):
                    pass
                pending.extend(itertools.islice(submitted, 1))
                for place in sorted(work.take_declined()):
                    self._make_with_pillow(paths[place], core.derive_key(key, position + place), images[place])
                yield images, labels
        finally:
            engine.close()

    def _make_with_pillow(self, path: Any, key: int, out: Any) -> None:
        pillow = _pillow()
        if pillow is None:
            with open(path, "rb"):  # An error in reaching the file is the better explanation.
                raise OSError(f"cannot load {path!r} natively: it is damaged, too small, or needs `pip install pillow`")
        pixels = pillow.decode(path)
        try:
            self._pipeline.run_on_pixels(self._pipeline.draw((pixels.shape[1], pixels.shape[0]), key), pixels, out)
        except core.Declined as error:
            raise ValueError(f"cannot transform {path!r}: {error}") from None
