"""Checks the NVML double itself, through NVIDIA's own bindings and another monitor."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.simulated_gpu import MIB, RTX_3080, T4, Machine, uuid_of

pytest.importorskip("pynvml")

PRELUDE = f"""
import json, os, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from pynvml import *
from support.simulated_gpu import Context
nvmlInit()
card = nvmlDeviceGetHandleByIndex(0)
def holders():
    time.sleep(0.05)
    return [[p.pid, p.usedGpuMemory] for p in nvmlDeviceGetComputeRunningProcesses(card)]
"""


def evaluate(machine, code):
    return json.loads(subprocess.check_output([sys.executable, "-c", PRELUDE + code], env=machine.env()))


def test_nvidias_bindings_read_the_scene(tmp_path):
    processes = [{"pid": 675, "memory_bytes": 22 * MIB}, {"pid": 5762, "memory_bytes": 1005 * MIB}]
    machine = Machine(tmp_path, [{**T4, "used_bytes": 1032 * MIB, "util": [100, 0], "processes": processes}])
    code = """
samples = [s.sampleValue.uiVal for s in nvmlDeviceGetSamples(card, NVML_GPU_UTILIZATION_SAMPLES, 0)[1]]
used = [nvmlDeviceGetMemoryInfo(card, version).used >> 20 for version in (nvmlMemory_v2, None)]
print(json.dumps([nvmlDeviceGetName(card), used, holders(), len(samples), sum(samples)]))
"""
    assert evaluate(machine, code) == ["Tesla T4", [1032, 1420], [[675, 22 * MIB], [5762, 1005 * MIB]], 72, 3600]


def test_gpustat_reads_the_scene(tmp_path):
    pytest.importorskip("gpustat")
    machine = Machine(tmp_path, [T4, {**RTX_3080, "used_bytes": 9184 * MIB, "util": 65}])
    output = subprocess.check_output([sys.executable, "-m", "gpustat", "--json"], env=machine.env())
    card = json.loads(output)["gpus"][1]
    assert (card["uuid"], card["memory.total"], card["utilization.gpu"]) == (uuid_of(1), 10240, 65)
    assert card["memory.used"] in (9184, 9184 + 397)  # by release, with or without the driver's reserve


@pytest.mark.alone
def test_kernels_run_after_their_launch_returns_and_show_as_utilisation(tmp_path):
    code = """
gpu = Context(memory_mib=700)
first, second = gpu.launch(0.5), gpu.launch(0.5)
gpu.synchronize()
waited = time.monotonic() >= second
time.sleep(0.2)
percent = sum(s.sampleValue.uiVal for s in nvmlDeviceGetSamples(card, NVML_GPU_UTILIZATION_SAMPLES, 0)[1])
print(json.dumps([second - first, waited, percent / 600, holders() == [[os.getpid(), 700 << 20]]]))
"""
    gap, waited, busy_seconds, listed = evaluate(Machine(tmp_path, [T4]), code)
    assert gap >= 0.499
    assert busy_seconds == pytest.approx(1, abs=0.02)
    assert waited
    assert listed


def test_a_forked_child_keeps_its_dead_parents_memory(tmp_path):
    code = """
read_end, write_end = os.pipe()
if (trainer := os.fork()) == 0:
    gpu = Context()
    if os.fork() == 0:
        os.close(write_end)
        os.read(read_end, 1)
    os._exit(0)
os.waitpid(trainer, 0)
held = [pid for pid, _ in holders()] == [trainer]
os.close(write_end)
print(json.dumps([held, any(not holders() for _ in range(200))]))
"""
    assert evaluate(Machine(tmp_path, [T4]), code) == [True, True]
