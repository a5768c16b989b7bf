"""Writes a folder of JPEGs as large and as detailed as ImageNet's photographs, in ten classes that differ in tint."""

from __future__ import annotations

import argparse
import colorsys
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = 10
IMAGES_PER_CLASS = 30
SIZES = [(500, 375), (500, 333), (375, 500), (640, 480)]


def scene(size: tuple[int, int], hue: float, random: np.random.Generator) -> Image.Image:
    """Noise at every scale, weaker as it gets finer, as in a natural image."""
    pixels = np.full((size[1], size[0], 3), 255 * np.array(colorsys.hsv_to_rgb(hue, 0.4, 0.65)))
    for grain, strength in [(96, 0.6), (24, 0.35), (6, 0.2), (2, 0.1)]:
        noise = random.integers(0, 256, (size[1] // grain + 2, size[0] // grain + 2, 3), dtype=np.uint8)
        pixels += strength * (np.asarray(Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)) - 127.5)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists already")
    unfinished = folder.with_name(folder.name + ".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    random = np.random.default_rng(0)
    for label in range(CLASSES):
        (unfinished / f"tint{label}").mkdir(parents=True)
        for number in range(IMAGES_PER_CLASS):
            image = scene(SIZES[number % len(SIZES)], label / CLASSES, random)
            image.save(unfinished / f"tint{label}" / f"{number:03}.jpg", quality=92, subsampling=2 * (number % 2))
    unfinished.rename(folder)


if __name__ == "__main__":
    main()
