"""torch's loaders and their subclasses, Stoker's included."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Callable

import torch
from torch.utils.data.dataloader import DataLoader as TorchDataLoader

from stoker._cores import number_in_environment, spawned_ranks
from stoker._fetch.cache import Cache
from stoker._fetch.counts import Counts
from stoker._settings.arguments import FrameworkLoader
from stoker._torch.dataloader import DataLoader
from stoker._torch.fetch import hooks
from stoker._tune import trials
from stoker._tune.dataset_globals import globals_kept
from stoker._tune.timing import ContinuingSampler
from stoker._tune.trying.subject import BaseSubject, Options

_DECODING_CALLS = ("Image.load", "cv2.imread", "cv2.imdecode")


class Subject(BaseSubject):
    framework = "torch"
    loader: TorchDataLoader[object]

    def __init__(self, loader: TorchDataLoader[object], begin: Callable[[FrameworkLoader], Iterator[object]]) -> None:
        super().__init__(loader, begin)
        self.workers, self.depth = int(loader.num_workers), loader.prefetch_factor or 2
        size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
        self.batch_size = size if isinstance(size, int) else None
        self.makes_batches, self.is_persistent = loader._auto_collation, bool(loader.persistent_workers)
        is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self.order = None if is_iterable else ContinuingSampler(loader._index_sampler, self.makes_batches)
        self.is_native = "_stoker_counts" in vars(loader) or bool(hooks._serving_all)
        self.gains_from_fix = not self.is_native
        if isinstance(loader, DataLoader) and loader.cache is None:
            self.could_cache = any(leaf.images is None for leaf in getattr(loader.plan.source, "leaves", ()))
        self._has_cache = isinstance(loader, DataLoader) and loader.cache is not None
        self._uses_gpu = torch.cuda.is_initialized()
        if self._uses_gpu:  # A script need not have made its own card the current one.
            torch.cuda.set_device(max(range(torch.cuda.device_count()), key=torch.cuda.memory_reserved))
        self.could_pin = self._uses_gpu and not loader.pin_memory and getattr(loader, "device", None) is None

    def stand_in(self, options: Options, order: Iterable[object] | None) -> FrameworkLoader:
        copy = super().stand_in(options, order)
        if "next_iter_state" in vars(copy):  # torchdata's, which a resumed job would start from.
            vars(copy).update(next_iter_state=None, _initial_iter_for_state_dict=False)
        return copy

    def step(self, batch: object) -> None:
        if self._uses_gpu:
            trials.copy_to_gpu(batch)

    def round_size(self, stand_in: FrameworkLoader) -> int:
        return trials.round_size(stand_in)

    @contextlib.contextmanager
    def under_fix(self, stand_in: FrameworkLoader, cache: Cache | None) -> Iterator[None]:
        counts = vars(stand_in).setdefault("_stoker_counts", Counts())
        hooks.serve_all("try", cache=cache)
        try:
            yield
        finally:
            hooks.stop_serving_all("try")
            calls = {*counts.native, *(fallback.call for fallback in counts.fallbacks)}
            self.could_cache = self.could_cache or not (self._has_cache or calls.isdisjoint(_DECODING_CALLS))

    def native_calls(self, stand_in: FrameworkLoader) -> int:
        return sum(vars(stand_in).get("_stoker_counts", Counts()).native.values())

    def traces_removed(self) -> contextlib.AbstractContextManager[object]:
        return globals_kept(self.loader.dataset)

    def ranks_expected(self) -> int:
        return number_in_environment("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE") or spawned_ranks()

    def same_seeds(self) -> contextlib.AbstractContextManager[object]:
        return trials.seeds_kept(self.loader, shares_sampler=False)

    def end(self, epoch: Iterator[object]) -> None:
        trials.end_workers(epoch)
