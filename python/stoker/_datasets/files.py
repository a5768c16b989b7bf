"""`stoker.ImageFolder` and `stoker.ImageList`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Callable, Literal

from torchvision.datasets import folder

import stoker._engine._core as core
from stoker._datasets.base import Indexed
from stoker._datasets.index import Index, say_once
from stoker._datasets.listing import faster
from stoker._libraries.pillow.files import load_unclipped


def _say_left_out(directory: Any, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        say_once(f"left out of {os.fspath(directory)!r}, as hidden or made by a tool: {names[0]!r}{more}")


def _is_stray(name: str) -> bool:
    """For a path from a class's folder."""
    *folders, file = name.split("/")
    return file.startswith("._") or any(map(core.is_stray_folder, folders))


class ImageFolder(Indexed, folder.ImageFolder):  # type: ignore[misc]
    """torchvision's ImageFolder, listed once into an index in the cache folder, and again when files come or go.

    Unlike torchvision's, it leaves out hidden folders, those of tools, and macOS's "._" files, and its default `loader`
    refuses an image whose values `convert("RGB")` would clip.

    `samples` and `targets` are views of that index. With `is_valid_file`, or in a subclass that finds its own classes
    or samples, they are real lists.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Callable[..., Any] | None = None,
        target_transform: Callable[..., Any] | None = None,
        loader: Callable[[str], Any] = load_unclipped,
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

    def find_classes(self, directory: Any) -> tuple[list[str], dict[str, int]]:
        names, _ = folder.find_classes(directory)
        _say_left_out(directory, [name for name in names if core.is_stray_folder(name)])
        classes = [name for name in names if not core.is_stray_folder(name)]
        return classes, {name: number for number, name in enumerate(classes)}

    @staticmethod
    def make_dataset(directory: Any, class_to_idx: Any, *arguments: Any, **options: Any) -> list[tuple[str, Any]]:
        samples = faster(folder.make_dataset, keeps_strays=False)(directory, class_to_idx, *arguments, **options)
        start = len(os.path.join(os.path.expanduser(directory), ""))
        # A hidden folder that a subclass names as a class is wanted.
        strays = {path for path, _ in samples if _is_stray(path[start:].partition("/")[2])}
        _say_left_out(directory, sorted(path[start:] for path in strays))
        return [sample for sample in samples if sample[0] not in strays] if strays else samples


class ImageList(Indexed):
    """The images that a text file lists, each with its label: `path label`, CSV, TSV, JSON Lines and the like.

    root: where relative paths start; by default, in the list's own folder.
    classes: the labels' names in the order of their numbers; by default, those in the list, sorted. Pass the training
        set's to a validation set.

    The layout is worked out from the file. Where it could be read in two ways, the error names one of these:

    delimiter: what parts the fields; " " is any run of spaces and tabs.
    path_column, label_column: a name in the header, or a number from 0. `label_column="folder"` takes the name of each
        image's folder, and `label_column="none"` makes every target -1.
    labels: "numbers" are the targets themselves, and "names" are numbered as `classes` says.
    decimal: the decimal mark in labels, "." or ","; the other then marks thousands.
    extension: what the paths lack at their end, such as ".jpg".
    encoding: for a file that is not UTF-8 and has no BOM.
    skip_lines: how many lines to pass over at the start.
    """

    def __init__(
        self,
        list_file: str | os.PathLike[str],
        transform: Callable[..., Any] | None = None,
        root: str | os.PathLike[str] | None = None,
        *,
        target_transform: Callable[..., Any] | None = None,
        loader: Callable[[str], Any] = load_unclipped,
        classes: Sequence[str] | None = None,
        delimiter: str | None = None,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
        labels: Literal["numbers", "names"] | None = None,
        decimal: Literal[".", ","] | None = None,
        extension: str | None = None,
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
            "extension": extension,
            "encoding": encoding,
            "skip_lines": skip_lines,
        }
        index = Index("LIST", [self.list_file], start, options)
        self._adopt(index, start if root is None else root, loader, transform, target_transform)
        if loader is load_unclipped and self.samples and not os.path.exists(first := self.samples[0][0]):
            say_once(f"the first file of {self.list_file!r}, {first!r}, does not exist; is root= right?")
