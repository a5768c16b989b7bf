"""Compares `num_workers="auto"`, after its first five seconds, with fixed counts, in one interleaved run.

The model is a sleep, as a step on a GPU is to the host. Slow storage is simulated by late_open.cpp.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

LATE_OPEN = Path(__file__).resolve().parents[2] / "build/dev/benchmarks/tuning/liblate_open.so"
if os.environ.get("LD_PRELOAD") != str(LATE_OPEN):
    if not LATE_OPEN.exists():
        sys.exit(f"{LATE_OPEN} is missing: build the target late_open")
    os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "LD_PRELOAD": str(LATE_OPEN)})

import torch  # noqa: E402
from torchvision import datasets, transforms  # noqa: E402

import stoker  # noqa: E402

CORES = len(os.sched_getaffinity(0))
FINDING_SECONDS = 5
PAUSE_SECONDS = 1
TIE = 0.98


class Workload(NamedTuple):
    native: bool
    late_storage: bool
    step_seconds: float
    counts: list[int]
    rounds: int = 2  # A model's pace is steady, and the cores' is not.
    slice_seconds: float = 0.6


AROUND_CORES = sorted({CORES - CORES // 4, CORES, CORES + 1})
WORKLOADS = {
    "native, CPU-bound": Workload(True, False, 0, AROUND_CORES, 20, 0.4),
    "native, latency-bound": Workload(True, True, 0, [CORES * each for each in (1, 2, 4)], 6),
    "native, model-bound": Workload(True, False, 0.15, [1, 2, 3]),
    "Python, CPU-bound": Workload(False, False, 0, AROUND_CORES, 14),
    "Python, latency-bound": Workload(False, True, 0, [CORES * each for each in (5, 7, 10, 14)], 5, 3),
    "Python, model-bound": Workload(False, False, 0.1, [1, 2, 3]),
    "Python, model-bound, slow storage": Workload(False, True, 0.06, [2, 3, 4, 5]),
}


class HandWritten(datasets.ImageFolder):
    """Being a subclass with its own `__getitem__`, it runs in Python workers."""

    def __getitem__(self, index):
        return super().__getitem__(index)


class Contender:
    def __init__(self, dataset, workload: Workload, workers: int | str) -> None:
        self.workers, self.turns, self._workload = workers, [], workload
        sampler = torch.utils.data.RandomSampler(dataset, num_samples=10**7)
        self._batch_size = 64 if workload.native else 8
        self.loader = stoker.DataLoader(dataset, self._batch_size, sampler=sampler, num_workers=workers)
        assert self.loader.plan.native == workload.native, self.loader.plan
        self._batches = iter(self.loader)
        # With no model, a loop that shares the cores with many workers is slow to use up what they made while it was
        # away, and that backlog would count as speed. So those workers are stopped between their turns.
        self._freezes = not workload.native and workload.step_seconds == 0
        if workers != "auto" and self._freezes:
            self.steps(3 * workers)
            self.pause()

    def __enter__(self) -> Contender:
        return self

    def __exit__(self, *_: object) -> None:
        self.signal_workers(signal.SIGCONT)
        self._batches._shutdown_workers()

    def signal_workers(self, number: int) -> None:
        for worker in self._batches._workers if self._freezes else []:
            os.kill(worker.pid, number)

    def pause(self) -> None:
        self.signal_workers(signal.SIGSTOP)
        wait_until_idle()

    def steps(self, count: int) -> None:
        for _ in range(count):
            next(self._batches)
            time.sleep(self._workload.step_seconds)

    def time_slice(self) -> None:
        """Uses up what was made while the others ran, then times whole rounds: processes deliver a batch each."""
        workers = self.loader.stats().workers
        round_size = 1 if self._workload.native or self._freezes else workers
        if self._freezes:
            # To "auto", stopped workers seem to be waiting for storage, unless the stop is long enough to count as
            # a pause. Fixed counts wait too, so that every turn starts on equally cold cores.
            time.sleep(PAUSE_SECONDS)
        if not self._freezes:
            self.steps(3 + 8 * workers // self._batch_size if self._workload.native else 3 * workers)
        began, batches = time.perf_counter(), 0
        self.signal_workers(signal.SIGCONT)
        while time.perf_counter() < began + self._workload.slice_seconds:
            self.steps(round_size)
            batches += round_size
        self.turns.append((batches * self._batch_size, time.perf_counter() - began))
        self.pause()

    def rate(self) -> float:
        samples, seconds = map(sum, zip(*self.turns))
        return samples / seconds


def wait_until_idle() -> None:
    """Workers go on until their queues are full, which would slow the next contender."""

    def ticks() -> int:
        children = [pid for task in Path("/proc/self/task").iterdir() for pid in read(task / "children").split()]
        stats = [read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split() for pid in ("self", *children)]
        return sum(int(each) for fields in stats for each in fields[11:13])

    before = -10
    while (now := ticks()) > before + 2:
        before = now
        time.sleep(0.08)


def read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # The thread or process has just ended.
        return ""


def compare(photos: Path, workload: Workload) -> dict:
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    dataset = (datasets.ImageFolder if workload.native else HandWritten)(
        photos, transforms.Compose([*steps, normalize])
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        folder = Path(scratch) / ("late-storage" if workload.late_storage else "storage")
        folder.symlink_to(photos.resolve())
        dataset.samples = [(str(folder / Path(path).relative_to(photos)), label) for path, label in dataset.samples]
        began = time.perf_counter()
        auto, counts = running.enter_context(Contender(dataset, workload, "auto")), []
        while time.perf_counter() < began + FINDING_SECONDS:
            counts.append(auto.loader.stats().workers)
            auto.steps(1)
        auto.pause()
        fixed = [running.enter_context(Contender(dataset, workload, count)) for count in workload.counts]
        wait_until_idle()
        later_counts = []
        order = random.Random(0)
        for _ in range(workload.rounds):
            for contender in order.sample([auto, *fixed], 1 + len(fixed)):
                contender.time_slice()
            later_counts.append(auto.loader.stats().workers)
    rates = {each.workers: each.rate() for each in fixed}
    best = max(fixed, key=lambda each: rates[each.workers])
    ratios = [ours[0] / ours[1] / (theirs[0] / theirs[1]) for ours, theirs in zip(auto.turns, best.turns)]
    return {
        "fixed_images_per_second": {count: round(rate, 1) for count, rate in rates.items()},
        "best_count": best.workers,
        "needed_count": min(count for count, rate in rates.items() if rate >= TIE * rates[best.workers]),
        "auto_counts": [count for place, count in enumerate(counts) if counts[place - 1 : place] != [count]],
        "auto_later_counts": later_counts,
        "auto_share_of_best": round(auto.rate() / rates[best.workers], 3),
        "standard_error": round(statistics.stdev(ratios) / len(ratios) ** 0.5, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with a subfolder of JPEGs for each class")
    parser.add_argument("--only", default="", help="the workloads whose names match this regular expression")
    parser.add_argument("--json", type=Path, help="a file of results to update")
    parser.add_argument(
        "--repeat", type=int, default=3, help="times as many turns where there is no model (default: 3)"
    )
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    results = json.loads(arguments.json.read_text()) if arguments.json and arguments.json.exists() else {}
    print("| Workload | Best fixed count (images/s) | Needed | auto, in 5 s | Share of the best |")
    print("|---|--:|--:|--:|--:|")
    for name, workload in WORKLOADS.items():
        if not re.search(arguments.only, name):
            continue
        if workload.step_seconds == 0:
            workload = workload._replace(rounds=workload.rounds * arguments.repeat)
        row = compare(arguments.photos, workload)
        results[name] = {"cores": CORES, "rounds": workload.rounds, **row}
        best = row["best_count"]
        print(
            f"| {name} | {best} ({row['fixed_images_per_second'][best]:,.0f}) | {row['needed_count']} "
            f"| {', '.join(map(str, row['auto_counts']))} "
            f"| {row['auto_share_of_best']:.0%} ± {row['standard_error']:.1%} |",
            flush=True,
        )
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
