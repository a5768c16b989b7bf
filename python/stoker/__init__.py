"""Stoker says why the GPU waits during training, and makes it stop."""

from stoker._core import __version__

__all__ = ["__version__"]
