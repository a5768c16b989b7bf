"""What a loader's code can get at, found by reading that code and running none of it.

An attribute is followed only if the code names it. So a `collate_fn` that is a method of the model does not count as
holding the model's weights.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import logging
import os
import re
import types
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Callable, TypeVar, overload

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

T = TypeVar("T")

PLAIN = (str, bytes, int, float, type(None))
CUDA = re.compile(r"cuda(:\d+)?")
_MOST_PARTS = 5000
_MOST_ITEMS = 32  # Of a longer container, so many are looked at.
_ENTRIES = frozenset(("__call__", "__getitem__", "__getitems__", "__iter__", "__next__", "__getattr__", "__enter__"))
_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")
_CORE_PACKAGES = ("torch", "paddle", "numpy", "PIL", "stoker")
_CONTAINERS = (list, tuple, dict, collections.deque)


@overload
def is_a(thing: object, kinds: type[T]) -> TypeGuard[T]: ...


@overload
def is_a(thing: object, kinds: tuple[type, ...]) -> bool: ...


def is_a(thing: object, kinds: type | tuple[type, ...]) -> bool:
    """Unlike `isinstance`, it wakes no lazy proxy."""
    return issubclass(type(thing), kinds)


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> frozenset[str]:
    """Strings count, since `getattr` takes them."""
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _names_in(constant)
        elif isinstance(constant, str) and len(constant) < 64:
            names.add("cuda" if CUDA.fullmatch(constant) else constant)
    return frozenset(names)


def _is_users_file(path: str) -> bool:
    return "-packages/" not in path and not path.startswith(_STANDARD_LIBRARY)


def _is_core(function: types.FunctionType) -> bool:
    path = function.__code__.co_filename
    is_standard = "-packages/" not in path and path.startswith(_STANDARD_LIBRARY)
    return is_standard or str(function.__globals__.get("__name__")).partition(".")[0] in _CORE_PACKAGES


def _functions_of(member: object) -> list[types.FunctionType]:
    if is_a(member, staticmethod) or is_a(member, classmethod):
        member = member.__func__
    elif is_a(member, property):
        member = member.fget
    elif is_a(member, functools.cached_property):
        member = member.func
    elif is_a(member, functools._lru_cache_wrapper):
        member = member.__wrapped__
    return [member] if is_a(member, types.FunctionType) else []


def attributes_of(thing: object) -> dict[str, object]:
    """Its own `__dict__`, read without running any of its code."""
    with contextlib.suppress(AttributeError, TypeError):
        attributes = object.__getattribute__(thing, "__dict__")
        if type(attributes) is dict:
            return attributes
    return {}


def _attributes_to_follow(thing: object) -> dict[str, object]:
    attributes = attributes_of(thing)
    # Hugging Face's collators hold the model only to ask it how labels are shifted.
    is_collator = str(type(thing).__module__).startswith("transformers.data")
    return {name: each for name, each in attributes.items() if name != "model"} if is_collator else attributes


def _items_of(path: str, container: object) -> Iterable[tuple[str, object]]:
    if is_a(container, dict):
        items = list(itertools.islice(dict.items(container), _MOST_ITEMS))
        is_record = dict.__len__(container) <= _MOST_ITEMS  # Other keys are data, which a report must not show.
        return [
            (f"{path}[{key!r}]" if is_record and type(key) is str and key.isidentifier() else f"{path}[...]", each)
            for key, each in items
        ]
    kind: Any = next(kind for kind in _CONTAINERS if is_a(container, kind))
    count = kind.__len__(container)
    places = range(0, count, -(-count // _MOST_ITEMS) or 1)
    return [(f"{path}[{place}]", kind.__getitem__(container, place)) for place in places]


class Reach:
    """`parts` has each object with the path to it, nearest first. Those that `stops_at` accepts are not entered."""

    def __init__(self, roots: Mapping[str, object], stops_at: Callable[[object], bool] = lambda _: False) -> None:
        self.parts: list[tuple[str, object]] = []
        self.names: set[str] = set()
        self.user_functions: list[tuple[str, frozenset[str]]] = []  # Each one's name, and the names in its code.
        self._queue = collections.deque((path, thing, _ENTRIES) for path, thing in roots.items())
        self._followed: dict[int, set[str]] = {}
        self._function_names: dict[types.FunctionType, frozenset[str]] = {}
        self._members: dict[type, dict[str, list[object]]] = {}
        while self._queue and len(self.parts) < _MOST_PARTS:
            path, thing, names = self._queue.popleft()
            is_new = id(thing) not in self._followed
            if is_new:
                self.parts.append((path, thing))
            if not is_a(thing, (*PLAIN, logging.Logger, logging.Handler)) and not stops_at(thing):
                self._followed.setdefault(id(thing), set())
                self._enter(path, thing, names, is_new)

    def _enter(self, path: str, thing: object, names: frozenset[str], is_new: bool) -> None:
        if is_a(thing, types.MethodType):
            inner = frozenset().union(*map(self._read, _functions_of(thing.__func__)))
            self._queue.append((f"{path}.__self__", thing.__self__, inner))
        elif is_a(thing, functools.partial):
            inner = _ENTRIES.union(*map(self._read, _functions_of(thing.func)))
            held = {"func": thing.func, "args": thing.args, "keywords": thing.keywords} if is_new else {}
            self._queue += [(f"{path}.{name}", each, inner) for name, each in held.items()]
        elif functions := _functions_of(thing):
            self._read(functions[0])
        elif not is_a(thing, types.ModuleType):
            if is_new and is_a(thing, _CONTAINERS):
                self._queue += [(label, each, names | _ENTRIES) for label, each in _items_of(path, thing)]
            if type(thing) not in _CONTAINERS:
                self._enter_object(path, thing, names)

    def _members_of(self, kind: type) -> dict[str, list[object]]:
        """With those that are overridden, which `super()` reaches."""
        if kind not in self._members:
            members = self._members[kind] = {}
            for base in kind.__mro__[:-1]:
                for name, member in vars(base).items():
                    members.setdefault(name, []).append(member)
        return self._members[kind]

    def _enter_object(self, path: str, thing: object, names: frozenset[str]) -> None:
        is_class = is_a(thing, type)
        members = self._members_of(thing if is_a(thing, type) else type(thing))
        attributes = {} if is_class else _attributes_to_follow(thing)
        followed, held = self._followed[id(thing)], {}
        known = attributes.keys() | members.keys()
        while pending := (known & (names | {"__init__"} if is_class else names - {"__init__"})) - followed:
            followed |= pending
            for name in sorted(pending):
                if name in attributes:
                    held[name] = attributes[name]
                    continue
                for member in members[name]:
                    if functions := _functions_of(member):
                        names |= self._read(functions[0])
                    elif is_a(member, types.MemberDescriptorType) and not is_class:
                        with contextlib.suppress(AttributeError):  # An empty slot.
                            held.setdefault(name, member.__get__(thing))
                    elif not hasattr(type(member), "__get__"):
                        held.setdefault(name, member)
        names |= _ENTRIES
        self._queue += [
            (f"{path}.{name}", each, names)
            for name, each in held.items()
            if name == "__wrapped__" or not name.startswith("__")
        ]

    def _read(self, function: types.FunctionType) -> frozenset[str]:
        """The names in the function and in those that it calls. What else they refer to is queued."""
        if function in self._function_names:
            return self._function_names[function]
        names: frozenset[str] = frozenset()
        held: list[tuple[str, object]] = []
        unread, read = [function], {function}
        while unread:
            each = unread.pop()
            own = _names_in(each.__code__)
            names |= own
            is_users = _is_users_file(each.__code__.co_filename)
            if is_users:
                self.user_functions.append((each.__qualname__, own))
            for name, thing in self._around(each, own, is_users):
                called = _functions_of(thing)
                if not called and is_users:
                    held.append((name, thing))
                elif called and called[0] in self._function_names:
                    names |= self._function_names[called[0]]
                elif called and called[0] not in read:
                    read.add(called[0])
                    unread.append(called[0])
        self._function_names[function] = names
        self.names |= names
        self._queue += [(name, thing, names | _ENTRIES) for name, thing in held]
        return names

    @staticmethod
    def _around(function: types.FunctionType, names: frozenset[str], is_users: bool) -> Iterable[tuple[str, object]]:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # Not bound yet.
                if name != "__class__":
                    yield name, cell.cell_contents
        if _is_core(function):
            return
        yield from ((f"a default of {function.__name__}", each) for each in function.__defaults__ or ())
        for name in sorted(names & function.__globals__.keys()):
            thing = function.__globals__[name]
            if is_a(thing, types.ModuleType):
                inside = vars(thing)
                is_own = is_users and _is_users_file(inside.get("__file__") or "<frozen")
                for inner in sorted(names & inside.keys()):
                    if is_own or _functions_of(inside[inner]):
                        yield f"{name}.{inner}", inside[inner]
            elif not is_a(thing, type) or str(thing.__module__).partition(".")[0] not in _CORE_PACKAGES:
                yield name, thing
