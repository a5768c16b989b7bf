"""tf.data's iterators: in Python loops, and in Keras's fit."""

import contextlib
import functools
import sys
from types import ModuleType
from typing import Any

from . import stacks
from .adapter import Adapter, Epoch
from .process import Process, monotonic
from .session import Session


class TensorFlowAdapter(Adapter):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._context: Any = sys.modules["tensorflow.python.eager.context"]
        self._latest: Epoch | None = None

    def is_timed(self) -> bool:
        return bool(self._context.executing_eagerly())

    def describe(self, source: Any, iterator: Any) -> "dict[str, object]":
        return {
            "framework": "tensorflow",
            "dataset": "tf.data",
            "workers": None,
            "batch_size": None,
            "batches_per_epoch": None,
        }

    def epoch_began(self, epoch: Epoch) -> None:
        self._latest = epoch

    def read_device(self, process: Process) -> None:
        if not process.loop.loaders or not self.is_timed():
            return  # Listing devices would start TensorFlow's runtime.
        config = sys.modules["tensorflow"].config
        has_gpu = bool(config.list_logical_devices("GPU"))
        # With PyTorch at work, tf.data may only be loading for it.
        process.state["uses_gpu"] = None if has_gpu or "torch" in sys.modules or "jax" in sys.modules else False
        if has_gpu:
            with contextlib.suppress(AttributeError, ValueError):
                usage = config.experimental.get_memory_info("GPU:0")
                process.state["device_memory"] = {
                    "allocated_bytes": usage["current"],
                    "peak_allocated_bytes": usage["peak"],
                }

    def time_in_keras_graphs(self, iterator_class: type, name: str) -> None:
        """Older Keras, and any with steps_per_execution, fetches inside its compiled step, where Python never sees it.

        There the fetch is put between two timestamps. Graphs of the user's own, which may be saved, are left alone.
        """
        original = iterator_class.__dict__[name]

        @functools.wraps(original)
        def get_next(iterator: Any) -> Any:
            if not self.session.active or not self._attempt(self._is_tracing_keras):
                return original(iterator)
            tf = sys.modules["tensorflow"]
            start = tf.timestamp()
            with tf.control_dependencies([start]):
                batch = original(iterator)
            with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
                tf.numpy_function(self._count_graph_batch, [tf.timestamp() - start], [])
            return batch

        self.session.patch(iterator_class, name, get_next)

    def _is_tracing_keras(self) -> bool:
        if self.is_timed() or stacks.calling_trainer() != "keras":
            return False
        tf = sys.modules["tensorflow"]
        in_xla = sys.modules["tensorflow.python.ops.control_flow_util"].GraphOrParentsInXlaContext
        return not tf.distribute.has_strategy() and not in_xla(tf.compat.v1.get_default_graph())

    def _count_graph_batch(self, seconds: float) -> "list[object]":
        epoch = self._latest
        if self.session.active and epoch is not None and not epoch.process.loop.in_call:
            now = monotonic()
            epoch.process.loop.begin(epoch.loader, now - float(seconds), mid_epoch=epoch.batches > 0)
            epoch.process.loop.end_with_batch(epoch.loader, now, epoch.iterator, first=epoch.batches == 0)
            epoch.batches += 1
        return []


def patch(session: Session, module: ModuleType) -> None:
    iterator_class = getattr(sys.modules["tensorflow.python.data.ops.iterator_ops"], "OwnedIterator", None)
    if iterator_class is None:  # TensorFlow 1
        return
    adapter = TensorFlowAdapter(session)
    adapter.time_iter(module.DatasetV2)
    for name in ("__next__", "get_next", "get_next_as_optional"):
        if name in iterator_class.__dict__:
            adapter.time_next(iterator_class, name)
            adapter.time_in_keras_graphs(iterator_class, name)
