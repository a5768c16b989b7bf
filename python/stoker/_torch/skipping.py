"""`on_error="skip"`: when to stop skipping, and skipping in datasets that run in Python."""

from __future__ import annotations

import contextlib
import os
import traceback
from typing import Any, Callable, NamedTuple

import torch

from stoker._torch.stats import Meter, SkippedFile

_ALWAYS_TOLERATED = 10
_TOLERATED_SHARE = 0.05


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


class SkippingDataset(torch.utils.data.Dataset[Any]):
    """Fetches batches, replacing a sample that Pillow cannot decode by another from the same batch."""

    dataset: Any
    _last_good: Any
    _spares: list[Any] | None

    def __init__(self, dataset: Any) -> None:
        vars(self).update(dataset=dataset, _last_good=None, _spares=None)

    # `get_worker_info().dataset` is this object, so it passes for the user's.
    def __getattr__(self, name: str) -> Any:
        if "dataset" not in vars(self):
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.dataset, name, value)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Fetched:
        samples, skipped = self.__getitems__([index])
        return Fetched(samples[0], skipped)

    def offer_spares(self, indices: list[Any]) -> None:
        """For a next batch of only bad files, in place of this worker's last good sample, which may be any."""
        vars(self)["_spares"] = indices

    def _good_neighbour(self, index: Any, error: Exception) -> Any:
        """A spare or, for a worker that cannot see the sampler's other indices, the dataset's next."""
        for spare in self._spares or ():
            with contextlib.suppress(Exception):
                self.dataset[spare]
                return spare
        for step in range(1, _ALWAYS_TOLERATED + 1):
            with contextlib.suppress(Exception):
                neighbour = (int(index) + step) % len(self)
                self.dataset[neighbour]
                return neighbour
        raise error

    def __getitems__(self, indices: list[Any]) -> Fetched:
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
        spares = [indices[place] for place in samples] or [self._last_good if self._spares is None else None]
        if skipped and spares[0] is None:
            spares = [self._good_neighbour(indices[0], skipped[0][1])]
        for turn, place in enumerate(place for place in range(len(indices)) if place not in samples):
            samples[place] = self.dataset[spares[turn % len(spares)]]
        return Fetched([samples[place] for place in range(len(indices))], skipped)


class SkippingCollate:
    def __init__(self, collate: Callable[[Any], Any]) -> None:
        self._collate = collate

    def __call__(self, fetched: Fetched) -> Fetched:
        return Fetched(self._collate(fetched.batch), fetched.skipped)
