"""Times copies of a user's loader, with other settings, and leaves the loader as it was."""

from __future__ import annotations

import contextlib
import copy
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Callable, Literal

import torch
import torch.utils.data.dataloader

from stoker._settings.arguments import FrameworkLoader
from stoker._tensors import generators
from stoker._torch.batch_parts import parts_of
from stoker._torch.dataloader import DataLoader
from stoker._torch.iterators.elastic_worker import bytes_in
from stoker._torch.resuming.order import OrderState
from stoker._tune.dataset_copy import private_copy
from stoker._tune.dataset_globals import globals_kept
from stoker._tune.reachable import reachable
from stoker._tune.timing import ContinuingSampler, Epochs, time_batches

_Stock = torch.utils.data.dataloader.DataLoader


@dataclass(frozen=True)
class Setting:
    """The values of the three arguments that `tune` varies.

    Attributes:
        num_workers: The count that the loader was given. None is the default of `stoker.DataLoader`.
        prefetch_factor: The number of batches that are made ahead, or None for a loader with no workers.
        pin_memory: Whether the batches were pinned.
    """

    num_workers: int | Literal["auto"] | None
    prefetch_factor: int | None
    pin_memory: bool


@dataclass(frozen=True)
class Trial:
    """One setting, as it was measured.

    Attributes:
        setting: The arguments that the loader had.
        workers: The number of threads or processes that were in use.
        samples_per_second: The rate at which the step received samples. It is 0 if the loader failed.
        input_wait_share: The share of the time that was spent waiting for batches.
        first_batch_seconds: The time from `iter()` to the first batch.
        error: The loader's error if it failed with this setting, and otherwise None.
    """

    setting: Setting
    workers: int
    samples_per_second: float
    input_wait_share: float
    first_batch_seconds: float
    error: str | None = None


def _copy_of_sampler(loader: _Stock[object]) -> Iterable[object]:
    sampler: Iterable[object] = loader._index_sampler
    try:
        return copy.deepcopy(sampler, {id(each): each for each in reachable(loader.dataset)})
    except Exception:
        if any(isinstance(each, Iterator) for each in (sampler, loader.sampler)):
            raise ValueError(
                "the loader's sampler is an iterator, which tuning would use up: tune a loader with shuffle=True"
            ) from None
        return sampler  # `seeds_kept` puts back its epoch and its state.


@contextlib.contextmanager
def seeds_kept(loader: _Stock[object], shares_sampler: bool) -> Iterator[None]:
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


def copy_to_gpu(batch: object) -> None:
    """The least that any step does, and all that pinning changes."""
    for part in parts_of(batch):
        if isinstance(part, torch.Tensor) and part.device.type == "cpu":
            part.to("cuda", non_blocking=True)
            torch.cuda.current_stream().synchronize()


def is_threaded(loader: object) -> bool:
    return isinstance(loader, DataLoader) and loader.plan.is_threaded


def round_size(loader: FrameworkLoader) -> int:
    return 1 if is_threaded(loader) else max(int(loader.num_workers), 1)


def end_workers(epoch: object) -> None:
    getattr(epoch, "_shutdown_workers", lambda: None)()


class TrialRunner:
    def __init__(self, loader: _Stock[object], step: Callable[..., object]) -> None:
        self._loader, self._step = loader, step
        self.is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        if isinstance(loader.dataset, Iterator) and self.is_iterable and loader.num_workers == 0:
            raise ValueError("the dataset is its own iterator, which tuning would use up: tune a loader of another one")
        sampler = None if self.is_iterable else _copy_of_sampler(loader)
        self.shares_sampler = sampler is loader._index_sampler
        self.order = None if sampler is None else ContinuingSampler(sampler, loader._auto_collation)
        self.batch_bytes = 0

    def _stand_in(self, setting: Setting) -> _Stock[object]:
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
        in_workers = setting.num_workers or is_threaded(loader)
        dataset = loader.dataset if in_workers else private_copy(loader.dataset)
        if isinstance(loader, DataLoader):
            return DataLoader(dataset, **options)
        stand_in = _Stock(dataset, **options)
        stand_in.__class__ = _Stock  # Whether or not `stoker.install()` is in force.
        return stand_in

    def _size_of(self, _batch: object) -> int:
        return (self._loader.batch_size or 1) if self.order is None else self.order.sizes.popleft()

    def run(self, setting: Setting, seconds: float, deadline: float, tick: Callable[[], None]) -> Trial:
        is_first = True

        def step(batch: object) -> None:
            nonlocal is_first
            if is_first:
                self.batch_bytes, is_first = max(self.batch_bytes, bytes_in(batch)[0]), False
            self._step(batch)
            tick()

        with warnings.catch_warnings(), globals_kept(self._loader.dataset):
            warnings.filterwarnings("ignore", "This DataLoader will create|.*pin_memory")
            stand_in = self._stand_in(setting)
            is_fixed = isinstance(setting.num_workers, int)
            with contextlib.closing(Epochs(stand_in.__iter__, self._size_of, end_workers)) as epochs:
                timing = time_batches(
                    epochs, step, seconds, deadline, round_size(stand_in), adapts=not is_fixed, settle=_finish_gpu_work
                )
                workers = (
                    stand_in.stats().workers
                    if isinstance(stand_in, DataLoader) and not is_fixed
                    else stand_in.num_workers
                )
        rate, wait_share = timing.samples / timing.seconds, timing.waited_seconds / timing.seconds
        return Trial(setting, workers, rate, wait_share, timing.first_batch_seconds)
