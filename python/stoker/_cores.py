"""How many threads a loader takes when it is not told."""

from __future__ import annotations

import math
import os

import stoker._core as core

_MAX_DEFAULT_THREADS = 16


def number_in_environment(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def share_of_cores(ranks_on_host: int = 1) -> int:
    """This rank's share of the cores that the process may use. What the launcher says wins over `ranks_on_host`."""
    cores = math.ceil(core.usable_cores())
    told = number_in_environment("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE")
    own = number_in_environment("SLURM_CPUS_PER_TASK")
    # Where Slurm starts each rank as a task, it has already shared the cores out.
    if own and not told and (number_in_environment("SLURM_NTASKS") or 1) > 1:
        share = min(cores, own)
    else:
        share = cores // (told or ranks_on_host)
    return max(1, min(int(share), _MAX_DEFAULT_THREADS))
