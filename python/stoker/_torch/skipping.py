"""`on_error="skip"`: when to stop skipping, and skipping in datasets that run in Python."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Callable, NamedTuple, cast

import torch
from torch.utils.data import Dataset

from stoker._torch.keys import listed
from stoker._torch.stats import Meter, SkippedFile

_ALWAYS_TOLERATED = 10
_TOLERATED_SHARE = 0.05
_SPARES = 10


class SkipLimit:
    """Lists one epoch's skipped files. A flood of them means that something else is wrong."""

    def __init__(self, meter: Meter, dataset: object) -> None:
        self._meter = meter
        self._limit = max(_ALWAYS_TOLERATED, int(len(dataset) * _TOLERATED_SHARE) if hasattr(dataset, "__len__") else 0)
        self._paths: set[str] = set()

    def note(self, path: str, error: Exception) -> None:
        self._meter.skipped.setdefault(path, SkippedFile.of(path, error))
        self._paths.add(path)
        if len(self._paths) > self._limit:
            error.args = (
                f"{error}; {len(self._paths)} files could not be decoded in this epoch, and on_error='skip' stops "
                f"after {self._limit}. loader.stats().skipped lists them",
            )
            raise error


def _undecodable_path(error: Exception, index: object) -> str | None:
    """The file that Pillow could not decode, or None if the error is of another kind."""
    from stoker._libraries.pillow import files

    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    decoding = [
        frame
        for frame in frames
        if frame.f_globals.get("__name__", "").startswith("PIL.") and frame.f_code.co_name in ("open", "load")
    ]
    if not decoding or not files.is_undecodable(error):
        return None
    for frame in decoding:
        owner = frame.f_locals.get("self")
        file = getattr(owner, "fp", frame.f_locals.get("fp"))
        name = getattr(owner, "filename", None) or frame.f_locals.get("filename") or getattr(file, "name", None)
        if isinstance(name, (str, bytes, os.PathLike)):
            return os.fsdecode(name)
    return f"sample {index}"


class Fetched(NamedTuple):
    """A batch, or its samples, with the files that were replaced in it."""

    batch: object
    skipped: list[tuple[str, Exception]]


class _Batch(list[object]):
    """Indices, with others from around them for the case that every one of their files is bad."""

    spares: Iterable[object] = ()


@dataclass
class _Single:
    """The same, for a loader that makes no batches."""

    index: object
    spares: Iterable[object]


class Neighbours:
    """Gives each batch its spares. They are among the sampler's indices: any other could belong to a held-out split."""

    def __init__(self, loader: torch.utils.data.DataLoader[object]) -> None:
        self._batched, self._in_workers = loader._auto_collation, loader.num_workers > 0
        self._before: collections.deque[object] = collections.deque(maxlen=_SPARES)
        self._ahead: collections.deque[object] = collections.deque()
        self._after_first: list[object] | None = None

    def _coming(self, take: Callable[[], object]) -> Iterator[object]:
        for turn in itertools.count():
            try:
                if turn == len(self._ahead):
                    self._ahead.append(take())
            except StopIteration:
                return
            yield from listed(self._ahead[turn], self._batched)

    def next_index(self, take: Callable[[], object]) -> _Batch | _Single:
        indices = self._ahead.popleft() if self._ahead else take()
        coming = itertools.islice(self._coming(take), _SPARES)
        spares: Iterable[object] = itertools.chain(list(self._before), coming)
        if self._in_workers:  # They cannot ask for more when they need it.
            self._after_first = list(coming) if self._after_first is None else self._after_first
            spares = [*self._before, *self._after_first]
        if not self._batched:
            self._before.appendleft(indices)
            return _Single(indices, spares)
        batch = _Batch(listed(indices))
        batch.spares = spares
        self._before.extendleft(batch[-_SPARES:])
        return batch


class SkippingDataset(torch.utils.data.Dataset[object]):
    """Fetches batches, replacing a sample that Pillow cannot decode by another from the same batch."""

    dataset: Dataset[object]
    _last_good: object

    def __init__(self, dataset: Dataset[object]) -> None:
        vars(self).update(dataset=dataset, _last_good=None)

    # `get_worker_info().dataset` is this object, so it passes for the user's.
    def __getattr__(self, name: str) -> object:
        if "dataset" not in vars(self):
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.dataset, name, value)

    def __len__(self) -> int:
        return len(cast("Sized", self.dataset))

    def __getitem__(self, index: object) -> object:
        if not isinstance(index, _Single):  # The user's own code asks, through `get_worker_info().dataset`.
            return self.dataset[index]
        samples, skipped = self._fetch([index.index], index.spares)
        return Fetched(samples[0], skipped)

    def __getitems__(self, indices: list[object]) -> Fetched:
        return Fetched(*self._fetch(indices, getattr(indices, "spares", ())))

    def _good_spare(self, spares: Iterable[object], error: Exception) -> object:
        # This worker's last good sample comes last, since which one that is depends on the number of workers.
        for spare in itertools.chain(spares, [] if self._last_good is None else [self._last_good]):
            with contextlib.suppress(Exception):
                self.dataset[spare]
                return spare
        raise error

    def _fetch(
        self, indices: list[object], neighbours: Iterable[object]
    ) -> tuple[list[object], list[tuple[str, Exception]]]:
        samples: dict[int, object] = {}
        skipped = []
        for place, index in enumerate(indices):
            try:
                samples[place] = self.dataset[index]
                vars(self)["_last_good"] = index
            except Exception as error:
                path = _undecodable_path(error, index)
                if path is None:
                    raise
                skipped.append((path, error.with_traceback(None)))
        spares = [indices[place] for place in samples]
        if skipped and not spares:
            spares = [self._good_spare(neighbours, skipped[0][1])]
        for turn, place in enumerate(place for place in range(len(indices)) if place not in samples):
            samples[place] = self.dataset[spares[turn % len(spares)]]
        return [samples[place] for place in range(len(indices))], skipped


class SkippingCollate:
    def __init__(self, collate: Callable[..., object]) -> None:
        self._collate = collate

    def __call__(self, fetched: Fetched) -> Fetched:
        return Fetched(self._collate(fetched.batch), fetched.skipped)
