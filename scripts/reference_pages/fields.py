"""The page of readings, from the table that serves both the JSON and the metrics."""

from __future__ import annotations

import re
from pathlib import Path

from reference_pages.markdown import table


def _rows(source: str, name: str) -> list[list[str]]:
    body = source.partition(f" {name}[] = {{")[2].partition("\n};")[0]
    found = re.findall(r'\{"(\w*)",\s*"(\w*)",\s*((?:"[^"]*"\s*)+),', body)
    return [
        [key and f"`{key}`", metric and f"`stoker_{metric}`", "".join(re.findall(r'"([^"]*)"', meaning))]
        for key, metric, meaning in found
    ]


def page(fields: Path) -> list[str]:
    source, headings = fields.read_text(encoding="utf-8"), ["Key in the JSON", "Metric", "Meaning"]
    return [
        "# Readings",
        "These numbers are in the [JSON](reports.md#json), the [metrics](top.md#metrics) or both.",
        "## Of each GPU",
        table(headings, _rows(source, "kCardFields")),
        "## Of each job",
        table(headings, _rows(source, "kJobFields")),
    ]
