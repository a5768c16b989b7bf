"""NVIDIA's own readings."""

from __future__ import annotations

import shutil
import subprocess


def is_there() -> bool:
    return shutil.which("nvidia-smi") is not None


def query(kind: str, *fields: str) -> list[dict[str, str | None]]:
    """A row for each "gpu" or "compute-apps". What the card does not support is None."""
    command = ["nvidia-smi", f"--query-{kind}={','.join(fields)}", "--format=csv,noheader,nounits"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True, timeout=30).stdout.splitlines()
    rows = [[value.strip() for value in line.split(",")] for line in lines if line.strip()]
    return [
        {field: None if value.startswith("[") or value == "N/A" else value for field, value in zip(fields, row)}
        for row in rows
    ]
