"""The doctor's verdicts on real jobs with planted faults. Each leaves recordings, named after its scene."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import torch

from gpu_check.outcome import NOT_RUN, judge, recording, report, surviving
from gpu_check.workload import ON_GPU, photographs

JOB = [sys.executable, "-m", "gpu_check.faulty_job"]
RANKS = min(torch.cuda.device_count(), 2) if ON_GPU else 2
LAUNCHER = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node", str(RANKS)]
ANYWHERE = ["healthy", "healthy-under-fix", "healthy-compiled", "healthy-ranks", "too-few-workers"]
ON_A_GPU = [
    "healthy-on-stoker",
    "slow-preprocessing",
    "host-work",
    "small-batch",
    "small-batch-with-workers",
    "unpinned-copy",
    "cpu-only",
    "gpu-out-of-memory",
    "gpu-shared",
    "idle-holder",
    "orphan-holder",
    "preallocated",
]
ONLY_ATTACHED = ("idle-holder", "orphan-holder", "preallocated")
# From outside, these may be `unknown`, or a candidate of another finding.
HIDDEN_FROM_OUTSIDE = ("small-batch", "unpinned-copy")


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """The process, and the pid that it prints once it is under way. All that it leaves behind is ended."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=os.setpgrp) as process:
        try:
            line = process.stdout.readline() if process.stdout else b""
            if not line:
                raise RuntimeError("the job did not start")
            yield process, int(line)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def attach(scene: str, pid: int, seconds: int) -> Any:
    options = ["--seconds", str(seconds), "--json", "--record", str(recording(f"{scene}.attached.stoker"))]
    return json.loads(subprocess.check_output(["stoker", "doctor", str(pid), *options]))["jobs"][0]


def verdicts(scene: str) -> Iterator[tuple[str, Any]]:
    if scene in ONLY_ATTACHED:
        with running([*JOB, scene]) as (_, pid):
            yield "attached", attach(scene, pid, 12)
        return
    files = ["--json", str(recording(f"{scene}.json")), "--record", str(recording(f"{scene}.stoker"))]
    dies = scene == "gpu-out-of-memory"
    with contextlib.ExitStack() as stack:
        if scene == "gpu-shared":
            stack.enter_context(running([*JOB, "neighbour"]))
        options = ["--fix"] if scene == "healthy-under-fix" else []
        job = [JOB[0], *LAUNCHER, *JOB[1:]] if scene == "healthy-ranks" else JOB
        watcher, pid = stack.enter_context(running(["stoker", "run", *options, *files, "--", *job, scene]))
        if not dies:
            yield "attached", attach(scene, pid, 10)
        if watcher.wait() and not dies:
            raise RuntimeError(f"the job ended with status {watcher.returncode}")
    yield "run", json.loads(recording(f"{scene}.json").read_text())["jobs"][0]


def is_right(scene: str, mode: str, job: Any) -> bool:
    cause = "healthy" if scene.startswith("healthy") else scene.removesuffix("-with-workers")
    if cause == "preallocated":  # A job that hardly uses its card has costlier findings too.
        return any(finding["cause"] == cause for finding in job["findings"])
    if mode == "attached" and (cause in HIDDEN_FROM_OUTSIDE or (cause == "healthy" and not ON_GPU)):
        return job["verdict"] in (cause, "unknown") or cause in job["findings"][0]["also_possible"]
    return bool(job["verdict"] == cause)


def main() -> None:
    photographs()
    for scene in ANYWHERE + ON_A_GPU:
        name = f"verdict on {scene}"
        if scene in ON_A_GPU and not ON_GPU:
            report(name, NOT_RUN, "needs a GPU")
        elif scene == "preallocated" and importlib.util.find_spec("jax") is None:
            report(name, NOT_RUN, "needs JAX")
        else:
            with surviving(name):
                for mode, job in verdicts(scene):
                    causes = ", ".join(finding["cause"] for finding in job["findings"])
                    waited = job["input_wait_share"]
                    judge(f"{name}, {mode}", is_right(scene, mode, job), causes, input_wait_share=waited)


if __name__ == "__main__":
    main()
