"""A loader's succession of epochs, and its saved state."""

from __future__ import annotations

import warnings
from typing import Any

from stoker._torch.ranks import rank
from stoker._torch.resuming.epoch import Epoch, OrderState

STATE_VERSION = 1


class Progress:
    def __init__(self) -> None:
        self._epoch: Epoch | None = None
        # A loaded state holds until a batch is asked for, because trainers call `iter()` more than once.
        self._loaded: dict[str, Any] | None = None
        self._before_first_iter: dict[str, Any] | None = None

    def _follow(self, epoch: Epoch) -> None:
        """A look at one batch, through a second iterator, must not replace the epoch that training goes on with."""
        self._epoch = epoch

    def _pending_state(self) -> dict[str, Any] | None:
        if self._epoch is not None and self._epoch.was_advanced:
            self._loaded = None
        return self._loaded

    def new_epoch(self, loader: Any, same_workers: bool) -> Epoch:
        """Its `seed` is None if a new one is to be drawn. Persistent workers keep theirs."""
        state, previous = self._pending_state(), self._epoch
        if state is None:
            epoch = Epoch(loader, self._follow)
            if same_workers and previous is not None:
                epoch.seed, epoch.number = previous.seed, previous.number + 1
        else:
            order = OrderState(loader)
            if self._before_first_iter is None:
                self._before_first_iter = order.save()
            order.restore_generators(self._before_first_iter)
            epoch = Epoch(loader, self._follow, state["epoch"])
            if state["seed"] is not None and (state["epoch"] is not None or loader.persistent_workers):
                epoch.seed, epoch.number = state["seed"], state["number"] + (state["epoch"] is None)
        self._epoch = epoch
        return epoch

    def save(self, loader: Any, ends_with_last_batch: bool) -> dict[str, Any]:
        state, epoch = self._pending_state(), self._epoch
        if state is not None:
            return dict(state)
        if loader.num_workers > 0 and not getattr(loader, "in_order", True) and not loader.plan.native:
            warnings.warn("with in_order=False, resuming may repeat some batches and miss others", stacklevel=3)
        under_way = epoch is not None and not epoch.finished and not (ends_with_last_batch and epoch.is_complete())
        return {
            "version": STATE_VERSION,
            "rank": rank(),
            "now": OrderState(loader).save(),
            "seed": None if epoch is None else epoch.seed,
            "number": 0 if epoch is None else epoch.number,
            "epoch": epoch.save() if epoch is not None and under_way else None,
        }

    def load(self, loader: Any, state: dict[str, Any]) -> None:
        if state and state.get("version") != STATE_VERSION:
            raise ValueError(
                f"cannot load this loader state: expected version {STATE_VERSION}, found {state.get('version')!r}. "
                "It was saved by another kind of loader, or by a newer Stoker"
            )
        self._loaded, self._epoch, self._before_first_iter = dict(state) or None, None, None
        if state:
            order = OrderState(loader)
            # One rank's global generators would give every rank the same dropout.
            order.restore_generators(state["now"], not order.uses_own_generator() and state["rank"] == rank())
            if state["epoch"] is None:
                order.restore_samplers(state["now"])
