"""torch's own iterators, with what Stoker adds to every dataset: statistics, resuming, skipping and devices."""

from __future__ import annotations

import collections
import contextlib
import queue
import time
from collections.abc import Iterator
from typing import Callable

from torch import Tensor
from torch.utils.data import IterableDataset
from torch.utils.data.dataloader import DataLoader, _MultiProcessingDataLoaderIter, _SingleProcessDataLoaderIter

from stoker._torch.batch_parts import with_parts
from stoker._torch.device.batch_format import FormattingCollate
from stoker._torch.device.link import pinnable
from stoker._torch.device.prefetcher import DevicePrefetcher
from stoker._torch.iterators.additions import Additions
from stoker._torch.resuming.epoch import Epoch
from stoker._torch.resuming.order import OrderState
from stoker._torch.skipping import Neighbours, SkipLimit, SkippingCollate, SkippingDataset


class Settings:
    """The loader as torch's iterator reads it, with a few attributes replaced."""

    collate_fn: Callable[..., object]
    prefetch_factor: int | None

    def __init__(self, loader: DataLoader[object], **replaced: object) -> None:
        self._loader = loader
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)


class _PinnableCollate:
    def __init__(self, collate: Callable[..., object]) -> None:
        self._collate = collate

    def __call__(self, samples: object) -> object:
        return with_parts(self._collate(samples), lambda part: pinnable(part) if isinstance(part, Tensor) else part)


class _WithAdditions:
    """Mixed into both of torch's iterators."""

    _epoch: Epoch

    def __init__(self, loader: DataLoader[object], additions: Additions) -> None:
        began = time.perf_counter()
        self._meter, self._progress, batch_format, self._skips_bad_files = additions
        self._iterable_batch_size = (loader.batch_size or 1) if isinstance(loader.dataset, IterableDataset) else None
        self._prefetcher = prefetcher = DevicePrefetcher.of(batch_format)
        epoch = self._begin(loader, same_workers=False)
        settings = Settings(loader, _index_sampler=epoch, collate_fn=loader.collate_fn)
        # A GPU converts faster than the training thread, but what a worker narrows has less far to go.
        if batch_format.changes_tensors and (prefetcher is None or loader.num_workers > 0):
            vars(settings)["collate_fn"] = FormattingCollate(settings.collate_fn, batch_format)
        if loader.num_workers > 0:
            self._prepare_workers(settings)
        if self._skip_limit is not None:
            vars(settings).update(
                dataset=SkippingDataset(loader.dataset), collate_fn=SkippingCollate(settings.collate_fn)
            )
        self._before_seed = None if epoch.seed is None or epoch.replays else (order := OrderState(loader), order.save())
        with (
            epoch.starting(self._replayed),
            contextlib.nullcontext() if prefetcher is None else prefetcher.link.selected(),
        ):
            super().__init__(settings)  # type: ignore[call-arg]
        self._meter.start_epoch(began)

    @property
    def _base_seed(self) -> int | None:
        return self._epoch.seed

    @_base_seed.setter
    def _base_seed(self, drawn: int) -> None:
        """torch has just drawn its workers' seed. A resumed run had drawn one before, so that draw is undone."""
        if self._epoch.seed is None:
            self._epoch.take_seed(drawn)
        elif self._before_seed is not None:
            order, saved = self._before_seed
            order.restore_generators(saved)

    def _begin(self, loader: DataLoader[object], same_workers: bool) -> Epoch:
        epoch = self._progress.new_epoch(loader, same_workers)
        self._epoch = epoch
        self._skip_limit = SkipLimit(self._meter, loader.dataset) if self._skips_bad_files else None
        self._neighbours = None if self._skip_limit is None else Neighbours(loader)
        return epoch

    def _next_index(self) -> object:
        take = super()._next_index  # type: ignore[misc]
        return take() if self._neighbours is None else self._neighbours.next_index(take)

    def _turn_served(self) -> int | None:
        """That of the batch which `_next_data` has just given or raised for. None after a timeout or the like."""
        return next(iter(self._epoch.tally.outstanding_turns), None)

    def _replayed(self) -> Iterator[tuple[int | None, object]]:
        while True:
            try:
                batch = super()._next_data()  # type: ignore[misc]
            except StopIteration:
                return
            except Exception:
                batch = None
                if self._turn_served() is None:
                    raise
            yield self._turn_served(), batch

    def _prepare_workers(self, settings: Settings) -> None:
        if self._prefetcher is not None and self._prefetcher.link.device.type == "cuda":
            vars(settings)["pin_memory"] = True  # On torch's thread for it, rather than on the loop's.
            vars(settings)["collate_fn"] = _PinnableCollate(settings.collate_fn)

    def _next_data(self) -> object:
        began = time.perf_counter()
        try:
            batch = super()._next_data()  # type: ignore[misc]
        except StopIteration:
            self._epoch.finished = True
            raise
        except Exception:
            if (turn := self._turn_served()) is not None:  # The iterator goes on past a batch that failed.
                self._epoch.advance(turn)
            raise
        finally:
            self._meter.count_wait(began)
        size = self._epoch.advance(self._turn_served(), batch)
        self._meter.count_batch(self._iterable_batch_size or size)
        if self._skip_limit is not None:
            for path, error in batch.skipped:
                self._skip_limit.note(path, error)
            batch = batch.batch
        if self._prefetcher is not None:
            began = time.perf_counter()
            batch = self._prefetcher.deliver(batch)
            self._prefetcher.send(self._next_if_made())
            self._meter.count_wait(began)
        return batch

    def _next_if_made(self) -> object:
        """The batch that the loop will get next, if that takes no waiting. It stays where it is."""
        return None


# torch declares that `_next_data` never returns, and that `_base_seed` is a plain attribute.
class InProcessIterator(_WithAdditions, _SingleProcessDataLoaderIter):  # type: ignore[misc]
    pass


class WorkersIterator(_WithAdditions, _MultiProcessingDataLoaderIter):  # type: ignore[misc]
    # What `_next_if_made` took from the queue before torch asked for it.
    _early: collections.deque[tuple[int, object]]
    _early_error: Exception | None
    _try_get_data: Callable[..., object]

    def _turn_served(self) -> int | None:
        turns = self._epoch.tally.outstanding_turns
        return next((turn for turn in turns if turn < self._send_idx and turn not in self._task_info), None)

    def _next_if_made(self) -> object:
        try:
            while self._early_error is None and len(self._early) < self._tasks_outstanding:
                self._early.append(self._data_queue.get_nowait())
        except queue.Empty:
            pass
        except Exception as error:
            self._early_error = error
        _, *kept = self._task_info.get(self._rcvd_idx, (None,))
        in_order = getattr(self, "_in_order", True)
        return kept or next((batch for number, batch in self._early if number == self._rcvd_idx or not in_order), None)

    def _get_data(self) -> object:
        if self._early:
            return self._early.popleft()
        error, self._early_error = self._early_error, None
        if error is None:
            return super()._get_data()  # type: ignore[no-untyped-call]
        if not all(worker.is_alive() for worker in self._workers):
            self._try_get_data(0)  # torch's own words for a worker that has died.
        raise error

    def _reset(self, loader: DataLoader[object], first_iter: bool = False) -> None:
        self._early, self._early_error = collections.deque(), None
        if first_iter:
            super()._reset(loader, first_iter)
            return
        began = time.perf_counter()
        if self._prefetcher is not None:
            self._prefetcher.close()
        self._index_sampler = self._begin(loader, same_workers=True)
        super()._reset(loader, first_iter)
        self._meter.start_epoch(began)
