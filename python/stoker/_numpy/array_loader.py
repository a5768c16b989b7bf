"""`stoker.ArrayLoader`: the engine without PyTorch."""

from __future__ import annotations

import collections
import importlib.util
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Literal, Union

import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker import _stderr
from stoker._cores import share_of_cores
from stoker.transforms import Levels, LevelTransform, PixelTransform

_Path = Union[str, bytes, "os.PathLike[str]"]

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_BATCHES_AHEAD = 2
_WAIT_SLICE_SECONDS = 0.05
_MAX_PIXELS_WITHOUT_PILLOW = 89_478_485


def _list_folder(root: str) -> tuple[list[str], list[tuple[str, int]]]:
    """The classes and the samples of torchvision's ImageFolder, which takes hidden folders too."""
    os.scandir(root).close()  # For Python's own error, with its `filename`.
    options = {"extensions": _EXTENSIONS, "keeps_strays": True}
    index = core.Dataset.open(core.DatasetKind.FOLDER, [root], root, options, None, _stderr.write, _stderr.can_redraw())
    classes, samples = [name for name, _ in index.classes()], index.samples(0, len(index))
    if not samples:
        raise FileNotFoundError(f"no images in {root!r}: expected a subfolder for each class, with image files in it")
    return classes, samples


def _has_pillow() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _build(
    transforms: Sequence[object], channels_last: bool
) -> tuple[core.Pipeline, tuple[int, int], np.dtype[np.uint8 | np.float32]]:
    """The pipeline, and the size and dtype of what it makes."""
    steps, size = [], None
    table: Levels = np.tile(np.arange(256, dtype=np.uint8), (3, 1))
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
    order = core.PassOrder.HEIGHT_FIRST_IF_IT_SHRINKS_MORE
    max_pixels: int | None = _MAX_PIXELS_WITHOUT_PILLOW
    if _has_pillow():
        from stoker._libraries.pillow import files, trials

        order, max_pixels = trials.pass_order() or order, files.max_pixels()
    pipeline = core.Pipeline(steps, 3, order, max_pixels, table.tobytes(), table.itemsize, channels_last)
    return pipeline, size, table.dtype


class ArrayLoader:
    """A loader that needs no PyTorch, and yields each batch as two NumPy arrays, `(images, labels)`.

    Any framework can take the arrays without a copy, through DLPack. The order and the random draws depend only on
    `seed`, the epoch and the rank. Pillow is needed only for the files that Stoker does not decode itself.

    Args:
        samples: A folder with one subfolder for each class, or a sequence of `(path, label)`. A folder gives the
            samples and the order of torchvision's `ImageFolder`, and is listed into an index in the cache folder.
        transforms: A sequence of transforms from `stoker.transforms`, which must leave every image the same size. The
            images are uint8 unless `ToFloat` is among them.
        batch_size: The number of samples in a batch.
        shuffle: Whether each epoch has a random order.
        layout: The order of the images' axes: "NCHW" puts the channels before the height and the width, and "NHWC"
            puts them last.
        drop_last: Whether to drop the last batch of an epoch if it is smaller than the others.
        num_workers: The number of threads. By default it is this rank's share of the cores, up to 16.
        seed: The seed of the order and of the transforms' draws. It must be the same on every rank.
        rank: Which share of each epoch this process gets, counted from 0.
        world_size: The number of processes that share each epoch. A few samples are repeated, so that every share has
            the same length.

    Attributes:
        classes: The sorted names of the folder's classes, or `None` if `samples` was a sequence.
        samples: The `(path, label)` of each sample.
        epoch: The number of the next epoch, counted from 0. Each `iter()` adds one to it. Set it to resume a job.
    """

    def __init__(
        self,
        samples: str | os.PathLike[str] | Sequence[tuple[_Path, npt.ArrayLike]],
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
        self.samples: Sequence[tuple[_Path, npt.ArrayLike]]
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
        """Returns the number of batches that this rank gets in an epoch."""
        return self._share() // self.batch_size if self.drop_last else -(-self._share() // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Levels, npt.NDArray[np.generic]]]:
        """Starts the epoch whose number is in `epoch`, and adds one to that number."""
        self.epoch += 1
        return self._run(self.epoch - 1)

    def _run(self, epoch: int) -> Iterator[tuple[Levels, npt.NDArray[np.generic]]]:
        count = len(self.samples)
        order = np.random.default_rng([self.seed, epoch]).permutation(count) if self.shuffle else np.arange(count)
        order = np.resize(order, self._share() * self.world_size)[self.rank :: self.world_size]
        key = core.derive_key(core.derive_key(self.seed, self.rank), epoch)
        engine, source = core.Engine(self.num_workers), core.Source(self._pipeline)

        def submit(position: int) -> tuple[core.Batch, int, Sequence[_Path], Levels, npt.NDArray[np.generic]]:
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

    def _make_with_pillow(self, path: _Path, key: int, out: Levels) -> None:
        if not _has_pillow():
            with open(path, "rb"):  # An error in reaching the file is the better explanation.
                raise OSError(f"cannot load {path!r} natively: it is damaged, too small, or needs `pip install pillow`")
        from stoker._libraries.pillow import files

        pixels = files.decode(path)
        try:
            self._pipeline.run_on_pixels(self._pipeline.draw((pixels.shape[1], pixels.shape[0]), key), pixels, out)
        except core.Declined as error:
            raise ValueError(f"cannot transform {path!r}: {error}") from None
