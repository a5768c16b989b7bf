"""A training job with one planted fault, which its argument names."""

from __future__ import annotations

import ctypes
import importlib
import itertools
import math
import os
import signal
import sys
import time
from collections.abc import Iterable
from typing import Any

import torch

import stoker
from gpu_check.workload import (
    DEVICE,
    ON_GPU,
    SIDE,
    batch_size,
    draws_from,
    noise,
    photographs,
    synchronize,
    trainer,
    workers_that_fit,
)
from stoker._engine._core import usable_cores

SECONDS = 11  # The doctor attaches for ten.
LEAST_BATCHES = 25  # The doctor wants twenty.
PR_SET_PDEATHSIG = 1


class Ready(torch.utils.data.Dataset[Any]):
    """Whole batches that cost nothing to load."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Any:
        return self._batch


def ready(batch: Any, workers: int = 0) -> Iterable[Any]:
    return torch.utils.data.DataLoader(Ready(batch), batch_size=None, num_workers=workers)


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


def train_under_fix() -> None:
    dataset, step = photographs(), trainer("resnet50")[2]
    workers = workers_that_fit(batch_size() * 3 * SIDE * SIDE * 4)
    sampler = draws_from(dataset)
    loader = torch.utils.data.DataLoader(dataset, batch_size(), sampler=sampler, num_workers=workers, pin_memory=ON_GPU)
    for batch in for_a_while(loader):
        step(batch)
    synchronize()


def train_compiled() -> None:
    """A few layers, which compile in seconds."""
    width = 8192 if ON_GPU else 512
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4)), torch.nn.GELU()).to(DEVICE)
    compiled = torch.compile(model)
    for (batch,) in for_a_while(ready([torch.ones(width, width, device=DEVICE)])):
        compiled(batch).sum().backward()
        synchronize()


def train_as_a_rank() -> None:
    """The ranks must take the same number of steps, so the first one's clock decides for all."""
    # torchrun gives each rank a session of its own, in which one that hangs would outlive the step.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if ON_GPU:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl" if ON_GPU else "gloo")
    width = 8192 if ON_GPU else 512
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(width, width).to(DEVICE))
    end = math.inf
    for number, (batch,) in enumerate(ready([torch.ones(2 * width, width, device=DEVICE)])):
        model(batch).sum().backward()
        if number == 3 and torch.distributed.get_rank() == 0:
            print(os.getppid(), flush=True)
            end = time.monotonic() + SECONDS
        is_over = torch.tensor(int(time.monotonic() > end), device=DEVICE)
        torch.distributed.broadcast(is_over, 0)
        if is_over.item():
            break
    torch.distributed.destroy_process_group()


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
    """From outside, only its workers show that this is a training loop."""
    layer = torch.nn.Linear(1024, 8192)
    for (batch,) in for_a_while(ready([torch.ones(1024, 1024)], workers=1)):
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
        "healthy-under-fix": train_under_fix,
        "healthy-compiled": train_compiled,
        "healthy-ranks": train_as_a_rank,
        "small-batch-with-workers": lambda: train(ready([part.cpu() for part in noise(2)], workers=2)),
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
