"""The patch through which albumentations' Compose is recorded."""

from __future__ import annotations

import functools
import importlib.metadata
import sys
from typing import TYPE_CHECKING, Callable

from stoker._fetch import patches
from stoker._fetch.scope import Scope, current
from stoker._libraries.albumentations import known_code

if TYPE_CHECKING:
    from albumentations import Compose

_LABEL = "A.Compose"
_COMPOSE = sys.modules["albumentations.core.composition"].Compose


def _objection(compose: Compose, scope: Scope) -> str | None:
    if not known_code.is_known_release():
        return "only the code of albumentations 2.0.8 is known"
    if reason := scope.objection_to(known_code.LIBRARY):
        return reason
    from stoker._libraries.albumentations.compose import has_own_methods

    return "it is a subclass, or was changed" if type(compose) is not _COMPOSE or has_own_methods(compose) else None


def _compose(original: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(original)
    def call(self: Compose, *arguments: object, **data: object) -> object:
        scope = current.scope
        if scope is None or arguments or type(data.get("force_apply", False)) is not bool:
            return original(self, *arguments, **data)
        if reason := _objection(self, scope):
            scope.counts.fell_back(_LABEL, reason)
            return original(self, **data)
        from stoker._libraries.albumentations.compose import Call

        is_forced = data.pop("force_apply", False)
        if self.save_applied_params and self.main_compose:
            data["applied_transforms"] = []
        return Call(data, scope).run(self) if is_forced or self.py_random.random() < self.p else data

    return call


def _is_the_other_project() -> bool:
    """AlbumentationsX has the same import name and another licence. Stoker leaves its code alone."""
    return not known_code.is_known_release() and any(importlib.metadata.distributions(name="albumentationsx"))


def prepare() -> None:
    pass


if not _is_the_other_project():
    patches.during_fetches(_COMPOSE, "__call__", _compose)
