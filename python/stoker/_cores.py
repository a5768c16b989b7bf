"""How many threads a loader takes when it is not told."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from pathlib import Path

import stoker._engine._core as core

_MAX_DEFAULT_THREADS = 16
_LOCAL_RANKS = (b"LOCAL_RANK", b"OMPI_COMM_WORLD_LOCAL_RANK", b"PADDLE_LOCAL_RANK")


def number_in_environment(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def _ranks_told() -> int | None:
    return number_in_environment("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "PADDLE_LOCAL_SIZE")


def spawned_ranks() -> int:
    """PyTorch's ranks on this host, if they were spawned by hand: at most one for each GPU."""
    torch = sys.modules.get("torch")
    if torch is None or not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return 1
    world: int = torch.distributed.get_world_size()
    return 1 if world == 1 else min(world, torch.cuda.device_count() or world)


def ranks_on_host(spawned: int = 1) -> int:
    """How many ranks share this host's memory."""
    return _ranks_told() or number_in_environment("SLURM_NTASKS_PER_NODE") or spawned


def _launcher() -> int:
    """The nearest ancestor that was not itself started as a rank, as a shell script or `numactl` round this one was."""
    pid = os.getppid()
    with contextlib.suppress(OSError):
        while pid > 1:
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            if not any(variable.partition(b"=")[0] in _LOCAL_RANKS for variable in variables):
                break
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return pid


def _cores_of_all_ranks(usable: int) -> int:
    """More than this process may use, if the launcher has bound each rank to a part of its own cores."""
    with contextlib.suppress(OSError):
        own, launchers = os.sched_getaffinity(0), os.sched_getaffinity(_launcher())
        if own < launchers and usable >= len(own):  # A quota that is tighter than the mask is one for all ranks.
            return len(launchers)
    return usable


def share_of_cores(spawned: int = 1, most: int = _MAX_DEFAULT_THREADS) -> int:
    """This rank's share of the cores that the process may use. What the launcher says wins over `spawned`."""
    cores = math.ceil(core.usable_cores())
    told = _ranks_told()
    own, tasks = number_in_environment("SLURM_CPUS_PER_TASK"), number_in_environment("SLURM_NTASKS") or 1
    # Where Slurm starts each rank as a task, it has already shared the cores out.
    if own and tasks > 1 and (not told or tasks == number_in_environment("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE")):
        share = own
    else:
        ranks = told or spawned
        share = cores if ranks == 1 else _cores_of_all_ranks(cores) // ranks
    return max(1, min(share, cores, most))
