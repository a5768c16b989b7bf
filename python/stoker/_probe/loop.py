"""Splits a process's time into steps, waits for batches and epoch boundaries."""

import weakref

from .channel import Sums

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_LOADERS = 16


class Loader:
    """All loaders of one description, so that one that is made anew each epoch counts once."""

    def __init__(self, key: str, facts: "dict[str, object]") -> None:
        self.key = key
        self.facts = facts
        self.more_facts: Callable[[], dict[str, object]] = dict  # Those that are worked out for each report.
        self.times = Sums()
        self.batches = 0


class Loop:
    """Each call of iter() or next() is a begin() and an end_...(). The time between calls is the step's."""

    def __init__(self, now: float) -> None:
        self.loaders: dict[str, Loader] = {}
        self.start: float | None = None
        self.last_batch: float | None = None
        self.longest_step_seconds = 0.0
        self.in_call = False
        self.mark = now  # When the latest call began or ended.
        self._batches = 0
        self._iterator: weakref.ref[object] | None = None  # While its epoch lasts.

    def loader(self, facts: "dict[str, object]", mark: object = None) -> Loader:
        """`mark` tells apart loaders that look alike, where the settings may have treated them differently."""
        key = "{dataset} {batch_size} {batches_per_epoch} {workers}".format(**facts) + (f" {mark}" if mark else "")
        if key not in self.loaders and len(self.loaders) >= _MAX_LOADERS:
            key = "others"
        if key not in self.loaders:
            self.loaders[key] = Loader(key, facts)
        return self.loaders[key]

    def phase(self) -> str:
        if self.in_call:
            return "wait"
        if self.start is None:
            return "startup"
        iterator = self._iterator
        return "step" if iterator is not None and iterator() is not None else "between"

    def begin(self, loader: Loader, now: float, mid_epoch: bool) -> None:
        if self.start is not None:
            gap = max(0.0, now - self.mark)
            loader.times.add("step_seconds" if mid_epoch else "between_epochs_seconds", gap)
            self.longest_step_seconds = max(self.longest_step_seconds, gap)
        elif mid_epoch or self._batches >= 3:
            # Start-up takes in the first step, which compiles and tunes, and any look at a single batch before it.
            self.start = now
        self.mark = now
        self.in_call = True

    def end_at_boundary(self, loader: Loader, now: float) -> None:
        """Of iter(), or of the next() that found the epoch over."""
        self._end(loader, now, "first_wait_seconds")
        self._iterator = None

    def end_with_batch(self, loader: Loader, now: float, iterator: "weakref.ref[object]", first: bool) -> None:
        if self.start is not None:
            self.longest_step_seconds = max(self.longest_step_seconds, now - self.mark)
            if first:
                loader.times.add("epochs", 1)
        self._end(loader, now, "first_wait_seconds" if first else "wait_seconds")
        loader.times.add("batches", 1)
        loader.batches += 1
        self._batches += 1
        self._iterator = iterator
        self.last_batch = now

    def end_with_error(self, loader: Loader, now: float) -> None:
        # Not counted as a wait: it may be the end of a hang, by Ctrl-C or a time limit.
        if now - self.mark < self.longest_step_seconds:
            self._end(loader, now, "wait_seconds")
        self.in_call = False

    def _end(self, loader: Loader, now: float, kind: str) -> None:
        if self.start is not None:
            loader.times.add(kind, now - self.mark)
        self.mark = now
        self.in_call = False
