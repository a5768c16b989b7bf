"""The parts of scripts/ that can be wrong without anyone noticing."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.jobs import MINIATURE_TORCH
from support.simulated_gpu import H100, MIB, T4, Machine

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("skew_mib", [0, 50])
def test_gpu_check_compares_the_drivers_readings_with_nvidia_smis(tmp_path, skew_mib):
    pytest.importorskip("pynvml")
    cards = [{**H100, "used_bytes": 19818 * MIB, "util": 80}, {**T4, "temperature_celsius": None}]
    stand_in = tmp_path / "nvidia-smi"
    stand_in.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("nvidia_smi.py")}" "$@"\n')
    stand_in.chmod(0o755)
    env = Machine(tmp_path / "gpus", cards).env(PATH=f"{tmp_path}:{os.environ['PATH']}", SKEW_MIB=str(skew_mib))
    command = [sys.executable, ROOT / "scripts/gpu-check", "driver", "--installed", "--out", tmp_path / "out"]
    subprocess.run(command, env={**env, **MINIATURE_TORCH})

    at_rest, under_load, *_ = json.loads((tmp_path / "out/report.json").read_text())["checks"]
    assert at_rest["status"] == ("FAILED" if skew_mib else "passed"), at_rest
    assert ("memory.used 19818" in at_rest["detail"]) == bool(skew_mib)
    assert under_load["status"] == "not run"
    with tarfile.open(tmp_path / "out/recordings.tar.gz") as archive:
        assert "recordings/at-rest.stoker" in archive.getnames()


def test_includes_are_held_to_the_architectures_table(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for folder in ("loader/kernels", "newcomer"):
        (tmp_path / "src/stoker" / folder).mkdir(parents=True)
    headers = [
        '"stoker/base/image.h"',
        "<hwy/highway.h>",
        '"stoker/loader/codec/decoder.h"',
        "<png.h>",
        '"../gpu/source.h"',
    ]
    (tmp_path / "src/stoker/loader/kernels/blur.cpp").write_text("".join(f"#include {header}\n" for header in headers))
    result = subprocess.run(
        [sys.executable, ROOT / "scripts/check_includes.py", tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 1
    places = [line.split(": ")[0] for line in result.stderr.splitlines()]
    assert places == [*(f"src/stoker/loader/kernels/blur.cpp:{line}" for line in (3, 4, 5)), "src/stoker/newcomer"]
