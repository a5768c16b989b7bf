"""Whether a library's code is still its own.

Each function is compared with the code object that its module's file compiles to. A patch cannot pass for one, whatever
name it takes. The answer holds for as long as every name that was looked at is bound as it was, which is asked again in
each fetch.
"""

from __future__ import annotations

import builtins
import functools
import gc
import inspect
import os
import sys
import types
from collections.abc import Collection, Mapping

import stoker._engine._core as core
from stoker._fetch import patches

_LIBRARIES = (
    *("PIL", "numpy", "torch", "torchvision", "timm", "albumentations", "albucore", "paddle"),
    *("typing_extensions", "stoker", "_stoker_probe"),
)
# Their functions are written in C, or bound to a hidden generator.
_NAMESPACES = ("builtins", "torch", "random", "numpy.random", "cv2")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class _ForeignError(Exception):
    """Its message is the name that is bound to other code."""


@functools.cache
def _module_code(name: str) -> types.CodeType | None:
    get_code = getattr(getattr(sys.modules[name].__spec__, "loader", None), "get_code", None)
    return None if get_code is None else get_code(name)


@functools.cache
def _is_trusted_module(name: str | None) -> bool:
    if name is None or name.partition(".")[0] in ("unittest", "__main__"):
        return False
    if name.partition(".")[0] in _LIBRARIES or name.startswith("_cython_"):
        return True
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name in sys.builtin_module_names or (file.startswith(_STANDARD_LIBRARY) and "-packages" not in file)


def _layers(value: object) -> list[object]:
    """A value, and what each decorator on it holds."""
    layers = [patches.original_of(value)]
    while len(layers) < 16:
        outer = layers[-1]
        inner: object
        if isinstance(outer, (staticmethod, classmethod, types.MethodType)):
            inner = outer.__func__
        elif isinstance(outer, (functools.partial, functools.partialmethod, functools.cached_property)):
            inner = outer.func
        else:
            inner = outer.fget if isinstance(outer, property) else getattr(outer, "__dict__", {}).get("__wrapped__")
        if inner is None:
            break
        layers.append(inner)
    return layers


def _home(value: object) -> str | None:
    if isinstance(value, types.FunctionType):
        return value.__globals__.get("__name__")  # `functools.wraps` copies `__module__`, but not this.
    if isinstance(value, types.ModuleType):
        return value.__name__
    return value.__module__ if isinstance(value, type) else type(value).__module__


def _is_code(value: object) -> bool:
    return callable(value) or hasattr(type(value), "__get__") or isinstance(value, types.ModuleType)


_libraries: list[Library] = []


def look_at_all() -> None:
    """Each fetch looks again, but then only has to see that nothing has changed."""
    for library in _libraries:
        library.objection()


class Library:
    """Some modules of a library. For each, the names that matter, or None for all but those in `ignored`.

    A name is a function's, a class's, or `Class.method`. A module that is not imported cannot have been patched.
    """

    def __init__(self, modules: Mapping[str, Collection[str] | None], ignored: Collection[str] = ()) -> None:
        self._modules, self._ignored = modules, ignored
        _libraries.append(self)
        self._seen: tuple[core.Watch, str | None] | None = None

    def objection(self) -> str | None:
        """What is not the library's own now, if anything is not. Call it inside a fetch."""
        if self._seen is None or not self._seen[0].is_unchanged():
            watch, objection = core.Watch(), None
            try:
                for name in self._modules:
                    watch.entry(sys.modules, name)
                    if name in sys.modules:
                        self._check_module(name, watch)
            except _ForeignError as error:
                objection = f"{error} is not the library's own code"
            self._seen = watch, objection
        return self._seen[1]

    def _check_module(self, name: str, watch: core.Watch) -> None:
        module, wanted = sys.modules[name], self._modules[name]
        if wanted is not None and name in _NAMESPACES:
            for key in wanted:
                _check(vars(module), key, None, f"{name}.{key}", watch)
            return
        code = _module_code(name)
        if code is None:
            raise _ForeignError(name)
        defined = _definitions(code)
        for key in code.co_names if wanted is None else wanted:
            owner, _, method = key.rpartition(".")
            if key in self._ignored or (wanted is None and owner):
                continue
            value = vars(module).get(key)
            if isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] in code.co_names:
                watch.entry(vars(module), key)  # Another package, which it imports.
            elif not owner:
                _check(vars(module), key, defined.get(key), f"{name}.{key}", watch, self._ignored)
            elif owner in defined:
                watch.entry(vars(module), owner)
                own = _definitions(defined[owner][-1]).get(method)
                _check(_namespace(getattr(module, owner)), method, own, f"{name}.{key}", watch)


def _namespace(kind: type) -> dict[str, object]:
    # The dict itself, which a class shows only by proxy.
    namespace: dict[str, object] = gc.get_referents(vars(kind))[0]
    return namespace


def _definitions(body: types.CodeType) -> dict[str, list[types.CodeType]]:
    found: dict[str, list[types.CodeType]] = {}
    for constant in body.co_consts:
        if isinstance(constant, types.CodeType):
            found.setdefault(constant.co_name, []).append(constant)
    return found


def _check(
    namespace: dict[str, object],
    key: str,
    own: list[types.CodeType] | None,
    name: str,
    watch: core.Watch,
    ignored: Collection[str] = (),
) -> None:
    """`own` is the code that the library's file has under that name; None if the name is imported or assigned."""
    value = namespace.get(key)
    if own is None and not _is_code(value) and key not in vars(builtins):
        return
    watch.entry(namespace, key)
    if key not in namespace or patches.original_of(value) is patches.ABSENT:
        return
    layers = _layers(value)
    if not all(_is_trusted_module(_home(layer)) for layer in layers):
        raise _ForeignError(name)
    innermost = layers[-1]
    if own is None:
        is_checked = name.startswith(("torch.", "random.", "cv2."))
        if is_checked and isinstance(innermost, types.BuiltinFunctionType) and innermost.__name__ != key:
            raise _ForeignError(name)
        return
    if isinstance(innermost, type) and innermost.__name__ == key:
        _check_class(innermost, own[-1], name, watch, ignored)
    elif isinstance(innermost, types.FunctionType) and innermost.__code__ in own:
        watch.attribute(innermost, "__code__")
    elif own[-1].co_flags & inspect.CO_OPTIMIZED or key != getattr(innermost, "__name__", key):
        raise _ForeignError(name)


def _check_class(kind: type, body: types.CodeType, name: str, watch: core.Watch, ignored: Collection[str]) -> None:
    namespace, defined = _namespace(kind), _definitions(body)
    inherited = {key for base in kind.__mro__[1:] for key in vars(base)}
    for key in dict.fromkeys([*defined, *(key for key in namespace if key in inherited or key in body.co_names)]):
        if key not in ignored:
            _check(namespace, key, defined.get(key), f"{name}.{key}", watch)
    # An inherited method may yet be overridden.
    for base in kind.__mro__[1:]:
        if _home(base) != "builtins" and not _home(base).startswith("torch."):  # type: ignore[union-attr]
            for key, value in vars(base).items():
                if key not in namespace and isinstance(value, (types.FunctionType, staticmethod)):
                    watch.entry(namespace, key)
    watch.entry(namespace, "__call__")
