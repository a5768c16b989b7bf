"""torch's own iterators, with what Stoker adds to every dataset: statistics, resuming and reused shared memory."""

from __future__ import annotations

import contextlib
import importlib.util
import time
from typing import TYPE_CHECKING, Any, Callable

import torch.multiprocessing
from torch.utils.data import IterableDataset
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter, _SingleProcessDataLoaderIter

from stoker._loader.epoch import Epoch, OrderState
from stoker._loader.skipping import SkipLimit, SkippingCollate, SkippingDataset

if TYPE_CHECKING:
    from stoker._loader.dataloader import BaseLoader


class _Settings:
    """The loader as torch's iterator reads it, with a few attributes replaced."""

    def __init__(self, loader: Any, **replaced: Any) -> None:
        self._loader = loader
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class _AcceleratingInit:
    """A `worker_init_fn` that turns on the native transforms in the worker, then runs the user's own."""

    def __init__(self, own: Callable[[int], None] | None, speedups: Any) -> None:
        self._own = own
        self._speedups = speedups

    def __call__(self, worker_id: int) -> None:
        self._speedups.turn_on()
        if self._own is not None:
            self._own(worker_id)


class _Additions:
    """Mixed into both of torch's iterators."""

    _index_sampler: Any

    def __init__(self, loader: BaseLoader[Any]) -> None:
        began = time.perf_counter()
        self._meter = loader._meter
        self._iterable_batch_size = (loader.batch_size or 1) if isinstance(loader.dataset, IterableDataset) else None
        self._speedups = loader._python_speedups()
        epoch = self._begin(loader, same_workers=False)
        settings = _Settings(loader, _index_sampler=epoch, collate_fn=loader.collate_fn)
        if loader.num_workers > 0:
            self._prepare_workers(settings)
        if self._skip_limit is not None:
            vars(settings).update(
                dataset=SkippingDataset(loader.dataset), collate_fn=SkippingCollate(settings.collate_fn)
            )
        # An IterableDataset cannot seek, so what it had already given is made again, from the same draws, and dropped.
        replayed = epoch.batches if self._iterable_batch_size else 0
        self._before_seed = None if epoch.seed is None or replayed else (order := OrderState(loader), order.save())
        with epoch.replaying("at_iter") if replayed else contextlib.nullcontext():
            super().__init__(settings)  # type: ignore[call-arg]
            with contextlib.suppress(StopIteration):
                for _ in range(replayed):
                    super()._next_data()  # type: ignore[misc]
        self._meter.start_epoch(began)

    @property
    def _base_seed(self) -> Any:
        return self._epoch.seed

    @_base_seed.setter
    def _base_seed(self, drawn: Any) -> None:
        """torch has just drawn its workers' seed. A resumed run had drawn one before, so that draw is undone."""
        if self._epoch.seed is None:
            self._epoch.seed = drawn
        elif self._before_seed is not None:
            order, generators = self._before_seed
            order.restore_generators(generators)

    def _begin(self, loader: BaseLoader[Any], same_workers: bool) -> Epoch:
        self._epoch = loader._progress.new_epoch(loader, same_workers)
        self._skip_limit = SkipLimit(self._meter, loader.dataset) if loader.on_error == "skip" else None
        return self._epoch

    def _prepare_workers(self, settings: _Settings) -> None:
        # The file_system strategy is chosen to save descriptors, and each shared block holds one.
        if importlib.util.find_spec("numpy") and torch.multiprocessing.get_sharing_strategy() == "file_descriptor":
            from stoker._loader.shared_batches import Mappings, SharingCollate

            self._mappings = Mappings()
            in_flight = settings.prefetch_factor or 0
            vars(settings)["collate_fn"] = SharingCollate(settings.collate_fn, self._mappings.token, in_flight)
        if self._speedups is not None:
            vars(settings)["worker_init_fn"] = _AcceleratingInit(settings.worker_init_fn, self._speedups)
            self._speedups = None

    def _next_data(self) -> Any:
        began = time.perf_counter()
        try:
            with self._speedups or contextlib.nullcontext():
                batch = super()._next_data()  # type: ignore[misc]
        except StopIteration:
            self._epoch.finished = True
            raise
        except Exception:
            self._epoch.advance()  # The iterator goes on past a batch that failed.
            raise
        finally:
            self._meter.count_wait(began)
        size = self._epoch.advance()
        self._meter.count_batch(self._iterable_batch_size or size)
        if self._skip_limit is None:
            return batch
        for path, error in batch.skipped:
            self._skip_limit.note(path, error)
        return batch.batch


class InProcessIterator(_Additions, _SingleProcessDataLoaderIter):
    pass


class WorkersIterator(_Additions, _MultiProcessingDataLoaderIter):
    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        if first_iter:
            super()._reset(loader, first_iter)
            return
        began = time.perf_counter()
        self._index_sampler = self._begin(loader, same_workers=True)
        super()._reset(loader, first_iter)
        self._meter.start_epoch(began)
