#!/usr/bin/env python3
"""Checks that each folder under src/stoker includes only what the table in docs/architecture.md lets it use."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
HALVES = ("loader", "doctor")
# Outside libraries, by how their headers' names begin, and the one folder that may touch each.
OWNERS = {
    "hwy/": "kernels",
    "jpeglib.h": "codec",
    "jpegint.h": "codec",
    "jerror.h": "codec",
    "png.h": "codec",
    "webp/": "codec",
    "utf8proc.h": "base",
    "httplib.h": "exporter",
    "nvml.h": "gpu",
    "curses.h": "tui",
    "ncurses": "tui",
    "CLI/": "cli",
    "Python.h": "bindings",
    "nanobind/": "bindings",
}


def allowed_uses(root: Path) -> dict[str, set[str]]:
    layout = (root / TABLE).read_text().partition("Uses, besides `base`")[2].partition("\n\n")[0]
    rows = dict(re.findall(r"^\| `(?:\w+/)?(\w+)` \|.*\|([^|]*)\|$", layout, re.MULTILINE))
    return {
        folder: set(rows) if uses.strip() == "any" else {folder, "base", *re.findall(r"`(\w+)`", uses)}
        for folder, uses in rows.items()
    }


def fault_in(header: str, half: str, folder: str, allowed: set[str]) -> str | None:
    if ".." in header.split("/"):
        return "name it from src/ on, as stoker/FOLDER/FILE"
    if half in HALVES and header.startswith(tuple(f"stoker/{other}/" for other in HALVES if other != half)):
        return "the doctor and the loader share only `base` and `host`"
    parts = [part for part in header.split("/") if part not in HALVES]
    if header.startswith("stoker/") and (used := parts[1]) not in allowed:
        return f"`{folder}` may not use `{used}`, by the table in {TABLE}"
    owner = next((owner for start, owner in OWNERS.items() if header.startswith(start)), folder)
    return None if owner == folder else f"only `{owner}` may touch that library"


def faults(root: Path) -> Iterator[str]:
    allowed = allowed_uses(root)
    found = [path for above in ("", *HALVES) for path in (root / "src/stoker" / above).glob("*")]
    for folder in sorted(path for path in found if path.is_dir() and path.name not in HALVES):
        if folder.name not in allowed:
            yield f"{folder.relative_to(root)}: has no row in the table in {TABLE}"
            continue
        for source in sorted([*folder.rglob("*.cpp"), *folder.rglob("*.h")]):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                match = re.match(r'\s*#\s*include\s*["<]([^">]+)', line)
                if match and (fault := fault_in(match[1], folder.parent.name, folder.name, allowed[folder.name])):
                    yield f"{source.relative_to(root)}:{number}: {match[1]}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1]))) or None)
