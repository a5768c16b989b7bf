"""One call of a Compose. While an array's transforms are only recorded, identified code sees a blank in its place."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from stoker._fetch import trust
from stoker._fetch.scope import Scope
from stoker._libraries.albumentations import rules
from stoker._libraries.albumentations.chain import Chain, can_record
from stoker._libraries.albumentations.known_code import find
from stoker._libraries.opencv.build import DeclinedError

if TYPE_CHECKING:
    from albumentations import BasicTransform, Compose

_BASIC: type[BasicTransform] = find("BasicTransform")
_RULES = {find(name): rule for name, rule in rules.RULES.items()}
# They move no pixel, so there is nothing to gain.
_UNCOUNTED = ("ToTensorV2", "NoOp")


@functools.cache
def _methods_of(kind: type) -> frozenset[str]:
    return frozenset(name for base in kind.__mro__ for name, value in vars(base).items() if hasattr(value, "__get__"))


def has_own_methods(thing: object) -> bool:
    """Whether the script has given this one object a method of its own."""
    kind: type = type(thing)
    return not vars(thing).keys().isdisjoint(_methods_of(kind))


def _decides_as_usual(transform: BasicTransform) -> bool:
    kind = type(transform)
    if not issubclass(kind, _BASIC) or kind.__call__ is not _BASIC.__call__:
        return False
    is_inherited = kind.should_apply is _BASIC.should_apply and "should_apply" not in vars(transform)
    return is_inherited and not transform.replay_mode


class Call:
    def __init__(self, data: dict[str, Any], scope: Scope) -> None:
        self._data, self._scope = data, scope
        self._chains: dict[str, Chain] = {}

    def run(self, compose: Compose) -> object:
        compose.preprocess(self._data)
        for transform in compose.transforms:
            self._apply(transform)
            if self._chains and not compose.check_each_transform and "applied_transforms" not in self._data:
                continue
            compose._track_transform_params(transform, self._data)
            self._data = compose.check_data_post_transform(self._data)
        self._make_all()
        return compose.postprocess(self._data)

    def _make(self, key: str) -> None:
        if key in self._chains:
            self._data[key] = self._chains.pop(key).make(self._scope)

    def _make_all(self) -> None:
        for key in list(self._chains):
            self._make(key)

    def _apply(self, transform: BasicTransform) -> None:
        if not _decides_as_usual(transform) or type(self._data) is not dict or "force_apply" in self._data:
            self._make_all()
            self._data = transform(**self._data)
            return
        self._data = self._data.copy()  # The script's own transform may have kept the dict that it returned.
        transform.params = {}
        if not transform.should_apply():
            return
        name = type(transform).__name__
        reason = self._objection(transform, f"A.{name}")
        if reason is None:
            self._record(transform, f"A.{name}")
            return
        if name not in _UNCOUNTED:
            self._scope.counts.fell_back(f"A.{name}", reason)
        self._make_all()
        self._data = transform(force_apply=True, **self._data)

    def _objection(self, transform: BasicTransform, kind: str) -> str | None:
        if type(transform) not in _RULES:
            return "it is not recorded, so it gets a real array"
        if has_own_methods(transform) or transform.deterministic or "image" not in self._data:
            return "it was changed, is being replayed, or is given no image"
        return "it reads the image's pixels" if rules.draws_from_pixels(transform) else trust.objection(kind)

    def _record(self, transform: BasicTransform, kind: str) -> None:
        data = self._data
        params = transform.update_transform_params(params=transform.get_params(), data=data)
        params.update(transform.get_params_dependent_on_data(params=params, data=data))
        transform.params = params
        for key in [key for key in data if key in transform._key2func]:
            if not self._extend(key, transform, kind, params):
                self._make(key)
                data.update(transform.apply_with_params(params, **{key: data[key]}))

    def _extend(self, key: str, transform: BasicTransform, kind: str, params: rules.Params) -> bool:
        function = transform._key2func[key]
        is_mask = function != transform.apply
        if is_mask and function != getattr(transform, "apply_to_mask", None):
            return False
        if key not in self._chains and not can_record(self._data[key]):
            return False
        chain = self._chains.get(key) or Chain(self._data[key])
        before = chain.height, chain.width, chain.is_costly, len(chain.ops)
        try:
            _RULES[type(transform)](chain, transform, params, is_mask)
        except DeclinedError as declined:
            self._scope.counts.fell_back(kind, str(declined))
            chain.height, chain.width, chain.is_costly, count = before
            del chain.ops[count:]
            return False
        chain.calls.append((kind, function, params))
        if key not in self._chains or (chain.height, chain.width) != before[:2]:
            self._chains[key], self._data[key] = chain, chain.blank()
        if chain.floats is not None:
            self._make(key)
        return True
