"""What decides the order of a loader's samples: its samplers and their generators."""

from __future__ import annotations

import copy

import torch
from torch.utils.data import DataLoader, RandomSampler, SubsetRandomSampler, WeightedRandomSampler

from stoker._tensors import generators
from stoker._torch.resuming.state import SavedOrder

# Their samplers settle an epoch's order by its first index, and keep no place from one epoch to the next.
_SETTLED_SAMPLER_MODULES = (
    "torch.utils.data.sampler",
    "torch.utils.data.distributed",
    "stoker._datasets.samplers",
    "accelerate.data_loader",
    "lightning.fabric.utilities.distributed",
    "lightning_fabric.utilities.distributed",
    "lightning.pytorch.overrides.distributed",
    "pytorch_lightning.overrides.distributed",
    "timm.data.distributed_sampler",
)


def samplers_of(loader: DataLoader[object]) -> list[object]:
    """The samplers that wrap one another beneath the loader."""
    samplers = [loader._index_sampler]
    while len(samplers) < 8:
        wrapped = (getattr(samplers[-1], name, None) for name in ("batch_sampler", "_batch_sampler", "sampler"))
        inner = next((each for each in wrapped if each is not None), None)
        if inner is None:
            break
        samplers.append(inner)
    return samplers


def has_known_samplers(loader: DataLoader[object]) -> bool:
    return all(
        type(sampler).__module__ in _SETTLED_SAMPLER_MODULES or type(sampler) in (list, tuple, range)
        for sampler in samplers_of(loader)
    )


def says_it_shuffles(loader: DataLoader[object]) -> bool:
    """Any other sampler may shuffle too, which shows only when it draws."""
    return any(
        isinstance(sampler, (RandomSampler, SubsetRandomSampler, WeightedRandomSampler))
        or getattr(sampler, "shuffle", None) is True
        for sampler in samplers_of(loader)
    )


def batches_settled_at_start(loader: DataLoader[object]) -> int:
    """How many of an epoch's batches can be taken at any time after the first, with no effect that a script can see."""
    if not has_known_samplers(loader):
        return 0
    lasting = [
        sampler
        for sampler in samplers_of(loader)
        if isinstance(sampler, RandomSampler) and (sampler.generator is not None or hasattr(sampler, "set_epoch"))
    ]
    try:
        if any(sampler.replacement or sampler.num_samples > len(sampler.data_source) for sampler in lasting):
            return 0
        return len(loader._index_sampler) - bool(lasting)  # The last may exhaust them, and they then draw once more.
    except TypeError:
        return 0


def _own_state(sampler: object) -> object:
    try:
        return copy.deepcopy(sampler.state_dict()) if hasattr(sampler, "state_dict") else None
    except Exception:  # It is one of another kind. This runs every epoch, whether or not anybody saves.
        return None


class OrderState:
    """Saves and restores all that decides the order of samples."""

    def __init__(self, loader: DataLoader[object]) -> None:
        self._generator = loader.generator
        self._samplers = samplers_of(loader)

    def _own_generators(self) -> list[torch.Generator]:
        found = [self._generator, *(getattr(sampler, "generator", None) for sampler in self._samplers)]
        return [each for each in found if isinstance(each, torch.Generator)]

    def uses_own_generator(self) -> bool:
        return bool(self._own_generators())

    def save(self) -> SavedOrder:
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

    def restore_generators(self, saved: SavedOrder, include_global: bool = True) -> None:
        if include_global:
            generators.set_state(saved["global"])
        for generator, state in zip(self._own_generators(), saved["generators"]):
            generator.set_state(state.cpu())

    def restore_samplers(self, saved: SavedOrder) -> None:
        # Paired from the innermost: a trainer may have wrapped the samplers in one run and not in the other.
        pairs = list(zip(reversed(self._samplers), reversed(saved["samplers"])))
        for sampler, state in reversed(pairs):
            if state["epoch"] is not None and getattr(sampler, "epoch", state["epoch"]) != state["epoch"]:
                if hasattr(sampler, "set_epoch"):
                    sampler.set_epoch(state["epoch"])
                elif hasattr(sampler, "epoch"):
                    sampler.epoch = state["epoch"]
            if state["state"] is not None and hasattr(sampler, "load_state_dict"):
                sampler.load_state_dict(copy.deepcopy(state["state"]))
