"""The process's global random generators: drawing from them as torchvision does, and putting them back."""

from __future__ import annotations

import contextlib
import functools
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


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
        torch.default_generator.manual_seed(key)
        random.seed(key)
        np.random.seed(key & 0xFFFFFFFF)
        yield


@functools.lru_cache(maxsize=64)
def _logarithms(low: float, high: float) -> list[float]:
    return torch.log(torch.tensor((low, high))).tolist()


class GlobalDraws:
    """Answers the engine's draws (pipeline/draws.h) with the very calls that the original transforms make."""

    def rand(self) -> float:
        return torch.rand(1).item()

    def uniform(self, low: float, high: float) -> float:
        return torch.empty(1).uniform_(low, high).item()

    def log_uniform(self, low: float, high: float) -> float:
        log_low, log_high = _logarithms(low, high)
        return torch.empty(1).uniform_(log_low, log_high).exp().item()

    def randint(self, count: int) -> int:
        return int(torch.randint(count, (1,)))

    def permutation(self) -> list[int]:
        return torch.randperm(4).tolist()

    def multinomial(self, weights: list[float]) -> int:
        return int(torch.multinomial(torch.tensor(weights), 1))

    def normal(self, count: int) -> Any:
        return torch.empty(count, dtype=torch.float32).normal_().numpy()

    def python_random(self) -> float:
        return random.random()

    def python_below(self, count: int) -> int:
        return random.randrange(count)

    def python_gauss(self, mean: float, deviation: float) -> float:
        return random.gauss(mean, deviation)

    def numpy_choice(self, count: int, picks: int, weights: list[float]) -> Any:
        return np.random.choice(count, picks, replace=not weights, p=weights or None).tolist()
