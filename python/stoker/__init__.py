"""Stoker says why the GPU waits during training, and makes it stop."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from stoker._core import __version__

if TYPE_CHECKING:
    from stoker import transforms as transforms
    from stoker._array_loader import ArrayLoader as ArrayLoader
    from stoker._compile import compile as compile
    from stoker._install import install as install
    from stoker._install import uninstall as uninstall
    from stoker._loader.dataloader import DataLoader as DataLoader
    from stoker._watch import watch as watch

# Imported on first use, so that `import stoker` is instant and needs no framework.
_HOMES = {
    "ArrayLoader": "stoker._array_loader",
    "DataLoader": "stoker._loader.dataloader",
    "compile": "stoker._compile",
    "install": "stoker._install",
    "transforms": "stoker.transforms",
    "uninstall": "stoker._install",
    "watch": "stoker._watch",
}
_PACKAGES = {"torch": "torch", "numpy": "numpy", "PIL": "pillow"}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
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
