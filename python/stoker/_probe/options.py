"""The options of `stoker run --fix` that change a loader's arguments, or exempt it."""

import functools
import importlib.util
import sys
from typing import Any


@functools.lru_cache(maxsize=None)  # noqa: UP033
def has_stoker() -> bool:
    """Whether --fix could work in this Python. Whether it would help goes by the calls that are seen."""
    spec = importlib.util.find_spec("stoker") if "stoker" not in sys.modules else sys.modules["stoker"].__spec__
    return spec is not None and spec.origin is not None


def _facts_of(outcome: Any) -> "dict[str, object]":
    facts = {"option": outcome.option, "value": outcome.value, "workers_before": outcome.workers_before}
    refusal = outcome.refusal
    if refusal is not None:
        facts.update(refusal=refusal.reason, english=refusal.text("en"), chinese=refusal.text("zh"))
    return facts


class Options:
    def __init__(self, variables: "dict[str, str]") -> None:
        workers = variables.get("STOKER_FIX_WORKERS") or None
        self._workers: Any = workers if workers in (None, "auto") else int(workers or 0)
        self._persistent = bool(variables.get("STOKER_FIX_PERSISTENT_WORKERS"))
        self._pinned = bool(variables.get("STOKER_FIX_PIN_MEMORY"))
        self._exemptions = variables.get("STOKER_FIX_EXEMPT", "").split()
        self.changes_arguments = workers is not None or self._persistent or self._pinned

    def exemptions_of(self, loader: Any) -> "list[str]":
        """They go by the dataset, which is all that stays the same when a trainer makes the loader again."""
        found = []
        for exemption in self._exemptions:
            name, _, length = exemption.partition(":")
            if name == type(loader.dataset).__name__:
                try:
                    if not length or len(loader.dataset) == int(length):
                        found.append(exemption)
                except (TypeError, NotImplementedError, RuntimeError):  # It has no length.
                    pass
        return found

    def apply(self, loader: Any) -> "dict[str, object]":
        """Returns the facts for the report."""
        if not self.changes_arguments:
            return {}
        from stoker._settings import applying

        settings = applying.Settings(self._workers, self._persistent, self._pinned)
        return {"settings": [_facts_of(outcome) for outcome in applying.apply(loader, settings)]}
