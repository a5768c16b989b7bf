"""Keeps a loader Stoker's through Accelerate's `prepare`, which builds a stock one from its attributes."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch.utils.data.dataloader

_OWN_OPTIONS = ("on_error", "cache", "device", "dtype", "channels_last", "_has_own_arguments", "_workers_at_start")


def survive_prepare() -> None:
    module: Any = sys.modules.get("accelerate.accelerator")
    prepare: Any = getattr(module, "prepare_data_loader", None)
    if prepare is None or getattr(prepare, "keeps_stoker", False):
        return

    @functools.wraps(prepare)
    def prepare_data_loader(loader: Any, *arguments: Any, **options: Any) -> Any:
        from stoker._loader.dataloader import DataLoader, adopt

        prepared = prepare(loader, *arguments, **options)
        rebuilt: Any = getattr(prepared, "base_dataloader", None)
        if isinstance(loader, DataLoader) and type(rebuilt) in (torch.utils.data.dataloader.DataLoader, DataLoader):
            adopt(rebuilt)
            rebuilt.num_workers = loader._workers_asked
            vars(rebuilt).update({name: getattr(loader, name) for name in _OWN_OPTIONS})
        return prepared

    vars(prepare_data_loader)["keeps_stoker"] = True
    module.prepare_data_loader = prepare_data_loader
