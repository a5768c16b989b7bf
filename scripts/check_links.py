#!/usr/bin/env python3
"""Checks the links and anchors of the Markdown files outside docs/. MkDocs checks those inside."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import markdown  # type: ignore[import-untyped]
from pymdownx.slugs import slugify  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[1]


def attributes(page: Path, name: str) -> list[str]:
    """The values of an HTML attribute in the rendered page. Headings get the ids that GitHub gives them."""
    html = markdown.markdown(
        page.read_text(encoding="utf-8"),
        extensions=["toc", "tables", "pymdownx.superfences"],
        extension_configs={"toc": {"slugify": slugify(case="lower")}},
    )
    return re.findall(rf'<\w+[^<>]* (?:{name})="([^"]*)"', html)


def broken_links(page: Path) -> Iterator[str]:
    for link in attributes(page, "href|src"):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists():
            yield f"{link}: there is no such file"
        elif url.fragment and target.suffix == ".md" and unquote(url.fragment) not in attributes(target, "id"):
            yield f"{link}: there is no such heading"


def main() -> int:
    names = sys.argv[1:] or subprocess.check_output(["git", "ls-files", "*.md", ":!docs"], cwd=ROOT, text=True).split()
    faults = [f"{name}: {fault}" for name in names for fault in broken_links(ROOT / name)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
