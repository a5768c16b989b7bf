#!/usr/bin/env python3
"""Compares `stoker top` with nvitop and gpustat on the NVML double: 8 simulated cards, and 2,000 real processes.

python3 -m venv /tmp/monitors && /tmp/monitors/bin/pip install nvitop gpustat
.venv/bin/python benchmarks/top/compare_monitors.py --peers /tmp/monitors
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support.gpu_jobs import Jobs  # noqa: E402
from support.simulated_gpu import H100, Machine  # noqa: E402

CARDS = 8
PROCESSES = 2000
WARM_UP_SECONDS = 5

# A job of five processes that keeps its card 80% busy and leaves the cores to the monitors.
JOB = """
import os, time
from support.simulated_gpu import Context
gpu = Context(card={card}, memory_mib={memory_mib})
for _ in range(4):
    if os.fork() == 0:
        open("/proc/self/comm", "w").write("pt_data_worker")
        while True:
            time.sleep(0.5)
print(os.getpid(), flush=True)
while True:
    gpu.launch(0.2)
    time.sleep(0.25)
"""

CROWD = """
import os, sys, time
while sum(name.isdigit() for name in os.listdir("/proc")) < int(sys.argv[1]):
    for _ in range(10):
        os.posix_spawnp("sleep", ["sleep", "3600"], os.environ)
print(os.getpid(), flush=True)
time.sleep(3600)
"""


class OnTerminal(contextlib.AbstractContextManager["OnTerminal"]):
    """A program on a terminal of 120 by 50."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self.terminal, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 120, 0, 0))
        self.process = subprocess.Popen(command, env=env, stdin=its_end, stdout=its_end, stderr=its_end)
        os.close(its_end)

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def cpu_seconds(self) -> float:
        """Of all its threads, ended ones too."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def memory_mib(self, *fields: str) -> float:
        lines = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields) / 1024


def drain(programs: list[OnTerminal], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for terminal in select.select([program.terminal for program in programs], [], [], left)[0]:
            os.read(terminal, 1 << 16)


def seconds_to_first_frame(command: list[str], env: dict[str, str]) -> float:
    start = time.monotonic()
    with OnTerminal(command, env) as program:
        shown = b""
        while shown.count(b"H100") < CARDS:
            shown += os.read(program.terminal, 1 << 16)
        return time.monotonic() - start


def seconds_to_print(command: list[str], env: dict[str, str]) -> float:
    """Into a pipe: on a terminal gpustat first asks it questions, and waits for answers that ours never gives."""
    start = time.monotonic()
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as program:
        assert program.stdout
        program.stdout.read(1)
        seconds = time.monotonic() - start
        program.stdout.read()
    return seconds


@contextlib.contextmanager
def busy_server() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, [H100] * CARDS)
        with Jobs(machine) as jobs:
            for card in range(CARDS):
                jobs.start(JOB, [f"train{card}.py"], card=card, memory_mib=60000)
            jobs.start(CROWD, ["crowd.py", str(PROCESSES)])
            yield machine.env(TERM="xterm-256color", LC_ALL="C.UTF-8")


def print_row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | 1/{theirs / ours:.1f} |")


def compare(stoker: str, peers: Path, seconds: float, env: dict[str, str]) -> None:
    top = [stoker, "top", "--interval", "1"]
    nvitop = [str(peers / "bin" / "nvitop"), "--monitor", "--interval", "1"]
    with OnTerminal(top, env) as ours, OnTerminal(nvitop, env) as theirs:
        both = [ours, theirs]
        drain(both, WARM_UP_SECONDS)
        before = [program.cpu_seconds() for program in both]
        drain(both, seconds)
        print("| | stoker top | peer | ratio |\n|---|---|---|---|")
        spent = [(program.cpu_seconds() - start) / seconds * 1000 for program, start in zip(both, before)]
        print_row("CPU ms a second, against nvitop", *spent)
        print_row("resident MiB", *(program.memory_mib("Rss") for program in both))
        print_row("proportional MiB (PSS)", *(program.memory_mib("Pss") for program in both))
        print_row("private dirty MiB", *(program.memory_mib("Private_Dirty") for program in both))

    gpustat = [str(peers / "bin" / "gpustat")]
    rounds = [(seconds_to_first_frame(top, env) * 1000, seconds_to_print(gpustat, env) * 1000) for _ in range(7)]
    print_row("ms to the first frame, against gpustat", *map(statistics.median, zip(*rounds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stoker", default=str(Path(sys.executable).with_name("stoker")))
    parser.add_argument("--peers", type=Path, help="an environment with nvitop and gpustat")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--soak", type=int, metavar="SAMPLES", help="show memory over this many samples")
    arguments = parser.parse_args()
    if not arguments.peers and not arguments.soak:
        parser.error("give --peers, --soak or both")
    with busy_server() as env:
        if arguments.peers:
            compare(arguments.stoker, arguments.peers, arguments.seconds, env)
        if arguments.soak:
            subprocess.run([ROOT / "build" / "dev" / "bin" / "top_soak", str(arguments.soak)], env=env, check=True)


if __name__ == "__main__":
    main()
