"""Keeps a loader Stoker's through Accelerate's `prepare`, which builds a stock one from its attributes."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import torch.utils.data.dataloader

_OWN_OPTIONS = ("on_error", "cache", "device", "dtype", "channels_last", "_has_own_arguments", "_workers_at_start")


def _keeping_stoker(rebuild: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(rebuild)
    def keeping(dataloader: Any, *arguments: Any, **options: Any) -> Any:
        from stoker._torch.dataloader import DataLoader, adopt

        result = rebuild(dataloader, *arguments, **options)
        old, new = (getattr(each, "base_dataloader", each) for each in (dataloader, result))
        is_plain = type(new) in (torch.utils.data.dataloader.DataLoader, DataLoader)
        if isinstance(old, DataLoader) and is_plain and new is not old:
            adopt(new)
            new.num_workers = old._workers_asked
            vars(new).update({name: getattr(old, name) for name in _OWN_OPTIONS})
        return result

    vars(keeping)["keeps_stoker"] = True
    return keeping


def survive_prepare() -> None:
    module = sys.modules.get("accelerate.accelerator")
    for name in ("prepare_data_loader", "skip_first_batches"):
        rebuild = getattr(module, name, None)
        if rebuild is not None and not getattr(rebuild, "keeps_stoker", False):
            setattr(module, name, _keeping_stoker(rebuild))
