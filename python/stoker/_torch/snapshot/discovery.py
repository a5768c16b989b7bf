"""Finds what a function could change, before it has run."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import inspect
import itertools
import types
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

import torch

from stoker._reach import attributes_of, is_a

T = TypeVar("T")

_MOST_OBJECTS = 50_000
_MOST_ITEMS = 4096  # Of one container. Beyond that, it holds samples.
_LIBRARIES = ("torch", "torchvision", "numpy", "PIL", "stoker", "builtins")
_PLAIN = (str, bytes, int, float, type(None))


def alive(*kinds: type[T]) -> list[T]:
    """Every object of these kinds in the process."""
    objects = gc.get_objects()
    found = {kind for kind in set(map(type, objects)) if issubclass(kind, kinds)}
    return [each for each in objects if type(each) in found]


def names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = (names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return tuple(dict.fromkeys(itertools.chain(code.co_names, *inner)))


def is_users(thing: type | types.FunctionType) -> bool:
    return str(thing.__module__).partition(".")[0] not in _LIBRARIES


def _around_function(function: types.FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # Not bound yet.
            yield name, cell.cell_contents
    if is_users(function):
        yield from ((name, function.__globals__.get(name)) for name in names_in(function.__code__))
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        yield from ((f"a default of {function.__name__}", each) for each in defaults)


def _around_object(thing: object, names: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    attributes = attributes_of(thing)
    for name in (*names, "__call__"):
        found = attributes[name] if name in attributes else inspect.getattr_static(type(thing), name, None)
        if name in attributes:
            yield name, found
        elif is_a(found, (types.FunctionType, property)):
            method = found.fget if is_a(found, property) else found
            if is_a(method, types.FunctionType) and is_users(method):
                yield name, types.MethodType(method, thing)


def named_by(function: object) -> Iterator[tuple[str, object]]:
    """What the function's code names, and that of the functions and methods that it names, each with its name."""
    queue: collections.deque[tuple[str, object, tuple[str, ...]]] = collections.deque([("step", function, ())])
    seen: dict[tuple[int, int, tuple[str, ...]], object] = {}  # It holds them, so that no id is used twice.
    while queue and len(seen) < _MOST_OBJECTS:
        name, thing, names = queue.popleft()
        key = (id(thing.__func__), id(thing.__self__), ()) if is_a(thing, types.MethodType) else (id(thing), 0, names)
        if key in seen or is_a(thing, (*_PLAIN, type, types.ModuleType)):
            continue
        seen[key] = thing
        yield name, thing
        around: Iterable[tuple[str, object]] = ()
        if is_a(thing, types.MethodType):
            code = getattr(inspect.unwrap(thing.__func__), "__code__", None)
            names, around = names_in(code) if code else (), [(name, thing.__func__), ("self", thing.__self__)]
        elif is_a(thing, types.FunctionType):
            names, around = names_in(thing.__code__), _around_function(thing)
        elif is_a(thing, functools.partial):
            code = getattr(thing.func, "__code__", None)
            names = names_in(code) if code else ()
            around = [(name, each) for each in (thing.func, *thing.args, *thing.keywords.values())]
        elif is_a(thing, list) or is_a(thing, tuple) or is_a(thing, dict):
            items: Collection[object] = dict.values(thing) if is_a(thing, dict) else thing
            around = [(name, each) for each in items] if len(items) <= _MOST_ITEMS else ()
        elif not is_a(thing, torch.Tensor):
            around = _around_object(thing, names)
        queue += [(label, each, names) for label, each in around]
