"""A sample's place in a shard, and reading it in Python."""

from __future__ import annotations

import io
from typing import NamedTuple

import stoker._engine._core as core


def read_range(shard: str, offset: int, size: int) -> bytes:
    with open(shard, "rb") as file:
        file.seek(offset)
        return file.read(size)


class Part(NamedTuple):
    """The engine reads the first four fields."""

    shard: str
    offset: int
    size: int
    checksum: int | None
    name: str
    origin: str  # The file that was packed, if that is known.

    def __fspath__(self) -> str:
        return f"{self.shard}:{self.name}"

    def read(self) -> bytes:
        """Raises OSError if the bytes are not those that were packed."""
        contents = read_range(self.shard, self.offset, self.size)
        if len(contents) < self.size:
            fault = "is cut short"
        elif self.checksum is not None and core.checksum(contents) != self.checksum:
            fault = "fails its checksum"
        else:
            return contents
        origin = f" (packed from {self.origin!r})" if self.origin else ""
        raise DamagedShardError(f"the shard {self.shard!r} is damaged: {self.name!r}{origin} {fault}; copy it again")


class DamagedShardError(OSError):
    """Its message names the shard and the sample."""


class PartFile(io.BytesIO):
    """Damage shows when Pillow reads, as a damaged file's does, which is how `on_error="skip"` knows one."""

    def __init__(self, part: Part) -> None:
        self.name = part.__fspath__()
        self._damage: DamagedShardError | None = None
        try:
            super().__init__(part.read())
        except DamagedShardError as error:
            self._damage = error

    def read(self, size: int | None = -1) -> bytes:
        if self._damage is not None:
            raise self._damage
        return super().read(size)
