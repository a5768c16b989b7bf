"""Stoker says why the GPU waits during training, and makes it stop."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from stoker._core import __version__

if TYPE_CHECKING:
    from stoker._compile import compile as compile
    from stoker._install import install as install
    from stoker._install import uninstall as uninstall
    from stoker._loader.dataloader import DataLoader as DataLoader

# Imported on first use, so that `import stoker` is instant and needs no framework.
_HOMES = {
    "DataLoader": "stoker._loader.dataloader",
    "compile": "stoker._compile",
    "install": "stoker._install",
    "uninstall": "stoker._install",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stoker' has no attribute {name!r}")
    try:
        value = getattr(importlib.import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "numpy", "PIL"):
            raise
        raise ModuleNotFoundError(
            f"stoker.{name} needs {error.name}, which is not installed: pip install torch torchvision", name=error.name
        ) from error
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
