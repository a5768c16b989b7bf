"""`stoker.find_batch_size` against a real allocator."""

from __future__ import annotations

import warnings

import torch

import stoker
from gpu_check.outcome import NOT_RUN, judge, report, surviving
from gpu_check.workload import DEVICE, ON_GPU, noise, trainer


def check_resnet() -> None:
    model, optimizer, train = trainer("resnet50" if ON_GPU else "resnet18")
    weights = [tensor.cpu().clone() for tensor in model.state_dict().values()]
    held = torch.cuda.memory_reserved() if ON_GPU else 0
    limit = None if ON_GPU else "384MiB"
    found = stoker.find_batch_size(lambda size: train(noise(size)), DEVICE, limit, model=model, optimizer=optimizer)
    print(found, flush=True)
    restored = all(map(torch.equal, weights, (tensor.cpu() for tensor in model.state_dict().values())))
    detail = f"recommended {found.recommended}, largest {found.largest}, in {found.steps} steps"
    judge("find_batch_size restores the model", restored and not optimizer.state, detail, peaks=found.peak_bytes)
    if not ON_GPU:
        return report("find_batch_size against CUDA's allocator", NOT_RUN, "needs a GPU")

    # cuBLAS keeps a workspace for each thread, in the allocator.
    kept = torch.cuda.memory_reserved() - held
    judge("find_batch_size frees what it took", kept <= 256 << 20, f"{kept >> 20} MiB more is reserved")
    size = min(8 * max(found.probed), found.largest)
    train(noise(2))
    torch.cuda.reset_peak_memory_stats()
    train(noise(size))
    error = found.predict(size) / torch.cuda.max_memory_allocated() - 1
    judge("the predicted peak is within 5%", abs(error) <= 0.05, f"{error:+.1%} at {size}, from {found.probed}")
    torch.cuda.empty_cache()
    for _ in range(3):
        train(noise(found.largest))
    judge("the largest batch trains, and is large", found.predict(found.largest) > 0.8 * found.budget_bytes, detail)


def check_running_out() -> None:
    def step(size: int) -> None:
        torch.ones(size << 20 if size <= 100 else 1 << 50, dtype=torch.uint8, device=DEVICE)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = stoker.find_batch_size(step, DEVICE, "2GiB")
    judge("find_batch_size survives running out", 95 <= found.largest <= 100, f"{found.largest}, where 100 fit")


def main() -> None:
    with surviving("find_batch_size on a ResNet"):
        check_resnet()
    with surviving("find_batch_size survives running out"):
        check_running_out()


if __name__ == "__main__":
    main()
