"""Seeds the random generators of a worker: the global ones, and those that its dataset holds for itself."""

from __future__ import annotations

import random
import sys

import numpy as np


def is_own_generator(thing: object) -> bool:
    torch = sys.modules.get("torch")
    if torch is not None and type(thing) is torch.Generator:
        return thing is not torch.default_generator
    is_global = thing is vars(random)["_inst"] or thing is vars(np.random.mtrand)["_rand"]
    return type(thing) in (random.Random, np.random.RandomState, np.random.Generator) and not is_global


def seed(generator: object, key: int) -> None:
    if type(generator) is random.Random:
        generator.seed(key)
    elif type(generator) is np.random.RandomState:
        generator.set_state(dict(type(generator._bit_generator)(key).state))  # type: ignore[attr-defined]
    elif type(generator) is np.random.Generator:
        generator.bit_generator.state = type(generator.bit_generator)(key).state
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(key)


def seed_python_and_numpy(key: int) -> None:
    random.seed(key)
    np.random.seed([key >> 32, key & 0xFFFFFFFF, 1])  # They and torch's are the same generator: seed them apart.
