"""Stoker's readings of the driver against nvidia-smi's, as the cards are and under load; and `stoker env`."""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from gpu_check import nvidia_smi
from gpu_check.outcome import MEASURED, NOT_RUN, judge, recording, report, surviving

MIB = 1 << 20
# For each of Stoker's keys: nvidia-smi's field, its unit, and how far apart two readings a moment apart may be.
READINGS = {
    "memory_total_bytes": ("memory.total", MIB, 1),
    "memory_used_bytes": ("memory.used", MIB, 4),
    "util_percent": ("utilization.gpu", 1, 10),
    "temperature_celsius": ("temperature.gpu", 1, 3),
    "power_watts": ("power.draw", 1, 30),
}
# Stoker gives the mean of ten seconds, and nvidia-smi the latest moment, so the load must have lasted that long.
LOAD = """
import itertools, time, torch
held = torch.ones(1 << 28, device="cuda")
matrix = torch.randn(4096, 4096, device="cuda")
for step in itertools.count():
    for _ in range(20):
        matrix @ matrix
    torch.cuda.synchronize()
    if step == 0:
        settled = time.monotonic() + 13
    elif time.monotonic() > settled:
        settled = float("inf")
        print("busy", flush=True)
"""


def differences(ours: list[dict[str, Any]], before: list[dict[str, Any]], after: list[dict[str, Any]]) -> Iterator[str]:
    """A reading agrees if it lies between nvidia-smi's two, which were taken around it."""
    identities = [[(str(card["index"]), card["uuid"], card["name"]) for card in cards] for cards in (ours, before)]
    if identities[0] != identities[1]:
        yield f"cards {identities[0]}, not {identities[1]}"
        return
    for card, *theirs in zip(ours, before, after):
        for key, (field, unit, slack) in READINGS.items():
            known = [float(row[field]) for row in theirs if row[field] is not None]
            value = None if card[key] is None else card[key] / unit
            agrees = not known if value is None else known and min(known) - slack <= value <= max(known) + slack
            if not agrees:
                yield f"GPU {card['index']} {field} {value}, not {known or None}"


def compare(state: str) -> dict[str, Any]:
    fields = ["index", "uuid", "name", *(field for field, _, _ in READINGS.values())]
    stem = state.replace(" ", "-")
    before = nvidia_smi.query("gpu", *fields)
    command = ["stoker", "top", "--json", "--record", str(recording(f"{stem}.stoker"))]
    ours: dict[str, Any] = json.loads(subprocess.check_output(command))
    after = nvidia_smi.query("gpu", *fields)
    recording(f"{stem}.json").write_text(json.dumps({"stoker": ours, "nvidia-smi": [before, after]}, indent=1))
    wrong = list(differences(ours["gpus"], before, after))
    names = ", ".join(sorted({card["name"] for card in before}))
    judge(f"NVML against nvidia-smi, {state}", not wrong, "; ".join(wrong) or f"{len(before)} cards: {names}")
    return ours


def compare_under_load() -> None:
    with subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as load:
        try:
            if not load.stdout or not load.stdout.readline():
                return report("NVML against nvidia-smi, under load", NOT_RUN, "PyTorch cannot use a GPU")
            jobs = [job for job in compare("under load")["jobs"] if job["pid"] == load.pid]
            listed = nvidia_smi.query("compute-apps", "pid", "used_memory")
            recording("nvidia-smi.xml").write_bytes(subprocess.check_output(["nvidia-smi", "-q", "-x"]))
        finally:
            load.kill()
    judge("the busy process is found on its card", bool(jobs and jobs[0]["gpus"]), f"nvidia-smi lists {listed}")
    # In a container the driver may give the host's pid, so the sizes are matched instead.
    sizes = [int(row["used_memory"]) for row in listed if row["used_memory"]]
    if not sizes or not jobs:
        return report("a process's GPU memory", NOT_RUN, "the driver or Stoker does not list the process")
    ours = (jobs[0]["gpu_memory_bytes"] or 0) / MIB
    judge("a process's GPU memory", any(abs(ours - size) <= 4 for size in sizes), f"{ours:.0f} MiB, among {sizes}")


def judge_installation() -> None:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        return report("stoker env", NOT_RUN, "needs torch")
    folder = torch.origin.removesuffix("/torch/__init__.py")
    text = subprocess.run(["stoker", "env", "--json", folder], stdout=subprocess.PIPE, text=True).stdout
    recording("env.json").write_text(text)
    verdict = json.loads(text)["verdict"]
    if nvidia_smi.is_there():
        judge("stoker env", verdict == "native", verdict)
    else:
        report("stoker env", MEASURED, f"{verdict}, with no GPU to judge by")


def main() -> None:
    if nvidia_smi.is_there():
        with surviving("NVML against nvidia-smi, at rest"):
            compare("at rest")
        with surviving("NVML against nvidia-smi, under load"):
            compare_under_load()
    else:
        report("NVML against nvidia-smi", NOT_RUN, "there is no nvidia-smi")
    with surviving("stoker env"):
        judge_installation()


if __name__ == "__main__":
    main()
