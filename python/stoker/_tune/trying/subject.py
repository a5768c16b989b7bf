"""What `stoker try` needs to know of a loader, and to do with it, whatever its framework."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterable, Iterator
from typing import Callable, NamedTuple

import stoker._engine._core as core
from stoker._fetch.cache import Cache
from stoker._settings import applying
from stoker._settings.arguments import FrameworkLoader
from stoker._tune.dataset_copy import private_copy
from stoker._tune.timing import ContinuingSampler


class Options(NamedTuple):
    """Those of `stoker run`. With none, the loader is as it is."""

    fix: bool = False
    workers: int | None = None
    persistent_workers: bool = False
    pin_memory: bool = False
    cache_bytes: int = 0

    @property
    def settings(self) -> applying.Settings:
        return applying.Settings(self.workers, self.persistent_workers, self.pin_memory)

    def words(self) -> list[str]:
        return [
            *["--fix"] * self.fix,
            *([] if self.workers is None else ["--workers", str(self.workers)]),
            *["--persistent-workers"] * self.persistent_workers,
            *["--pin-memory"] * self.pin_memory,
            *(["--cache", core.size_as_typed(self.cache_bytes)] if self.cache_bytes else []),
        ]


class BaseSubject(abc.ABC):
    framework: str
    workers: int
    depth: int  # How many batches each worker makes ahead.
    batch_size: int | None
    makes_batches: bool
    is_persistent: bool
    order: ContinuingSampler | None  # None for a dataset that gives its samples in its own order.
    gains_from_fix = False  # Whether --fix alone could change anything.
    is_native = False
    could_pin = False
    could_cache = False  # Known once it has run under --fix.

    def __init__(self, loader: FrameworkLoader, begin: Callable[[FrameworkLoader], Iterator[object]]) -> None:
        self.loader, self.begin = loader, begin

    def workers_under(self, options: Options) -> int:
        return self.workers if options.workers is None else options.workers

    def refusal(self, options: Options) -> dict[str, str] | None:
        """The note that says why `stoker run` would not apply these options to this loader."""
        harm = applying.harm(self.loader, options.settings)
        if harm is None:
            return None
        words = " ".join(options._replace(fix=False).words())
        return {"id": "refused", "value": words, "detail": harm.text("en"), "chinese_detail": harm.text("zh")}

    def stand_in(self, options: Options, order: Iterable[object] | None) -> FrameworkLoader:
        """A copy of the loader, of its own class, with these settings. It takes its indices from `order`."""
        copy = object.__new__(type(self.loader))
        vars(copy).update(vars(self.loader), _iterator=None)
        applying.apply(copy, options.settings)
        if not self.workers_under(options):
            vars(copy)["dataset"] = private_copy(self.loader.dataset)
        if order is not None:
            vars(copy)["batch_sampler" if self.makes_batches else "sampler"] = order
        return copy

    def step(self, batch: object) -> None:  # noqa: B027
        """What any training step would do with the batch."""

    def round_size(self, stand_in: FrameworkLoader) -> int:
        return max(int(stand_in.num_workers), 1)

    def under_fix(self, stand_in: FrameworkLoader, cache: Cache | None) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def native_calls(self, stand_in: FrameworkLoader) -> int:
        return 0

    def traces_removed(self) -> contextlib.AbstractContextManager[object]:
        """Takes away what a trial leaves in this process that would change the next."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def ranks_expected(self) -> int:
        """How many of this host's processes will come to this loader."""

    @abc.abstractmethod
    def same_seeds(self) -> contextlib.AbstractContextManager[object]:
        """Two of these blocks in a row draw the same numbers."""

    @abc.abstractmethod
    def end(self, epoch: Iterator[object]) -> None:
        """Ends the workers of an epoch that may be unfinished."""
