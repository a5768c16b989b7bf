"""A loader's succession of epochs, and its saved state."""

from __future__ import annotations

from collections.abc import Mapping
from types import FrameType
from typing import cast

import torch
from torch.utils.data import DataLoader, IterableDataset

from stoker._torch.ranks import rank
from stoker._torch.resuming import layout, lightning
from stoker._torch.resuming.epoch import Epoch
from stoker._torch.resuming.order import OrderState, has_known_samplers, says_it_shuffles
from stoker._torch.resuming.state import SavedEpoch, SavedLoader, SavedOrder

STATE_VERSION = 2


def _from_version_1(loader: DataLoader[object], state: SavedLoader) -> SavedLoader:
    """It recorded neither a layout nor a checksum, nor whether anything drew from the global generators."""
    epoch, is_stream = state["epoch"], isinstance(loader.dataset, IterableDataset)
    is_native = getattr(getattr(loader, "plan", None), "is_threaded", False)
    rest_draws_here = epoch is not None and loader.num_workers == 0 and not is_native
    if epoch is not None:
        epoch = epoch.copy()
        epoch.update({"checksum": None, "early": (), "complete": False, "unordered_stream": False})
        epoch["layout"] = {"batch_size": epoch["samples"] // epoch["batches"]} if is_stream and epoch["batches"] else {}
        epoch["share"] = [state["rank"]]
    shuffles = is_stream or rest_draws_here or not has_known_samplers(loader)
    return {**state, "version": STATE_VERSION, "epoch": epoch, "shuffles": shuffles, "keyed_by_rank": True}


class Progress:
    """It asks of a loader only what torch's own has."""

    def __init__(self) -> None:
        self._epoch: Epoch | None = None
        # A loaded state holds until a batch is asked for, because trainers call `iter()` more than once.
        self._loaded: SavedLoader | None = None
        self._before_first_iter: SavedOrder | None = None
        self._drew_order = False
        self._seeded_alike = self._rewound = False
        self._next_seed: int | None = None
        self._torch_at_load = torch.empty(0)

    def __reduce__(self) -> tuple[object, ...]:
        return Progress, ()  # A copy of a loader starts afresh.

    def resumes_version_1(self) -> bool:
        """Its epoch was drawn on threads, whatever the loader's `worker_init_fn`."""
        state = self.pending_state()
        return state is not None and state["keyed_by_rank"] and state["epoch"] is not None

    def _follow(self, epoch: Epoch) -> None:
        """A look at one batch, through a second iterator, must not replace the epoch that training goes on with."""
        self._epoch = epoch

    def pending_state(self) -> SavedLoader | None:
        if self._epoch is not None:
            self._drew_order |= self._epoch.drew_order
            if self._epoch.was_advanced:
                self._loaded = None
        return self._loaded

    def new_epoch(self, loader: DataLoader[object], same_workers: bool) -> Epoch:
        """Its `seed` is None if a new one is to be drawn. Persistent workers keep theirs."""
        state, previous = self.pending_state(), self._epoch
        epoch = Epoch(loader, self._follow)
        if state is not None:
            self._resume(loader, epoch, state)
        elif same_workers and previous is not None:
            epoch.seed, epoch.number = previous.seed, previous.number + 1
        self._epoch = epoch
        return epoch

    def _resume(self, loader: DataLoader[object], epoch: Epoch, state: SavedLoader) -> None:
        order = OrderState(loader)
        if self._before_first_iter is None:
            self._before_first_iter = order.save()
            if not torch.equal(torch.get_rng_state(), self._torch_at_load):  # The script has set it, or drawn.
                self._next_seed = None
        order.restore_generators(self._before_first_iter, self._rewound)
        epoch.keyed_by_rank, epoch.seed_to_take = state["keyed_by_rank"], self._next_seed
        if state["epoch"] is not None:
            epoch.resume(loader, state["epoch"], self._seeded_alike)
        if state["seed"] is not None and (state["epoch"] is not None or loader.persistent_workers):
            epoch.seed, epoch.number = state["seed"], state["number"] + (state["epoch"] is None)

    def save(self, loader: DataLoader[object], caller: FrameType | None = None) -> SavedLoader:
        """`caller` is the frame that called `state_dict()`."""
        state, epoch = self.pending_state(), self._epoch
        if state is not None:
            return state.copy()
        state = {
            "version": STATE_VERSION,
            "rank": rank(),
            "now": OrderState(loader).save(),
            "shuffles": self._drew_order,
            "seed": None if epoch is None else epoch.seed,
            "number": 0 if epoch is None else epoch.number,
            "keyed_by_rank": False,
            "epoch": None,
        }
        if epoch is None or epoch.finished or lightning.has_ended_epoch(caller, loader, epoch.batches):
            return state
        is_unordered = loader.num_workers > 1 and not getattr(loader, "in_order", True)
        under_way: SavedEpoch = {
            **epoch.save(without_last_batch=lightning.holds_a_batch(caller)),
            "layout": layout.layout_of(loader),
            "share": layout.share_of(loader),
            "unordered_stream": is_unordered and isinstance(loader.dataset, IterableDataset),
        }
        return {**state, "keyed_by_rank": epoch.keyed_by_rank, "epoch": under_way}

    def load(self, loader: DataLoader[object], given: Mapping[str, object], caller: FrameType | None = None) -> None:
        """`caller` is the frame that called `load_state_dict()`."""
        if not given:
            self._loaded, self._epoch = None, None
            return
        if given.get("version") not in (1, STATE_VERSION):
            raise ValueError(
                f"cannot load this loader state: expected version 1 or {STATE_VERSION}, found "
                f"{given.get('version')!r}. It was saved by another kind of loader, or by a newer Stoker"
            )
        state = cast("SavedLoader", dict(given))
        if state["version"] == 1:
            state = _from_version_1(loader, state)
        if state["epoch"] is not None and not state["epoch"]["complete"]:
            # Lightning goes on from its own count of batches, and ends the epoch by it.
            error = layout.change_of_layout(loader, state["epoch"], needs_same_batches=lightning.is_lightning(caller))
            if error is not None:
                raise error
        self.pending_state()
        self._loaded, self._epoch, self._before_first_iter = state, None, None
        self._drew_order |= state["shuffles"]
        self._restore_generators(loader, state)

    def _restore_generators(self, loader: DataLoader[object], state: SavedLoader) -> None:
        order, as_saved = OrderState(loader), torch.Generator()
        as_saved.set_state(state["now"]["global"]["torch"].cpu())
        # One rank's global generators would give the same dropout to ranks that were seeded apart.
        self._seeded_alike = state["rank"] == rank() or as_saved.initial_seed() == torch.initial_seed()
        shuffles = self._drew_order or says_it_shuffles(loader)
        self._rewound = shuffles and self._seeded_alike and not order.uses_own_generator()
        order.restore_generators(state["now"], self._rewound)
        if state["epoch"] is None:
            order.restore_samplers(state["now"])
        # The next epoch can have the seed that it would have had, and the model still keep its own numbers.
        self._next_seed, self._torch_at_load = None, torch.get_rng_state()
        if self._seeded_alike and not self._rewound and loader.generator is None:
            self._next_seed = int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=as_saved))
