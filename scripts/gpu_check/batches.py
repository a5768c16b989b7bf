"""Batches on the device equal the CPU path's, while the GPU runs far behind the loop and the bus is crowded."""

from __future__ import annotations

from typing import Any

import torch
from torchvision.transforms import RandomErasing

import stoker
from gpu_check.outcome import NOT_RUN, judge, report, surviving
from gpu_check.workload import DEVICE, ON_GPU, draws_from, photographs

BATCHES, BATCH_SIZE = (24, 32) if ON_GPU else (3, 8)
VARIANTS: dict[str, dict[str, Any]] = {
    "float32": {"device": DEVICE},
    "channels_last": {"device": DEVICE, "channels_last": True},
    "float16": {"device": DEVICE, "dtype": torch.float16},
    "bfloat16, channels_last": {"device": DEVICE, "dtype": torch.bfloat16, "channels_last": True},
    "pin_memory": {"pin_memory": True},
}


class Load:
    """Delays what is queued after it: kernels on the loop's stream, or copies on any other."""

    def __init__(self) -> None:
        self._matrix = torch.randn(4096, 4096, device="cuda")
        self._source = torch.empty(256 << 20, dtype=torch.uint8, pin_memory=True)
        self._target = torch.empty_like(self._source, device="cuda")
        self._stream = torch.cuda.Stream()

    def add(self, kernels: bool) -> None:
        for _ in range(8):
            if kernels:
                self._matrix @ self._matrix
            else:
                with torch.cuda.stream(self._stream):
                    self._target.copy_(self._source, non_blocking=True)


class InPython(torch.utils.data.Dataset[Any]):
    """Hides a dataset from the native path."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        return self._dataset[index]


def with_one_label(samples: list[Any]) -> list[torch.Tensor]:
    """An expanded tensor, which torch cannot pin as it is."""
    images, labels = torch.utils.data.default_collate(samples)
    return [images, labels[:1].expand(len(labels))]


def make_loader(kind: Any, dataset: Any, **options: Any) -> Any:
    torch.manual_seed(0)
    return kind(dataset, BATCH_SIZE, sampler=draws_from(dataset, BATCHES * BATCH_SIZE - 3), **options)


def faults_of(loader: Any, expected: list[Any], options: dict[str, Any], load: Load | None) -> list[str]:
    """Reads each batch only through the stream and then drops it, so that memory reused too soon shows."""
    faults, received = set(), []
    layout = torch.channels_last if options.get("channels_last") else torch.contiguous_format
    dtype = options.get("dtype", torch.float32)
    for number, (images, labels) in enumerate(loader):
        placed = images.is_pinned() if "pin_memory" in options else images.device.type == labels.device.type == DEVICE
        if not placed or images.dtype != dtype or not images.is_contiguous(memory_format=layout):
            faults.add(f"got {images.dtype} on {images.device}, strides {images.stride()}, pinned {images.is_pinned()}")
        # Late copies in the first half show a missing wait; late kernels in the second, a buffer that is reused.
        if load is not None:
            load.add(kernels=number >= BATCHES // 2)
        received.append([part.to(DEVICE, non_blocking=True, copy=True) for part in (images, labels)])
    wrong = [
        number
        for number, (got, wanted) in enumerate(zip(received, expected))
        if not torch.equal(got[0].cpu(), wanted[0].to(dtype)) or not torch.equal(got[1].cpu(), wanted[1])
    ]
    if wrong or len(received) != len(expected):
        faults.add(f"of {len(received)} batches for {len(expected)}, these differ: {wrong}")
    return sorted(faults)


def check(name: str, dataset: Any, expected: list[Any], load: Load | None, **options: Any) -> None:
    name = f"batches on {DEVICE}: {name}"
    if "pin_memory" in options and not ON_GPU:
        return report(name, NOT_RUN, "needs a GPU")
    with surviving(name):
        loader = make_loader(stoker.DataLoader, dataset, **options)
        faults = faults_of(loader, expected, options, load)
        if loader.plan.native == isinstance(dataset, InPython):
            faults.append(f"the wrong path ran: {loader.plan}")
        judge(name, not faults, "; ".join(faults))


def check_second_card() -> None:
    """Must come first, before anything else has used the first card."""
    name = "batches on cuda:1 leave cuda:0 alone"
    if torch.cuda.device_count() < 2:
        return report(name, NOT_RUN, "needs two GPUs")
    with surviving(name):
        devices = {images.device for images, _ in make_loader(stoker.DataLoader, photographs(), device="cuda:1")}
        judge(name, devices == {torch.device("cuda:1")} and not torch._C._cuda_hasPrimaryContext(0), str(devices))


def main() -> None:
    check_second_card()
    load = Load() if ON_GPU else None
    training, validation = photographs(), photographs(random=False)
    on_cpu = list(make_loader(stoker.DataLoader, training))
    for name, options in VARIANTS.items():
        check(name, training, on_cpu, load, **options)
    erased = photographs()
    erased.transform.transforms.append(RandomErasing(value="random"))
    check("RandomErasing", erased, list(make_loader(stoker.DataLoader, erased)), load, device=DEVICE)
    stock = list(make_loader(torch.utils.data.DataLoader, validation))
    check("against torch's loader", validation, stock, load, device=DEVICE)
    check("Python workers", InPython(validation), stock, load, device=DEVICE, num_workers=2)
    check("Python workers, pin_memory", InPython(validation), stock, load, pin_memory=True, num_workers=2)
    stock = list(make_loader(torch.utils.data.DataLoader, validation, collate_fn=with_one_label))
    check("expanded", InPython(validation), stock, load, device=DEVICE, num_workers=2, collate_fn=with_one_label)


if __name__ == "__main__":
    main()
