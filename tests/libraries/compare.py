"""Compares two files that fetch_plugin wrote, STOCK and STOKER, and fails if a test's outcome differs."""

import json
import sys
from collections import Counter
from pathlib import Path


def show(label, counts):
    parts = ", ".join(f"{name} {count:,}" for name, count in Counter(counts).most_common())
    print(f"{label:<15}{sum(counts.values()):>7,}  {parts}")


def main(stock_file, stoker_file):
    stock, stoker = (json.loads(Path(file).read_text()) for file in (stock_file, stoker_file))
    theirs, ours = stock["outcomes"], stoker["outcomes"]
    show("stock", Counter(theirs.values()))
    show("inside a fetch", Counter(ours.values()))
    show("native calls", stoker["native"])
    show("fell back", stoker["fallbacks"])
    differing = [test for test in {**theirs, **ours} if theirs.get(test) != ours.get(test)]
    for test in differing:
        print(f"differs  {test}: {theirs.get(test, 'absent')} with stock, {ours.get(test, 'absent')} inside a fetch")
    print(f"Outcomes that differ: {len(differing):,}")
    if not stoker["native"]:
        print("Nothing ran natively, so this run shows nothing.")
    return 1 if differing or not stoker["native"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
