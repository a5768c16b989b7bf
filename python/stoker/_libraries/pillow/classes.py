"""Names for the objects that Pillow uses but does not export."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Protocol, Union

Size = tuple[int, int]
Box = tuple[int, int, int, int]
Colour = Union[int, tuple[int, ...]]

if TYPE_CHECKING:
    from PIL._imaging import ImagingCore as Core  # The C object that holds an Image's pixels.
    from PIL.ImageFile import ImageFile

    class OpenedFile(ImageFile):
        """An image whose pixels are still in its file."""

        is_animated: bool
        tile: list[tuple[str, Box, int, str]]  # type: ignore[assignment]  # The decoder, its box, offset and layout.
        _close_exclusive_fp_after_loading: bool

        @property  # type: ignore[misc]
        def fp(self) -> IO[bytes]: ...

        @fp.setter
        def fp(self, stream: IO[bytes] | None) -> None: ...

else:
    Core = OpenedFile = object

__all__ = ["Box", "Colour", "Core", "Decoder", "OpenedFile", "Size"]


class Decoder(Protocol):
    """What `ImageFile.load` feeds a file's bytes to."""

    def setimage(self, pixels: Core, extents: Box, /) -> None: ...

    def decode(self, data: bytes, /) -> tuple[int, int]: ...
