"""The images and the models that the steps share. Without a GPU, all of it is made small."""

from __future__ import annotations

import math
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision import transforms

from gpu_check.outcome import work_folder
from stoker._engine._core import usable_cores

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
SIDE = 224 if ON_GPU else 48
if not ON_GPU:
    torch.set_num_threads(1)  # OpenMP's spinning threads would take the cores from the loaders.


def batch_size() -> int:
    """Small enough for two ResNet-50s to share the card."""
    if not ON_GPU:
        return 8
    return 256 if torch.cuda.get_device_properties(0).total_memory > 38 << 30 else 64


def photographs(side: int = SIDE, random: bool = True) -> torchvision.datasets.ImageFolder:
    folder = work_folder() / "images"
    if not folder.exists():
        subprocess.run([sys.executable, Path(__file__).parents[2] / "examples/make_images.py", folder], check=True)
    if random:
        geometry = [transforms.RandomResizedCrop(side), transforms.RandomHorizontalFlip()]
    else:
        geometry = [transforms.Resize(side * 8 // 7), transforms.CenterCrop(side)]
    levels = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    return torchvision.datasets.ImageFolder(str(folder), transforms.Compose(geometry + levels))


def draws_from(dataset: Any, samples: int = 10**7) -> torch.utils.data.Sampler[int]:
    """So that a few hundred files make an epoch of any length."""
    return torch.utils.data.RandomSampler(dataset, True, samples, torch.Generator().manual_seed(0))


def workers_that_fit(batch_bytes: int) -> int:
    """One for each core, up to sixteen, if /dev/shm holds the batches that they have ready and in hand."""
    room = shutil.disk_usage("/dev/shm").free // (3 * batch_bytes)
    if not room:
        raise RuntimeError(f"/dev/shm cannot hold three batches of {batch_bytes >> 20} MiB: give the container more")
    return min(16, math.ceil(usable_cores()), room)


def synchronize() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def noise(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    images = torch.randn(size, SIDE, SIDE, 3, device=DEVICE).permute(0, 3, 1, 2)
    return images, torch.zeros(size, dtype=torch.long, device=DEVICE)


def trainer(name: str) -> tuple[torch.nn.Module, torch.optim.Optimizer, Callable[[Any], None]]:
    """A model, its optimizer, and a step on a batch from any device, which does not wait for the GPU."""
    model = torchvision.models.get_model(name).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    half = torch.float16 if ON_GPU and torch.cuda.get_device_capability() < (8, 0) else torch.bfloat16

    def step(batch: Any) -> None:
        images, labels = (part.to(DEVICE, non_blocking=True) for part in batch)
        optimizer.zero_grad()
        with torch.autocast(DEVICE, half, enabled=ON_GPU):
            scores = model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(scores, labels)
        loss.backward()
        optimizer.step()

    return model, optimizer, step
