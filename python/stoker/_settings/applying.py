"""Changes a loader's arguments, unless that would harm it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import importlib
import sys
import weakref
from collections.abc import Sized
from typing import Literal, NamedTuple

from stoker._settings import harms
from stoker._settings.arguments import Arguments, FrameworkLoader, Loader
from stoker._settings.refusals import Refusal
from stoker._workers.auto import AutoWorkers


class Settings(NamedTuple):
    """What the user asked for. None and False leave the loader's own."""

    workers: int | Literal["auto"] | None = None
    persistent_workers: bool = False
    pin_memory: bool = False


class Outcome(NamedTuple):
    option: str
    refusal: Refusal | None
    value: str = ""
    workers_before: int | None = None


@dataclasses.dataclass
class _Record:
    """It is kept apart from the loader, which a script may copy or pickle."""

    own: Arguments
    current: Arguments
    auto: AutoWorkers | None = None
    marks: list[tuple[str, object]] | None = None  # Of the dataset, as the persistent workers have it.
    lapse: Refusal | None = None  # Why persistence has been given up.
    epochs: int = 0


_records: weakref.WeakKeyDictionary[FrameworkLoader, _Record] = weakref.WeakKeyDictionary()
# So that a loader which is made anew for each epoch does not start its search anew.
_latest_auto: dict[tuple[int, str], AutoWorkers] = {}
_MOST_REMEMBERED = 16
_MOST_LEFT_BEHIND = 2


def _view(loader: object) -> Loader:
    """Each framework's view is found by name, since it builds on this package and imports its framework."""
    loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper.
    if isinstance(loader, getattr(sys.modules.get("torch.utils.data.dataloader"), "DataLoader", ())):
        view: Loader = importlib.import_module("stoker._torch.settings").TorchLoader(loader)
    elif any(base.__name__ == "DataLoader" and base.__module__.startswith("paddle.") for base in type(loader).__mro__):
        view = importlib.import_module("stoker._paddle.settings").PaddleLoader(loader)
    else:
        raise TypeError(f"expected PyTorch's or PaddlePaddle's DataLoader, but got {type(loader).__name__}")
    return view


def _check(checks: harms.Checks, settings: Settings, lapse: Refusal | None) -> tuple[Arguments, list[Outcome]]:
    wanted, outcomes = checks.own, []
    if settings.workers is not None:
        refusal = checks.of_workers(settings.workers)
        outcomes.append(Outcome("--workers", refusal, str(settings.workers), checks.own.processes))
        if refusal is None:
            wanted = wanted._replace(workers=settings.workers, persistent=wanted.persistent and settings.workers != 0)
    if settings.persistent_workers:
        refusal = None if wanted.persistent else lapse or checks.of_persistence(wanted.workers)
        outcomes.append(Outcome("--persistent-workers", refusal))
        wanted = wanted._replace(persistent=refusal is None)
    if settings.pin_memory:
        refusal = checks.of_pinning()
        outcomes.append(Outcome("--pin-memory", refusal))
        wanted = wanted._replace(pinned=wanted.pinned or refusal is None)
    return wanted, outcomes


def _lapse(view: Loader, record: _Record, checks: harms.Checks) -> Refusal | None:
    """The harm of persistent workers that shows only as the job goes on."""
    if record.marks is not None:
        return Refusal("overlapping") if view.is_being_iterated() else checks.change_since(record.marks)
    # Hugging Face's Trainer makes a loader for each evaluation, and Accelerate keeps them all.
    left_behind = [
        loader
        for loader, other in list(_records.items())
        if other.marks is not None
        and other.epochs == 1
        and not getattr(vars(loader).get("_iterator"), "_shutdown", True)
        if type(loader.dataset) is type(view.dataset) and _length(loader.dataset) == _length(view.dataset)
    ]
    return Refusal("remade") if len(left_behind) >= _MOST_LEFT_BEHIND else None


def _length(dataset: object) -> int | None:
    with contextlib.suppress(TypeError, NotImplementedError, RuntimeError):
        return len(dataset) if isinstance(dataset, Sized) else None
    return None


def harm(loader: object, settings: Settings) -> Refusal | None:
    """Why one of the settings would be refused for this loader, or None. It changes nothing, and loads no sample."""
    view = _view(loader)
    record = _records.get(view.loader)
    _, outcomes = _check(harms.Checks(view, view.read() if record is None else record.own), settings, None)
    return next((outcome.refusal for outcome in outcomes if outcome.refusal is not None), None)


def apply(loader: object, settings: Settings) -> list[Outcome]:
    """Changes the loader in place, from its next `iter()` on. `Settings()` gives it its own arguments back.

    It is meant to be called before every epoch, since a dataset may have opened a file, or changed, in between.
    """
    view = _view(loader)
    if view.loader not in _records:
        own = view.read()
        _records[view.loader] = _Record(own, own)
    record = _records[view.loader]
    checks = harms.Checks(view, record.own)
    if settings.persistent_workers and record.lapse is None:
        record.lapse = _lapse(view, record, checks)
    record.epochs += 1
    wanted, outcomes = _check(checks, settings, record.lapse)
    record.marks = checks.marks() if wanted.persistent and not record.own.persistent else None
    if wanted != record.current:
        record.auto = _new_auto(view) if wanted.workers == "auto" and not view.adapts_by_itself else None
        view.write(wanted, record.own)
        collect_start_up_garbage()
        record.current = wanted
    return outcomes


@functools.cache
def collect_start_up_garbage() -> None:
    """A full collection that is due when workers are forked runs in each of them, and copies the whole heap."""
    gc.collect()


def _new_auto(view: Loader) -> AutoWorkers:
    key = id(view.dataset), type(view.dataset).__name__
    earlier = _latest_auto.pop(key, None)
    auto = _latest_auto[key] = AutoWorkers(False, None if earlier is None else earlier.workers)
    if len(_latest_auto) > _MOST_REMEMBERED:
        del _latest_auto[next(iter(_latest_auto))]
    return auto


def auto_workers_of(loader: FrameworkLoader) -> AutoWorkers | None:
    """What counts this loader's workers, if `apply` has set them to "auto"."""
    record = _records.get(loader) if _records else None
    return None if record is None else record.auto
