"""`stoker.SharedList`."""

from __future__ import annotations

import array
import mmap
import multiprocessing.context
import multiprocessing.reduction
import operator
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pickle import loads
from typing import NoReturn, Protocol, SupportsIndex, TypeVar, overload

T = TypeVar("T")


def _new_file() -> int:
    """Memory that needs no room in /dev/shm, or else a file without a name."""
    try:
        return os.memfd_create("stoker-list")
    except (AttributeError, OSError):
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())


def _pickled(rows: Iterable[object]) -> Iterator[bytes]:
    for number, row in enumerate(rows):
        try:
            yield pickle.dumps(row, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise TypeError(
                f"row {number} cannot be pickled ({error}). Keep what it is made from, such as a path, in its place"
            ) from error


class SharedList(Sequence[T]):
    """A read-only list of picklable rows, in one buffer that all of a loader's workers share.

    A worker that touches a Python object writes its reference count, and so copies its page. Here a look-up unpickles
    a new copy of the row, and writes to nothing that is shared. Changing that copy does not change the list.

    Indexing, slicing, iterating and comparing work as they do for a list. A method that would change the list raises
    a TypeError.

    Args:
        rows: The rows, which are read once and pickled one by one.

    Raises:
        TypeError: A row cannot be pickled, or `rows` is a dict, a string or a DataFrame.
    """

    __slots__ = ("__weakref__", "_data", "_descriptor", "_ends", "_starts")

    def __init__(self, rows: Iterable[T] = ()) -> None:
        if isinstance(rows, (Mapping, str, bytes)) or hasattr(rows, "iloc"):
            way_out = {"dict": "its .values() or .items()", "DataFrame": 'its .to_dict("records")'}
            kind = "dict" if isinstance(rows, Mapping) else type(rows).__name__
            raise TypeError(f"SharedList needs rows, but got a {kind}. Give it {way_out.get(kind, 'a list')}")
        self._own(_new_file())
        # The file holds the rows, the offset at which each starts, and the offset at which the last one ends.
        offsets = array.array("Q", [0])
        with open(self._descriptor, "wb", closefd=False) as file:
            for data in _pickled(rows):
                offsets.append(offsets[-1] + file.write(data))
            file.write(bytes(-offsets[-1] % offsets.itemsize))
            file.write(offsets)
        # With every page mapped here too, none counts as the private memory of the one worker that has read it.
        self._map(len(offsets) - 1, getattr(mmap, "MAP_POPULATE", 0))

    def _own(self, descriptor: int) -> None:
        self._descriptor = descriptor
        weakref.finalize(self, os.close, descriptor).atexit = False

    def _map(self, count: int, flags: int = 0) -> None:
        self._data = mmap.mmap(self._descriptor, 0, mmap.MAP_SHARED | flags, mmap.PROT_READ)
        offsets = memoryview(self._data)[-8 * (count + 1) :].cast("Q")
        self._starts, self._ends = offsets[:-1], offsets[1:]

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> object:
        try:  # A slice is told by its error, so that a plain look-up pays for no check.
            data = self._data[self._starts[index] : self._ends[index]]  # type: ignore[index]
        except IndexError:
            raise IndexError("list index out of range") from None
        except (TypeError, NotImplementedError):
            if isinstance(index, slice):
                return [self[place] for place in range(len(self))[index]]
            raise TypeError(f"list indices must be integers or slices, not {type(index).__name__}") from None
        return loads(data)

    def __iter__(self) -> Iterator[T]:
        data = self._data
        return (loads(data[start:end]) for start, end in zip(self._starts, self._ends))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (list, SharedList)):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: list[T] | SharedList[T]) -> list[T]:
        return [*self, *other] if isinstance(other, (list, SharedList)) else NotImplemented

    def __radd__(self, other: list[T]) -> list[T]:
        return [*other, *self] if isinstance(other, list) else NotImplemented

    def __mul__(self, times: SupportsIndex) -> list[T]:
        return list(self) * times

    __rmul__ = __mul__

    def copy(self) -> list[T]:
        """Returns the rows as a plain list, which can be changed."""
        return list(self)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a SharedList is read-only. Change the rows before wrapping them; to shuffle, use a sampler")

    __setitem__ = __delitem__ = append = extend = insert = pop = remove = clear = sort = reverse = _refuse

    @property
    def nbytes(self) -> int:
        """The size of the shared buffer, in bytes."""
        return len(self._data)

    def __repr__(self) -> str:
        return f"SharedList({len(self):,} rows, {self.nbytes:,} bytes)"

    def __copy__(self) -> SharedList[T]:
        return self

    def __deepcopy__(self, _: object) -> SharedList[T]:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        if multiprocessing.context.get_spawning_popen() is None:  # Into a checkpoint, say.
            return SharedList, (list(self),)
        return _inherit, (multiprocessing.reduction.DupFd(self._descriptor), len(self))


SharedList.__module__ = "stoker"  # Users' pickles name it.


class _Descriptor(Protocol):
    def detach(self) -> int: ...


def _inherit(descriptor: _Descriptor, count: int) -> SharedList[object]:
    rows: SharedList[object] = SharedList.__new__(SharedList)
    rows._own(descriptor.detach())
    os.set_inheritable(rows._descriptor, False)
    rows._map(count)
    return rows
