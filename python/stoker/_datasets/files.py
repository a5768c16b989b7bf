"""`stoker.ImageFolder` and `stoker.ImageList`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Callable, Literal

from torchvision.datasets import folder

import stoker._engine._core as core
from stoker._datasets.base import Indexed, Transform
from stoker._datasets.index import Index, say_once
from stoker._datasets.listing import faster
from stoker._libraries.pillow.files import load_unclipped


def _say_left_out(directory: str | os.PathLike[str], names: list[str]) -> None:
    if names:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        say_once(f"left out of {os.fspath(directory)!r}, as hidden or made by a tool: {names[0]!r}{more}")


def _is_stray(name: str) -> bool:
    """For a path from a class's folder."""
    *folders, file = name.split("/")
    return file.startswith("._") or any(map(core.is_stray_folder, folders))


class ImageFolder(Indexed, folder.ImageFolder):  # type: ignore[misc]
    """A dataset of the images in a folder that has one subfolder for each class.

    It has the arguments and the order of torchvision's `ImageFolder`. The folder is listed once, into an index in the
    cache folder, and is listed again only when files come or go. Unlike torchvision's class, it leaves out hidden
    folders, the folders of tools, and the "._" files of macOS.

    With `is_valid_file`, or in a subclass that lists the folder itself, `samples` and `targets` are real lists.

    Args:
        root: The folder.
        transform: A function that is applied to each image.
        target_transform: A function that is applied to each target.
        loader: A function that makes an image from a path. The default gives an RGB image as torchvision's does, but
            raises `ValueError` for an image whose values 8 bits cannot hold, where torchvision's would clip them.
        is_valid_file: A function that is given each file's path, and says whether the file is a sample. By default the
            file's extension decides.
        allow_empty: Whether a class may have no images. Otherwise that raises `FileNotFoundError`.

    Attributes:
        samples: The `(path, target)` of each sample. It is a view of the index that reads like a list. To edit it,
            assign a list, as in `dataset.samples = dataset.samples[:1000]`.
        imgs: The view that `samples` starts as, under torchvision's other name for it.
        targets: The target of each sample, as a view of the same kind.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        loader: Callable[[str], object] = load_unclipped,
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

    def find_classes(self, directory: str | os.PathLike[str]) -> tuple[list[str], dict[str, int]]:
        """Returns the sorted names of the classes, and the number of each. A subclass may override it.

        Args:
            directory: The folder whose subfolders are the classes.
        """
        names, _ = folder.find_classes(directory)
        _say_left_out(directory, [name for name in names if core.is_stray_folder(name)])
        classes = [name for name in names if not core.is_stray_folder(name)]
        return classes, {name: number for number, name in enumerate(classes)}

    @staticmethod
    def make_dataset(
        directory: str | os.PathLike[str], class_to_idx: Mapping[str, object], *arguments: object, **options: object
    ) -> list[tuple[str, object]]:
        """Returns the `(path, target)` of each sample. A subclass may override it.

        Args:
            directory: The folder whose subfolders are the classes.
            class_to_idx: The target of each class that is wanted, by its name.
            *arguments: The `extensions`, `is_valid_file` and `allow_empty` of torchvision's `make_dataset`.
            **options: The same, by name.
        """
        samples = faster(folder.make_dataset, keeps_strays=False)(directory, class_to_idx, *arguments, **options)
        start = len(os.path.join(os.path.expanduser(directory), ""))
        # A hidden folder that a subclass names as a class is wanted.
        strays = {path for path, _ in samples if _is_stray(path[start:].partition("/")[2])}
        _say_left_out(directory, sorted(path[start:] for path in strays))
        return [sample for sample in samples if sample[0] not in strays] if strays else samples


class ImageList(Indexed):
    """A dataset of the images that a text file lists, each with its label.

    The file may have `path label` on each line, or be CSV, TSV or JSON Lines. Its layout is worked out from its first
    rows. Where it could be read in two ways, the error names the argument that settles it.

    Args:
        list_file: The text file.
        transform: A function that is applied to each image.
        root: The folder from which relative paths start. By default it is the list's own folder.
        target_transform: A function that is applied to each target.
        loader: A function that makes an image from a path. The default gives an RGB image as torchvision's does, but
            raises `ValueError` for an image whose values 8 bits cannot hold, where torchvision's would clip them.
        classes: The names of the labels, in the order of their numbers. By default they are the names in the list,
            sorted. Pass the training set's `classes` to a validation set, which may lack some.
        delimiter: The character that separates the fields. A space stands for any run of spaces and tabs.
        path_column: The column of the paths, as a name in the header or a number from 0.
        label_column: The column of the labels, given likewise. With "folder", the name of each image's folder is its
            label. With "none", every target is -1.
        labels: With "numbers", the labels are the targets themselves. With "names", they are numbered as in `classes`.
        decimal: The decimal mark in labels, "." or ",". The other one then marks thousands.
        extension: What the paths lack at their end, such as ".jpg".
        encoding: The encoding of a file that is not UTF-8 and has no byte order mark, such as "gbk".
        skip_lines: The number of lines to pass over at the start of the file.

    Attributes:
        samples: The `(path, target)` of each sample. It is a view of the index that reads like a list. To edit it,
            assign a list, as in `dataset.samples = dataset.samples[:1000]`.
        imgs: The view that `samples` starts as, under torchvision's other name for it.
        targets: The target of each sample, as a view of the same kind.
        list_file: The path of the text file.
    """

    def __init__(
        self,
        list_file: str | os.PathLike[str],
        transform: Transform | None = None,
        root: str | os.PathLike[str] | None = None,
        *,
        target_transform: Transform | None = None,
        loader: Callable[[str], object] = load_unclipped,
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
