"""What every contender is asked to do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

BATCH_SIZE = 64
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Yields the batches of images of one epoch.
Epoch = Callable[[], Iterable[Any]]


@dataclass
class Job:
    root: str
    recipe: str
    workers: int
    passes: int  # An epoch reads every file this many times, so that it is long enough to time.
    scratch: str

    def samples(self) -> list[tuple[str, int]]:
        folders = sorted(path for path in Path(self.root).iterdir() if path.is_dir())
        once = [(str(file), label) for label, folder in enumerate(folders) for file in sorted(folder.iterdir())]
        return once * self.passes
