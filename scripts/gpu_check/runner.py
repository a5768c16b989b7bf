"""Unpacks the wheel, runs each step within its time limit, and writes the report."""

from __future__ import annotations

import argparse
import contextlib
import importlib.machinery
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

from gpu_check import nvidia_smi
from gpu_check.outcome import FAILED, MEASURED, NOT_RUN, PASSED, report

ROOT = Path(__file__).resolve().parents[2]
VISION = ("torch", "torchvision", "PIL", "numpy")
# Each step's time limit, and the modules that it needs.
STEPS = {
    "driver": (90, ()),
    "batches": (90, VISION),
    "throughput": (150, VISION),
    "faults": (540, VISION),
    "batch_size": (90, VISION),
    "tuning": (60, VISION),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description="Runs every check that needs a GPU.")
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"some of: {', '.join(STEPS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("build/gpu-check"), help="default: %(default)s")
    parser.add_argument("--images", type=Path, help="photographs, a subfolder for each class (default: generated)")
    parser.add_argument("--wheel", type=Path, action="extend", nargs="+", default=[], help="more wheels, or Stoker's")
    parser.add_argument("--installed", action="store_true", help="check the installed Stoker, not a wheel")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"there is no step {', '.join(sorted(unknown))}; choose from {', '.join(STEPS)}")
    if not options.installed and not any(wheel.name.startswith("stoker-") for wheel in options.wheel):
        tag = "cp312-abi3" if sys.version_info >= (3, 12) else f"cp3{sys.version_info[1]}"
        built = sorted(ROOT.glob(f"dist/stoker-*-{tag}-*.whl"), key=os.path.getmtime)
        if not built:
            parser.error(
                f"dist/ has no wheel for this Python ({tag}): run `make wheel`, or give --wheel or --installed"
            )
        options.wheel.append(built[-1])
    for wheel in options.wheel:
        if not zipfile.is_zipfile(wheel):
            parser.error(f"{wheel} is not a wheel")
    if options.images and not options.images.is_dir():
        parser.error(f"{options.images} is not a folder")
    return options


def prepare(work: Path, options: argparse.Namespace) -> None:
    """Unpacks rather than installs, which needs neither pip nor the right to write to this Python."""
    (work / "recordings").mkdir()
    (work / "outcomes").touch()
    for wheel in options.wheel:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(work / "site")
    programs = list(work.glob("site/stoker-*.data/scripts/stoker"))
    for program in programs:
        program.chmod(0o755)
    sys.path.insert(0, str(work / "site"))
    for variable, folders in {
        "PYTHONPATH": [work / "site", ROOT / "scripts"],
        "PATH": [*(program.parent for program in programs), Path(sys.executable).parent],
    }.items():
        os.environ[variable] = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get(variable)])])
    os.environ.update(GPU_CHECK_WORK=str(work), LC_ALL="C.UTF-8")
    if options.images:
        (work / "images").symlink_to(options.images.resolve())


def end_session(leader: int) -> None:
    """A scene has a process group of its own, and would go on holding the card."""
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError):
            if entry.name.isdecimal() and os.getsid(int(entry.name)) == leader:
                os.killpg(os.getpgid(int(entry.name)), signal.SIGKILL)


def run_step(step: str, work: Path, log: Path) -> None:
    seconds, modules = STEPS[step]
    missing = [name for name in modules if importlib.machinery.PathFinder.find_spec(name) is None]
    if missing:
        reason = f"needs {', '.join(missing)}: bring the wheels, with --wheel"
        return report(step, FAILED if nvidia_smi.is_there() else NOT_RUN, reason)
    with log.open("a") as output:
        print(f"== {step}", file=output, flush=True)
        command = [sys.executable, "-m", f"gpu_check.{step}"]
        child = subprocess.Popen(command, cwd=work, stdout=output, stderr=output, start_new_session=True)
    try:
        if status := child.wait(seconds):
            report(step, FAILED, f"it ended with status {status}: see {log}")
    except subprocess.TimeoutExpired:
        report(step, FAILED, f"it was stopped after {seconds:.0f} s")
    finally:
        end_session(child.pid)
        child.wait()


def save(out: Path, work: Path, seconds: float) -> list[dict[str, Any]]:
    outcomes = [json.loads(line) for line in (work / "outcomes").read_text().splitlines()]
    (out / "report.json").write_text(json.dumps({"schema": 1, "seconds": round(seconds), "checks": outcomes}, indent=1))
    with tarfile.open(out / "recordings.tar.gz", "w:gz") as archive:
        archive.add(work / "recordings", "recordings")
    return outcomes


def main() -> int:
    options, start = parse_options(), time.monotonic()
    options.out.mkdir(parents=True, exist_ok=True)
    log = options.out / "log.txt"
    log.write_text("")
    outcomes: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        prepare(Path(folder), options)
        for step in options.steps or STEPS:
            run_step(step, Path(folder), log)
            shown, outcomes = len(outcomes), save(options.out, Path(folder), time.monotonic() - start)
            for outcome in outcomes[shown:]:
                print(f"{outcome['status']:<10}{outcome['check']:<46}{outcome['detail']}".rstrip(), flush=True)
    statuses = [outcome["status"] for outcome in outcomes]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in (PASSED, FAILED, MEASURED, NOT_RUN))
    print(f"\n{counts}, in {time.monotonic() - start:.0f} s. The report, log and recordings are in {options.out}.")
    return int(FAILED in statuses)
