#!/usr/bin/env python3
"""What watching costs: the probe's CPU time for each 50 ms step, and the watchers' share of one core.

The same job runs twice at once, with and without `stoker run`, and `stoker doctor` attaches to the second. The job
does nothing but load and wait for a simulated GPU, so that the difference stands out. It is measured from the first
step, when sampling is at its most frequent.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stage import HERE, RTX_3080, STOKER, Machine, child_of, started

STEP_SECONDS = 0.05


def own_cpu_seconds(pid: int, thread_name: str = "") -> float:
    threads = [path for path in Path(f"/proc/{pid}/task").iterdir() if thread_name in (path / "comm").read_text()]
    return sum(int((path / "schedstat").read_text().split()[0]) for path in threads) / 1e9


def family_cpu_seconds(pid: int, thread_name: str = "") -> float:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own_cpu_seconds(pid, thread_name) + sum(family_cpu_seconds(int(child), thread_name) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        job = [sys.executable, str(HERE / "jobs/records.py"), f"--folder={folder}", "--step-ms=50", "--seconds=86400"]

        def start(name: str, *prefix: str) -> tuple[subprocess.Popen[str], dict[str, str]]:
            env = Machine(folder / name, [RTX_3080]).env(TMPDIR=str(folder))
            process = stack.enter_context(
                started([*prefix, *job], env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
            process.stdout.readline()
            return process, env

        plain, env = start("plain")
        run, _ = start("watched", STOKER, "run", "--")

        def read() -> list[float]:
            watched = child_of(run.pid)
            jobs = [family_cpu_seconds(plain.pid), family_cpu_seconds(watched)]
            return [*jobs, family_cpu_seconds(watched, "stoker-probe"), own_cpu_seconds(run.pid)]

        before = read()
        doctors = {
            name: subprocess.Popen([STOKER, *name.split(), str(plain.pid)], env=env, stdout=subprocess.DEVNULL)
            for name in ("doctor", "doctor --json")
        }
        time.sleep(max(seconds, 10))
        without, probed, threads, watcher = ((after - start) / max(seconds, 10) for start, after in zip(before, read()))
        usages = {name: os.wait4(doctor.pid, 0)[2] for name, doctor in doctors.items()}

    print(f"job alone      {without * STEP_SECONDS * 1000:.2f} ms of CPU a step (a trainer and two workers)")
    print(f"probe          {(probed - without) * STEP_SECONDS * 1000:.2f} ms a step, {probed - without:.2%} of it")
    print(f"  its threads  {threads * STEP_SECONDS * 1000:.2f} ms a step, counted directly")
    print(f"stoker run     {watcher:.2%} of one core")
    for name, usage in usages.items():
        print(
            f"stoker {name}  {(usage.ru_utime + usage.ru_stime) / 10:.2%} of one core over ten seconds, start included"
        )


if __name__ == "__main__":
    main()
