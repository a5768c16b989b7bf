"""Runs unedited loaders as they are, under `stoker run --fix`, and on Pillow-SIMD, in interleaved rounds."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import data
import table

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from contenders import Contender  # noqa: E402

CORES = len(os.sched_getaffinity(0))
# The samples in an epoch.
RECIPES = {
    "classification.image_folder": 2560,
    "classification.hand_written": 1920,
    "classification.hugging_face": 1920,
    "classification.web_dataset": 1536,
    "classification.jitter": 1280,
    "classification.rand_augment": 1280,
    "classification.cifar": 16384,
    "classification.tensor_dataset": 131072,
    "classification.text": 16384,
    "packages.timm": 1280,
    "packages.open_clip": 1536,
    "packages.lightly_simclr": 384,
    "packages.lightly_dino": 192,
    "packages.rfdetr": 288,
    "packages.transformers": 8192,
    "packages.torchio": 96,
    "packages.pytorch_forecasting": 4096,
    "arrays.albumentations": 1920,
    "arrays.albumentations_masks": 480,
    "arrays.ultralytics": 640,
    "arrays.mmsegmentation": 160,
    "arrays.paddleseg": 160,
    "arrays.paddle_vision": 1280,
    "dense.detr": 384,
    "dense.detr_v2": 384,
    "dense.rt_detr": 288,
    "dense.ssd_tensors": 288,
    "dense.segmentation": 480,
    "dense.dino": 288,
    "dense.dino_v2": 288,
    "dense.pix2pix": 768,
    "dense.unet": 768,
}


def compare(recipe: str, folder: Path, options: argparse.Namespace) -> list[dict]:
    def start(name: str, workers: int, before: list, **variables: str) -> Contender:
        script = [HERE / "script.py", recipe, folder, workers, options.samples or RECIPES[recipe]]
        command = [*before, *script, *["--fresh-workers"] * options.fresh_workers]
        contender = Contender(name, list(map(str, command)), folder / f"{name}-{workers}.log", variables)
        contender.workers, contender.checksum = workers, contender.warm_up()
        return contender

    def under_fix(python: Path, report: Path) -> list:
        return [python.with_name("stoker"), "run", "--fix", "--json", report, "--", python]

    python, report = Path(sys.executable), folder / "report.json"
    stock = [start("stock", workers, [python]) for workers in options.workers]
    for each in stock * (len(stock) > 1):
        each.time_epoch()
    best = max(stock, key=lambda each: each.rates)
    for each in stock:
        if each is not best:
            each.close()
    best.rates.clear()
    contenders = [best, start("--fix", best.workers, under_fix(python, report))]
    if options.pillow_simd:
        path = os.pathsep.join(filter(None, [str(options.pillow_simd), os.environ.get("PYTHONPATH")]))
        contenders.append(start("Pillow-SIMD", best.workers, [python], PYTHONPATH=path))
    if options.other:
        contenders.append(start("other --fix", best.workers, under_fix(options.other, folder / "other.json")))
    for number in range(options.rounds):
        for each in contenders[:: -1 if number % 2 else 1]:
            each.time_epoch()
    for each in contenders:
        each.close()
    rows = [
        {**each.summary(best), "workers": each.workers, "same": each.checksum == best.checksum} for each in contenders
    ]
    loaders = json.loads(report.read_text())["jobs"][0]["loaders"]
    rows[1]["fallbacks"] = [
        f"{row['call']} {row['count']}: {row['reason']}" for each in loaders for row in each["fallbacks"]
    ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEG photographs in ImageFolder layout")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, metavar="RECIPE")
    parser.add_argument("--packages", action="store_true", help="run the real packages, and end with their table")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--samples", type=int, help="in an epoch, instead of each recipe's own number")
    parser.add_argument(
        "--workers", type=int, nargs="+", default=[CORES, CORES + 1], help="of which stock's best is used"
    )
    parser.add_argument("--fresh-workers", action="store_true", help="start them in each epoch")
    parser.add_argument("--pillow-simd", type=Path, help="a folder that it was installed into with pip's --target")
    parser.add_argument("--other", type=Path, help="the Python of an environment with another build of Stoker")
    parser.add_argument("--json", type=Path, help="a file in which to add or replace the results")
    options = parser.parse_args()
    results = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    print(
        "| Recipe | Way | Samples/s | × stock (range) | CPU ms | Peak MiB | Same bytes |\n|---|---|--:|--:|--:|--:|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STOKER_CACHE"] = scratch
        data.prepare(options.folder, Path(scratch))
        for recipe in options.recipes or (table.PACKAGES if options.packages else RECIPES):
            name = recipe + ", no workers" * (options.workers == [0]) + ", fresh workers" * options.fresh_workers
            results[name] = compare(recipe, Path(scratch), options)
            for row in results[name]:
                ratio = "{:.2f} ({:.2f} to {:.2f})".format(*row["times_stock"])
                figures = f"{row['images_per_second']} | {ratio} | {row['cpu_ms']:.3g} | {row['peak_mib']}"
                print(
                    f"| {name} | {row['loader']}, {row['workers']} | {figures} | {row['same']} |",
                    *row.get("fallbacks", []),
                    flush=True,
                )
            if options.json:
                options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.packages:
        print("", *table.lines(results), sep="\n")


if __name__ == "__main__":
    main()
