"""The probe under `stoker try`: the places in a script that it never gets past.

Unlike the rest of the probe, a fault here ends the job, since the script would otherwise train.
"""

import _thread
import os
import sys

from . import ImportHooks, Installation
from .try_channel import TryChannel, flush_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

# By module: the kind of stop, and the function or method that has it. Versions differ, so one may be absent.
_STOPS = {
    "torch.utils.data.dataloader": [("loader", "DataLoader.__iter__"), ("loader", "DataLoader._get_iterator")],
    "torchdata.stateful_dataloader.stateful_dataloader": [("loader", "StatefulDataLoader.__iter__")],
    "paddle.io.reader": [("loader", "DataLoader.__iter__")],
    "torch.autograd": [("backward", "backward"), ("backward", "grad")],
    "paddle": [("backward", "Tensor.backward"), ("backward", "autograd.backward"), ("backward", "grad")],
    "tensorflow.python.eager.backprop": [("backward", "GradientTape.gradient")],
    "tensorflow.python.ops.gradients_util": [("backward", "_GradientsHelper")],
    "jax._src.api": [("backward", "vjp"), ("backward", "_vjp")],
    "torch.serialization": [("checkpoint", "save")],
    "safetensors.torch": [("checkpoint", "save_file")],
    "paddle.framework.io": [("checkpoint", "save")],
}
_WORKER_MODULES = ("torch.utils.data._utils.worker", "paddle.io.dataloader.worker")


def _framework_of(loader: "Any") -> str:
    return "paddle" if any(base.__module__ == "paddle.io.reader" for base in type(loader).__mro__) else "torch"


class Stops:
    def __init__(self, channel: TryChannel, seconds: float) -> None:
        self._channel, self._seconds = channel, seconds
        self._lock = _thread.allocate_lock()
        self._stopped_in: tuple[int, int] | None = None  # The process, and its thread.
        self._passing: set[int] = set()  # Threads that are inside the iter() of a loader that was passed over.
        self._passed_over: list[tuple[Any, str, Callable[[], object]]] = []  # With its place, and its iterator.
        self._own_iter: dict[type, Callable[[Any], Any]] = {}

    def patch(self, module: "ModuleType") -> None:
        try:
            for kind, path in _STOPS[module.__name__]:
                *owners, name = path.split(".")
                owner: Any = module
                for part in owners:
                    owner = getattr(owner, part, None)
                original = getattr(owner, name, None)
                if original is not None:
                    setattr(owner, name, self._guarded(kind, original))
                    if name == "__iter__":
                        self._own_iter[owner] = original
        except Exception as error:
            self._fail(error)

    def keep_sockets_with_the_probe(self, module: "Any") -> None:
        """multiprocessing removes its temporary folder in an exit handler, which will not run."""
        module.current_process()._config["tempdir"] = self._channel.folder

    def _guarded(self, kind: str, original: "Callable[..., Any]") -> "Callable[..., Any]":
        import functools

        @functools.wraps(original)
        def guarded(*arguments: "Any", **options: "Any") -> "Any":
            if self._is_loading():
                return original(*arguments, **options)
            if kind == "loader":
                return self._at_loader(arguments[0], original)
            self._at_step(kind, (arguments or tuple(options.values()))[:1])
            return original(*arguments, **options)

        return guarded

    def _is_loading(self) -> bool:
        """A dataset may have a loader, a backward pass or a cache of its own."""
        if self._stopped_in is not None:
            return self._stopped_in[0] != os.getpid() or self._stopped_in[1] == _thread.get_ident()
        workers = [sys.modules[name] for name in _WORKER_MODULES if name in sys.modules]
        return _thread.get_ident() in self._passing or any(each.get_worker_info() is not None for each in workers)

    def _at_loader(self, loader: "Any", original: "Callable[[Any], Any]") -> "Any":
        try:
            import weakref

            from .try_loaders import is_for_training, users_place

            place = users_place()
            if is_for_training(loader, _framework_of(loader)):
                self._stop(loader, place, None)
        except Exception as error:
            self._fail(error)
        self._passing.add(_thread.get_ident())
        try:
            iterator = original(loader)
        finally:
            self._passing.discard(_thread.get_ident())
        self._passed_over = [each for each in self._passed_over if each[0] is not loader]
        self._passed_over.append((loader, place, weakref.ref(iterator)))
        return iterator

    def _at_step(self, kind: str, saved: "tuple[Any, ...]") -> None:
        try:
            from .try_loaders import is_checkpoint, users_place

            if kind == "backward" or is_checkpoint(saved):
                self._stop(*self._likeliest_loader(kind), {"id": kind, "value": users_place()})
        except Exception as error:
            self._fail(error)

    def _likeliest_loader(self, kind: str) -> "tuple[Any, str]":
        """One that was wrongly passed over and is feeding this step, or else one that is yet to be used."""
        from .try_loaders import is_in_use, shuffling_loaders

        for loader, place, iterator in reversed(self._passed_over if kind == "backward" else []):
            if is_in_use(loader, iterator()):
                return loader, place
        used = [each[0] for each in self._passed_over]
        loaders = sorted(shuffling_loaders(), key=lambda loader: any(loader is each for each in used))
        return (loaders[0] if loaders else None), ""

    def _stop(self, loader: "Any", place: str, instead: "dict[str, str] | None") -> None:
        """Never returns. `instead` says where the script is, if that is not at the loader."""
        if not self._lock.acquire(False):
            self._channel.hold()
        self._stopped_in = os.getpid(), _thread.get_ident()
        try:
            flush_output()
            if loader is None:
                self._channel.send("stopped", stop=instead)
            else:
                self._channel.send("arrived")
                self._measure(loader, place, instead)
        except BaseException as error:
            self._fail(error)
        self._channel.hold()

    def _measure(self, loader: "Any", place: str, instead: "dict[str, str] | None") -> None:
        try:
            from stoker._tune.trying import measure
        except ImportError as error:
            return self._channel.send("stopped", stop={"id": "not_installed", "value": str(error)})
        others = [each[0] for each in self._passed_over if each[0] is not loader]
        notes = [{"id": "passed_over", "value": type(each.dataset).__name__} for each in others[:1]]
        notes += [dict(instead, id="at_" + instead["id"])] if instead else []
        # A subclass's own __iter__ may be half-way through, or never start workers again. The framework's is measured.
        begin = next(self._own_iter[base] for base in type(loader).__mro__ if base in self._own_iter)
        # The script may be inside a compiled function, and all that it calls would be compiled too.
        uncompiled: Any = getattr(sys.modules.get("torch._dynamo"), "disable", lambda function: function)
        uncompiled(measure)(loader, _framework_of(loader), begin, place, notes, self._seconds, self._channel)

    def _fail(self, error: BaseException) -> None:
        try:
            import traceback

            traceback.print_exception(type(error), error, error.__traceback__)
            flush_output()
            self._channel.send("stopped", stop={"id": "fault", "value": type(error).__name__})
        finally:
            self._channel.hold()


class _TryInstallation(Installation):
    def __init__(self, stops: Stops) -> None:
        hooks = dict.fromkeys(_STOPS, stops.patch)
        ImportHooks.__init__(self, {**hooks, "multiprocessing.process": stops.keep_sockets_with_the_probe})


def install(address: str, seconds: float) -> None:
    channel = TryChannel(address)
    _TryInstallation(Stops(channel, seconds))
    channel.say_started()
