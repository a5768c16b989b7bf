"""One pass over the sampler: how far it has got, and what it takes to get there again."""

from __future__ import annotations

import collections
import contextlib
import copy
import itertools
from collections.abc import Iterator
from typing import Any, Callable, Literal

import torch

from stoker._torch import generators

_SETTLED_SAMPLER_MODULES = (
    "torch.utils.data.sampler",
    "torch.utils.data.distributed",
    "stoker._datasets.samplers",
    "builtins",
)


def _order_makers(loader: Any) -> list[Any]:
    """The samplers that wrap one another beneath the loader."""
    makers = [loader._index_sampler]
    while len(makers) < 8:
        inner = getattr(makers[-1], "batch_sampler", None)
        inner = getattr(makers[-1], "sampler", None) if inner is None else inner
        if inner is None:
            break
        makers.append(inner)
    return makers


def _own_state(sampler: Any) -> Any:
    try:
        return copy.deepcopy(sampler.state_dict())
    except Exception:  # It has none, or one of another kind. This runs every epoch, whether or not anybody saves.
        return None


def is_torchs_own_order(loader: Any) -> bool:
    """Whether the samplers settle an epoch's order at its start, so that reading ahead cannot change it."""
    return all(
        type(sampler).__module__ in _SETTLED_SAMPLER_MODULES and not isinstance(sampler, Iterator)
        for sampler in _order_makers(loader)
    )


def batches_settled_at_start(loader: Any) -> int:
    """How many of an epoch's batches can be taken at any time after the first, with no effect on any generator."""
    if not is_torchs_own_order(loader):
        return 0
    try:
        for sampler in _order_makers(loader):
            shares_generator = isinstance(sampler, torch.utils.data.RandomSampler) and sampler.generator is not None
            if shares_generator and (sampler.replacement or sampler.num_samples > len(sampler.data_source)):
                return 0
        return len(loader._index_sampler) - 1  # The last may exhaust the sampler, which then draws once more.
    except TypeError:
        return 0


class OrderState:
    """Saves and restores all that decides the order of samples."""

    def __init__(self, loader: Any) -> None:
        self._generator = loader.generator
        self._samplers = _order_makers(loader)

    def _own_generators(self) -> list[torch.Generator]:
        found = [self._generator, *(getattr(sampler, "generator", None) for sampler in self._samplers)]
        return [each for each in found if isinstance(each, torch.Generator)]

    def uses_own_generator(self) -> bool:
        return bool(self._own_generators())

    def save(self) -> dict[str, Any]:
        return {
            "global": generators.get_state(),
            "generators": [generator.get_state() for generator in self._own_generators()],
            "samplers": [
                {
                    "epoch": epoch if isinstance(epoch := getattr(sampler, "epoch", None), int) else None,
                    "state": _own_state(sampler),
                }
                for sampler in self._samplers
            ],
        }

    def restore_generators(self, saved: dict[str, Any], include_global: bool = True) -> None:
        if include_global:
            generators.set_state(saved["global"])
        for generator, state in zip(self._own_generators(), saved["generators"]):
            generator.set_state(state.cpu())

    def restore_samplers(self, saved: dict[str, Any]) -> None:
        for sampler, state in zip(self._samplers, saved["samplers"]):
            if state["epoch"] is not None and getattr(sampler, "epoch", state["epoch"]) != state["epoch"]:
                if hasattr(sampler, "set_epoch"):
                    sampler.set_epoch(state["epoch"])
                else:
                    sampler.epoch = state["epoch"]
            if state["state"] is not None and hasattr(sampler, "load_state_dict"):
                sampler.load_state_dict(state["state"])


class Epoch:
    """Stands in for the loader's index sampler, for either path, during one epoch."""

    def __init__(self, loader: Any, on_advance: Callable[[Epoch], None], saved: dict[str, Any] | None = None) -> None:
        self._on_advance = on_advance
        self._sampler = loader._index_sampler
        self._batched = loader._auto_collation
        self._order = OrderState(loader)
        self._resumed: Iterator[Any] | None = None
        self._sizes: collections.deque[int] = collections.deque()
        # A sampler may draw in `iter()`, or when it is first asked for an index.
        self._at_iter: dict[str, Any] | None = None
        self._at_first_index: dict[str, Any] | None = None
        self.seed: int | None = None
        self.number = 0  # Counts the epochs that share a seed, as they do with persistent workers.
        self.batches = 0  # Handed to the loop; those that were only prefetched do not count.
        self.samples = 0
        self.finished = False
        self._batches_before = 0 if saved is None else saved["batches"]
        if saved is not None:
            self._resume(saved)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        if self._resumed is not None:
            return self._noting_sizes(self._resumed)
        self._at_iter = self._order.save()
        return self._noting_sizes(iter(self._sampler))

    def _noting_sizes(self, indices: Iterator[Any]) -> Iterator[Any]:
        if self._at_first_index is None:
            self._at_first_index = self._order.save()
        for batch in indices:
            # A sampler may go on to reuse its list, while this batch is still waiting its turn.
            if self._batched and (type(batch) is list or not hasattr(batch, "__len__")):
                batch = list(batch)
            self._sizes.append(len(batch) if self._batched else 1)
            yield batch

    def advance(self) -> int:
        """Counts the oldest outstanding batch as handed over, and returns its size."""
        size = self._sizes.popleft() if self._sizes else 0
        self.batches += 1
        self._on_advance(self)
        self.samples += size
        return size

    @property
    def was_advanced(self) -> bool:
        return self.finished or self.batches > self._batches_before

    @contextlib.contextmanager
    def replaying(self, moment: Literal["at_iter", "at_first_index"]) -> Iterator[None]:
        """For the block, the global generators are as they were at that moment of this epoch."""
        with generators.preserved():
            self._order.restore_generators(self.save()[moment])
            yield

    def is_complete(self) -> bool:
        with contextlib.suppress(TypeError):
            return self.batches >= len(self)
        return False

    def save(self) -> dict[str, Any]:
        return {
            "batches": self.batches,
            "samples": self.samples,
            "at_iter": self._at_iter,
            "at_first_index": self._at_first_index,
        }

    def _resume(self, saved: dict[str, Any]) -> None:
        self.batches, self.samples = saved["batches"], saved["samples"]
        self._at_iter, self._at_first_index = saved["at_iter"], saved["at_first_index"]
        now = self._order.save()
        self._order.restore_samplers(saved["at_iter"])
        self._order.restore_generators(saved["at_iter"])
        self._resumed = indices = iter(self._sampler)
        self._order.restore_generators(now)
        if self._at_first_index is not None:
            with self.replaying("at_first_index"):
                # One more than is skipped, so that the sampler starts here even if nothing is.
                upcoming = list(itertools.islice(indices, self.batches, self.batches + 1))
            self._resumed = itertools.chain(upcoming, indices)
