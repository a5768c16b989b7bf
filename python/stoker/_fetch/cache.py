"""A process's hold on the cache of decoded images, which keeps it alive from one epoch's workers to the next."""

from __future__ import annotations

import contextlib

import stoker._engine._core as core
from stoker import _stderr


class Cache:
    """Those who give the same name and budget share the memory. `pixels` is None if there is none to be had."""

    def __init__(self, name: str, budget: int, in_worker: bool = False) -> None:
        self.name, self.budget = name, budget
        self.pixels: core.PixelCache | None = None
        self._failure, self._has_complained = "", False
        if in_worker:  # One that made a cache of its own would multiply the budget.
            with contextlib.suppress(RuntimeError):
                self.pixels = core.PixelCache.join(name, budget)
            return
        try:
            self.pixels = core.PixelCache(name, budget)
        except RuntimeError as error:
            self._failure = str(error)

    def __reduce__(self) -> tuple[type[Cache], tuple[str, int, bool]]:
        return Cache, (self.name, self.budget, True)

    def complain_on_stderr(self) -> None:
        """For `--cache`. A warning could be an error in a job that has not asked for one."""
        if complaint := self.take_complaint("--cache"):
            _stderr.write(f"stoker: {complaint}\n")

    def take_complaint(self, option: str) -> str | None:
        """Once, if it holds less than `option` asked for."""
        if self._has_complained or (self.pixels is not None and self.pixels.capacity_bytes >= self.budget):
            return None
        self._has_complained = True
        if self.pixels is None:
            return f"{option} is off, and every epoch will decode its images: {self._failure}"
        return (
            f"{option} is limited to {core.format_bytes(self.pixels.capacity_bytes)}, "
            f"not {core.format_bytes(self.budget)}, to fit the memory that this job has. "
            "Images beyond that are decoded in every epoch"
        )
