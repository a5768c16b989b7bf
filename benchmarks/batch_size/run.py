#!/usr/bin/env python3
"""How well `stoker.find_batch_size` predicts a peak, and how many steps it and its peers take. Needs lightning and
accelerate (requirements/ci.txt).

The peak is measured apart from Stoker's own method: as the resident size of a new process, in which glibc hands every
large block straight back. A CPU never reports that it is out of memory, so for the peers' own finders, a step raises
CUDA's error above the largest size that fits. Their steps are only counted, and do no work.
"""

import argparse
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import stoker
from models import MODELS, make_step


def resident_bytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) << 10


def resident_peak(name, size):
    """Runs in the new process: the resident growth over a step, on top of the tensors that outlive steps."""
    model = MODELS[name]()
    optimizer = model.optimizer()
    step = make_step(model, optimizer)
    step(2)
    optimizer.zero_grad()
    state = [value for values in optimizer.state.values() for value in values.values()]
    resting = sum(tensor.nbytes for tensor in [*model.state_dict().values(), *state])
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    step(size)
    return resting + resident_bytes("VmHWM") - before


def measure_apart(name, size):
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "16384"}
    return int(subprocess.check_output([sys.executable, __file__, name, "--peak-at", str(size)], env=environment))


class CountedStep:
    def __init__(self, largest):
        self.largest, self.count = largest, 0

    def __call__(self, size):
        self.count += 1
        if size > self.largest:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")


def with_lightning(largest, mode):
    import lightning
    from lightning.pytorch.tuner import Tuner

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    step = CountedStep(largest)

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.batch_size, self.weight = 2, torch.nn.Parameter(torch.zeros(1))

        def train_dataloader(self):
            return torch.utils.data.DataLoader(range(100_000), self.batch_size)

        def training_step(self, batch):
            step(len(batch))
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        trainer = lightning.Trainer(default_root_dir=folder, accelerator="cpu", logger=False, max_epochs=1)
        size = Tuner(trainer).scale_batch_size(Module(), mode=mode)
    return {"size": size, "steps": step.count}


def with_accelerate(largest, start):
    from accelerate import find_executable_batch_size

    step = CountedStep(largest)
    size = find_executable_batch_size(lambda size: step(size) or size, starting_batch_size=start)()
    return {"size": size, "steps": step.count}


def compare(name):
    model = MODELS[name]()
    optimizer = model.optimizer()
    found = stoker.find_batch_size(
        make_step(model, optimizer), "cpu", model.memory_limit, model=model, optimizer=optimizer
    )
    print(found, end="\n\n", file=sys.stderr)
    size = 8 * max(found.probed)
    measured = measure_apart(name, size)
    return {
        "probed": found.probed,
        "checked_at": size,
        "predicted_bytes": found.predict(size),
        "measured_bytes": measured,
        "error": round(found.predict(size) / measured - 1, 4),
        "stoker": {"size": found.largest, "steps": found.steps - found.timing_steps, "with_timing": found.steps},
        **{f"lightning {mode}": with_lightning(found.largest, mode) for mode in ("power", "binsearch")},
        **{f"accelerate from {start}": with_accelerate(found.largest, start) for start in (128, 1024)},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--peak-at", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.peak_at:
        print(resident_peak(options.model, options.peak_at))
    else:
        print("\n".join(f"{key}: {json.dumps(value)}" for key, value in compare(options.model).items()))


if __name__ == "__main__":
    main()
