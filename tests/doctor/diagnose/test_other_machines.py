"""Recordings that hold the readings of other kinds of machine."""

import json
import subprocess

import pytest

from support.jobs import STOKER, environment


def replay(test_data, name):
    command = [STOKER, "doctor", "--json", "--replay", test_data / "recordings" / f"{name}.stoker"]
    (job,) = json.loads(subprocess.check_output(command, env=environment()))["jobs"]
    return job


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("quota-on-a-busy-node", ["too-few-workers"]),
        ("gvisor", ["too-few-workers"]),
        ("backward-on-its-own-thread", ["host-work"]),
        ("wsl2", ["unknown"]),
        ("neighbour-in-another-container", ["too-few-workers", "gpu-shared"]),
        ("pin-thread-saturated", ["slow-pinning"]),
    ],
)
def test_the_findings(test_data, name, causes):
    assert [finding["cause"] for finding in replay(test_data, name)["findings"]] == causes


def test_a_neighbours_work_does_not_hide_the_wait(test_data):
    assert replay(test_data, "neighbour-in-another-container")["input_wait_share"] == pytest.approx(0.81, abs=0.03)


def test_pinning_is_advised_fewer_bytes_and_fix(test_data):
    fix = replay(test_data, "pin-thread-saturated")["findings"][0]["fix"]
    assert "fewer bytes" in fix
    assert "--fix" in fix
