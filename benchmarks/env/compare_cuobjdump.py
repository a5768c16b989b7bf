#!/usr/bin/env python3
"""Times `stoker env` on a whole PyTorch CUDA environment against cuobjdump on the same libraries, both warm.

.venv/bin/python benchmarks/env/compare_cuobjdump.py --cuobjdump PATH [ENVIRONMENT]
"""

from __future__ import annotations

import argparse
import json
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path


def timed(command: list[str]) -> tuple[float, str]:
    start = time.monotonic()
    output = subprocess.run(command, capture_output=True, text=True).stdout
    return time.monotonic() - start, output


def architectures(names: list[str]) -> set[str]:
    """Without the `f` of a family, which cuobjdump's listing drops."""
    return {name.split("_")[1].rstrip("f") for name in names}


def least_data_limit_mib(command: list[str], expected: str) -> int:
    """The tightest power-of-two limit on private writable memory under which `command` still prints `expected`."""
    for mib in (2**power for power in range(12)):

        def limit(size: int = mib << 20) -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))

        if subprocess.run(command, capture_output=True, text=True, preexec_fn=limit).stdout == expected:
            return mib
    raise SystemExit("it needs more than 2 GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("environment", nargs="?", default=sys.prefix)
    parser.add_argument("--stoker", default=str(Path(sys.executable).with_name("stoker")))
    parser.add_argument("--cuobjdump", default="cuobjdump")
    arguments = parser.parse_args()

    ours = [arguments.stoker, "env", "--json", "--gpu", "sm_90", arguments.environment]
    _, output = timed(ours)
    report = json.loads(output)
    libraries = report["libraries"] + report["optional_libraries"]
    our_seconds, listings = [], []
    # cuobjdump is spared the search, and the libraries that turn out to hold no GPU code.
    for library in libraries:
        subprocess.run(["cat", library["path"]], stdout=subprocess.DEVNULL, check=True)  # Warms the page cache.
        listings.append(timed([arguments.cuobjdump, "-lelf", "-lptx", library["path"]]))
        our_seconds.append(timed(ours)[0])

    for library, (_, listing) in zip(libraries, listings):
        for key, extension in [("sass", "cubin"), ("ptx", "ptx")]:
            theirs = architectures(re.findall(rf"(sm_\w+)\.{extension}", listing))
            if difference := theirs ^ architectures(library[key]):
                print(f"{Path(library['path']).name}: only one of the two lists {key} for {sorted(difference)}")
    gigabytes = sum(Path(library["path"]).stat().st_size for library in libraries) / 1e9
    ours_median, their_seconds = statistics.median(our_seconds), sum(seconds for seconds, _ in listings)
    print(f"{len(libraries)} libraries with GPU code, {gigabytes:.1f} GB")
    print(f"stoker env: {ours_median:.3f} s, in at most {least_data_limit_mib(ours, output)} MiB of private memory")
    print(f"cuobjdump:  {their_seconds:.3f} s, {their_seconds / ours_median:.0f} times as long")


if __name__ == "__main__":
    main()
