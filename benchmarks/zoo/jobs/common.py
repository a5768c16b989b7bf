"""What the zoo's training scripts share: their options, the simulated GPU and the loop. None of it knows Stoker."""

from __future__ import annotations

import argparse
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "tests"))
from support.simulated_gpu import Context


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser()
    options.add_argument("--folder", type=Path, required=True, help="the data, and room to write")
    options.add_argument("--seconds", type=float, default=12)
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--step-ms", type=float, default=100, help="the GPU's time for a batch")
    options.add_argument("--loader", default="", help="more arguments for the DataLoader, as Python")
    options.add_argument("--edit", default="", help="a pasted line of Python, for the place that the script marks")
    return options


def make_loader(dataset: Any, options: argparse.Namespace, **settings: Any) -> torch.utils.data.DataLoader[Any]:
    more = eval(f"dict({options.loader})", {"torch": torch, "np": np, "os": os})
    return torch.utils.data.DataLoader(dataset, **{"num_workers": options.workers, **settings, **more})


def open_gpu(card: int = 0, memory_mib: int = 8000) -> Context:
    return Context(card=card, memory_mib=memory_mib)


def run_on_gpu(gpu: Context, milliseconds: float, spin: bool = False) -> None:
    """A step that ends by reading its loss back."""
    gpu.launch(milliseconds / 1000)
    gpu.synchronize(spin=spin)


def endless(loader: Iterable[Any]) -> Iterator[Any]:
    while True:
        yield from loader


def train(batches: Iterable[Any], step: Callable[[Any], object], options: argparse.Namespace) -> None:
    """Runs `step` for the given time. Prints a line when the first has ended, and the speed at the end."""
    batches = endless(batches)
    step(next(batches))
    print("stepping", flush=True)
    start = time.monotonic()
    samples = 0
    for batch in itertools.takewhile(lambda _: time.monotonic() - start < options.seconds, batches):
        step(batch)
        samples += len(batch if isinstance(batch, torch.Tensor) else batch[0])
    print(f"samples_per_second {samples / (time.monotonic() - start):.2f}", flush=True)
