"""torch's own datasets: the wrappers round others, and TensorDataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch
from torch.utils.data import Subset, TensorDataset
from torch.utils.data._utils import collate

from stoker._fetch import patches
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

T = TypeVar("T")

TORCH_DATA = Library(
    {
        "torch": ["stack", "tensor"],
        "torch.utils.data.dataset": ["Subset", "ConcatDataset", "TensorDataset"],
        "torch.utils.data._utils.fetch": ["_MapDatasetFetcher"],
        "torch.utils.data._utils.collate": None,
    }
)


def is_plain(dataset: object, kind: type[T]) -> TypeGuard[T]:
    """Whether it is one of torch's, with nothing of its own in the way."""
    if type(dataset) is not kind or "__getitems__" in vars(dataset):
        return False
    return kind is not Subset or type(vars(dataset).get("indices")) in (list, tuple, range, np.ndarray, torch.Tensor)


def has_default_collate(function: object) -> bool:
    return function is collate.default_collate or function is collate.default_convert


def stacks_tensors(function: object) -> bool:
    """Whether it makes a list of a batch of tuples, and stacks their tensors."""
    table = collate.default_collate_fn_map
    if (
        function is not collate.default_collate
        or patches.original_of(table.get(torch.Tensor)) is not collate.collate_tensor_fn
    ):
        return False
    kinds = [kind for key in table for kind in (key if isinstance(key, tuple) else [key]) if kind is not torch.Tensor]
    return not any(issubclass(tuple, kind) or issubclass(kind, torch.Tensor) for kind in kinds)


class Tensors:
    """A TensorDataset, inside any Subsets, whose batches are gathered in one call for each tensor."""

    def __init__(self, dataset: TensorDataset, subsets: list[Subset[object]]) -> None:
        self.dataset = dataset
        self._subsets = subsets
        self.whole = subsets[0] if subsets else dataset

    @classmethod
    def of(cls, dataset: object, scope: Scope) -> Tensors | None:
        subsets = []
        while is_plain(dataset, Subset):
            subsets.append(dataset)
            dataset = dataset.dataset
        if not is_plain(dataset, TensorDataset) or scope.objection_to(TORCH_DATA):
            return None
        plain = (
            type(each) is torch.Tensor and each.layout is torch.strided and not each.is_nested
            for each in dataset.tensors
        )
        return cls(dataset, subsets) if all(plain) else None

    def rows(self, indices: list[int]) -> torch.Tensor:
        """Raises TypeError unless they are whole numbers: a tensor also takes lists, slices and masks."""
        for subset in self._subsets:
            indices = [subset.indices[index] for index in indices]
        if not all(type(index) is int or _is_number(index) for index in indices):
            raise TypeError("not whole numbers")
        every_row = range(len(self.dataset))
        return torch.tensor([every_row[index] for index in indices], dtype=torch.int64, device="cpu")

    def gather(self, indices: list[int]) -> list[torch.Tensor]:
        rows = self.rows(indices)
        return [tensor.index_select(0, rows.to(tensor.device)).contiguous() for tensor in self.dataset.tensors]


def _is_number(index: object) -> bool:
    if isinstance(index, torch.Tensor):
        return index.ndim == 0 and index.dtype in (torch.int64, torch.int32)
    return isinstance(index, np.signedinteger)
