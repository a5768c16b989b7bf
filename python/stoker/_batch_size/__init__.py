"""`stoker.find_batch_size`: predicts the largest batch from a few small steps, and times the sizes below it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterable

import torch

import stoker._engine._core as core
from stoker._batch_size.meters import CpuMeter, CudaMeter, storage_bytes
from stoker._batch_size.result import BatchSizes, recommend
from stoker._batch_size.search import FIRST_SIZE, Peak, Search
from stoker._batch_size.trials import Trials
from stoker._tensors import generators
from stoker._torch.snapshot.snapshot import Snapshot

_CLEARLY_SLOWER = 0.75


def find_batch_size(
    step: Callable[[int], object],
    device: torch.device | str | int | None = None,
    memory_limit: int | str | None = None,
    *,
    model: torch.nn.Module | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    reserve: int | str | None = None,
    max_batch_size: int = 65536,
) -> BatchSizes:
    """Finds the largest batch that fits in memory, and the smallest that is about as fast as any.

    It runs a few small steps to predict the largest size, and then verifies and times it. The models, optimizers,
    schedulers, scalers and random generators that the steps change are put back as they were.

    Args:
        step: A function that runs one whole training step on a batch of the size that it is given.
        device: The device that the step runs on. The default is the model's, or else the current GPU, or else the CPU.
        memory_limit: The most memory that the model and a step may take, as a number of bytes or a size such as
            `"8GiB"`. It must be given for the CPU.
        model: The model that the step trains. With it, the result says how much memory weights and gradients take.
        optimizer: The step's optimizer. With it, the result says how much memory the optimizer's state takes.
        reserve: The memory to leave free for other programs, in the same form as `memory_limit`. The default is 5% of
            the device's memory, and at least 256 MiB.
        max_batch_size: The largest size to try.

    Returns:
        The sizes that were found, with their measurements. Printing the result gives a table with advice.

    Raises:
        MemoryError: A batch of one does not fit.
    """
    if not callable(step) or isinstance(step, torch.nn.Module):
        raise TypeError(f"step must be a function that trains on one batch of a given size, not {type(step).__name__}")
    if not isinstance(max_batch_size, int) or max_batch_size < 1:
        raise ValueError(f"max_batch_size must be a positive integer, not {max_batch_size!r}")
    limit_bytes, reserve_bytes = _bytes("memory_limit", memory_limit, least=1), _bytes("reserve", reserve, least=0)
    device = _resolve(device, model)
    if device.type == "cpu" and limit_bytes is None:
        raise ValueError('on the CPU, find_batch_size needs the memory that it may use, such as memory_limit="8GiB"')

    snapshot = Snapshot(step, model, optimizer)
    meter: CpuMeter | CudaMeter
    if device.type == "cuda":
        meter = CudaMeter(device.index, limit_bytes, reserve_bytes)
    else:
        meter = CpuMeter(limit_bytes or 0, reserve_bytes, storage_bytes(snapshot.copies))
    try:
        cards = [device.index] if device.type == "cuda" else []
        with snapshot.restoring(), generators.preserved(), torch.random.fork_rng(cards):
            result = _find(Trials(step, meter, snapshot.drop_gradients), meter, device, max_batch_size)
            result = _with_parts(result, model, optimizer, device)
    finally:
        del snapshot
        meter.release()
    if result.caveat:
        warnings.warn(result.caveat, stacklevel=2)
    return result


def _find(trials: Trials, meter: CpuMeter | CudaMeter, device: torch.device, max_size: int) -> BatchSizes:
    search, peak = Search(max_size), None
    while (size := search.next_size(meter.budget_bytes())) is not None:
        try:
            peak = trials.peak(size)
        except ValueError as error:
            if size >= min(FIRST_SIZE, max_size):
                raise
            raise MemoryError(f"A batch of two does not fit on {device}, and step(1) fails: {error}") from error
        search.record(size, peak, meter.budget_bytes())
    search_steps = trials.steps
    rates = _time_sizes(trials, search.largest)
    if not rates:
        raise MemoryError(_why_nothing_fits(device, meter, peak))

    line, linear = search.fit()
    again = trials.peak(max(rates)) if max(rates) < search.largest else None
    return BatchSizes(
        recommended=recommend(rates),
        largest=max(rates),
        fixed_bytes=max(0, round(line.fixed)),
        bytes_per_sample=max(0, round(line.slope)),
        linear=linear,
        device=str(device),
        budget_bytes=meter.budget_bytes(),
        reserve_bytes=meter.reserve_bytes,
        held_bytes=search.held_bytes if again is None else again.held_bytes,
        max_batch_size=max_size,
        probed=search.probed,
        peak_bytes=search.peaks,
        samples_per_second=rates,
        steps=trials.steps,
        timing_steps=trials.steps - search_steps,
    )


def _with_parts(
    result: BatchSizes, model: torch.nn.Module | None, optimizer: torch.optim.Optimizer | None, device: torch.device
) -> BatchSizes:
    """Adds the bytes on `device` of what was given. The optimizer has its state only after a step."""

    def on_device(tensors: Iterable[object]) -> list[torch.Tensor]:
        return [tensor for tensor in tensors if isinstance(tensor, torch.Tensor) and tensor.device == device]

    weights = [*model.parameters(), *model.buffers()] if model is not None else []
    if optimizer is not None:
        weights += [parameter for group in optimizer.param_groups for parameter in group["params"]]
        state = on_device(value for state in optimizer.state.values() for value in state.values())
        result = dataclasses.replace(result, optimizer_bytes=storage_bytes(state))
    if not weights:
        return result
    gradient_bytes = sum(each.numel() * each.element_size() for each in on_device(set(weights)) if each.requires_grad)
    return dataclasses.replace(result, weight_bytes=storage_bytes(on_device(weights)), gradient_bytes=gradient_bytes)


def _time_sizes(trials: Trials, largest: int) -> dict[int, float]:
    """Samples a second at `largest` and at the powers of two below it, down to where they are clearly too small."""
    # A size that ran once in an empty allocator may not run again in a fragmented one.
    while largest and (seconds := trials.seconds(largest)) is None:
        largest = largest * 9 // 10
    rates = {largest: largest / seconds} if largest and seconds is not None else {}
    powers = [1 << exponent for exponent in range(largest.bit_length() - 1, 0, -1) if 1 << exponent < largest]
    for size in powers:
        if (seconds := trials.seconds(size)) is not None:
            rates[size] = size / seconds
            if rates[size] < _CLEARLY_SLOWER * max(rates.values()) and size < largest / 2:
                break
    return rates


def _why_nothing_fits(device: torch.device, meter: CpuMeter | CudaMeter, peak: Peak | None) -> str:
    need = "it ran out of memory" if peak is None else f"it needs {core.format_bytes(peak.held_bytes)}"
    return (
        f"A batch of one does not fit on {device}: {need}, and the budget is {core.format_bytes(meter.budget_bytes())} "
        f"(with {core.format_bytes(meter.reserve_bytes)} left for others). Raise memory_limit or lower reserve, "
        "free the device, or make the step smaller with mixed precision, checkpointing or smaller inputs."
    )


def _bytes(name: str, size: int | str | None, least: int) -> int | None:
    if size is None:
        return None
    count = core.parse_bytes(size) if isinstance(size, str) else size
    if count is None or isinstance(count, bool) or not count >= least:
        raise ValueError(f'{name} must be a number of bytes or a size such as "8GiB", not {size!r}')
    return int(count)


def _resolve(given: torch.device | str | int | None, model: torch.nn.Module | None) -> torch.device:
    if given is None:
        parameter = next(model.parameters(), None) if model is not None else None
        given = parameter.device if parameter is not None else "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device("cuda", given) if isinstance(given, int) else torch.device(given)
    if device.type == "cpu":
        return torch.device("cpu")
    if device.type != "cuda":
        raise ValueError(f"find_batch_size measures memory on CUDA devices and the CPU, not on {device}")
    if not torch.cuda.is_available():
        raise RuntimeError(
            f'find_batch_size was asked for {device}, but PyTorch sees no GPU. `stoker env` says why; device="cpu" '
            "with a memory_limit works without one."
        )
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
