"""`stoker try`, inside the job: measures the loader at which the probe has stopped the script."""

from __future__ import annotations

import gc
import importlib
import time
import warnings
from collections.abc import Iterator
from typing import Callable, Protocol

from stoker._settings.applying import collect_start_up_garbage
from stoker._settings.arguments import FrameworkLoader
from stoker._tune.trying.meter import Meter
from stoker._tune.trying.ranks import Ranks
from stoker._tune.trying.search import Search


class Channel(Protocol):
    """The probe's way to the `stoker` program."""

    folder: str

    def send(self, kind: str, **more: object) -> None: ...


def measure(
    loader: FrameworkLoader,
    framework: str,
    begin: Callable[[FrameworkLoader], Iterator[object]],
    place: str,
    notes: list[dict[str, str]],
    seconds: float,
    channel: Channel,
) -> None:
    """`begin` is the framework's own `__iter__`. The process is ended afterwards, so nothing is put back."""
    warnings.simplefilter("ignore")
    subject = importlib.import_module(f"{__name__}.for_{framework}").Subject(loader, begin)
    collect_start_up_garbage()
    gc.freeze()  # So that collecting what each trial leaves is quick.
    ranks = Ranks(Meter(subject), channel.folder, subject.ranks_expected())
    try:
        if not ranks.leads:
            return ranks.follow()
        if ranks.count < ranks.expected:
            notes.append({"id": "ranks_missing", "value": str(ranks.count), "detail": str(ranks.expected)})
        Search(subject, ranks, place, notes, time.perf_counter() + seconds, channel.send).run()
    except (EOFError, ConnectionError):
        pass  # Another rank has died, which `stoker` sees and reports.
