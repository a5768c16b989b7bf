"""Which batch size to try next, from the peaks of those already tried."""

from __future__ import annotations

import math
from typing import NamedTuple

FIRST_SIZE = 2  # Batch normalisation refuses to train on one sample.
_AIM = 0.95  # Of the budget: no two steps need quite the same.
_TOLERANCE = 0.05
_LONGEST_JUMP = 16


class Peak(NamedTuple):
    tensor_bytes: int  # What live tensors took, which grows regularly.
    held_bytes: int  # What the system had to give for them, with the allocator's waste. This is what must fit.


class Line(NamedTuple):
    fixed: float
    slope: float

    @classmethod
    def through(cls, points: dict[int, int], small: int, large: int) -> Line:
        slope = (points[large] - points[small]) / (large - small) if large != small else 0.0
        return cls(points[large] - slope * large, slope)

    def at(self, size: int) -> float:
        return self.fixed + self.slope * size

    def size_for(self, peak: float) -> float:
        return (peak - self.fixed) / self.slope if self.slope > 0 else math.inf


def _spread(points: dict[int, int], count: int) -> list[int]:
    """Up to `count` of the largest sizes, ascending, and far enough apart for their slopes to mean something."""
    sizes: list[int] = []
    for size in sorted(points, reverse=True):
        if not sizes or size <= sizes[0] / 1.5:
            sizes.insert(0, size)
    return sizes[-count:]


def _last_line(points: dict[int, int]) -> Line:
    sizes = _spread(points, 2)
    return Line.through(points, sizes[0], sizes[-1])


class Search:
    """Probes small sizes until their peaks lie on a line, jumps to where that meets the budget, and corrects a miss.

    The smallest sizes do not do: their peak comes in the optimizer's step, and hardly depends on the batch.
    """

    def __init__(self, max_size: int) -> None:
        self.largest = 0  # That has run within the budget.
        self.probed: list[int] = []
        self._max_size = max_size
        self._too_large = max_size + 1
        self._misses = 0
        self._tensors: dict[int, int] = {}
        self._held: dict[int, int] = {}
        self._line: Line | None = None

    @property
    def peaks(self) -> dict[int, int]:
        """The tensors' peaks, unless it is plain that most of the step's memory is not in tensors."""
        first, top = min(self._tensors), max(self._tensors)
        elsewhere = self._held[top] - self._held[first] > 5 * (self._tensors[top] - self._tensors[first]) + (16 << 20)
        return self._held if elsewhere else self._tensors

    @property
    def held_bytes(self) -> int:
        return self._held[self.largest]

    def record(self, size: int, peak: Peak | None, budget_bytes: int) -> None:
        """`peak` is None if the step ran out of memory."""
        if peak is not None and peak.held_bytes <= budget_bytes:
            self.largest = size
        else:
            self._too_large = size
            self._misses += 1
        if peak is not None:
            self._tensors[size], self._held[size] = peak
            if self._line is None:
                self.probed.append(size)
                self._line = self._settled_line()

    def next_size(self, budget_bytes: int) -> int | None:
        if self._too_large - self.largest <= max(1, _TOLERANCE * self.largest):
            return None
        if not self.largest:
            return min(FIRST_SIZE, self._too_large - 1)
        predicted = self._size_for(_AIM * budget_bytes)
        worthwhile = max(self.largest + 1, self.largest * (1 + _TOLERANCE))
        middle = (self.largest + self._too_large) // 2
        if predicted < worthwhile:
            # A peak that leapt, as when a kernel changes its algorithm, says nothing of the sizes below the leap.
            fitting = {size: peak for size, peak in self._held.items() if size <= self.largest}
            leapt = self._too_large in self._held and _last_line(fitting).size_for(_AIM * budget_bytes) >= worthwhile
            return middle if leapt else None
        size = int(min(predicted, self.largest * self._growth(), self._max_size))
        if self._misses > 2:
            return min(size, middle)
        if self._misses and size >= self._too_large * (1 - _TOLERANCE):
            # Fragmentation makes a prediction miss narrowly, so the first retreat is short.
            return max(middle, int(self._too_large * 0.9)) if self._misses == 1 else middle
        return size

    def fit(self) -> tuple[Line, bool]:
        """The line to report, and whether the peaks really follow one."""
        peaks = self.peaks
        sizes = _spread(peaks, 3)
        if self._line is not None and peaks is self._tensors:
            line = self._line
        elif len(sizes) == 3:
            line = Line.through(peaks, sizes[0], sizes[1])
        else:
            return _last_line(peaks), True
        linear = abs(line.at(sizes[-1]) - peaks[sizes[-1]]) <= _TOLERANCE * peaks[sizes[-1]]
        return (line if linear and line is self._line else _last_line(peaks)), linear

    def _settled_line(self) -> Line | None:
        sizes = _spread(self._tensors, 3)
        if len(sizes) < 3 or self._growing_share() < 0.4:
            return None
        before, after = Line.through(self._tensors, *sizes[:2]), _last_line(self._tensors)
        return after if abs(after.slope - before.slope) <= _TOLERANCE * after.slope else None

    def _growing_share(self) -> float:
        top = max(self._tensors)
        return _last_line(self._tensors).slope * top / max(self._tensors[top], 1)

    def _growth(self) -> int:
        if self._line is not None and self.fit()[1]:
            return _LONGEST_JUMP
        return 4 if len(self._tensors) > 1 and self._growing_share() < 0.2 else 2

    def _size_for(self, peak_bytes: float) -> float:
        if self._too_large in self._held:
            return Line.through(self._held, self.largest, self._too_large).size_for(peak_bytes)
        size = min(_last_line(points).size_for(peak_bytes) for points in (self._tensors, self._held))
        if self.held_bytes > 1.25 * self._tensors[self.largest]:
            # An allocator's waste grows irregularly, and nothing stops a step that takes too much host memory. So a
            # long jump assumes the worst: that none of what is held is fixed.
            return min(size, self.largest * max(2, peak_bytes / self.held_bytes))
        return size
