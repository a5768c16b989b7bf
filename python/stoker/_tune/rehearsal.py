"""Times stand-ins for a user's loader, with other settings, and leaves no trace on it."""

from __future__ import annotations

import collections
import contextlib
import copy
import itertools
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable, Literal

import torch
import torch.utils.data.dataloader

from stoker._torch import generators
from stoker._torch.dataloader import DataLoader
from stoker._torch.iterators.elastic_worker import bytes_in
from stoker._torch.resuming.order import OrderState
from stoker._tune.dataset_globals import globals_kept
from stoker._tune.dataset_twin import twin_of
from stoker._tune.reachable import reachable

_Stock = torch.utils.data.dataloader.DataLoader
FED_WAIT_SHARE = 0.02
# Rates within this of each other are a tie, which the cheaper setting wins.
TIE = 0.95


@dataclass(frozen=True)
class Setting:
    num_workers: int | Literal["auto"] | None
    prefetch_factor: int | None
    pin_memory: bool


@dataclass(frozen=True)
class Trial:
    """One setting, as measured. `error` is set, and the rate is 0, if the loader failed with it."""

    setting: Setting
    workers: int
    samples_per_second: float
    input_wait_share: float
    first_batch_seconds: float
    error: str | None = None


class _Onward:
    """Epochs that go on where the last trial stopped, so that none reads the files that another has just cached."""

    def __init__(self, sampler: Any, batched: bool) -> None:
        self._sampler, self._batched = sampler, batched
        self._indices: Iterator[Any] = iter(())
        self.sizes: collections.deque[int] = collections.deque()
        self.length: int | None = None
        with contextlib.suppress(TypeError):
            self.length = len(sampler)

    def __iter__(self) -> Iterator[Any]:
        self.sizes.clear()
        for _ in itertools.islice(itertools.count(), self.length):
            taken = list(itertools.islice(self._indices, 1))
            if not taken:
                self._indices = iter(self._sampler)
                taken = list(itertools.islice(self._indices, 1))
            if not taken:
                return
            indices = list(taken[0]) if self._batched else taken[0]
            self.sizes.append(len(indices) if self._batched else 1)
            yield indices


def _copy_of_sampler(loader: Any) -> Any:
    sampler = loader._index_sampler
    try:
        return copy.deepcopy(sampler, {id(each): each for each in reachable(loader.dataset)})
    except Exception:
        if any(isinstance(each, Iterator) for each in (sampler, loader.sampler)):
            raise ValueError(
                "the loader's sampler is an iterator, which tuning would use up: tune a loader with shuffle=True"
            ) from None
        return sampler  # `seeds_kept` puts back its epoch and its state.


@contextlib.contextmanager
def seeds_kept(loader: Any, shares_sampler: bool) -> Iterator[None]:
    """Puts back the global generators, the GPUs', the loader's, its samplers' and its dataset's and collate_fn's."""
    order = OrderState(loader)
    saved = order.save()
    holders = loader.dataset, loader.collate_fn, getattr(loader.collate_fn, "__self__", None)
    own = [generators.saved_state(each) for holder in holders for each in reachable(holder)]
    # A card's generator is kept on the host, so reading it puts no context on the card.
    cards = list(range(torch.cuda.device_count())) if torch.cuda.is_available() else []
    try:
        with torch.random.fork_rng(cards):
            yield
    finally:
        for restore in filter(None, own):
            restore()
        if shares_sampler:  # Loading a state, even its own, may make a sampler skip to that place in its next epoch.
            order.restore_samplers(saved)
        order.restore_generators(saved)


def _finish_gpu_work() -> None:
    """On the cards that are in use: waiting for another would put a context there."""
    for card in range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ():
        if torch.cuda.memory_reserved(card):
            torch.cuda.synchronize(card)


class LoaderFailedError(Exception):
    """Tells the loader's errors from the step's."""


