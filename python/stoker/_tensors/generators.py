"""The process's global random generators: seeding them, and putting them back."""

from __future__ import annotations

import contextlib
import functools
import random
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Callable, TypedDict, cast

import numpy as np
import torch
from torch import Tensor

from stoker._workers.own_generators import seed_python_and_numpy

if TYPE_CHECKING:
    from numpy.typing import NDArray


class GeneratorStates(TypedDict):
    """In types that `torch.load` accepts by default."""

    torch: Tensor
    python: tuple[int, tuple[int, ...], float | None]
    numpy: tuple[Tensor, int, int, float]


def _numpy_state() -> tuple[NDArray[np.uint32], int, int, float]:
    return cast("tuple[str, NDArray[np.uint32], int, int, float]", np.random.get_state())[1:]


def get_state() -> GeneratorStates:
    words, position, has_gauss, gauss = _numpy_state()
    return {
        "torch": torch.get_rng_state(),
        "python": random.getstate(),
        "numpy": (torch.from_numpy(np.asarray(words, np.int64)), position, has_gauss, gauss),
    }


def set_state(state: GeneratorStates) -> None:
    # A checkpoint may have been loaded onto a GPU, or through a format without tuples.
    torch.set_rng_state(state["torch"].cpu())
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words), gauss))
    key, position, has_gauss, spare = state["numpy"]
    np.random.set_state(("MT19937", key.cpu().numpy().astype(np.uint32), position, has_gauss, spare))


def have_moved(since: GeneratorStates) -> bool:
    def plain(state: GeneratorStates) -> tuple[object, ...]:
        words, *numpy_rest = state["numpy"]
        return state["torch"].tolist(), tuple(state["python"][1]), words.tolist(), numpy_rest

    return plain(get_state()) != plain(since)


def saved_state(generator: object) -> Callable[[], object] | None:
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


def fingerprint() -> tuple[object, ...]:
    """Equal only while nothing has been drawn."""
    words, *numpy_rest = _numpy_state()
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
