"""A double of the way to a GPU, on the CPU. Its copies read their sources as late as the real ones might."""

import contextlib

import torch

import stoker._engine._core as core
from stoker._tensors import buffers


class LateEvent:
    def __init__(self, link, pairs):
        self.link, self.pairs, self.done = link, pairs, False

    def query(self):
        return self.done

    def synchronize(self):
        """One stream: everything before this event finishes first."""
        while not self.done:
            event = self.link.queued.pop(0)
            for source, copy in event.pairs:
                copy.copy_(source())
            event.done, event.pairs = True, []


def without_owning(tensor):
    """Reads the tensor's memory, whatever is there by then, as a DMA engine would."""
    storage = tensor.untyped_storage()
    raw = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), tensor.device, storage.nbytes())
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    empty = torch.empty(0, dtype=tensor.dtype)
    return lambda: empty.set_(raw, *layout)


class LateLink:
    """A copy is made only when something waits for it."""

    device = torch.device("cpu")

    def __init__(self):
        self.pool = core.BufferPool(100)
        self.queued = []
        self.log = []
        self.addresses = []

    def selected(self):
        return contextlib.nullcontext()

    def allocate(self, shape, dtype):
        tensor = buffers.tensor_on(self.pool.take(buffers.byte_count(shape, dtype)), shape, dtype)
        self.addresses.append(tensor.data_ptr())
        return tensor

    def start_copies(self, tensors):
        copies = [torch.full_like(tensor, 77) for tensor in tensors]
        self.queued.append(LateEvent(self, [(without_owning(each), copy) for each, copy in zip(tensors, copies)]))
        self.log += [("copy", tensor.dtype, tuple(tensor.shape)) for tensor in tensors]
        return copies, self.queued[-1]

    @contextlib.contextmanager
    def after_copies(self):
        if self.queued:
            self.queued[-1].synchronize()
        yield

    def hand_over(self, tensor):
        self.log.append(("hand over", tensor.dtype, tuple(tensor.shape)))
