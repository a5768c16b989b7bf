"""Datasets on a saved, memory-mapped index."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stoker._datasets.files import ImageFolder as ImageFolder
    from stoker._datasets.files import ImageList as ImageList
    from stoker._datasets.shards import Shards as Shards

# Imported on first use, because the probe imports `listing` while torchvision is still being imported.
_HOMES = {"ImageFolder": "files", "ImageList": "files", "Shards": "shards"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
