"""The process's global random generators: seeding them, and putting them back."""

from __future__ import annotations

import contextlib
import functools
import random
import threading
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import torch

from stoker._workers.own_generators import seed_python_and_numpy


def get_state() -> dict[str, Any]:
    """The state of torch's, Python's and NumPy's generators, in types that `torch.load` accepts by default."""
    _, words, *numpy_rest = np.random.get_state()
    return {
        "torch": torch.get_rng_state(),
        "python": random.getstate(),
        "numpy": (torch.from_numpy(np.asarray(words, np.int64)), *numpy_rest),
    }


def set_state(state: dict[str, Any]) -> None:
    # A checkpoint may have been loaded onto a GPU, or through a format without tuples.
    torch.set_rng_state(state["torch"].cpu())
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words), gauss))
    words, position, has_gauss, gauss = state["numpy"]
    np.random.set_state(("MT19937", words.cpu().numpy().astype(np.uint32), position, has_gauss, gauss))


def have_moved(since: dict[str, Any]) -> bool:
    def plain(state: dict[str, Any]) -> tuple[Any, ...]:
        words, *numpy_rest = state["numpy"]
        return state["torch"].tolist(), tuple(state["python"][1]), words.tolist(), numpy_rest

    return plain(get_state()) != plain(since)


def saved_state(generator: Any) -> Callable[[], object] | None:
    """What puts a generator of the user's own back as it is now. None for anything else."""
    if type(generator) is torch.Generator:
        return functools.partial(generator.set_state, generator.get_state())
    if type(generator) is np.random.RandomState:
        return functools.partial(generator.set_state, generator.get_state(legacy=False))
    if type(generator) is np.random.Generator:
        return functools.partial(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    if type(generator) is random.Random:
        return functools.partial(generator.setstate, generator.getstate())
    return None


def fingerprint() -> tuple[Any, ...]:
    """Equal only while nothing has been drawn."""
    _, words, *numpy_rest = np.random.get_state()
    return torch.get_rng_state().numpy().tobytes(), random.getstate(), np.asarray(words).tobytes(), numpy_rest


def seed_all(key: int) -> None:
    torch.default_generator.manual_seed(key)
    seed_python_and_numpy(key)


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Undoes whatever the block draws."""
    state = get_state()
    try:
        yield
    finally:
        set_state(state)


@contextlib.contextmanager
def seeded(key: int) -> Iterator[None]:
    """Gives the block generators of its own, as a worker process has."""
    # In a prefetching thread, swapping them would disturb the training loop's own draws.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with reseeded(key):
        yield


@contextlib.contextmanager
def reseeded(key: int) -> Iterator[None]:
    with preserved():
        seed_all(key)
        yield
