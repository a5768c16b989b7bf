"""A training job with one planted fault, which its argument names."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Iterable
from typing import Any

import torch

from gpu_check.workload import DEVICE, ON_GPU, batch_size, draws_from, noise, photographs, synchronize, trainer

SECONDS = 8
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


def for_a_while(loader: Iterable[Any], seconds: float = SECONDS) -> Iterable[Any]:
    """The clock starts after the first steps, which load kernels."""
    batches = iter(loader)
    yield from itertools.islice(batches, 3)
    print("running", flush=True)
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


def copy_unpinned() -> None:
    for (batch,) in for_a_while(ready([torch.ones(256, 3, 448, 448)])):
        batch.to(DEVICE).mean().item()


def stay_on_the_cpu() -> None:
    layer = torch.nn.Linear(1024, 1024)
    for (batch,) in for_a_while(ready([torch.ones(1024, 1024)])):
        layer(batch).sum().backward()


def hold_idle() -> None:
    held = torch.ones(1 << 29, device=DEVICE)
    synchronize()
    print("running", flush=True)
    time.sleep(120)
    del held


def run_out_of_memory() -> None:
    train(ready(noise(32)), "resnet18", seconds=2)
    torch.empty(1 << 42, device=DEVICE)


def main() -> None:
    {
        "healthy": lambda: train(ready(noise(batch_size())), "resnet50" if ON_GPU else "resnet18"),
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
