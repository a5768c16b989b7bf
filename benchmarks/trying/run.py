"""Runs `stoker try` on ten scripts, then the command that it prints, and compares that run with the best of its table.

python benchmarks/trying/run.py PHOTOS [SCRIPT...]. The scripts' models cost next to nothing, since the table is the
loader's rate. Paddle's script needs scripts/setup-frameworks.
"""

from __future__ import annotations

import argparse
import json
import os
import pydoc_data.topics
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import webdataset

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent
SCRIPTS = sorted(path.stem for path in (HERE / "scripts").glob("*.py") if path.stem != "common")
RUNS = 3  # The table has medians too.
LAUNCHERS = {
    "two_ranks": ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"],
    "paddle_photos": [str(HERE.parents[1] / ".venv-frameworks/bin/python")],
}
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{BIN}:{os.environ['PATH']}",
    "LC_ALL": "C.UTF-8",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def make_data(photos: Path, folder: Path) -> None:
    (folder / "photos").symlink_to(photos.resolve())
    for name in ("arrays", "clips", "shards"):
        (folder / name).mkdir()
    generator = np.random.default_rng(0)
    for index in range(64):
        np.save(folder / f"arrays/{index}.npy", generator.random((128, 128), np.float32))
        with wave.open(str(folder / f"clips/{index}.wav"), "wb") as clip:
            clip.setparams((1, 2, 16000, 0, "NONE", ""))
            clip.writeframes(generator.integers(-9000, 9000, 160_000, np.int16).tobytes())
    paths = sorted(path for path in photos.glob("*/*") if path.is_file())[:400]
    for shard in range(8):
        with webdataset.TarWriter(str(folder / f"shards/{shard}.tar")) as writer:
            for index, path in enumerate(paths[shard::8]):
                writer.write({"__key__": f"{shard}-{index}", "jpg": path.read_bytes(), "cls": index % 10})
    text = "\n".join(pydoc_data.topics.topics.values())
    (folder / "text.txt").write_text(text)
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([text], vocab_size=1000, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))


def measure(script: str, data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder, report = Path(name), data / "try.json"
        options: dict[str, Any] = {"cwd": folder, "env": ENVIRONMENT, "text": True}
        options.update(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        command = [*LAUNCHERS.get(script, ["python"]), str(HERE / f"scripts/{script}.py"), str(data)]
        start = time.monotonic()
        tried = subprocess.run(["stoker", "try", "--json", report, "--", *command], **options)
        seconds = time.monotonic() - start
        print(tried.stdout[tried.stdout.rfind("stoker: ") :], file=sys.stderr)
        tried.check_returncode()
        written = sorted(path.name for path in folder.rglob("*") if path.is_file())
        table = json.loads(report.read_text())

        rates = []
        for _ in range(RUNS):
            ran = subprocess.run(tried.stdout.splitlines()[-1], shell=True, **options)
            if ran.returncode != 0:
                sys.exit(ran.stdout)
            rates.append(sum(float(path.read_text()) for path in folder.glob("rate-*")))
    rate = statistics.median(rates)
    best = max(row["samples_per_second"] or 0 for row in table["rows"])
    return {
        "options": " ".join(table["best"]["options"]),
        "as_it_is": round(table["rows"][0]["samples_per_second"]),
        "best_of_table": round(best),
        "when_run": round(rate),
        "each_run": [round(each) for each in rates],
        "share_of_best": round(rate / best, 3),
        "try_seconds": round(seconds),
        "files_written_under_try": written,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEGs, one subfolder for each class")
    parser.add_argument("scripts", nargs="*", metavar="script", help=f"default: {', '.join(SCRIPTS)}")
    parser.add_argument("--json", type=Path, help="a file to add the results to")
    options = parser.parse_args()
    if unknown := set(options.scripts) - set(SCRIPTS):
        parser.error(f"there is no script {', '.join(unknown)}: choose from {', '.join(SCRIPTS)}")
    with tempfile.TemporaryDirectory() as data:
        make_data(options.photos, Path(data))
        results = {script: measure(script, Path(data)) for script in options.scripts or SCRIPTS}
    for script, result in results.items():
        figures = "{as_it_is:,} | {best_of_table:,} | {when_run:,} | {share_of_best:.0%}".format(**result)
        wrote = ", ".join(result["files_written_under_try"]) or "nothing"
        print(f"| {script} | `{result['options']}` | {figures} | {result['try_seconds']} s | wrote {wrote} |")
    if options.json:
        earlier = json.loads(options.json.read_text()) if options.json.exists() else {}
        partial = options.json.with_suffix(".partial")
        partial.write_text(json.dumps({**earlier, **results}, indent=1, sort_keys=True) + "\n")
        partial.replace(options.json)


if __name__ == "__main__":
    main()
