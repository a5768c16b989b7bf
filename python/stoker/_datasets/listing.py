"""torchvision's listing of a folder, from the index. It imports no framework, as the probe calls it early."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
from typing import Any, Callable

from stoker._datasets.index import Index
from stoker._probe.signals import raise_if_from_handler

Listing = Callable[..., list[tuple[str, Any]]]

_PLAIN_EXTENSION = re.compile(r"[a-z0-9._-]+")


def _from_index(
    directory: Any,
    class_to_idx: Any = None,
    extensions: Any = None,
    is_valid_file: Any = None,
    allow_empty: Any = False,
) -> list[tuple[str, Any]] | None:
    """What `make_dataset` returns, or None wherever it should speak for itself, as for every error."""
    if not class_to_idx or (extensions is None) == (is_valid_file is None) or sys.getfilesystemencoding() != "utf-8":
        return None
    try:
        root = os.path.expanduser(directory)
        wanted = [] if extensions is None else [extensions] if isinstance(extensions, str) else list(extensions)
        if extensions is not None and not (wanted and all(map(_PLAIN_EXTENSION.fullmatch, wanted))):
            return None
        # For a few classes out of many, indexing them all could take longer than stock does.
        if set(class_to_idx) != {entry.name for entry in os.scandir(root) if entry.is_dir()}:
            return None
        index = Index("FOLDER", [root], root, {"extensions": wanted, "never_on_fuse": True}).native
        targets = [class_to_idx[name] for name, _ in index.classes()]
        samples: list[tuple[str, Any]] = index.samples(0, len(index))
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
        return samples
    return [(path, targets[place]) for path, place in samples]


def faster(make_dataset: Listing) -> Listing:
    """torchvision's `make_dataset`, with the same lists and the same errors."""
    if getattr(make_dataset, "uses_stokers_index", False):
        return make_dataset
    signature, known = inspect.signature(make_dataset), inspect.signature(_from_index)
    if list(signature.parameters) != list(known.parameters)[: len(signature.parameters)]:
        return make_dataset

    @functools.wraps(make_dataset)
    def listing(*arguments: Any, **options: Any) -> list[tuple[str, Any]]:
        try:
            given = signature.bind(*arguments, **options).arguments
        except TypeError:
            given = None
        samples = None if given is None else _from_index(**given)
        return make_dataset(*arguments, **options) if samples is None else samples

    vars(listing)["uses_stokers_index"] = True
    return listing


def speed_up(module: Any) -> None:
    """Makes `torchvision.datasets.folder` list folders from the index."""
    module.make_dataset = faster(module.make_dataset)