class Rehearsal:
    def __init__(self, loader: Any, step: Callable[[Any], object]) -> None:
        self._loader, self._step = loader, step
        self.is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        if isinstance(loader.dataset, Iterator) and self.is_iterable and loader.num_workers == 0:
            raise ValueError("the dataset is its own iterator, which tuning would use up: tune a loader of another one")
        sampler = None if self.is_iterable else _copy_of_sampler(loader)
        self.shares_sampler = sampler is loader._index_sampler
        self.order = None if sampler is None else _Onward(sampler, loader._auto_collation)
        self.batch_bytes = 0

    def _stand_in(self, setting: Setting) -> Any:
        loader = self._loader
        names = ["collate_fn", "worker_init_fn"]
        if setting.num_workers:
            names += ["timeout", "multiprocessing_context", "persistent_workers"]
        if isinstance(loader, DataLoader):
            names += ["on_error", "device", "dtype", "channels_last"]
        options = {**{name: getattr(loader, name) for name in names}, **vars(setting)}
        if not getattr(loader, "in_order", True):
            options["in_order"] = False
        if self.order is None:
            options.update(batch_size=loader.batch_size, drop_last=loader.drop_last)
        elif loader._auto_collation:
            options["batch_sampler"] = self.order
        else:
            options.update(batch_size=None, sampler=self.order)
        in_workers = setting.num_workers or (isinstance(loader, DataLoader) and loader.plan.is_threaded)
        dataset = loader.dataset if in_workers else twin_of(loader.dataset)
        if isinstance(loader, DataLoader):
            return DataLoader(dataset, **options)
        stand_in = _Stock(dataset, **options)
        stand_in.__class__ = _Stock  # Whether or not `stoker.install()` is in force.
        return stand_in

    def _batches(self, stand_in: Any) -> Iterator[tuple[Any, int]]:
        """Epoch after epoch: a short one's start is part of what a setting costs."""
        epoch = None
        try:
            while True:
                epoch, empty = iter(stand_in), True
                for batch in epoch:
                    empty = False
                    yield batch, (self._loader.batch_size or 1) if self.order is None else self.order.sizes.popleft()
                if empty:
                    raise ValueError("the loader gives no batch, so there is nothing to measure")
        except Exception as error:
            raise LoaderFailedError from error
        finally:
            # At once, or these workers would take cores from the next trial's.
            getattr(epoch, "_shutdown_workers", lambda: None)()

    def run(self, setting: Setting, seconds: float, deadline: float, tick: Callable[[], None]) -> Trial:
        """Measures for about `seconds`, and at least one batch after the first."""
        with warnings.catch_warnings(), globals_kept(self._loader.dataset):
            warnings.filterwarnings("ignore", "This DataLoader will create|.*pin_memory")
            stand_in = self._stand_in(setting)
            batches: Any = self._batches(stand_in)
            with contextlib.closing(batches):
                return self._measure(stand_in, setting, batches, seconds, deadline, tick)

    def _measure(
        self, stand_in: Any, setting: Setting, batches: Any, seconds: float, deadline: float, tick: Callable[[], None]
    ) -> Trial:
        clock = time.perf_counter
        # Processes deliver in rounds, a batch each, so only whole rounds give the true rate.
        native = isinstance(stand_in, DataLoader) and stand_in.plan.is_threaded
        round_size = 1 if native else max(stand_in.num_workers, 1)
        began = clock()
        batch, _ = next(batches)
        first_batch_seconds = clock() - began
        self.batch_bytes = max(self.batch_bytes, bytes_in(batch)[0])
        self._step(batch)
        warm_until = min(clock() + seconds / 2, deadline)
        for count in itertools.count(1):
            if clock() > warm_until or (count >= round_size and setting.num_workers not in (None, "auto")):
                break
            self._step(next(batches)[0])
        _finish_gpu_work()
        began, waited, samples = clock(), 0.0, 0
        for count in itertools.count(1):
            asked = clock()
            batch, size = next(batches)
            waited, samples = waited + clock() - asked, samples + size
            self._step(batch)
            tick()
            elapsed = clock() - began
            is_whole = count % round_size == 0 or waited < FED_WAIT_SHARE * elapsed
            if clock() > deadline or (elapsed >= seconds and is_whole):
                break
        _finish_gpu_work()
        elapsed = clock() - began
        workers = stand_in.num_workers if isinstance(setting.num_workers, int) else stand_in.stats().workers
        return Trial(setting, workers, samples / elapsed, waited / elapsed, first_batch_seconds)
