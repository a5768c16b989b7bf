"""Shards against their files and against `webdataset`; or, with --latency, each against itself on slow storage.

Every round gives each contender one shuffled epoch of the ImageNet training recipe, with the files in the page cache.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import torch
from torchvision import datasets, io, transforms
from torchvision.transforms import v2

import stoker

BATCH_SIZE = 64
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CORES = len(os.sched_getaffinity(0))
SLOW_STORAGE = Path(__file__).resolve().parents[2] / "build/dev/bin/libslow_storage.so"
RECIPE = transforms.Compose(
    [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
)
TENSOR_RECIPE = v2.Compose(
    [
        v2.RandomResizedCrop(224, antialias=True),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STD),
    ]
)


def make_data(photos: Path, data: Path, copies: int) -> None:
    for file in photos.glob("*/*"):
        (data / "files" / file.parent.name).mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            shutil.copyfile(file, data / "files" / file.parent.name / f"{copy}-{file.name}")
    # Many small shards, so that webdataset's workers get even shares.
    pack = [Path(sys.executable).with_name("stoker"), "pack", "--shuffle", "--shard-size", "8MiB", data / "files"]
    # Without seek tables, as the files have none.
    subprocess.run([*pack, data / "shards", "--no-seek"], check=True)
    subprocess.run([*pack, data / "with-seek"], check=True)
    os.sync()


def with_decode_image(file: bytes) -> torch.Tensor:
    return TENSOR_RECIPE(io.decode_image(torch.frombuffer(file, dtype=torch.uint8), io.ImageReadMode.RGB))


def webdataset_loader(shards: Path, workers: int, pillow: bool):
    import webdataset as wds

    dataset = wds.WebDataset(sorted(map(str, shards.glob("*.tar"))), shardshuffle=100).shuffle(200)
    if pillow:
        dataset = dataset.decode("pil").to_tuple("jpg", "cls").map_tuple(RECIPE, int)
    else:
        dataset = dataset.to_tuple("jpg", "cls").map_tuple(with_decode_image, int)
    return torch.utils.data.DataLoader(dataset, BATCH_SIZE, num_workers=workers, persistent_workers=True)


def rate_of(loader) -> float:
    start = time.perf_counter()
    images = sum(len(batch) for batch, _ in loader)
    return images / (time.perf_counter() - start)


def slowed_rate_of(loader, data: Path) -> float:
    os.environ["SLOW_STORAGE"] = str(data)
    try:
        return rate_of(loader)
    finally:
        del os.environ["SLOW_STORAGE"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of classes")
    parser.add_argument("scratch", type=Path, help="where the copies and shards are kept, 1 GB by default")
    parser.add_argument("--latency", action="store_true", help=f"needs {SLOW_STORAGE.name} from the dev build")
    parser.add_argument("--copies", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3, help="0 only makes the data")
    options = parser.parse_args()
    if options.latency and os.environ.get("LD_PRELOAD") != str(SLOW_STORAGE.resolve(strict=True)):
        os.execve(
            sys.executable, [sys.executable, *sys.argv], {**os.environ, "LD_PRELOAD": str(SLOW_STORAGE.resolve())}
        )
    warnings.simplefilter("ignore")

    data = options.scratch.resolve() / f"copies-{options.copies}"
    os.environ["STOKER_CACHE"] = str(options.scratch / "cache")
    if not (data / "with-seek/index.seek").exists():
        make_data(options.photos, data, options.copies)
    if options.rounds == 0:
        return
    for file in data.rglob("*.*"):
        file.read_bytes()
    ours = {"shards": stoker.Shards(data / "shards", RECIPE), "files": stoker.ImageFolder(data / "files", RECIPE)}
    ours["shards with seek tables"] = stoker.Shards(data / "with-seek", RECIPE)
    loaders = {f"Stoker, {name}": stoker.DataLoader(each, BATCH_SIZE, shuffle=True) for name, each in ours.items()}
    if options.latency:
        stock = datasets.ImageFolder(data / "files", RECIPE)
        some = torch.utils.data.Subset(stock, range(0, len(stock), 8))
        loaders["stock, files"] = torch.utils.data.DataLoader(some, BATCH_SIZE, shuffle=True, num_workers=CORES)
    else:
        for workers in (CORES, CORES + 1):
            for name, pillow in (("Pillow", True), ("decode_image", False)):
                loaders[f"webdataset, {name}, {workers} workers"] = webdataset_loader(data / "shards", workers, pillow)

    warm, slow = ({name: [] for name in loaders} for _ in range(2))
    for loader in loaders.values():
        next(iter(loader))
    for turn in range(options.rounds):
        for name, loader in list(loaders.items())[:: -1 if turn % 2 else 1]:
            if options.latency and name.startswith("stock") and turn > 0:
                continue  # It is there only to show that the delay works, and it is slow.
            warm[name].append(rate_of(loader))
            if options.latency:
                slow[name].append(slowed_rate_of(loader, data))
        print(
            f"round {turn + 1}:",
            *(f"{rates[-1]:.0f}" for rates in [*warm.values(), *slow.values()] if rates),
            flush=True,
        )

    for name, rates in warm.items():
        line = f"{name:36} {statistics.median(rates):6.0f} images/s"
        if options.latency:
            shares = [slowed / rate for slowed, rate in zip(slow[name], rates)]
            line += f"; at 5 ms {statistics.median(slow[name]):6.0f}: {statistics.median(shares):.0%}"
            print(f"{line} ({min(shares):.0%} to {max(shares):.0%})")
        else:
            ratios = [first / rate for first, rate in zip(warm["Stoker, shards"], rates)]
            print(f"{line}; shards are {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
