"""Drawing from the global generators just as torchvision and timm do."""

from __future__ import annotations

import functools
import random
from typing import Any

import numpy as np
import torch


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
