"""The index at full size and at a tenth: listing a folder, reading a list, the first batch, and memory.

The first run makes its data in SCRATCH: 1.1 million empty files, and 4 GB of lists and indexes.
"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import os
import shutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from torchvision import datasets, transforms

import stoker
from stoker._datasets.listing import faster

CLASSES = 1000
FAN_OUT = 500  # Two levels of links to one folder give each line of a list a path of its own that exists.
BATCH_SIZE = 64


def make_folder(scratch: Path, files: int) -> Path:
    root = scratch / f"folder-{files}"
    if not root.exists():
        making = scratch / "making"
        shutil.rmtree(making, ignore_errors=True)
        for number in range(CLASSES):
            name = f"n{number * 7919:08}"
            (making / name).mkdir(parents=True)
            first = making / name / f"{name}_0.JPEG"
            first.touch()
            for file in range(1, files // CLASSES):
                os.link(first, f"{making}/{name}/{name}_{file * 13}.JPEG")
        making.rename(root)
    return root


def make_list(scratch: Path, photos: Path, lines: int) -> Path:
    files = sorted(photos.resolve().glob("*/*"))
    if not (scratch / "photos").exists():
        for folder in ("photos", "inner"):
            (scratch / folder).mkdir()
        for number in range(FAN_OUT):
            (scratch / f"a{number:03}").symlink_to("inner")
            (scratch / f"inner/b{number:03}").symlink_to("../photos")
        for file in files:
            (scratch / "photos" / file.name).symlink_to(file)
    path = scratch / f"list-{lines}.txt"
    if not path.exists():
        block = "".join(f"@/{file.name} {label}\n" for label, file in enumerate(files))
        with (scratch / "making.txt").open("w") as out:
            for number in range(lines // len(files)):
                out.write(block.replace("@", f"a{number // FAN_OUT % FAN_OUT:03}/b{number % FAN_OUT:03}"))
        (scratch / "making.txt").rename(path)
    return path


def seconds_of(work, *arguments) -> float:
    start = time.perf_counter()
    result = work(*arguments)  # Kept, so that freeing it is not timed.
    seconds = time.perf_counter() - start
    del result
    return seconds


def use_empty_cache(scratch: Path) -> None:
    shutil.rmtree(scratch / "empty-cache", ignore_errors=True)
    os.environ["STOKER_CACHE"] = str(scratch / "empty-cache")


def under_fix(root: Path):
    stock = datasets.folder.make_dataset
    datasets.folder.make_dataset = faster(stock)
    try:
        return datasets.ImageFolder(root)
    finally:
        datasets.folder.make_dataset = stock


def time_folder(scratch: Path, files: int, rounds: int) -> None:
    root, rows = make_folder(scratch, files), []
    for _ in range(rounds):
        use_empty_cache(scratch)
        kinds = (datasets.ImageFolder, stoker.ImageFolder, stoker.ImageFolder, under_fix)
        rows.append([seconds_of(kind, root) for kind in kinds])
    stock, *ours = map(statistics.median, zip(*rows))
    figures = [f"{name} {each:.4f} s ({stock / each:.1f}x)" for name, each in zip(("index", "reopen", "--fix"), ours)]
    print(f"folder of {files:,} files: torchvision {stock:.2f} s,", ", ".join(figures))


def time_list(scratch: Path, photos: Path, lines: int, rounds: int) -> None:
    path, times = make_list(scratch, photos, lines), []
    for _ in range(rounds):
        use_empty_cache(scratch)
        times.append(seconds_of(stoker.ImageList, path))
    size = sum(file.stat().st_size for file in (scratch / "empty-cache").iterdir())
    print(f"list of {lines:,} lines: {statistics.median(times):.2f} s, {size / lines:.1f} bytes a sample")


def private_mb() -> float:
    """With the pages of mapped files that no other process has."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("Private_Clean", "Private_Dirty"))) / 1000


def train_on(path: Path, samples_walked: int) -> tuple[float, list[float]]:
    """In a process of its own: the seconds to the first batch, and memory after more and more of an epoch."""
    recipe = transforms.Compose([transforms.RandomResizedCrop(224), transforms.ToTensor()])
    start = time.perf_counter()
    dataset = stoker.ImageList(path, recipe)
    loader = stoker.DataLoader(dataset, BATCH_SIZE, shuffle=True)
    batches = iter(loader)
    next(batches)
    first_batch = time.perf_counter() - start
    # Decoding them all would take minutes, so most samples are only drawn and looked up.
    rows, memory = itertools.chain.from_iterable(itertools.repeat(loader.sampler)), []
    for _ in range(4):
        for _ in range(3):
            next(batches)
        peak = 0.0
        for count, row in enumerate(itertools.islice(rows, samples_walked // 4)):
            dataset.samples[row]
            if count % 1009 == 0:
                peak = max(peak, private_mb())
        memory.append(peak)
    return first_batch, memory


def time_start(scratch: Path, photos: Path, sizes: list[int], samples_walked: int) -> None:
    os.environ["STOKER_CACHE"] = str(scratch / "cache")

    def run(lines: int) -> tuple[float, list[float]]:
        for index in (scratch / "cache").glob("*.index"):  # As on the day after it was built.
            with index.open() as file:
                os.fdatasync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(train_on, make_list(scratch, photos, lines), samples_walked).result()

    _, least = run(1000)
    print("index of 1,000: private MB by quarter:", ", ".join(f"{each:.1f}" for each in least))
    for lines in sizes:
        seconds, memory = run(lines)
        more = ", ".join(f"{ours - theirs:+.1f}" for ours, theirs in zip(memory, least))
        print(f"index of {lines:,}: first batch in {seconds:.2f} s; private MB over 1,000 samples', by quarter: {more}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of classes")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--parts", nargs="*", default=["folder", "list", "start"], help="none only makes the data")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--walk", type=int, default=200_000, help="samples to look up while memory is watched")
    options = parser.parse_args()
    scratch, photos = options.scratch.resolve(), options.photos
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ["STOKER_CACHE"] = str(scratch / "cache")
    folders, lists, indexes = [100_000, 1_000_000], [1_000_000, 10_000_000], [5_000_000, 50_000_000]
    for files in folders:
        make_folder(scratch, files)
    for lines in lists:
        make_list(scratch, photos, lines)
    for lines in (1000, *indexes):
        stoker.ImageList(make_list(scratch, photos, lines))
    for files in folders * ("folder" in options.parts):
        time_folder(scratch, files, options.rounds)
    for lines in lists * ("list" in options.parts):
        time_list(scratch, photos, lines, options.rounds)
    if "start" in options.parts:
        time_start(scratch, photos, indexes, options.walk)


if __name__ == "__main__":
    main()
