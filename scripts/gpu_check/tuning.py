"""`stoker.tune` and `num_workers="auto"`, with a real step."""

from __future__ import annotations

import time

import torch

import stoker
from gpu_check.outcome import MEASURED, judge, report, surviving
from gpu_check.workload import DEVICE, ON_GPU, batch_size, draws_from, noise, photographs, synchronize, trainer

SECONDS = 15 if ON_GPU else 4


def main() -> None:
    dataset, step = photographs(), trainer("resnet18")[2]
    step(noise(batch_size()))

    with surviving("stoker.tune"):
        stock = torch.utils.data.DataLoader(dataset, batch_size(), sampler=draws_from(dataset))
        seeds = torch.get_rng_state()
        tuning = stoker.tune(stock, step, seconds=SECONDS)
        untouched = stock.num_workers == 0 and not stock.pin_memory and torch.equal(seeds, torch.get_rng_state())
        judge("stoker.tune", untouched, f"{tuning.best}, of {len(tuning.trials)} trials", table=tuning.report)

    with surviving('num_workers="auto"'):
        loader = stoker.DataLoader(
            dataset, batch_size(), sampler=draws_from(dataset), num_workers="auto", device=DEVICE
        )
        end, counts = time.monotonic() + SECONDS, []
        for batch in loader:
            step(batch)
            counts.append(loader.stats().workers)
            if time.monotonic() > end:
                break
        synchronize()
        stats = loader.stats()
        detail = f"from {counts[0]} workers to {counts[-1]}, {stats.samples_per_second:,.0f} images/s"
        report('num_workers="auto"', MEASURED, detail, workers=counts, input_wait_share=stats.input_wait_share)


if __name__ == "__main__":
    main()
