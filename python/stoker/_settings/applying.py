"""Changes a loader's arguments, unless that would harm it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import sys
import weakref
from typing import Any, Literal, NamedTuple

from stoker._settings import harms
from stoker._settings.arguments import Arguments, Loader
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
    marks: list[tuple[str, Any]] | None = None  # Of the dataset, as the persistent workers have it.
    lapse: Refusal | None = None  # Why persistence has been given up.
    epochs: int = 0


_records: weakref.WeakKeyDictionary[Any, _Record] = weakref.WeakKeyDictionary()
# So that a loader which is made anew for each epoch does not start its search anew.
_latest_auto: dict[tuple[int, str], AutoWorkers] = {}
_MOST_REMEMBERED = 16
_MOST_LEFT_BEHIND = 2


def _view(loader: Any) -> Loader:
    loader = getattr(loader, "base_dataloader", loader)  # Accelerate's wrapper.
    if isinstance(loader, getattr(sys.modules.get("torch.utils.data.dataloader"), "DataLoader", ())):
        from stoker._torch.settings import TorchLoader

        return TorchLoader(loader)
    if any(base.__name__ == "DataLoader" and base.__module__.startswith("paddle.") for base in type(loader).__mro__):
        from stoker._paddle.settings import PaddleLoader

        return PaddleLoader(loader)
    raise TypeError(f"expected PyTorch's or PaddlePaddle's DataLoader, but got {type(loader).__name__}")


def _judge(judge: harms.Judge, settings: Settings, lapse: Refusal | None) -> tuple[Arguments, list[Outcome]]:
    wanted, outcomes = judge.own, []
    if settings.workers is not None:
        refusal = judge.of_workers(settings.workers)
        outcomes.append(Outcome("--workers", refusal, str(settings.workers), judge.own.processes))
        if refusal is None:
            wanted = wanted._replace(workers=settings.workers, persistent=wanted.persistent and settings.workers != 0)
    if settings.persistent_workers:
        refusal = None if wanted.persistent else lapse or judge.of_persistence(wanted.workers)
        outcomes.append(Outcome("--persistent-workers", refusal))
        wanted = wanted._replace(persistent=refusal is None)
    if settings.pin_memory:
        refusal = judge.of_pinning()
        outcomes.append(Outcome("--pin-memory", refusal))
        wanted = wanted._replace(pinned=wanted.pinned or refusal is None)
    return wanted, outcomes


def _lapse(view: Loader, record: _Record, judge: harms.Judge) -> Refusal | None:
    """The harm of persistent workers that shows only as the job goes on."""
    if record.marks is not None:
        return Refusal("overlapping") if view.is_being_iterated() else judge.change_since(record.marks)
    # Hugging Face's Trainer makes a loader for each evaluation, and Accelerate keeps them all.
    left_behind = [
        loader
        for loader, other in list(_records.items())
        if other.marks is not None and other.epochs == 1 and not getattr(loader._iterator, "_shutdown", True)
        if type(loader.dataset) is type(view.dataset) and _length(loader.dataset) == _length(view.dataset)
    ]
    return Refusal("remade") if len(left_behind) >= _MOST_LEFT_BEHIND else None


def _length(dataset: Any) -> int | None:
    with contextlib.suppress(TypeError, NotImplementedError, RuntimeError):
        return len(dataset)
    return None


def harm(loader: Any, settings: Settings) -> Refusal | None:
    """Why one of the settings would be refused for this loader, or None. It changes nothing, and loads no sample."""
    view = _view(loader)
    record = _records.get(view.loader)
    _, outcomes = _judge(harms.Judge(view, view.read() if record is None else record.own), settings, None)
    return next((outcome.refusal for outcome in outcomes if outcome.refusal is not None), None)


def apply(loader: Any, settings: Settings) -> list[Outcome]:
    """Changes the loader in place, from its next `iter()` on. `Settings()` gives it its own arguments back.

    It is meant to be called before every epoch, since a dataset may have opened a file, or changed, in between.
    """
    view = _view(loader)
    if view.loader not in _records:
        own = view.read()
        _records[view.loader] = _Record(own, own)
    record = _records[view.loader]
    judge = harms.Judge(view, record.own)
    if settings.persistent_workers and record.lapse is None:
        record.lapse = _lapse(view, record, judge)
    record.epochs += 1
    wanted, outcomes = _judge(judge, settings, record.lapse)
    record.marks = judge.marks() if wanted.persistent and not record.own.persistent else None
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


def auto_workers_of(loader: Any) -> AutoWorkers | None:
    """What counts this loader's workers, if `apply` has set them to "auto"."""
    record = _records.get(loader) if _records else None
    return None if record is None else record.auto
