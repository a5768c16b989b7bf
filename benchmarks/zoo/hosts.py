#!/usr/bin/env python3
"""Many hosts, joined into one report. See docs/reference/run.md.

python benchmarks/zoo/hosts.py gloo       # two torchrun nodes on this machine, of which the second loads slowly
python benchmarks/zoo/hosts.py simulate   # made-up recordings of 64 hosts with 8 ranks each
"""

from __future__ import annotations

import argparse
import socket
import subprocess
import sys
import time
from pathlib import Path

from stage import HERE, STOKER

from support.cluster import FAULTS, write_recordings  # isort: skip


def run_on_gloo(folder: Path, late_by: str) -> list[Path]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    recordings = [folder / f"node{node}.stoker" for node in range(2)]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    nodes = []
    for node in range(2):
        command = [STOKER, "run", "--record", folder / f"node{node}.{{host}}", "--", *torchrun]
        command += [f"--master-port={port}", f"--node-rank={node}", HERE / "jobs" / "gloo.py", late_by]
        nodes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    for node, process in enumerate(nodes):
        if process.wait() != 0:
            sys.exit(f"node {node} failed")
        (folder / f"node{node}.{socket.gethostname()}").replace(recordings[node])
    return recordings


def replay(title: str, recordings: list[Path]) -> None:
    print(f"\n== {title} ==", flush=True)
    start = time.monotonic()
    names = [each.name for each in recordings]
    subprocess.run([STOKER, "doctor", "--replay", *names], check=True, cwd=recordings[0].parent)
    print(f"({len(recordings)} recordings, joined in {time.monotonic() - start:.1f} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["gloo", "simulate"])
    parser.add_argument("--folder", type=Path, default=HERE.parents[1] / "build" / "hosts")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.action == "gloo":
        for late_by in ("loading", "logging", "nothing"):
            replay(f"rank 1 is late by {late_by}", run_on_gloo(options.folder, late_by))
        return
    for name, fault in FAULTS.items():
        replay(f"simulated: {name}", write_recordings(options.folder, 64, 8, 300, fault))


if __name__ == "__main__":
    main()
