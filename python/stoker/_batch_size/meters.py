"""What a step takes of a device's memory, and how much it may take."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

import stoker._engine._core as core
from stoker._batch_size.search import Peak
from stoker._torch.snapshot.discovery import alive

_RESERVE_SHARE = 0.05
_LEAST_RESERVE_BYTES = 256 << 20


def storage_bytes(tensors: Iterable[torch.Tensor]) -> int:
    """Counts each storage once, however many views it has."""
    sizes = {}
    for tensor in tensors:
        # Sparse tensors and wrappers have no storage of their own, and a lazy parameter has none yet.
        with contextlib.suppress(RuntimeError, NotImplementedError, ValueError):
            storage = tensor.untyped_storage()
            sizes[storage.data_ptr()] = storage.nbytes()
    return sum(sizes.values())


def _default_reserve(total_bytes: int) -> int:
    return max(_LEAST_RESERVE_BYTES, int(_RESERVE_SHARE * total_bytes))


class CudaMeter:
    """Reads torch's allocator, and has it refuse what is over the budget, so that the reserve is never touched."""

    def __init__(self, index: int, limit_bytes: int | None, reserve_bytes: int | None) -> None:
        self._index = index
        self._total_bytes = torch.cuda.mem_get_info(index)[1]
        self._shares_host_memory = bool(torch.cuda.get_device_properties(index).is_integrated)
        # Before PyTorch 2.6 the user's own cap cannot be read, so it could not be put back.
        self._can_cap = hasattr(torch.cuda, "get_per_process_memory_fraction")
        self._own_cap = torch.cuda.get_per_process_memory_fraction(index) if self._can_cap else 1.0
        self._limit_bytes = min(limit_bytes or self._total_bytes, int(self._own_cap * self._total_bytes))
        self.reserve_bytes = _default_reserve(self._total_bytes) if reserve_bytes is None else reserve_bytes
        # cuDNN's search for the fastest algorithm takes all the workspace that it can, in a size's first step.
        self.first_step_misleads = bool(torch.backends.cudnn.benchmark)

    def budget_bytes(self) -> int:
        # Read anew each time: kernels are loaded outside the allocator, and other processes come and go.
        free_bytes = torch.cuda.mem_get_info(self._index)[0]
        if self._shares_host_memory:  # CUDA then counts the page cache as used.
            free_bytes = core.available_memory() or free_bytes
        ours = free_bytes + torch.cuda.memory_reserved(self._index)
        return max(0, min(self._limit_bytes, ours - self.reserve_bytes))

    @contextlib.contextmanager
    def limited(self) -> Iterator[None]:
        if self._can_cap:
            torch.cuda.set_per_process_memory_fraction(self.budget_bytes() / self._total_bytes, self._index)
        try:
            yield
        finally:
            if self._can_cap:
                torch.cuda.set_per_process_memory_fraction(self._own_cap, self._index)

    def measure(self, run: Callable[[], object]) -> Peak:
        self.release()
        torch.cuda.reset_peak_memory_stats(self._index)
        with self.limited():
            run()
            self.synchronize()
        tensor_bytes = torch.cuda.max_memory_allocated(self._index)
        # Under a cap, the step's end proves that the allocator's waste fitted too.
        return Peak(tensor_bytes, tensor_bytes if self._can_cap else torch.cuda.max_memory_reserved(self._index))

    def synchronize(self) -> None:
        torch.cuda.synchronize(self._index)

    def release(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()


def _proc_bytes(path: str, field: str) -> int | None:
    with contextlib.suppress(OSError):
        if match := re.search(rf"^{field}:\s*(\d+) kB".encode(), Path(path).read_bytes(), re.MULTILINE):
            return int(match[1]) << 10
    return None


def _restart_resident_peak() -> int | None:
    """The resident size, which from now on is also the peak; None where the kernel cannot do that."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _proc_bytes("/proc/self/status", "VmRSS")


def _live_cpu_tensors() -> Iterator[torch.Tensor]:
    for tensor in alive(torch.Tensor):
        if tensor.device.type == "cpu":
            yield tensor
            if tensor.is_leaf and tensor.grad is not None:
                yield tensor.grad


def _allocation_peak(run: Callable[[], object]) -> int:
    """The most that `run` adds to torch's CPU allocator; 0 if the profiler, which alone can tell, is not to be had."""
    # The older profiler, since the newer one starts CUPTI and logs to the terminal at every step.
    autograd: Any = torch.autograd
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            legacy = importlib.import_module("torch.autograd.profiler_legacy")
            autograd._enable_profiler_legacy(legacy.profile(profile_memory=True).config())
    except (ImportError, AttributeError, RuntimeError):
        autograd = None
    try:
        run()
    finally:
        threads = autograd._disable_profiler_legacy() if autograd is not None else []
    events = [event for thread in threads for event in thread if event.kind() == "memory_alloc"]
    events.sort(key=lambda event: event.start_us())
    return int(max(itertools.accumulate((event.cpu_memory_usage() for event in events), initial=0)))


class CpuMeter:
    """The tensors that are alive, plus what the step adds: to torch's allocator, and to the resident size."""

    first_step_misleads = False

    def __init__(self, limit_bytes: int, reserve_bytes: int | None, own_tensor_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._own_tensor_bytes = own_tensor_bytes
        self._resting_bytes = 0
        total_bytes = _proc_bytes("/proc/meminfo", "MemTotal") or 0
        self.reserve_bytes = _default_reserve(total_bytes) if reserve_bytes is None else reserve_bytes

    def budget_bytes(self) -> int:
        free_bytes: int | None = core.available_memory()
        if free_bytes is None:
            return self._limit_bytes
        return max(0, min(self._limit_bytes, free_bytes + self._resting_bytes - self.reserve_bytes))

    def limited(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def measure(self, run: Callable[[], object]) -> Peak:
        self.release()
        self._resting_bytes = max(0, storage_bytes(_live_cpu_tensors()) - self._own_tensor_bytes)
        grown_bytes = 0

        def watched() -> None:
            nonlocal grown_bytes
            before = _restart_resident_peak()
            run()
            if before is not None:
                grown_bytes = (_proc_bytes("/proc/self/status", "VmHWM") or 0) - before

        allocated_bytes = _allocation_peak(watched)
        return Peak(self._resting_bytes + allocated_bytes, self._resting_bytes + max(allocated_bytes, grown_bytes))

    def synchronize(self) -> None:
        pass

    def release(self) -> None:
        gc.collect()
        with contextlib.suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)
