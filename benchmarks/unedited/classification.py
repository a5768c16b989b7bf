"""Recipes for classification. Each takes the data's folder, an epoch's length, and the loader's options."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import datasets
from torchvision import transforms as t

from data import MEAN, STD, photographs, shards

BATCH_SIZE = 64


def usual(*between: Any, last: tuple[Any, ...] = ()) -> Any:
    return t.Compose(
        [t.RandomResizedCrop(224), t.RandomHorizontalFlip(), *between, t.ToTensor(), t.Normalize(MEAN, STD), *last]
    )


def _folder(folder: Path, count: int, options: dict[str, Any], transform: Any) -> Any:
    dataset = datasets.ImageFolder(folder / "photos", transform)
    dataset.samples = photographs(folder, count)
    return DataLoader(dataset, BATCH_SIZE, shuffle=True, **options)


def image_folder(*arguments: Any) -> Any:
    return _folder(*arguments, usual())


def jitter(*arguments: Any) -> Any:
    return _folder(*arguments, usual(t.ColorJitter(0.4, 0.4, 0.4, 0.1)))


def rand_augment(*arguments: Any) -> Any:
    return _folder(*arguments, usual(t.RandAugment(), last=(t.RandomErasing(0.25),)))


class _Photos(Dataset):
    def __init__(self, samples: list[tuple[str, int]]) -> None:
        self.samples, self.augment = samples, usual()

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Any:
        path, label = self.samples[index]
        return self.augment(Image.open(path).convert("RGB")), label


def hand_written(folder: Path, count: int, options: dict[str, Any]) -> Any:
    return DataLoader(_Photos(photographs(folder, count)), BATCH_SIZE, shuffle=True, **options)


def hugging_face(folder: Path, count: int, options: dict[str, Any]) -> Any:
    import datasets as hub

    samples, augment = photographs(folder, count), usual()
    contents = {path: Path(path).read_bytes() for path, _ in samples}
    rows = {
        "image": [{"bytes": contents[path], "path": None} for path, _ in samples],
        "label": [label for _, label in samples],
    }
    dataset = hub.Dataset.from_dict(rows).cast_column("image", hub.Image())
    dataset.set_transform(
        lambda rows: {"pixels": [augment(image.convert("RGB")) for image in rows["image"]], "label": rows["label"]}
    )

    def collate(rows: list[dict[str, Any]]) -> Any:
        return {
            "pixels": torch.stack([row["pixels"] for row in rows]),
            "labels": torch.tensor([row["label"] for row in rows]),
        }

    return DataLoader(dataset, BATCH_SIZE, shuffle=True, collate_fn=collate, **options)


def web_dataset(folder: Path, count: int, options: dict[str, Any]) -> Any:
    import webdataset

    samples = webdataset.WebDataset(shards(folder, count), shardshuffle=False).decode("pil").to_tuple("jpg", "cls")
    return DataLoader(samples.map_tuple(usual(), int), BATCH_SIZE, **options)


def cifar(folder: Path, count: int, options: dict[str, Any]) -> Any:
    dataset = datasets.CIFAR10.__new__(datasets.CIFAR10)
    pixels = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), dtype=np.uint8)
    transform = t.Compose([t.RandomCrop(32, padding=4), t.RandomHorizontalFlip(), t.ToTensor(), t.Normalize(MEAN, STD)])
    vars(dataset).update(data=pixels, targets=[0] * count, transform=transform, target_transform=None)
    return DataLoader(dataset, BATCH_SIZE, shuffle=True, **options)


def tensor_dataset(folder: Path, count: int, options: dict[str, Any]) -> Any:
    return DataLoader(TensorDataset(torch.randn(count, 256), torch.arange(count)), 256, shuffle=True, **options)


class _Tokens(Dataset):
    """Nothing here can run natively."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        words = " ".join(str(index * place) for place in range(512)).split()
        return torch.tensor([len(word) for word in words[:64]]), index


def text(folder: Path, count: int, options: dict[str, Any]) -> Any:
    return DataLoader(_Tokens(count), BATCH_SIZE, shuffle=True, **options)
