#!/usr/bin/env python3
"""Checks the verdicts of `stoker env` on real builds against what their makers say that they support.

    .venv/bin/python benchmarks/env/check_real_builds.py FOLDER

Downloads about 4 GB into FOLDER with pip and micromamba, and keeps it there for the next run.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

GPUS = [70, 75, 80, 86, 89, 90, 100, 120]
N, J, X = "native", "jit", "incompatible"

# Each build's verdict on each of GPUS, from the architectures that it was compiled for.
EXPECTED = {
    # CUDA 10.2: machine code up to Turing, and PTX.
    "conda:cudnn=7.6.5.32": [N, N, J, J, J, J, J, J],
    # 61 70 75 80 86, and no PTX. Its FlashAttention is for Ampere alone, which must raise no alarm on older cards.
    "paddlepaddle-gpu==2.6.2": [N, N, N, N, N, X, X, X],
    # CUDA 12.4: 50 to 90. PyTorch ships no PTX; NVIDIA's libraries ship it for 90.
    "torch==2.6.0": [N, N, N, N, N, N, X, X],
    "nvidia-cudnn-cu12==9.1.0.70": [N, N, N, N, N, N, J, J],
    "nvidia-cublas-cu12==12.4.5.8": [N, N, N, N, N, N, J, J],
    # CUDA 13 dropped Volta. Most modules of these two of NVIDIA's are for a single architecture.
    "torch==2.16.0": [X, N, N, N, N, N, N, N],
    "nvidia-cudnn-cu13==9.28.1.4": [X, N, N, N, N, N, N, N],
    "nvidia-cublas==13.4.3.11": [X, N, N, N, N, N, N, N],
    # 60 70 80 89 90, and PTX for 90.
    "tensorflow==2.22.0": [N, N, N, N, N, N, J, J],
    # 50 to 120.
    "jax-cuda12-pjrt==0.12.1": [N, N, N, N, N, N, N, N],
}


def fetch(build: str, folder: Path) -> Path:
    target = folder / build.replace(":", "-").replace("=", "_")
    if target.exists():
        return target
    if build.startswith("conda:"):
        command = ["micromamba", "create", "-qy", "-c", "conda-forge", "--no-deps", build[len("conda:") :], "-p"]
    else:
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", build, "-d"]
    subprocess.run([*command, str(target.with_name(target.name + ".part"))], check=True)
    return target.with_name(target.name + ".part").rename(target)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("builds", nargs="*", metavar="BUILD", help="check only these")
    parser.add_argument("--stoker", default=str(Path(sys.executable).with_name("stoker")))
    arguments = parser.parse_args()

    print("| Build | " + " | ".join(f"sm_{gpu}" for gpu in GPUS) + " |\n|---" + "|---" * len(GPUS) + "|")
    wrong = 0
    for build in arguments.builds or EXPECTED:
        command = [arguments.stoker, "env", "--json", *(f"--gpu=sm_{gpu}" for gpu in GPUS)]
        output = subprocess.run([*command, fetch(build, arguments.folder.resolve())], stdout=subprocess.PIPE).stdout
        pairs = list(zip([gpu["status"] for gpu in json.loads(output)["gpus"]], EXPECTED[build]))
        wrong += sum(found != expected for found, expected in pairs)
        cells = [found if found == expected else f"**{found}, not {expected}**" for found, expected in pairs]
        print(f"| {build} | " + " | ".join(cells) + " |", flush=True)
    print(f"{wrong} wrong")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
