"""Images a second and GPU utilisation: with torch's loader, with Stoker's, and with the data already on the device."""

from __future__ import annotations

import contextlib
import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

import stoker
from gpu_check import nvidia_smi
from gpu_check.outcome import MEASURED, report, surviving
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

BATCH_SIZE = batch_size()
ROUNDS, SECONDS = (2, 5.0) if ON_GPU else (1, 1.0)


@contextlib.contextmanager
def utilisation(readings: list[float]) -> Iterator[None]:
    """Adds nvidia-smi's readings of the card in use."""
    done = threading.Event()

    def watch() -> None:
        uuid = str(getattr(torch.cuda.get_device_properties(0), "uuid", ""))
        while not done.wait(0.5):
            cards = nvidia_smi.query("gpu", "uuid", "utilization.gpu")
            values = [card["utilization.gpu"] for card in cards if uuid in str(card["uuid"])]
            readings.extend(float(value) for value in values[:1] if value)

    watcher = threading.Thread(target=watch if ON_GPU and nvidia_smi.is_there() else None)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def images_per_second(source: Iterable[Any], step: Callable[[Any], None], readings: list[float]) -> float:
    batches = iter(source)
    # Stock's workers deliver in waves, one batch each: the first two were made ahead, and only whole ones are timed.
    wave = source.num_workers if type(source) is torch.utils.data.DataLoader else 1
    for batch in itertools.islice(batches, 2 * wave + 1):
        step(batch)
    synchronize()
    with utilisation(readings):
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < SECONDS or count % wave:
            step(next(batches))
            count += 1
        synchronize()
        return count * BATCH_SIZE / (time.perf_counter() - start)


def compare(model: str) -> None:
    dataset, step = photographs(), trainer(model)[2]
    workers = workers_that_fit(BATCH_SIZE * 3 * SIDE * SIDE * 4)
    sources = {
        "data on the device": itertools.repeat(noise(BATCH_SIZE)),
        f"stock, {workers} workers": torch.utils.data.DataLoader(
            dataset, BATCH_SIZE, sampler=draws_from(dataset), num_workers=workers, pin_memory=ON_GPU
        ),
        "Stoker": stoker.DataLoader(
            dataset, BATCH_SIZE, sampler=draws_from(dataset), device=DEVICE, channels_last=True
        ),
    }
    rates: dict[str, list[float]] = {name: [] for name in sources}
    readings: dict[str, list[float]] = {name: [] for name in sources}
    for _, (name, source) in itertools.product(range(ROUNDS), sources.items()):
        rates[name].append(images_per_second(source, step, readings[name]))
    for name in sources:
        rate = statistics.mean(rates[name])
        busy = statistics.mean(readings[name]) if readings[name] else None
        detail = f"{rate:,.0f} images/s on {DEVICE}" + ("" if busy is None else f", GPU {busy:.0f}% busy")
        report(f"{model}: {name}", MEASURED, detail, images_per_second=rates[name], util_percent=busy, batch=BATCH_SIZE)


def main() -> None:
    for model in ("resnet50", "resnet18"):
        with surviving(model):
            compare(model)


if __name__ == "__main__":
    main()
