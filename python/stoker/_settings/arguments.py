"""What the settings need of a framework's loader."""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from stoker._settings.refusals import Refusal


class Arguments(NamedTuple):
    workers: int | Literal["auto"] | None  # None is `stoker.DataLoader`'s default.
    persistent: bool
    pinned: bool
    dependent: dict[str, object]  # The attributes that the constructor works out from the count.

    @property
    def processes(self) -> int:
        return 1 if self.workers == "auto" else self.workers or 0


class FrameworkLoader(Protocol):
    """What PyTorch's and PaddlePaddle's loaders have in common."""

    @property
    def dataset(self) -> object: ...

    @property
    def collate_fn(self) -> object: ...

    @property
    def worker_init_fn(self) -> object: ...

    @property
    def num_workers(self) -> int: ...


class Loader(Protocol):
    """A view of one framework's loader."""

    loader: FrameworkLoader
    dataset: object
    iterable_class: type
    adapts_by_itself: bool  # It takes `num_workers="auto"`.

    def read(self) -> Arguments: ...

    def write(self, wanted: Arguments, own: Arguments) -> None:
        """Leaves the loader as its constructor would have."""

    def is_being_iterated(self) -> bool:
        """Whether the script holds its persistent iterator, in the middle of an epoch."""

    def start_method(self) -> str: ...

    def has_device(self) -> bool: ...

    def is_on_device(self, thing: object) -> bool: ...

    def contents_mark(self, thing: object) -> object:
        """For the framework's tensors, a value that changes when they change unseen by workers."""

    def refusal_of_count(self, count: int | Literal["auto"]) -> Refusal | None:
        """For a reason that only this framework has."""

    def refusal_of_pinning(self) -> Refusal | None: ...
