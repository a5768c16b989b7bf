"""`stoker.DataLoader`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Callable, Literal, TypeVar

import torch
import torch.utils.data.dataloader

import stoker._engine._core as core
from stoker._fetch.cache import Cache
from stoker._fetch.counts import Counts
from stoker._torch import policy
from stoker._torch.accelerate import count_for
from stoker._torch.device.batch_format import BatchFormat
from stoker._torch.fetch import hooks
from stoker._torch.iterators.additions import Additions
from stoker._torch.iterators.choice import stock_iterator
from stoker._torch.iterators.epoch_settings import EpochSettings
from stoker._torch.plan import Plan, make_plan
from stoker._torch.resuming.progress import Progress
from stoker._torch.stats import Meter, Stats
from stoker._torch.tensor_source import Tensors
from stoker._workers.auto import MOST_WORKERS, AutoWorkers

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

    from stoker._torch.sources import Images

T_co = TypeVar("T_co", covariant=True)

# Beyond the batches being made: the one that the loop holds, and the one before it.
_BATCHES_IN_THE_LOOP = 2


def _default_sampler(
    dataset: object, shuffle: bool | None, generator: torch.Generator | None
) -> Iterable[object] | None:
    """The order that the dataset itself prefers, as shards do, or None."""
    # Asked of the class: a wrapper that forwards attributes has other indices than the dataset inside it.
    make = getattr(type(dataset), "_default_sampler", None)
    return None if make is None else make(dataset, bool(shuffle), generator)


class DataLoader(torch.utils.data.dataloader.DataLoader[T_co]):
    """PyTorch's DataLoader, with a native engine for the datasets and transforms that it knows exactly.

    For a given seed, it gives PyTorch's order of samples, structure of batches, types and errors. At the start of each
    epoch it looks at the dataset and chooses a tier, which `plan` shows. On the threaded tier, C++ threads take the
    place of the worker processes, and random transforms draw from the same distributions but not the same numbers.

    Args:
        dataset: The dataset to load, which may be of any class.
        batch_size: The number of samples in each batch. With None, the samples are given one by one.
        shuffle: Whether to take the samples in a new random order in each epoch.
        sampler: What gives the indices of the samples, in place of `shuffle`.
        batch_sampler: What gives the indices of each batch, in place of `batch_size`, `shuffle`, `sampler` and
            `drop_last`.
        num_workers: The number of threads on the threaded tier, and of processes otherwise. `"auto"` finds, while
            training runs, the fewest that keep the loop fed. If it is left out, the threaded tier finds its own count,
            and any other tier runs in the training process.
        collate_fn: The function that makes a batch from a list of samples. On the threaded tier, it runs in the
            training process.
        pin_memory: Whether to put the batches in pinned memory. It is not needed with `device`.
        drop_last: Whether to leave out an epoch's last batch if it is short.
        timeout: The seconds to wait for a batch before raising an error. With 0, there is no limit.
        worker_init_fn: A function that each worker process calls with its id. A loader that has both this and workers
            uses processes, not threads.
        multiprocessing_context: How worker processes are started. The threaded tier does not use it.
        generator: The generator that the order and the workers' seed are drawn from.
        prefetch_factor: The number of batches that each worker process makes ahead. On the threaded tier, it is the
            number for all of the threads together. The default is 2.
        persistent_workers: Whether to keep the worker processes from one epoch to the next.
        pin_memory_device: The device to pin memory for, as in PyTorch.
        in_order: With False, worker processes may deliver their batches out of order. The threaded tier keeps the
            order anyway.
        on_error: With `"skip"`, a file that cannot be decoded is replaced by another sample, and is listed in
            `stats().skipped`. With `"raise"`, its error is raised.
        cache: The memory that may hold decoded images, so that later epochs need not decode them again. It is a number
            of bytes, or a size such as `"8GiB"`.
        device: The device to deliver the batches on. With `"cuda"`, each is copied while the step before it runs.
        dtype: The floating-point type to give the images, such as `torch.bfloat16`.
        channels_last: Whether to give the images the memory format `torch.channels_last`.
    """

    _workers_at_start = 0
    _auto: AutoWorkers | None = None
    _pool: core.BufferPool | None = None
    _pixel_cache: Cache | None = None
    _warned_of_cache = False
    _workers_in_use: int | None = None

    def __init__(
        self,
        dataset: torch.utils.data.Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[object] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int | Literal["auto"] | None = None,
        collate_fn: Callable[..., object] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        on_error: Literal["raise", "skip"] = "raise",
        cache: int | str | None = None,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        channels_last: bool = False,
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise ValueError(f"on_error should be 'raise' or 'skip', but got {on_error!r}")
        if on_error == "skip" and isinstance(dataset, torch.utils.data.IterableDataset):
            raise ValueError(
                "on_error='skip' needs a map-style dataset: an IterableDataset cannot go on after an error"
            )
        if isinstance(num_workers, str) and num_workers != "auto":
            raise ValueError(f"num_workers should be a number or 'auto', but got {num_workers!r}")
        BatchFormat.checked(device, dtype, channels_last)
        if cache is not None:
            from stoker._torch.pixel_cache import check_size

            check_size(cache)
        if sampler is None and batch_sampler is None:
            sampler = _default_sampler(dataset, shuffle, generator)
            shuffle = shuffle if sampler is None else None
        newer_options: dict[str, bool] = {} if in_order else {"in_order": False}
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            0 if num_workers is None else 1 if num_workers == "auto" else num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            **newer_options,
        )
        self.on_error, self.cache = on_error, cache
        self.device, self.dtype, self.channels_last = device, dtype, channels_last
        self._meter, self._progress, self._stoker_counts = Meter(), Progress(), Counts()
        if num_workers in (None, "auto"):
            self.num_workers = num_workers
            self._plan_epoch()

    # Trainers compare the attribute with numbers, while Lightning makes the loader again from its `vars()`.
    @property
    def num_workers(self) -> int:
        """The count that was asked for, or else the one to start with. `stats().workers` is the count in use."""
        asked = self._workers_asked
        count = self._workers_at_start if asked is None or asked == "auto" else asked
        return count_for(sys._getframe(1), self, count, DataLoader)

    @num_workers.setter
    def num_workers(self, count: int | Literal["auto"] | None) -> None:
        if count == "auto" and isinstance(self.dataset, torch.utils.data.IterableDataset):
            raise ValueError(
                "num_workers='auto' needs a map-style dataset: each worker runs its own copy of an IterableDataset, so "
                "the count decides the samples. Give a number; stoker.tune(loader) compares them"
            )
        vars(self).update(num_workers=count, _workers_at_start=int(count == "auto"), _auto=None)

    @property
    def _workers_asked(self) -> int | Literal["auto"] | None:
        asked: int | Literal["auto"] | None = vars(self)["num_workers"]
        return asked

    def __getstate__(self) -> dict[str, object]:
        return {
            **vars(self),
            "_pool": None,
            "_pixel_cache": None,
            "_auto": None,
            "_iterator": None,
        }

    @property
    def plan(self) -> Plan:
        """What the next epoch will run where, and why."""
        decision = policy.for_own_loader(self, bool(self._workers_asked), self._progress)
        return make_plan(self, decision, self._workers_asked, self._stoker_counts)

    def stats(self) -> Stats:
        """Returns how long the loop has waited, how fast it was fed, and where the time went."""
        workers = self._workers_in_use if self._auto is None else self._auto.workers
        workers = self.plan.workers if workers is None else workers
        return self._meter.stats(workers, self._stoker_counts)

    def check_worker_number_rationality(self) -> None:
        """Does nothing. PyTorch's warning about too many processes is given when an epoch starts them."""

    def _get_iterator(self) -> Iterator[object]:  # type: ignore[override]
        plan = self._plan_epoch()
        self._warn_of_idle_cache(plan)
        if plan.is_threaded:
            from stoker._torch.iterators.threaded import ThreadedIterator

            if self.timeout != 0 and not self._workers_asked:
                raise AssertionError("timeout needs num_workers > 0")
            if self.prefetch_factor == 0:
                raise AssertionError("prefetch_factor must be greater than 0")
            return ThreadedIterator(self._epoch_settings(plan))
        hooks.patch()
        return stock_iterator(
            self, self._additions(), self._auto_workers(plan), super().check_worker_number_rationality
        )

    def _plan_epoch(self) -> Plan:
        plan = self.plan
        self._workers_in_use = plan.workers
        self._workers_at_start = (
            plan.workers if (plan.is_threaded and plan.details) or self._workers_asked == "auto" else 0
        )
        if self._auto is not None and not (plan.adapts and plan.is_threaded == self._auto.native):
            self._auto = None
        return plan

    def _auto_workers(self, plan: Plan) -> AutoWorkers | None:
        if plan.adapts and self._auto is None:
            self._auto = AutoWorkers(plan.is_threaded, min(plan.workers, MOST_WORKERS))
        return self._auto

    def _additions(self) -> Additions:
        batch_format = BatchFormat.checked(self.device, self.dtype, self.channels_last)
        return Additions(self._meter, self._progress, batch_format, self.on_error == "skip")

    def _epoch_settings(self, plan: Plan) -> EpochSettings:
        depth, source = self.prefetch_factor or 2, plan.source
        if self._pool is None:
            self._pool = core.BufferPool(depth + _BATCHES_IN_THE_LOOP)
        lookahead = depth * self.num_workers if self._workers_asked else 0
        cache = None if isinstance(source, Tensors) else self._cache_for(source)
        return EpochSettings(self, plan, self._additions(), self._auto_workers(plan), lookahead, self._pool, cache)

    def _cache_for(self, images: Images | None) -> Cache | None:
        """For this epoch: the loader's own, which it holds until the next, or else that of `--cache`."""
        if self.cache is None:
            return hooks.cache_for_all(self)
        from stoker._torch.pixel_cache import check_size, name_of

        budget = check_size(self.cache)
        name = name_of(self.dataset, images) if budget else None
        if self._pixel_cache is None or (self._pixel_cache.name, self._pixel_cache.budget) != (name, budget):
            self._pixel_cache = None  # First, so that the old cache's memory is free for the new.
            self._pixel_cache = None if name is None else Cache(name, budget)
        if self._pixel_cache is not None and (complaint := self._pixel_cache.take_complaint("cache=")):
            warnings.warn(complaint, stacklevel=1)
        return self._pixel_cache

    def _warn_of_idle_cache(self, plan: Plan) -> None:
        if self.cache is None or self._warned_of_cache:
            return
        if plan.source is not None and not any(leaf.images is None for leaf in getattr(plan.source, "leaves", ())):
            why = "the dataset is in memory already"
        elif self._meter.batches and not plan.is_threaded and not self._stoker_counts.cache_look_ups:
            why = f"no image of {type(self.dataset).__name__} was decoded by a call that the cache serves"
        else:
            return
        self._warned_of_cache = True
        warnings.warn(f"cache= has no effect, because {why}", stacklevel=4)

    def state_dict(self) -> dict[str, Any]:
        """Returns where the latest epoch has got to, for a checkpoint.

        It counts only the batches that the loop has received. The state is a dict of tensors and plain values, which
        every later release of Stoker can load.
        """
        return dict(self._progress.save(self, sys._getframe(1)))

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        """Makes the next `iter()` go on from a saved state.

        A loader that shuffles, and has no `generator`, also puts the global generators back as they were.

        Args:
            state: What `state_dict()` returned. With `{}`, the loader starts afresh.

        Raises:
            ValueError: The rest of the epoch cannot be given exactly once. The next `iter()` may raise this instead.
        """
        self._progress.load(self, state, sys._getframe(1))
        self._iterator = None
