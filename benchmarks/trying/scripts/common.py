"""What the scripts share: their data's folder, a model that costs next to nothing, and a count of samples."""

from __future__ import annotations

import atexit
import os
import sys
import time
from pathlib import Path

DATA = Path(sys.argv[1])
WARM_UP_SECONDS, SECONDS = 2, 8

atexit.register(Path("unwound").touch)


class Counter:
    """Call it after each step. It says when the script has run long enough, and then writes the rate down."""

    def __init__(self) -> None:
        self._first: float | None = None
        self._start: float | None = None
        self._samples = 0

    def is_done(self, samples: int) -> bool:
        now = time.perf_counter()
        if self._first is None:
            self._first = now
            Path("trained").touch()
        if self._start is None:
            self._start = now if now - self._first > WARM_UP_SECONDS else None
            return False
        self._samples += samples
        if now - self._start < SECONDS:
            return False
        Path(f"rate-{os.environ.get('RANK', 0)}").write_text(str(self._samples / (now - self._start)))
        return True


def train(loader, inputs=lambda batch: batch[0], backward=lambda loss: loss.backward()) -> None:
    import torch

    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    counter = Counter()
    while True:
        for batch in loader:
            values = inputs(batch)
            backward(model(values.flatten(1)[:, :1].float()).mean())
            optimizer.step()
            if counter.is_done(len(values)):
                torch.save(model.state_dict(), "checkpoint.pt")
                return


def photographs(count: int) -> list[Path]:
    paths = sorted(path for path in (DATA / "photos").glob("*/*") if path.is_file())
    return [paths[index % len(paths)] for index in range(count)]


def augmentation():
    from torchvision import transforms

    return transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
