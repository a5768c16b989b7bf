"""An open index, and the views that stand in for torchvision's lists."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, overload

import stoker._engine._core as core
from stoker import _stderr

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

Row = TypeVar("Row")

_ROWS_AT_A_TIME = 4096
_said: set[str] = set()


def say_once(message: str) -> None:
    if message and message not in _said:
        _said.add(message)
        _stderr.write(f"stoker: {message}\n")


class Index:
    """It is pickled by name, so that a worker process maps the same file."""

    def __init__(
        self,
        kind: str,
        paths: list[str],
        root: str,
        options: Mapping[str, object],
        same_as: tuple[int, int] | None = None,
    ) -> None:
        self._arguments = kind, paths, root, options
        given = {name: value for name, value in options.items() if value is not None}
        fingerprint = None if same_as is None else same_as[1]
        self.native = core.Dataset.open(
            core.DatasetKind[kind], paths, root, given, fingerprint, _stderr.write, _stderr.can_redraw()
        )
        # Shards whose own index is lost have another fingerprint, but the same samples.
        compared = 1 if kind == "SHARDS" else 2
        if same_as is not None and self._identity()[:compared] != same_as[:compared]:
            raise RuntimeError(f"{paths[0]} has changed since this dataset was opened; open it again")

    def _identity(self) -> tuple[int, int]:
        return len(self.native), self.native.fingerprint

    def __reduce__(self) -> tuple[type[Index], tuple[object, ...]]:
        return Index, (*self._arguments, self._identity())

    def __deepcopy__(self, memo: object) -> Index:
        return self


class View(Sequence[Row]):
    """Reads like a list that cannot be changed. A slice is a real list."""

    def __init__(self, index: Index) -> None:
        self.index_ = index

    def _between(self, first: int, end: int) -> list[Row]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.index_.native)

    @overload
    def __getitem__(self, place: SupportsIndex) -> Row: ...

    @overload
    def __getitem__(self, place: slice) -> list[Row]: ...

    def __getitem__(self, place: SupportsIndex | slice) -> Row | list[Row]:
        if isinstance(place, slice):
            rows = range(len(self))[place]
            return self._between(rows.start, rows.stop) if rows and rows.step == 1 else [self[row] for row in rows]
        row, size = operator.index(place), len(self)
        if not -size <= row < size:
            raise IndexError(f"index {row} is out of range for {size} samples")
        return self._between(row % size, row % size + 1)[0]

    def __setitem__(self, place: object, value: object) -> None:
        raise TypeError("this is a view of the index; to edit it, first do `dataset.samples = list(dataset.samples)`")

    def __iter__(self) -> Iterator[Row]:
        for first in range(0, len(self), _ROWS_AT_A_TIME):
            yield from self._between(first, min(first + _ROWS_AT_A_TIME, len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (list, View)):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Sequence[Row]) -> list[Row]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Row]) -> list[Row]:
        return [*other, *self]

    def copy(self) -> list[Row]:
        return list(self)

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 6 else f"{repr(self[:3])[:-1]}, ... {len(self):,} in all]"


class Samples(View[tuple[Any, Any]]):
    """The dataset decides the types of a sample's place and of its target."""

    def _between(self, first: int, end: int) -> list[tuple[Any, Any]]:
        return self.index_.native.samples(first, end)


class Targets(View[object]):
    def _between(self, first: int, end: int) -> list[object]:
        return self.index_.native.targets(first, end)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[np.generic]:
        import numpy as np

        starts = range(0, max(len(self), 1), _ROWS_AT_A_TIME)
        return np.concatenate([np.array(self[first : first + _ROWS_AT_A_TIME], dtype) for first in starts])
