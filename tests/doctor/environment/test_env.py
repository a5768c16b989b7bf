"""`stoker env` on libraries built by nvcc, checked against cuobjdump, and on wheels and broken files."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.nvcc import KERNEL, build_library
from support.simulated_gpu import A100, RTX_3080, T4, VERSION_MISMATCH, Machine

pytestmark = pytest.mark.slow

STOKER = Path(sys.executable).with_name("stoker")
CUOBJDUMP = os.environ.get("CUOBJDUMP") or shutil.which("cuobjdump")

# Each library's -gencode set, and its status on sm_75, sm_86 and sm_90.
BUILDS = {
    "turing": (["75,code=sm_75"], ["native", "incompatible", "incompatible"]),
    "turing_and_ptx": (["75,code=[sm_75,compute_75]"], ["native", "jit", "jit"]),
    "only_ptx": (["80,code=compute_80"], ["incompatible", "jit", "jit"]),
    "ampere_and_hopper": (["80,code=sm_80", "90a,code=sm_90a"], ["incompatible", "native", "native"]),
}
PACKINGS = {"plain": "-Xfatbin=-compress=false", "compressed": "-Xfatbin=-compress-all"}


def run_env(*arguments, env=None):
    return subprocess.run([STOKER, "env", *arguments], env=env, capture_output=True, text=True, timeout=120)


def report_of(*arguments, env=None):
    result = run_env("--json", *arguments, env=env)
    return {**json.loads(result.stdout), "exit": result.returncode}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")

    def build(name, packing="plain", source=KERNEL):
        library = folder / f"lib{name}_{packing}_{len(source)}.so"
        if not library.exists():
            codes = [f"-gencode=arch=compute_{code}" for code in BUILDS[name][0]]
            build_library(library, "-cudart=none", PACKINGS[packing], *codes, source=source)
        return library

    return build


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name", BUILDS)
def test_known_gencodes_get_their_status(build, name, packing):
    reports = [report_of(build(name, packing), "--gpu", gpu) for gpu in ("sm_75", "RTX 3090", "H100")]
    assert [report["verdict"] for report in reports] == BUILDS[name][1]
    assert [report["exit"] for report in reports] == [int(status != "native") for status in BUILDS[name][1]]


@pytest.mark.skipif(not CUOBJDUMP, reason="cuobjdump is not installed, nor named by CUOBJDUMP")
@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name", BUILDS)
def test_the_architectures_are_cuobjdumps(build, name, packing):
    def listed(flag):
        listing = subprocess.run([CUOBJDUMP, flag, build(name, packing)], capture_output=True, text=True).stdout
        return sorted(set(re.findall(r"\.sm_(\w+)\.(?:cubin|ptx)", listing)))

    (library,) = report_of(build(name, packing))["libraries"]
    assert library["sass"] == [f"sm_{number}" for number in listed("-lelf")]
    assert library["ptx"] == [f"compute_{number}" for number in listed("-lptx")]
    assert library["sass"] or library["ptx"]


def test_a_file_with_no_kernels_does_not_lower_the_verdict(build):
    empty = build("turing_and_ptx", source="int host_only() { return 1; }\n")
    assert report_of(empty, build("ampere_and_hopper"), "--gpu", "A100")["verdict"] == "native"


def test_it_checks_every_card_of_the_machine(build, tmp_path):
    machine = Machine(tmp_path, [T4, RTX_3080, RTX_3080], version="999.1")
    report = report_of(build("turing_and_ptx"), env=machine.env())
    assert [(gpu["count"], gpu["status"]) for gpu in report["gpus"]] == [(1, "native"), (2, "jit")]
    text = run_env(build("turing_and_ptx"), env=machine.env()).stdout
    assert text.startswith("jit ")
    assert "export CUDA_CACHE_MAXSIZE=4294967296" in text


def test_the_fix_knows_minor_version_compatibility(build):
    report = report_of(build("turing"), "--gpu", "sm_86", "--driver", "455.23")
    assert report["suitable_cuda"] == {"oldest": "11.1", "newest": "11.8"}
    assert "CUDA 11.1 to 11.8" in report["fix"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wheel_is_read_in_place(build, tmp_path, method, monkeypatch):
    library = build("ampere_and_hopper").read_bytes()
    # Far enough from the code that reaching the table of sections, and coming back, passes saved states.
    table = int.from_bytes(library[0x28:0x30], "little")
    padding = 40 << 20
    spread = library[:0x28] + (table + padding).to_bytes(8, "little") + library[0x30:table] + bytes(padding)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    with zipfile.ZipFile(tmp_path / "torch.whl", "w", method) as wheel:
        wheel.writestr("torch/lib/libtorch_cuda.so", spread + library[table:])
        wheel.writestr("torch/version.py", "__version__ = '2.6.0'\ncuda = '12.4'\nraise SystemExit\n")
    report = report_of(tmp_path / "torch.whl", "--gpu", "A100")
    assert (report["verdict"], report["frameworks"][0]["cuda"]) == ("native", "12.4")
    assert report["libraries"][0]["sass"] == ["sm_80", "sm_90a"]


def test_broken_files_are_unknown_with_a_reason(tmp_path):
    program = STOKER.read_bytes()
    with zipfile.ZipFile(tmp_path / "scrambled.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("libx.so", program)
    archive = (tmp_path / "scrambled.whl").read_bytes()
    files = {
        "empty.so": b"",
        "cut.so": program[: len(program) // 2],
        "win\x1b[2J\udcffdows.so": b"MZ" + bytes(100),
        "cut.whl": archive[:5000],
        "scrambled.whl": archive[:37] + b"\xff" * 100 + archive[137:],
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    report = report_of(tmp_path, "--gpu", "A100")
    assert (report["verdict"], report["exit"]) == ("unknown", 1)
    assert [(library["status"], bool(library["reason"])) for library in report["libraries"]] == [("unknown", True)] * 5
    assert "\x1b" not in run_env(tmp_path, "--gpu", "A100").stdout


def test_it_finds_the_pytorch_beside_it():
    torch = pytest.importorskip("torch")
    report = report_of(env={"PATH": os.defpath})
    assert (report["frameworks"][0]["version"], report["frameworks"][0]["cuda"]) == (
        torch.__version__,
        torch.version.cuda,
    )


def test_no_gpu_passes_but_a_broken_driver_does_not(tmp_path):
    machine = Machine(tmp_path / "gpus", [A100])
    assert run_env(STOKER, env=machine.env(NVML_DOUBLE_SCENE="/no/driver")).returncode == 0
    machine.plant("nvmlInit", VERSION_MISMATCH)
    report = report_of(STOKER, env=machine.env())
    assert (report["exit"], report["problems"][0]["id"]) == (1, "driver-fault")
