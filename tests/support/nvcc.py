"""Builds CUDA libraries with the machine's nvcc."""

import functools
import os
import shutil
import subprocess

import pytest

KERNEL = "__global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }\n"


def run_nvcc(*arguments):
    # The system's compiler first: the one in a conda .venv is often newer than nvcc accepts.
    env = {**os.environ, "PATH": os.defpath + os.pathsep + os.environ["PATH"]}
    return subprocess.run([shutil.which("nvcc"), *arguments], env=env, capture_output=True, text=True)


@functools.cache
def why_it_cannot_compile():
    if not shutil.which("nvcc"):
        return "nvcc is not installed"
    result = run_nvcc("--preprocess", "-x=cu", os.devnull)
    return f"nvcc cannot use this machine's compiler: {result.stderr}" if result.returncode else None


def build_library(library, *flags, source=KERNEL):
    if reason := why_it_cannot_compile():
        pytest.skip(reason)
    library.with_suffix(".cu").write_text(source)
    result = run_nvcc("-shared", "-Xcompiler=-fPIC", *flags, library.with_suffix(".cu"), "-o", library)
    assert result.returncode == 0, result.stderr
