"""Stoker says why the GPU waits during training, and makes it stop."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from stoker._engine._core import version as __version__

if TYPE_CHECKING:
    from stoker import transforms as transforms
    from stoker._batch_size import find_batch_size as find_batch_size
    from stoker._compile import compile as compile
    from stoker._datasets import ImageFolder as ImageFolder
    from stoker._datasets import ImageList as ImageList
    from stoker._datasets import Shards as Shards
    from stoker._numpy.array_loader import ArrayLoader as ArrayLoader
    from stoker._shared_list import SharedList as SharedList
    from stoker._torch.dataloader import DataLoader as DataLoader
    from stoker._torch.install import install as install
    from stoker._torch.install import uninstall as uninstall
    from stoker._tune.tune import tune as tune
    from stoker._watch import watch as watch

# Imported on first use, so that `import stoker` is instant and needs no framework.
_HOMES = {
    "ArrayLoader": "stoker._numpy.array_loader",
    "DataLoader": "stoker._torch.dataloader",
    "ImageFolder": "stoker._datasets",
    "ImageList": "stoker._datasets",
    "SharedList": "stoker._shared_list",
    "Shards": "stoker._datasets",
    "compile": "stoker._compile",
    "find_batch_size": "stoker._batch_size",
    "install": "stoker._torch.install",
    "transforms": "stoker.transforms",
    "tune": "stoker._tune.tune",
    "uninstall": "stoker._torch.install",
    "watch": "stoker._watch",
}
_PACKAGES = {"torch": "torch", "numpy": "numpy", "PIL": "pillow", "torchvision": "torchvision"}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'stoker' has no attribute {name!r}")
    try:
        home = importlib.import_module(_HOMES[name])
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        package = _PACKAGES[error.name]
        raise ModuleNotFoundError(f"stoker.{name} needs {package}: pip install {package}", name=error.name) from error
    globals()[name] = home if home.__name__ == f"stoker.{name}" else getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
