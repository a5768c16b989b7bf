"""Looks for signs that an iterable dataset shares its samples out among a loader's workers."""

import functools
import itertools
import types
from typing import Any

_MAX_DEPTH = 8
_MAX_PARTS = 16
# webdataset's own code asks about the workers whether or not it splits among them.
_SPLITTING_STAGES = ("split_by_worker", "ResampledShard")


def _asks_about_workers(function: Any, depth: int = 0) -> bool:
    """Itself, or through a partial, a decorator or a function of its own module."""
    if type(function) is functools.partial:
        function = function.func
    if type(function) is not types.FunctionType or depth > 2:
        return False
    names = function.__code__.co_names
    called = [vars(function).get("__wrapped__"), *map(function.__globals__.get, names)]
    return "get_worker_info" in names or any(_asks_about_workers(each, depth + 1) for each in called)


def _parts(value: Any) -> "list[Any]":
    if type(value) not in (list, tuple, dict):
        return [value]
    return list(itertools.islice(value.values() if type(value) is dict else value, _MAX_PARTS))


def _shares(dataset: Any, iterable_class: type, depth: int) -> bool:
    attributes = getattr(dataset, "__dict__", {})
    if any(base.__module__ == "webdataset.pipeline" for base in type(dataset).__mro__):
        names = [getattr(stage, "__name__", type(stage).__name__) for stage in attributes.get("pipeline", ())]
        return any(name.startswith(_SPLITTING_STAGES) for name in names)
    if hasattr(type(dataset), "apply_sharding"):  # A DataPipe's sharding_filter().
        return True
    if any(_asks_about_workers(member) for base in type(dataset).__mro__ for member in vars(base).values()):
        return True
    inner = [each for value in attributes.values() for each in _parts(value) if issubclass(type(each), iterable_class)]
    return bool(inner) and depth < _MAX_DEPTH and all(_shares(each, iterable_class, depth + 1) for each in inner)


def may_repeat(loader: Any, iterable_class: type) -> bool:
    """Whether nothing shows that more workers would be safe for this loader of an iterable."""
    return not (_asks_about_workers(loader.worker_init_fn) or _shares(loader.dataset, iterable_class, 0))
