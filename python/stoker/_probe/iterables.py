"""Looks for signs that an iterable dataset shares its samples out among a loader's workers."""

from typing import Any

_MAX_DEPTH = 8
# webdataset's own code asks about the workers whether or not it splits among them.
_SPLITTING_STAGES = ("split_by_worker", "ResampledShard")


def _asks_about_workers(function: Any) -> bool:
    function = getattr(function, "func", function)  # A partial.
    return "get_worker_info" in getattr(getattr(function, "__code__", None), "co_names", ())


def _shares(dataset: Any, iterable_class: type, depth: int) -> bool:
    attributes = getattr(dataset, "__dict__", {})
    if any(base.__module__ == "webdataset.pipeline" for base in type(dataset).__mro__):
        names = [getattr(stage, "__name__", type(stage).__name__) for stage in attributes.get("pipeline", ())]
        return any(name.startswith(_SPLITTING_STAGES) for name in names)
    if any(_asks_about_workers(member) for base in type(dataset).__mro__ for member in vars(base).values()):
        return True
    inner = [each for each in attributes.values() if issubclass(type(each), iterable_class)]
    return bool(inner) and depth < _MAX_DEPTH and all(_shares(each, iterable_class, depth + 1) for each in inner)


def may_repeat(loader: Any, iterable_class: type) -> bool:
    """Whether nothing shows that more workers would be safe for this loader of an iterable."""
    return not (_asks_about_workers(loader.worker_init_fn) or _shares(loader.dataset, iterable_class, 0))
