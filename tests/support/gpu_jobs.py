"""Real processes on the simulated machine: one that only holds a card, and a trainer whose loader is too slow."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

HOLDER = """
import os, time
from support.simulated_gpu import Context
gpu = Context(card={card}, memory_mib={memory_mib})
print(os.getpid(), flush=True)
time.sleep(3600)
"""

# Each worker makes a batch in 50 ms, of which the GPU takes 28: with one worker it is busy 56% of the time.
TRAINER = """
import os, time
import torch
from support.simulated_gpu import Context

class Photos(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        done = time.monotonic() + 0.0485
        while time.monotonic() < done:
            pass
        return torch.zeros(8)

gpu = Context(card={card}, memory_mib={memory_mib})
for step, batch in enumerate(torch.utils.data.DataLoader(Photos(), num_workers=1)):
    if step == 0:
        print(os.getpid(), flush=True)
    gpu.launch(0.028)
    gpu.synchronize()
"""


class Jobs(contextlib.AbstractContextManager):
    """Starts scripts on `machine`, and ends them with all their children."""

    def __init__(self, machine):
        self._machine = machine
        self._started = []

    def start(self, source, arguments, *, card=0, memory_mib=500):
        """Runs `source` as the script arguments[0]. Returns its pid, which it must print once it is ready."""
        (self._machine.folder / arguments[0]).write_text(source.format(card=card, memory_mib=memory_mib))
        job = subprocess.Popen(
            # Under a shell, as users start jobs, and so no part of a job that this process may seem to be.
            ["sh", "-c", '"$@"; exit', "sh", sys.executable, *arguments],
            cwd=self._machine.folder,
            env=self._machine.env(PYTHONPATH=str(Path(__file__).parents[1])),
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._started.append(job)
        return int(job.stdout.readline())

    def __exit__(self, *_):
        for job in self._started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            job.wait()
            job.stdout.close()
