"""What `stoker run --fix` does to a loader. The in-job probe calls this; a training script has no need to."""

from __future__ import annotations

import re
import warnings
from typing import Any

import torch
import torch.utils.data.dataloader

from stoker._probe.signals import raise_if_from_handler
from stoker._torch.dataloader import BaseLoader, DataLoader, adopt
from stoker._torch.plan import Plan, default_threads, has_default_collate, make_plan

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
        from stoker._fix_check import native_mismatch

        mismatch = native_mismatch(plan)
        if mismatch is not None:
            return _outcome(None, mismatch)
        adopt(loader, BaseLoader)
        loader._threads, loader._adapts_threads = plan.workers, threads is None
        return _outcome("native", plan.reason, plan.workers, same_draws=not plan.details)
    runs = _native_runs(loader)
    if not runs:
        return _outcome(None, plan.reason)
    from stoker._fix_check import run_matches

    if not all(run_matches(*run) for run in runs):
        return _outcome(None, "a test image came out differently from the script's own transform")
    adopt(loader, BaseLoader)
    loader._speeds_up_python = True
    loader._stays_stock = plan.reason
    return _outcome("compiled", f"{_names(runs)} now run natively inside the dataset's own code")
