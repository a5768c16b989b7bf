"""Compares `stoker.SharedList` with a list of dicts: the workers' private memory, and the cost of a look-up."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import pickle
import random
import statistics
import time
import warnings
from pathlib import Path

import torch

import stoker

WORKERS = 4
BATCH_SIZE = 1000


def rows_of(count: int):
    for number in range(count):
        boxes = [[number + 0.5, 20.0, 64.0, 48.0]]
        yield {"path": f"train/{number:08}.jpg", "label": number % 1000, "size": (500, 375), "boxes": boxes}


class Annotations:
    def __init__(self, rows) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> float:
        row = self.rows[index]
        return len(row["path"]) + row["label"] + sum(row["boxes"][0])


def private_mib() -> int:
    """Of all the workers together."""
    texts = [Path(f"/proc/{worker.pid}/smaps_rollup").read_text() for worker in multiprocessing.active_children()]
    lines = [line.split() for text in texts for line in text.splitlines()]
    return round(sum(int(words[1]) for words in lines if words[0].startswith("Private_")) / 1024)


def memory_over_an_epoch(rows, method: str) -> list[int]:
    """Once every worker has made two batches, and after each quarter."""
    options = {"num_workers": WORKERS, "multiprocessing_context": method, "persistent_workers": True}
    loader = torch.utils.data.DataLoader(Annotations(rows), BATCH_SIZE, shuffle=True, **options)
    marks = {2 * WORKERS, *(len(loader) * quarter // 4 for quarter in range(1, 5))}
    return [private_mib() for number, _ in enumerate(loader, 1) if number in marks]


def look_up(shared, rounds: int = 15) -> dict:
    """Random rows, against unpickling those rows from bytes that are at hand, and so need no search in memory."""
    times = []
    for _ in range(rounds):
        indices = random.sample(range(len(shared)), min(len(shared), 20_000))
        began = time.perf_counter()
        for index in indices:
            shared[index]
        ours = time.perf_counter() - began
        pickles, loads = [pickle.dumps(shared[index], pickle.HIGHEST_PROTOCOL) for index in indices], pickle.loads
        began = time.perf_counter()
        for data in pickles:
            loads(data)
        times.append((ours / len(indices), (time.perf_counter() - began) / len(indices)))
    return {
        "look_up_microseconds": round(statistics.median(ours for ours, _ in times) * 1e6, 2),
        "unpickling_microseconds": round(statistics.median(theirs for _, theirs in times) * 1e6, 2),
        "ratio": round(statistics.median(ours / theirs for ours, theirs in times), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--json", type=Path, help="a file of results to update")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    shared = stoker.SharedList(rows_of(arguments.rows))
    row = {"rows": arguments.rows, "buffer_mib": round(shared.nbytes / 2**20), **look_up(shared), "private_mib": {}}
    for kind in ("SharedList", "list"):
        rows = shared if kind == "SharedList" else list(rows_of(arguments.rows))
        for method in ("fork", "spawn"):
            row["private_mib"][f"{kind}, {method}"] = memory_over_an_epoch(rows, method)
    print(json.dumps(row))
    if arguments.json:
        results = json.loads(arguments.json.read_text()) if arguments.json.exists() else {}
        arguments.json.write_text(json.dumps({**results, "shared_list": row}, indent=1) + "\n")


if __name__ == "__main__":
    main()
