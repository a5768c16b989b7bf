"""How many threads a loader takes when it is not told."""

from __future__ import annotations

import math
import os

import stoker._engine._core as core

_MAX_DEFAULT_THREADS = 16


def number_in_environment(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def _ranks_told() -> int | None:
    return number_in_environment("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE")


def ranks_on_host(spawned: int = 1) -> int:
    """How many ranks share this host's memory."""
    return _ranks_told() or number_in_environment("SLURM_NTASKS_PER_NODE") or spawned


def share_of_cores(spawned_ranks: int = 1, most: int = _MAX_DEFAULT_THREADS) -> int:
    """This rank's share of the cores that the process may use. What the launcher says wins over `spawned_ranks`."""
    cores = math.ceil(core.usable_cores())
    told = _ranks_told()
    own = number_in_environment("SLURM_CPUS_PER_TASK")
    # Where Slurm starts each rank as a task, it has already shared the cores out.
    if own and not told and (number_in_environment("SLURM_NTASKS") or 1) > 1:
        share = min(cores, own)
    else:
        share = cores // (told or spawned_ranks)
    return max(1, min(int(share), most))
