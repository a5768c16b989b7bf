"""A real job that loads a library built by nvcc, on a simulated card that it does not suit."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.nvcc import build_library
from support.simulated_gpu import RTX_3080, T4, Machine

pytestmark = pytest.mark.slow

STOKER = Path(sys.executable).with_name("stoker")

# Holds a core, as the driver's compiler does.
JOB = """
import ctypes, sys, time
from support.simulated_gpu import Context
gpu = Context()
ctypes.CDLL(sys.argv[1])
done = time.monotonic() + float(sys.argv[2])
while time.monotonic() < done:
    pass
"""


def old_library(folder, code):
    build_library(folder / "libold.so", f"-gencode=arch=compute_75,code={code}")
    return folder / "libold.so"


@pytest.fixture(scope="module")
def without_ptx(tmp_path_factory):
    return old_library(tmp_path_factory.mktemp("library"), "sm_75")


def run_job(folder, card, library, seconds):
    env = Machine(folder / "gpus", [card], version="999.1").env(PYTHONPATH=str(Path(__file__).parents[2]), LC_ALL="C")
    command = [STOKER, "run", "--json", "run.json", "--", sys.executable, "-c", JOB, library, str(seconds)]
    messages = subprocess.run(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True, check=True).stderr
    warnings = [line for line in messages.splitlines() if line.startswith("stoker") and "libold.so" in line]
    return warnings, json.loads((folder / "run.json").read_text())["jobs"][0]


@pytest.mark.release
@pytest.mark.alone
def test_a_slow_start_with_only_ptx_is_jit_compile(tmp_path):
    library = old_library(tmp_path, "[sm_75,compute_75]")
    warnings, job = run_job(tmp_path, RTX_3080, library, 33)  # Under 30 s, a start-up is no finding.
    assert len(warnings) == 1
    if job["cpu_cores"] < 0.8:
        pytest.skip("the machine is too loaded to give the job the core that the rule looks for")
    assert job["verdict"] == "jit-compile"
    assert "CUDA_CACHE_MAXSIZE" in job["findings"][0]["fix"]


@pytest.mark.parametrize(("card", "count"), [(RTX_3080, 1), (T4, 0)])
def test_run_warns_only_of_a_library_that_will_fail(tmp_path, without_ptx, card, count):
    warnings, job = run_job(tmp_path, card, without_ptx, 4)
    assert len(warnings) == count
    assert job["verdict"] != "jit-compile"
