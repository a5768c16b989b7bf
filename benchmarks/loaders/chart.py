"""Draws the training recipe's results from `run.py --json` as an SVG bar chart: chart.py RESULTS.json CHART.svg"""

from __future__ import annotations

import html
import json
import sys
from pathlib import Path

LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 230, 370, 30, 62
STYLE = """
text { font: 14px system-ui, sans-serif; fill: #24292f } .note { font-size: 12px; fill: #57606a }
.page { fill: #ffffff } .peer { fill: #afb8c1 } .ours { fill: #d9480f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117 } .peer { fill: #59636e }
}
"""


def chart(result: dict) -> str:
    rows = sorted(result["rows"], key=lambda row: -row["images_per_second"])
    slower_stock = [row for row in rows if row["loader"].startswith("stock")][1:]
    rows = [row for row in rows if row not in slower_stock]
    width, height = LABEL_WIDTH + BAR_WIDTH + 160, TOP + ROW_HEIGHT * len(rows) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img"><style>{STYLE}</style>',
        f'<rect class="page" width="{width}" height="{height}"/>',
        f'<text x="16" y="26" style="font-weight: 600">Images a second on {result["cores"]} cores</text>',
        '<text class="note" x="16" y="45">ImageNet photographs: RandomResizedCrop(224), flip, normalise. '
        f"Median of {result['rounds']} interleaved rounds.</text>",
    ]
    for number, row in enumerate(rows):
        y, rate = TOP + number * ROW_HEIGHT, row["images_per_second"]
        length = round(BAR_WIDTH * rate / rows[0]["images_per_second"])
        kind = "ours" if row["loader"].startswith("Stoker") else "peer"
        gain = f" ({row['times_stock'][0]:.1f}× stock)" if kind == "ours" else ""
        parts += [
            f'<text x="{LABEL_WIDTH - 10}" y="{y + 16}" text-anchor="end">{html.escape(row["loader"])}</text>',
            f'<rect class="{kind}" x="{LABEL_WIDTH}" y="{y}" width="{length}" height="22" rx="2"/>',
            f'<text x="{LABEL_WIDTH + length + 8}" y="{y + 16}">{rate:,}{gain}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(chart(json.loads(Path(sys.argv[1]).read_text())["training"]))
