"""A miniature of PyTorch with the parts that the probe touches, for Pythons that PyTorch has left behind and for a
CUDA that this machine lacks. It starts in milliseconds, too."""

from . import cuda, distributed, utils

__all__ = ["Tensor", "cuda", "distributed", "utils"]


class Tensor:
    pass
