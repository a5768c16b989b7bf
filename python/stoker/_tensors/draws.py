"""Drawing from the job's own generators, just as torchvision and timm do."""

from __future__ import annotations

import ctypes
import functools
import random
from typing import TYPE_CHECKING, Callable, TypeVar

import numpy as np
import torch

import stoker._engine._core as core

if TYPE_CHECKING:
    from numpy.typing import NDArray


_T = TypeVar("_T")


@functools.lru_cache(maxsize=64)
def _logarithms(low: float, high: float) -> list[float]:
    return torch.log(torch.tensor((low, high))).tolist()


class GlobalDraws:
    """Answers the engine's draws (plan/draws.h) with the very calls that the original transforms make.

    Where a trial shows that it can, the engine makes torch's commonest draws itself, in `state`. So `put_back` must
    come before any other code draws.
    """

    def __init__(self, fuses_uniform: bool | None, generator: torch.Generator = torch.default_generator) -> None:
        self.fuses_uniform, self._generator = fuses_uniform, generator
        self._taken: bytes | None = None
        self._now = bytearray(self._torch_state())
        self._as_tensor = torch.frombuffer(self._now, dtype=torch.uint8)
        self.state = None if fuses_uniform is None else self._now
        # What puts Python's and NumPy's generators back, once the sample at hand has drawn from them.
        self._undo_python: Callable[[], None] | None = None
        self._undo_numpy: Callable[[], None] | None = None
        self._exponent = np.zeros(1, np.float32)
        self._exponent_tensor = torch.from_numpy(self._exponent)

    def extend(self, draft: core.Draft, pipeline: core.Pipeline, least_side: int = 1) -> bool:
        """Adds a pipeline's operations. False, with nothing drawn, if the sample is for the original transforms."""
        self._take()
        before, self._undo_python, self._undo_numpy = bytes(self._now), None, None
        try:
            pipeline.extend(draft, self)
            if min(draft.height_width) < least_side:
                raise core.Declined("torch gives such a side any stride")
        except core.Declined:
            self._now[:], self._taken = before, None
            self._generator.set_state(self._as_tensor)
            for undo in (self._undo_python, self._undo_numpy):
                if undo is not None:
                    undo()
            return False
        finally:
            if self.state is None:
                self._taken = None
        return True

    def _torch_state(self) -> bytes:
        state = self._generator.get_state()
        return ctypes.string_at(state.data_ptr(), state.nbytes)

    def _take(self) -> None:
        if self._taken is None:
            self._now[:] = self._taken = self._torch_state()

    def put_back(self) -> None:
        taken, self._taken = self._taken, None
        if taken is None or taken == self._now:
            return
        # A model that has drawn meanwhile, on another thread, must not be made to draw the same again.
        if torch.utils.data.get_worker_info() is not None or taken == self._torch_state():
            self._generator.set_state(self._as_tensor)

    def _by_torch(self, draw: Callable[[], _T]) -> _T:
        self.put_back()
        drawn = draw()
        if self.state is not None:
            self._take()
        return drawn

    def rand(self) -> float:
        return torch.rand(1, generator=self._generator).item()

    def uniform(self, low: float, high: float) -> float:
        return torch.empty(1).uniform_(low, high, generator=self._generator).item()

    def logarithms(self, low: float, high: float) -> list[float]:
        return _logarithms(low, high)

    def exp(self, exponent: float) -> float:
        self._exponent[0] = exponent
        return self._exponent_tensor.exp().item()

    def permutation(self) -> list[int]:
        return torch.randperm(4, generator=self._generator).tolist()

    def randint(self, count: int) -> int:
        return int(self._by_torch(lambda: torch.randint(count, (1,), generator=self._generator)))

    def multinomial(self, weights: list[float]) -> int:
        return int(self._by_torch(lambda: torch.multinomial(torch.tensor(weights), 1, generator=self._generator)))

    def normal(self, count: int) -> NDArray[np.float32]:
        return self._by_torch(
            lambda: torch.empty(count, dtype=torch.float32).normal_(generator=self._generator).numpy()
        )

    def _note_python(self) -> None:
        if self._undo_python is None:
            self._undo_python = functools.partial(random.setstate, random.getstate())

    def python_random(self) -> float:
        self._note_python()
        return float(random.random())

    def python_below(self, count: int) -> int:
        self._note_python()
        return int(random.randrange(count))

    def python_gauss(self, mean: float, deviation: float) -> float:
        self._note_python()
        return float(random.gauss(mean, deviation))

    def numpy_choice(self, count: int, picks: int, weights: list[float]) -> list[int]:
        if self._undo_numpy is None:
            self._undo_numpy = functools.partial(np.random.set_state, np.random.get_state())
        picked: list[int] = np.random.choice(count, picks, replace=not weights, p=weights or None).tolist()
        return picked


@functools.cache
def _fuses_uniform() -> bool | None:
    """How the engine can draw as this torch does, or None if it cannot."""
    # Enough to use up the generator's words once. In the narrow range, some draws round up to its end.
    ranges = [(0.08, 1.0), (0.75, 4 / 3), (0.3, 330.0), (1.0, 1.0000001)] * 22

    def sample(fuses_uniform: bool | None) -> tuple[list[float], bytes]:
        # Not from the job's generator, which another thread may be using.
        draws = GlobalDraws(fuses_uniform, torch.Generator().manual_seed(0))
        draws._take()
        drawn = core.sample_draws(draws, ranges)
        draws.put_back()
        return drawn, draws._torch_state()

    theirs = sample(None)
    return next((fuses for fuses in (True, False) if sample(fuses) == theirs), None)


def global_draws() -> GlobalDraws:
    return GlobalDraws(_fuses_uniform())
