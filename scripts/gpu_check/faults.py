"""The doctor's verdicts on real jobs with planted faults. Each leaves a recording, named after its fault."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from gpu_check.outcome import NOT_RUN, judge, recording, report, surviving
from gpu_check.workload import ON_GPU, photographs

JOB = [sys.executable, "-m", "gpu_check.faulty_job"]
ANYWHERE = ["healthy", "too-few-workers"]
ON_A_GPU = ["host-work", "small-batch", "unpinned-copy", "cpu-only", "gpu-out-of-memory", "gpu-shared", "idle-holder"]


@contextlib.contextmanager
def running(fault: str) -> Iterator[int]:
    with subprocess.Popen([*JOB, fault], stdout=subprocess.PIPE) as job:
        try:
            if not job.stdout or not job.stdout.readline():
                raise RuntimeError(f"the job {fault} did not start")
            yield job.pid
        finally:
            job.kill()


def run_watched(name: str, fault: str, *options: str) -> Any:
    files = ["--json", str(recording(f"{name}.json")), "--record", str(recording(f"{name}.stoker"))]
    subprocess.run(["stoker", "run", *files, *options, "--", *JOB, fault])
    (job,) = json.loads(recording(f"{name}.json").read_text())["jobs"]
    if job["exit_status"] and fault != "gpu-out-of-memory":
        raise RuntimeError(f"the job ended with status {job['exit_status']}")
    return job


def diagnose(fault: str) -> Any:
    if fault == "gpu-shared":
        with running("neighbour"):
            return run_watched(fault, "healthy")
    if fault == "idle-holder":
        with running(fault) as pid:
            options = ["--seconds", "14", "--json", "--record", str(recording(f"{fault}.stoker"))]
            return json.loads(subprocess.check_output(["stoker", "doctor", str(pid), *options]))["jobs"][0]
    return run_watched(fault, fault)


def main() -> None:
    photographs()
    for fault in ANYWHERE + ON_A_GPU:
        name = f"the doctor's verdict: {fault}"
        if fault in ON_A_GPU and not ON_GPU:
            report(name, NOT_RUN, "needs a GPU")
            continue
        with surviving(name):
            job = diagnose(fault)
            causes = [finding["cause"] for finding in job["findings"]]
            judge(name, job["verdict"] == fault, ", ".join(causes), input_wait_share=job["input_wait_share"])


if __name__ == "__main__":
    main()
