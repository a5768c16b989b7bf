"""Compares `stoker run --fix --workers auto` with fixed counts, on unedited scripts, in one interleaved run.

Every contender is a job of its own, and they take turns at whole epochs, with the start and end of their workers. Slow
reads are simulated by ../tuning/late_open.cpp.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import tokenizers
from PIL import Image

HERE = Path(__file__).resolve().parent
LATE_OPEN = HERE.parents[1] / "build/dev/benchmarks/tuning/liblate_open.so"
FRAMEWORKS_PYTHON = HERE.parents[1] / ".venv-frameworks/bin/python"
STOKER = Path(sys.executable).with_name("stoker")
CORES = len(os.sched_getaffinity(0))
AROUND_CORES = sorted({CORES // 2 or 1, CORES, CORES + 1, 2 * CORES})
COUNTS = {
    "slow_reads": [4, 5, 8],
    "text": AROUND_CORES,
    "audio": AROUND_CORES,
    "numpy_files": AROUND_CORES,
    "paddle_images": AROUND_CORES,
}
# After two rounds, a contender that takes this many times as long as the best cannot win, and sits out.
HOPELESS = 1.35
AS_IT_IS = "as it is"


def make_data(folder: Path) -> None:
    draw = np.random.default_rng(0)
    (folder / "late-storage").mkdir()
    sources = (path.read_text("latin-1") for path in sorted(Path(os.__file__).parent.glob("*.py")))
    documents = [source[:12_000] for source in sources if len(source) > 12_000 and source.isascii()]
    for number, document in enumerate(documents[:64]):
        (folder / f"{number}.txt").write_text(document)
        np.save(folder / f"late-storage/{number}.npy", draw.random((64, 64), np.float32))
        np.savez_compressed(folder / f"{number}.npz", volume=draw.normal(500, 30, (64, 64, 64)).astype(np.int16))
        coarse = Image.fromarray(draw.integers(0, 256, (47, 63, 3), np.uint8))
        coarse.resize((500, 375), Image.BICUBIC).save(folder / f"{number}.jpg", quality=90)
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(draw.integers(-9000, 9000, 160_000, np.int16).tobytes())
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(documents, 8000, special_tokens=["<pad>"], show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))


class Job(subprocess.Popen):
    def __init__(self, name: str, folder: Path, workers: int | str) -> None:
        self.epochs: list[tuple[float, str]] = []
        self.report, self._log = folder / f"{workers}.json", folder / f"{workers}.log"
        python = FRAMEWORKS_PYTHON if name.startswith("paddle") else sys.executable
        front = [STOKER, "run", "--fix", "--workers", str(workers), "--json", self.report, "--"]
        command = [*(front if workers != AS_IT_IS else []), python, HERE / "jobs.py", name, folder]
        env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        env.update({"LD_PRELOAD": str(LATE_OPEN)} if name == "slow_reads" else {})
        with open(self._log, "w") as log:
            super().__init__(command, 1, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, env=env)

    def answer(self) -> list[str]:
        return (self.stdout.readline() or sys.exit(self._log.read_text())).split()

    def run_epoch(self) -> None:
        print(file=self.stdin)
        seconds, order = self.answer()
        self.epochs.append((float(seconds), order))

    def seconds(self) -> list[float]:
        return [seconds for seconds, _ in self.epochs]


def compare(name: str, folder: Path, rounds: int) -> dict:
    with contextlib.ExitStack() as running:
        jobs = {each: running.enter_context(Job(name, folder, each)) for each in ["auto", AS_IT_IS, *COUNTS[name]]}
        for job in jobs.values():
            job.answer()
        playing, order = list(jobs.values()), random.Random(0)
        for number in range(rounds):
            for job in order.sample(playing, len(playing)):
                job.run_epoch()
            if number == 1:
                limit = HOPELESS * min(min(job.seconds()) for job in playing)
                playing = [job for job in playing if job is jobs["auto"] or min(job.seconds()) < limit]
    auto, own = jobs.pop("auto"), jobs[AS_IT_IS]
    best = min((each for each in jobs if jobs[each] in playing), key=lambda each: sum(jobs[each].seconds()))
    ratios = [theirs / ours for theirs, ours in zip(jobs[best].seconds(), auto.seconds())]
    (loader,) = json.loads(auto.report.read_text())["jobs"][0]["loaders"]
    assert loader["settings"][0]["applied"], loader["settings"]
    return {
        "cores": CORES,
        "epoch_seconds": {each: np.round(job.seconds(), 3).tolist() for each, job in {"auto": auto, **jobs}.items()},
        "best_count": best,
        "auto_count": loader["workers"],
        "gain": round(sum(own.seconds()) / sum(auto.seconds()[: len(own.epochs)]), 2),
        "share_of_best": round(sum(jobs[best].seconds()) / sum(auto.seconds()), 3),
        "standard_error": round(statistics.stdev(ratios) / len(ratios) ** 0.5, 3),
        "same_order": all(
            ours[1] == theirs[1] for job in jobs.values() for ours, theirs in zip(auto.epochs, job.epochs)
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the jobs whose names match this regular expression")
    parser.add_argument("--rounds", type=int, default=8, help="epochs for each contender, at least 2 (default: 8)")
    parser.add_argument("--json", type=Path, help="a file of results to update")
    arguments = parser.parse_args()
    if not LATE_OPEN.exists():
        sys.exit(f"{LATE_OPEN} is missing: build the target late_open")
    results = json.loads(arguments.json.read_text()) if arguments.json and arguments.json.exists() else {}
    print("| Job | Gain from auto | Its count | Best fixed count | Share of the best | Same order |")
    print("|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        make_data(Path(scratch))
        for name in filter(re.compile(arguments.only).search, COUNTS):
            row = results[name] = compare(name, Path(scratch), max(arguments.rounds, 2))
            print(
                f"| {name} | {row['gain']:.1f}× | {row['auto_count']} | {row['best_count']} "
                f"| {row['share_of_best']:.0%} ± {row['standard_error']:.1%} | {row['same_order']} |",
                flush=True,
            )
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
