"""What `stoker run --fix` does to a loader. The in-job probe calls this; a training script has no need to."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import torch
import torch.utils.data.dataloader

from stoker._datasets.parts import Part
from stoker._loader.dataloader import BaseLoader, DataLoader, adopt
from stoker._loader.plan import Plan, default_threads, has_default_collate, make_plan
from stoker._probe.signals import raise_if_from_handler

_SAMPLES_CHECKED = 4
# Most worker_init_fns only seed generators. One that uses such a name changes what the workers load.
_WORKER_SETUP = re.compile(r"^dataset$|Image|IMAGE|^PIL|transform|^register_")


def _obstacle(loader: Any) -> str | None:
    if isinstance(loader, DataLoader):
        return "it is Stoker's loader already"
    if type(loader) not in (torch.utils.data.dataloader.DataLoader, BaseLoader):
        return f"{type(loader).__name__} is a subclass of DataLoader, and may rely on its private parts"
    return None


def _names_used(function: Any) -> set[str]:
    function = getattr(function, "func", function)
    code = getattr(function, "__code__", None) or getattr(getattr(function, "__call__", None), "__code__", None)  # noqa: B004
    return set(getattr(code, "co_names", ()))


def _plan(loader: Any, threads: int | None) -> Plan:
    """The loader's plan, unless the script's own code needs the worker processes that it asked for."""
    plan = make_plan(loader, loader.num_workers, threads or default_threads())
    if not plan.native or loader.num_workers == 0:
        return plan
    # On the training thread it could take longer than all the loading did. timm's only copies bytes.
    if not has_default_collate(loader) and getattr(loader.collate_fn, "__name__", "") != "fast_collate":
        return Plan(False, "its collate_fn stays in the workers", loader.num_workers)
    if any(_WORKER_SETUP.search(name) for name in _names_used(loader.worker_init_fn)):
        return Plan(False, "its worker_init_fn sets up the dataset or Pillow", loader.num_workers)
    return plan


def _native_runs(loader: Any) -> list[Any]:
    try:
        from stoker._speedups import native_runs
    except ImportError:
        return []
    return native_runs(loader.dataset)


def _names(runs: list[Any]) -> str:
    return ", ".join(dict.fromkeys(name for recipe, _ in runs for name in recipe.names))


def would_help(loader: Any) -> tuple[bool, str]:
    """Whether `apply` would make the loader much faster, and why. It changes nothing."""
    try:
        obstacle = _obstacle(loader)
        if obstacle is not None:
            return False, obstacle
        plan = _plan(loader, None)
        if plan.native:
            return True, plan.reason
        runs = _native_runs(loader)
        return (True, f"{_names(runs)} would run natively") if runs else (False, plan.reason)
    except Exception as error:
        raise_if_from_handler(error)
        return False, f"the loader could not be examined ({type(error).__name__}: {error})"


def apply(loader: Any, threads: int | None = None) -> dict[str, Any]:
    """Makes a stock loader Stoker's, in place, if a few samples show that it gives the same tensors. Never raises."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _apply(loader, threads)
    except Exception as error:
        raise_if_from_handler(error)
        return _outcome(None, f"the loader could not be checked ({type(error).__name__}: {error})")


def _outcome(mode: str | None, reason: str, threads: int | None = None, same_draws: bool = True) -> dict[str, Any]:
    return {"applied": mode is not None, "mode": mode, "threads": threads, "same_draws": same_draws, "reason": reason}


def _apply(loader: Any, threads: int | None) -> dict[str, Any]:
    obstacle = _obstacle(loader)
    if obstacle is not None:
        return _outcome(None, obstacle)
    plan = _plan(loader, threads)
    if plan.native:
        mismatch = _native_mismatch(plan)
        if mismatch is not None:
            return _outcome(None, mismatch)
        adopt(loader, BaseLoader)
        loader._threads, loader._adapts_threads = plan.workers, threads is None
        return _outcome("native", plan.reason, plan.workers, same_draws=not plan.details)
    runs = _native_runs(loader)
    if not runs:
        return _outcome(None, plan.reason)
    if not all(_run_matches(*run) for run in runs):
        return _outcome(None, "a test image came out differently from the script's own transform")
    adopt(loader, BaseLoader)
    loader._speeds_up_python = True
    loader._stays_stock = plan.reason
    return _outcome("compiled", f"{_names(runs)} now run natively inside the dataset's own code")


def _run_matches(recipe: Any, steps: list[Any]) -> bool:
    """Tried on an image of our own, since calling a hand-written dataset once more could change what it does."""
    import stoker._core as core
    from stoker import _generators, _pillow
    from stoker._compile import run_recipe
    from stoker._deferred import open_image

    file = _pillow.sample_jpeg(517, 389)
    for seed in range(_SAMPLES_CHECKED):
        try:
            with _generators.reseeded(seed):
                ours = run_recipe(recipe, open_image(file))
        except core.Declined:
            continue
        with _generators.reseeded(seed):
            theirs = functools.reduce(lambda image, step: step(image), steps, open_image(file))
        if not _same(ours, theirs):
            return False
    return True


def _same(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, torch.Tensor):
        return (ours.mode, ours.size, ours.tobytes()) == (theirs.mode, theirs.size, theirs.tobytes())
    return bool(isinstance(theirs, torch.Tensor) and ours.dtype == theirs.dtype and torch.equal(ours, theirs))


def _native_mismatch(plan: Plan) -> str | None:
    """Runs a few samples of each dataset through the user's own pipeline and the engine, at equal parameters."""
    from stoker import _generators
    from stoker._compile import run_recipe
    from stoker._deferred import open_image

    for leaf in getattr(plan.source, "leaves", ()):
        count = len(leaf.dataset)
        rows = sorted({count * part // _SAMPLES_CHECKED for part in range(_SAMPLES_CHECKED) if count})
        for seed, row in enumerate(rows):
            try:
                with _generators.reseeded(seed):
                    theirs = leaf.dataset[row][0]
                (item,), _ = leaf.look_up([row])
                file = item.read() if isinstance(item, Part) else item
                image = open_image(file) if leaf.images is None else leaf.images[item]
            except Exception as error:
                raise_if_from_handler(error)
                continue  # A bad file raises in its own turn, as it would have.
            with _generators.reseeded(seed):
                ours = run_recipe(leaf.recipe, image)
            if not _same(ours, theirs):
                return f"sample {row} came out differently from the script's own pipeline"
    return None
