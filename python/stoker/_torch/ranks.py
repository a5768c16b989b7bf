"""This process's place in a distributed job."""

from __future__ import annotations

import torch

from stoker._cores import number_in_environment


def is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def rank() -> int:
    if is_distributed():
        return torch.distributed.get_rank()
    return number_in_environment("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK") or 0


def world_size() -> int:
    if is_distributed():
        return torch.distributed.get_world_size()
    return number_in_environment("WORLD_SIZE", "SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE") or 1
