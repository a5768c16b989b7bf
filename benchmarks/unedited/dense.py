"""Recipes with boxes, masks and many views. Each makes the calls of a well-known codebase, in its order."""

from __future__ import annotations

import random
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch
from PIL import Image, ImageFilter, ImageOps
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as t
from torchvision import tv_tensors
from torchvision.transforms import functional as f
from torchvision.transforms import v2

from data import MEAN, STD, boxes_of, photographs, scenes


class _Made(Dataset):
    def __init__(self, items: list[Any], make: Callable[[Any], Any]) -> None:
        self.items, self.make = items, make

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.make(self.items[index])


def _resized(image: Image.Image, boxes: torch.Tensor, sides: Any, longest: int | None = None) -> Any:
    smaller = f.resize(image, random.choice(sides), max_size=longest)
    return smaller, boxes * torch.tensor([smaller.width / image.width, smaller.height / image.height] * 2)


def _detr_sample(scene: Path) -> Any:
    image, boxes = Image.open(scene).convert("RGB"), torch.tensor(boxes_of(scene))
    if random.random() < 0.5:
        image, boxes = (
            f.hflip(image),
            boxes[:, [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1]) + torch.tensor([image.width, 0] * 2),
        )
    if random.random() < 0.5:
        image, boxes = _resized(image, boxes, [400, 500, 600])
        size = [random.randint(384, min(side, 600)) for side in (image.height, image.width)]
        top, left, height, width = t.RandomCrop.get_params(image, size)
        image = f.crop(image, top, left, height, width)
        boxes = torch.minimum((boxes - torch.tensor([left, top] * 2)).clamp(min=0), torch.tensor([width, height] * 2))
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]
    image, boxes = _resized(image, boxes, range(480, 801, 32), 1333)
    centred = torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], 1) / torch.tensor(
        image.size * 2
    )
    target = {"boxes": centred, "labels": torch.ones(len(boxes), dtype=torch.int64), "size": torch.tensor(image.size)}
    target.update(
        area=centred[:, 2:].prod(1),
        crowd=torch.zeros(len(boxes)),
        id=torch.tensor([0]),
        original=torch.tensor([480, 640]),
    )
    return f.normalize(f.to_tensor(image), MEAN, STD), target


class _Padded:
    def __init__(self, images: Any) -> None:
        height, width = (max(image.shape[axis] for image in images) for axis in (1, 2))
        self.images = torch.zeros((len(images), 3, height, width), dtype=images[0].dtype, device=images[0].device)
        self.is_padding = torch.ones((len(images), height, width), dtype=torch.bool, device=images[0].device)
        for image, canvas, mask in zip(images, self.images, self.is_padding):
            canvas[:, : image.shape[1], : image.shape[2]].copy_(image)
            mask[: image.shape[1], : image.shape[2]] = False


def detr(folder: Path, count: int, options: dict[str, Any]) -> Any:
    def collate(samples: list[Any]) -> Any:
        images, targets = zip(*samples)
        return _Padded(images), targets

    return DataLoader(_Made(scenes(folder, count), _detr_sample), 4, shuffle=True, collate_fn=collate, **options)


class _OwnLoader(DataLoader):
    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch


def _v2_detection(folder: Path, count: int, options: dict[str, Any], steps: list[Any]) -> Any:
    augment = v2.Compose(steps)

    def make(scene: Path) -> Any:
        boxes = tv_tensors.BoundingBoxes(boxes_of(scene), format="XYXY", canvas_size=(480, 640))
        return augment(
            Image.open(scene).convert("RGB"), {"boxes": boxes, "labels": torch.ones(len(boxes), dtype=torch.int64)}
        )

    def collate(samples: list[Any]) -> Any:
        images, targets = zip(*samples)
        return _Padded(images), targets

    return _OwnLoader(_Made(scenes(folder, count), make), 4, shuffle=True, collate_fn=collate, **options)


def _v2_finish() -> list[Any]:
    return [
        v2.SanitizeBoundingBoxes(),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STD),
        v2.ToPureTensor(),
    ]


def detr_v2(*arguments: Any) -> Any:
    resize = v2.RandomShortestSize(list(range(480, 801, 32)), 1333)
    cropped = v2.Compose([v2.RandomShortestSize([400, 500, 600]), v2.RandomCrop(384), resize])
    return _v2_detection(*arguments, [v2.RandomHorizontalFlip(), v2.RandomChoice([resize, cropped]), *_v2_finish()])


def rt_detr(*arguments: Any) -> Any:
    geometry = [
        v2.RandomZoomOut(),
        v2.RandomApply([v2.RandomIoUCrop()], 0.8),
        v2.RandomHorizontalFlip(),
        v2.Resize((640, 640)),
    ]
    return _v2_detection(*arguments, [v2.RandomPhotometricDistort(), *geometry, *_v2_finish()])


def ssd_tensors(*arguments: Any) -> Any:
    geometry = [v2.RandomZoomOut([123, 117, 104]), v2.RandomIoUCrop(), v2.RandomHorizontalFlip(), v2.Resize((300, 300))]
    return _v2_detection(*arguments, [v2.ToImage(), v2.RandomPhotometricDistort(), *geometry, *_v2_finish()])


