"""A training job with one planted fault, which its argument names."""

from __future__ import annotations

import importlib
import itertools
import math
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

import torch

import stoker
from gpu_check.workload import DEVICE, ON_GPU, batch_size, draws_from, noise, photographs, synchronize, trainer
from stoker._engine._core import usable_cores

SECONDS = 11  # The doctor attaches for ten.
LEAST_BATCHES = 25  # The doctor wants twenty.


class Ready(torch.utils.data.Dataset[Any]):
    """Whole batches that cost nothing to load."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Any:
        return self._batch


def ready(batch: Any) -> Iterable[Any]:
    return torch.utils.data.DataLoader(Ready(batch), batch_size=None)


def announce() -> None:
    print(os.getpid(), flush=True)


def for_a_while(loader: Iterable[Any], seconds: float = SECONDS) -> Iterable[Any]:
    """The clock starts after the first steps, which load kernels."""
    batches = iter(loader)
    yield from itertools.islice(batches, 3)
    announce()
    end = time.monotonic() + seconds
    yield from itertools.islice(batches, LEAST_BATCHES)
    yield from itertools.takewhile(lambda _: time.monotonic() < end, batches)


def train(loader: Iterable[Any], model: str = "resnet50", seconds: float = SECONDS, host_seconds: float = 0) -> None:
    step = trainer(model)[2]
    for batch in for_a_while(loader, seconds):
        step(batch)
        synchronize()
        end = time.monotonic() + host_seconds
        while time.monotonic() < end:
            pass


def load_photographs(workers: int) -> None:
    dataset = photographs(224)
    loader = torch.utils.data.DataLoader(
        dataset, 32, sampler=draws_from(dataset), num_workers=workers, pin_memory=ON_GPU
    )
    for images, _ in for_a_while(loader):
        images.to(DEVICE, non_blocking=True).mean().item()


def train_on_stoker() -> None:
    """The loop never waits for the GPU, so it runs ahead of it as most do."""
    dataset, step = photographs(), trainer("resnet50")[2]
    for batch in for_a_while(stoker.DataLoader(dataset, batch_size(), sampler=draws_from(dataset), device=DEVICE)):
        step(batch)
    synchronize()


def starve_on_every_core() -> None:
    """Large crops, so that no machine's cores keep up with its card."""
    dataset = photographs(448)
    workers = math.ceil(usable_cores())
    loader = torch.utils.data.DataLoader(dataset, 16, sampler=draws_from(dataset), num_workers=workers, pin_memory=True)
    for images, _ in for_a_while(loader):
        images.to(DEVICE, non_blocking=True).mean().item()


def copy_unpinned() -> None:
    for (batch,) in for_a_while(ready([torch.ones(256, 3, 448, 448)])):
        batch.to(DEVICE).mean().item()


def stay_on_the_cpu() -> None:
    layer = torch.nn.Linear(1024, 1024)
    for (batch,) in for_a_while(ready([torch.ones(1024, 1024)])):
        layer(batch).sum().backward()


def hold_idle() -> None:
    _held = torch.ones(1 << 29, device=DEVICE)
    synchronize()
    announce()
    time.sleep(120)


class Stuck(Ready):
    def __getitem__(self, index: int) -> Any:
        time.sleep(2)  # Until its trainer is gone.
        announce()
        time.sleep(120)


def leave_an_orphan() -> None:
    _held = torch.ones(1 << 29, device=DEVICE)
    _batches = iter(torch.utils.data.DataLoader(Stuck(None), num_workers=1))
    time.sleep(0.5)
    os._exit(1)


def reserve_the_card() -> None:
    jax = importlib.import_module("jax")
    matrix = jax.numpy.ones((256, 256))
    (matrix @ matrix).block_until_ready()
    announce()
    for _ in range(10**5):
        (matrix @ matrix).block_until_ready()
        time.sleep(0.002)


def run_out_of_memory() -> None:
    train(ready(noise(32)), "resnet18", seconds=2)
    torch.empty(1 << 42, device=DEVICE)


def main() -> None:
    {
        "healthy": lambda: train(ready(noise(batch_size())), "resnet50" if ON_GPU else "resnet18"),
        "healthy-on-stoker": train_on_stoker,
        "gpu-shared": lambda: train(ready(noise(batch_size()))),
        "slow-preprocessing": starve_on_every_core,
        "orphan-holder": leave_an_orphan,
        "preallocated": reserve_the_card,
        "neighbour": lambda: train(ready(noise(batch_size())), seconds=120),
        "too-few-workers": lambda: load_photographs(workers=1),
        "host-work": lambda: train(ready(noise(batch_size())), host_seconds=0.25),
        "small-batch": lambda: train(ready(noise(2))),
        "unpinned-copy": copy_unpinned,
        "cpu-only": stay_on_the_cpu,
        "idle-holder": hold_idle,
        "gpu-out-of-memory": run_out_of_memory,
    }[sys.argv[1]]()


if __name__ == "__main__":
    main()
