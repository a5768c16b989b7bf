"""`on_error="skip"`: when to stop skipping, and skipping in datasets that run in Python."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import torch

from stoker._torch.stats import Meter, SkippedFile

_ALWAYS_TOLERATED = 10
_TOLERATED_SHARE = 0.05
_SPARES = 10


class SkipLimit:
    """Lists one epoch's skipped files. A flood of them means that something else is wrong."""

    def __init__(self, meter: Meter, dataset: Any) -> None:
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


def _undecodable_path(error: Exception, index: Any) -> str | None:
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

    batch: Any
    skipped: list[tuple[str, Exception]]


class _Batch(list[Any]):
    """Indices, with others from around them for the case that every one of their files is bad."""

    spares: Iterable[Any] = ()


@dataclass
class _Single:
    """The same, for a loader that makes no batches."""

    index: Any
    spares: Iterable[Any]


class Neighbours:
    """Gives each batch its spares. They are among the sampler's indices: any other could belong to a held-out split."""

    def __init__(self, loader: torch.utils.data.DataLoader[Any]) -> None:
        self._batched, self._in_workers = loader._auto_collation, loader.num_workers > 0
        self._before: collections.deque[Any] = collections.deque(maxlen=_SPARES)
        self._ahead: collections.deque[Any] = collections.deque()
        self._after_first: list[Any] | None = None

    def _coming(self, take: Callable[[], Any]) -> Iterator[Any]:
        for turn in itertools.count():
            try:
                if turn == len(self._ahead):
                    self._ahead.append(take())
            except StopIteration:
                return
            yield from self._ahead[turn] if self._batched else [self._ahead[turn]]

    def next_index(self, take: Callable[[], Any]) -> _Batch | _Single:
        indices = self._ahead.popleft() if self._ahead else take()
        coming = itertools.islice(self._coming(take), _SPARES)
        spares: Iterable[Any] = itertools.chain(list(self._before), coming)
        if self._in_workers:  # They cannot ask for more when they need it.
            self._after_first = list(coming) if self._after_first is None else self._after_first
            spares = [*self._before, *self._after_first]
        if not self._batched:
            self._before.appendleft(indices)
            return _Single(indices, spares)
        batch = _Batch(indices)
        batch.spares = spares
        self._before.extendleft(batch[-_SPARES:])
        return batch


class SkippingDataset(torch.utils.data.Dataset[Any]):
    """Fetches batches, replacing a sample that Pillow cannot decode by another from the same batch."""

    dataset: Any
    _last_good: Any

    def __init__(self, dataset: Any) -> None:
        vars(self).update(dataset=dataset, _last_good=None)

    # `get_worker_info().dataset` is this object, so it passes for the user's.
    def __getattr__(self, name: str) -> Any:
        if "dataset" not in vars(self):
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.dataset, name, value)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, _Single):  # The user's own code asks, through `get_worker_info().dataset`.
            return self.dataset[index]
        samples, skipped = self._fetch([index.index], index.spares)
        return Fetched(samples[0], skipped)

    def __getitems__(self, indices: list[Any]) -> Fetched:
        return self._fetch(indices, getattr(indices, "spares", ()))

    def _good_spare(self, spares: Iterable[Any], error: Exception) -> Any:
        # This worker's last good sample comes last, since which one that is depends on the number of workers.
        for spare in itertools.chain(spares, [] if self._last_good is None else [self._last_good]):
            with contextlib.suppress(Exception):
                self.dataset[spare]
                return spare
        raise error

    def _fetch(self, indices: list[Any], neighbours: Iterable[Any]) -> Fetched:
        samples: dict[int, Any] = {}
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
        return Fetched([samples[place] for place in range(len(indices))], skipped)


class SkippingCollate:
    def __init__(self, collate: Callable[[Any], Any]) -> None:
        self._collate = collate

    def __call__(self, fetched: Fetched) -> Fetched:
        return Fetched(self._collate(fetched.batch), fetched.skipped)