def _segmentation_sample(scene: Path) -> Any:
    image, mask = Image.open(scene).convert("RGB"), Image.open(scene.with_suffix(".png"))
    side = random.randint(260, 1040)
    image, mask = f.resize(image, side), f.resize(mask, side, t.InterpolationMode.NEAREST)
    if random.random() < 0.5:
        image, mask = f.hflip(image), f.hflip(mask)
    if min(image.size) < 480:
        padding = [0, 0, max(480 - image.width, 0), max(480 - image.height, 0)]
        image, mask = f.pad(image, padding, 0), f.pad(mask, padding, 255)
    window = t.RandomCrop.get_params(image, (480, 480))
    image, mask = f.crop(image, *window), f.crop(mask, *window)
    pixels = f.convert_image_dtype(f.pil_to_tensor(image), torch.float32)
    return f.normalize(pixels, MEAN, STD), torch.as_tensor(np.array(mask), dtype=torch.int64)


def _padded_with(value: int, tensors: Any) -> torch.Tensor:
    batch = tensors[0].new(len(tensors), *map(max, zip(*(each.shape for each in tensors)))).fill_(value)
    for tensor, canvas in zip(tensors, batch):
        canvas[..., : tensor.shape[-2], : tensor.shape[-1]].copy_(tensor)
    return batch


def segmentation(folder: Path, count: int, options: dict[str, Any]) -> Any:
    def collate(samples: list[Any]) -> Any:
        images, masks = zip(*samples)
        return _padded_with(0, images), _padded_with(255, masks)

    return DataLoader(
        _Made(scenes(folder, count), _segmentation_sample), 8, shuffle=True, collate_fn=collate, **options
    )


def _sometimes(chance: float, change: Callable[[Image.Image], Image.Image]) -> Any:
    return lambda image: change(image) if random.random() < chance else image


def dino(*arguments: Any) -> Any:
    def blur(chance: float) -> Any:
        return _sometimes(chance, lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))))

    return _ten_views(*arguments, blur)


def dino_v2(*arguments: Any) -> Any:
    return _ten_views(*arguments, lambda chance: t.RandomApply([t.GaussianBlur(9)], chance))


def _ten_views(folder: Path, count: int, options: dict[str, Any], blur: Callable[[float], Any]) -> Any:
    def view(side: int, scale: tuple[float, float], *own: Any) -> Any:
        return t.Compose(
            [t.RandomResizedCrop(side, scale, interpolation=t.InterpolationMode.BICUBIC), colour, *own, finish]
        )

    jitter = t.RandomApply([t.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8)
    colour = t.Compose([t.RandomHorizontalFlip(), jitter, t.RandomGrayscale(0.2)])
    finish = t.Compose([t.ToTensor(), t.Normalize(MEAN, STD)])
    views = [view(224, (0.4, 1), blur(1)), view(224, (0.4, 1), blur(0.1), _sometimes(0.2, ImageOps.solarize))]
    views += [view(96, (0.05, 0.4), blur(0.5))] * 8
    dataset = _Made(photographs(folder, count), lambda sample: (_views_of(sample[0], views), sample[1]))
    return DataLoader(dataset, 16, shuffle=True, **options)


def _views_of(path: str, views: list[Any]) -> list[torch.Tensor]:
    image = Image.open(path).convert("RGB")
    return [view(image) for view in views]


def _pix2pix_sample(scene: Path) -> Any:
    pair, left, top, flips = (
        Image.open(scene).convert("RGB"),
        random.randint(0, 30),
        random.randint(0, 30),
        random.random() < 0.5,
    )
    halves = []
    for half in (pair.crop((0, 0, 320, 480)), pair.crop((320, 0, 640, 480))):
        steps = [
            t.Resize([286, 286], t.InterpolationMode.BICUBIC),
            t.Lambda(lambda image: image.crop((left, top, left + 256, top + 256))),
        ]
        steps += [t.Lambda(ImageOps.mirror)] * flips
        halves.append(t.Compose([*steps, t.ToTensor(), t.Normalize((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))])(half))
    return halves


def pix2pix(folder: Path, count: int, options: dict[str, Any]) -> Any:
    return DataLoader(_Made(scenes(folder, count), _pix2pix_sample), 4, shuffle=True, **options)


def _unet_sample(scene: Path) -> Any:
    pixels = np.asarray(Image.open(scene).resize((320, 240), Image.BICUBIC)).transpose(2, 0, 1) / 255.0
    labels = np.asarray(Image.open(scene.with_suffix(".png")).resize((320, 240), Image.NEAREST))
    return torch.as_tensor(pixels.copy()).float().contiguous(), torch.as_tensor(labels.copy()).long().contiguous()


def unet(folder: Path, count: int, options: dict[str, Any]) -> Any:
    return DataLoader(_Made(scenes(folder, count), _unet_sample), 4, shuffle=True, **options)
