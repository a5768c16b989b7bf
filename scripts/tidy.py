#!/usr/bin/env python3
"""Runs clang-tidy on every C++ source (or those named), skipping the ones that passed and have not changed since."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"
CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy-22")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stoker-tidy"


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def included_files() -> dict[Path, list[Path]]:
    """Each source's headers inside the project, as Ninja noted them while building."""
    listing = subprocess.run(["ninja", "-C", BUILD, "-t", "deps"], check=True, capture_output=True, text=True).stdout
    headers: dict[Path, list[Path]] = {}
    for block in listing.split("\n\n"):
        paths = [Path(os.path.normpath(BUILD / line.strip())) for line in block.splitlines()[1:]]
        if paths:
            headers[paths[0]] = sorted({path for path in paths if ROOT in path.parents and path.exists()})
    return headers


def check(source: Path, command: str, inputs: list[Path]) -> bool:
    key = hashlib.sha256(f"{CLANG_TIDY} {command}".replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", source, *inputs]:
        key.update(digest(path))
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run([CLANG_TIDY, "--quiet", "-p", BUILD, source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    if inputs:  # A source that was never built has unknown headers, so its result cannot be kept.
        stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [
        ROOT / folder for folder in ("src", "bindings", "tests", "benchmarks")
    ]
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    sources = [source for source in commands if any(path == source or path in source.parents for path in wanted)]
    headers = included_files()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, commands[source], headers.get(source, [])), sources))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
