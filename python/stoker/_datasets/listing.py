"""torchvision's listing of a folder, from the index. It imports no framework, as the probe calls it early."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import re
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Callable

import stoker._engine._core as core
from stoker._datasets.index import Index, say_once
from stoker._probe.signals import raise_if_from_handler

Listing = Callable[..., list[tuple[str, object]]]

_PLAIN_EXTENSION = re.compile(r"[a-z0-9._-]+")
_FEW_FILES = 10_000

# The paths of the hidden folders and those of tools that torchvision's listings have taken in, for the report.
stray_folders: list[str] = []


def _is_small(root: str) -> bool:
    """Such a folder is listed in no time, so a user who only tries `--fix` is left with no cache folder."""
    counts = (len(folders) + len(files) for _, folders, files in os.walk(root, followlinks=True))
    return "STOKER_CACHE" not in os.environ and all(total < _FEW_FILES for total in itertools.accumulate(counts))


def _open(root: str, extensions: list[str], keeps_strays: bool) -> core.Dataset:
    """The index that `stoker index` builds serves torchvision too, unless it leaves something out."""
    options = {"extensions": extensions, "is_small": _is_small(root) or None}
    index = Index("FOLDER", [root], root, options).native
    folders, files = index.strays()
    if not keeps_strays:
        say_once(index.left_out())
    elif folders or files:
        seen = set(stray_folders)
        stray_folders.extend(path for name in sorted(folders) if (path := os.path.join(root, name)) not in seen)
        return Index("FOLDER", [root], root, {**options, "keeps_strays": True}).native
    return index


def _from_index(
    keeps_strays: bool,
    directory: str | os.PathLike[str],
    class_to_idx: Mapping[str, object] | None = None,
    extensions: str | Iterable[str] | None = None,
    is_valid_file: Callable[[str], bool] | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, object]] | None:
    """What `make_dataset` returns, or None wherever it should speak for itself, as for every error."""
    if not class_to_idx or (extensions is None) == (is_valid_file is None) or sys.getfilesystemencoding() != "utf-8":
        return None
    try:
        root = os.path.expanduser(directory)
        wanted = [] if extensions is None else [extensions] if isinstance(extensions, str) else list(extensions)
        if extensions is not None and not (wanted and all(map(_PLAIN_EXTENSION.fullmatch, wanted))):
            return None
        # For a few classes out of many, indexing them all could take longer than stock does.
        names = {entry.name for entry in os.scandir(root) if entry.is_dir()}
        if set(class_to_idx) != {name for name in names if keeps_strays or not core.is_stray_folder(name)}:
            return None
        index = _open(root, wanted, keeps_strays)
        targets = [class_to_idx[name] for name, _ in index.classes()]
        samples: list[tuple[str, int]] = index.samples(0, len(index))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise_if_from_handler(error)
        return None
    if is_valid_file is None:
        filled = sum(count > 0 for _, count in index.classes())
    else:
        samples = [sample for sample in samples if is_valid_file(sample[0])]
        filled = len({place for _, place in samples})
    if filled < len(class_to_idx) and not allow_empty:
        return None
    if all(type(target) is int and target == place for place, target in enumerate(targets)):
        return samples  # type: ignore[return-value]  # A copy would take long.
    return [(path, targets[place]) for path, place in samples]


def faster(make_dataset: Listing, keeps_strays: bool = True) -> Listing:
    """torchvision's `make_dataset`, with the same errors, and with `keeps_strays` the same lists."""
    if getattr(make_dataset, "uses_stokers_index", False):
        return make_dataset if keeps_strays else faster(vars(make_dataset)["__wrapped__"], keeps_strays)
    from_index = functools.partial(_from_index, keeps_strays)
    signature, known = inspect.signature(make_dataset), inspect.signature(from_index)
    if list(signature.parameters) != list(known.parameters)[: len(signature.parameters)]:
        return make_dataset

    @functools.wraps(make_dataset)
    def listing(*arguments: object, **options: object) -> list[tuple[str, object]]:
        try:
            given = signature.bind(*arguments, **options).arguments
        except TypeError:
            given = None
        samples = None if given is None else from_index(**given)
        return make_dataset(*arguments, **options) if samples is None else samples

    vars(listing)["uses_stokers_index"] = True
    return listing


def speed_up(module: ModuleType) -> None:
    """Makes `torchvision.datasets.folder` list folders from the index."""
    vars(module)["make_dataset"] = faster(module.make_dataset)
