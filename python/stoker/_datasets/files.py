"""`stoker.ImageFolder` and `stoker.ImageList`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Callable, Literal

from torchvision.datasets import folder

from stoker._datasets.base import Indexed
from stoker._datasets.index import Index
from stoker._datasets.listing import faster


class ImageFolder(Indexed, folder.ImageFolder):  # type: ignore[misc]
    """torchvision's ImageFolder, listed once into an index in the cache folder, and again when files come or go.

    `samples` and `targets` are views of that index. With `is_valid_file`, or in a subclass that finds its own classes
    or samples, they are real lists.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Callable[..., Any] | None = None,
        target_transform: Callable[..., Any] | None = None,
        loader: Callable[[str], Any] = folder.default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        lists_itself = any(
            getattr(type(self), name) is not getattr(ImageFolder, name) for name in ("find_classes", "make_dataset")
        )
        if is_valid_file is not None or lists_itself:
            newer_options = {"allow_empty": True} if allow_empty else {}
            super().__init__(root, transform, target_transform, loader, is_valid_file, **newer_options)
            return
        path = os.path.expanduser(root)
        index = Index("FOLDER", [path], path, {"extensions": list(folder.IMG_EXTENSIONS)})
        self._adopt(index, root, loader, transform, target_transform)
        self.extensions = folder.IMG_EXTENSIONS
        counts = index.native.classes()
        if not counts:
            raise FileNotFoundError(f"{path} has no subfolders: expected one for each class, with image files in it")
        empty = [name for name, count in counts if count == 0]
        if empty and not allow_empty:
            raise FileNotFoundError(
                f"these classes in {path} have no file that ends in {', '.join(self.extensions)}: "
                f"{', '.join(map(repr, empty))}. Remove their folders, or pass allow_empty=True"
            )

    @staticmethod
    def make_dataset(*arguments: Any, **options: Any) -> list[tuple[str, Any]]:
        return faster(folder.make_dataset)(*arguments, **options)


class ImageList(Indexed):
    """The images that a text file lists, each with its label: `path label`, CSV, TSV and the like.

    root: where relative paths start; by default, in the list's own folder.
    classes: the labels' names in the order of their numbers; by default, those in the list, sorted. Pass the training
        set's to a validation set.

    The layout is worked out from the file. Where it could be read in two ways, the error names one of these:

    delimiter: what parts the fields; " " is any run of spaces and tabs.
    path_column, label_column: a name in the header, or a number from 0. `label_column="none"` makes every target -1.
    labels: "numbers" are the targets themselves, and "names" are numbered as `classes` says.
    decimal: the decimal mark in labels, "." or ","; the other then marks thousands.
    encoding: for a file that is neither UTF-8 nor UTF-16.
    skip_lines: how many lines to pass over at the start.
    """

    def __init__(
        self,
        list_file: str | os.PathLike[str],
        transform: Callable[..., Any] | None = None,
        root: str | os.PathLike[str] | None = None,
        *,
        target_transform: Callable[..., Any] | None = None,
        loader: Callable[[str], Any] = folder.default_loader,
        classes: Sequence[str] | None = None,
        delimiter: str | None = None,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
        labels: Literal["numbers", "names"] | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
        skip_lines: int = 0,
    ) -> None:
        if skip_lines < 0:
            raise ValueError(f"skip_lines should not be negative, but got {skip_lines}")
        if isinstance(classes, (str, os.PathLike)):
            raise TypeError(f"classes should be a list of names, but got {classes!r}")
        self.list_file = os.path.expanduser(list_file)
        start = os.path.dirname(self.list_file) if root is None else os.path.expanduser(root)
        options = {
            "classes": None if classes is None else [str(name) for name in classes],
            "delimiter": delimiter,
            "path_column": path_column,
            "label_column": label_column,
            "labels": labels,
            "decimal": decimal,
            "encoding": encoding,
            "skip_lines": skip_lines,
        }
        index = Index("LIST", [self.list_file], start, options)
        self._adopt(index, start if root is None else root, loader, transform, target_transform)
