"""What `stoker try` needs to know of a loader, and to do with it, whatever its framework."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, Callable, NamedTuple

from stoker._tune.dataset_twin import twin_of
from stoker._tune.timing import Onward


class Options(NamedTuple):
    """Those of `stoker run`. With none, the loader is as it is."""

    fix: bool = False
    workers: int | None = None
    persistent_workers: bool = False
    pin_memory: bool = False

    def words(self) -> list[str]:
        return [
            *["--fix"] * self.fix,
            *([] if self.workers is None else ["--workers", str(self.workers)]),
            *["--persistent-workers"] * self.persistent_workers,
            *["--pin-memory"] * self.pin_memory,
        ]


class BaseSubject(abc.ABC):
    framework: str
    workers: int
    depth: int  # How many batches each worker makes ahead.
    batch_size: int | None
    makes_batches: bool
    is_persistent: bool
    order: Onward | None  # None for a dataset that gives its samples in its own order.
    gains_from_fix = False  # Whether --fix alone could change anything.
    is_native = False
    could_pin = False

    def __init__(self, loader: Any, begin: Callable[[Any], Any]) -> None:
        self.loader, self.begin = loader, begin

    def stand_in(self, workers: int, order: Iterable[Any] | None) -> Any:
        """A copy of the loader, of its own class, that takes its indices from `order`."""
        copy = object.__new__(type(self.loader))
        vars(copy).update(vars(self.loader), _iterator=None)
        if not workers:
            vars(copy)["dataset"] = twin_of(self.loader.dataset)
        if order is not None:
            vars(copy)["batch_sampler" if self.makes_batches else "sampler"] = order
        return copy

    def step(self, batch: Any) -> None:  # noqa: B027
        """What any training step would do with the batch."""

    def round_size(self, stand_in: Any) -> int:
        return max(int(stand_in.num_workers), 1)

    def native_calls(self, stand_in: Any) -> int:
        return 0

    def traces_removed(self) -> contextlib.AbstractContextManager[object]:
        """Takes away what a trial leaves in this process that would change the next."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def ranks_expected(self) -> int:
        """How many of this host's processes will come to this loader."""

    @abc.abstractmethod
    def refusal(self, options: Options) -> dict[str, str] | None:
        """The note that says why `stoker run` would not apply these options to this loader."""

    @abc.abstractmethod
    def as_under_run(self, stand_in: Any, options: Options) -> contextlib.AbstractContextManager[object]:
        """Within it, the stand-in loads as it would under `stoker run` with these options."""

    @abc.abstractmethod
    def edit(self, stand_in: Any, options: Options) -> None:
        """Gives the stand-in these settings as an edit of the script would, with no part for Stoker."""

    @abc.abstractmethod
    def same_seeds(self) -> contextlib.AbstractContextManager[object]:
        """Two of these blocks in a row draw the same numbers."""

    @abc.abstractmethod
    def end(self, epoch: Iterator[Any]) -> None:
        """Ends the workers of an epoch that may be unfinished."""
