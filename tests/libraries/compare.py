"""Compares two files that fetch_plugin wrote, STOCK and STOKER, and fails if a test's outcome differs."""

import json
import sys
from collections import Counter
from pathlib import Path

# These read the statistics of Pillow's allocator, and a recorded call allocates nothing until its pixels are needed.
MAY_DIFFER = {
    *(
        f"Tests/test_core_resources.py::TestCoreMemory::test_{name}"
        for name in ("set_block_size_stats", "set_blocks_max_stats", "clear_cache_stats", "large_images")
    ),
    *(
        f"Tests/test_image_resample.py::TestCoreResamplePasses::test_{name}"
        for name in ("horizontal", "vertical", "both", "box_horizontal", "box_vertical")
    ),
}


def show(label, counts):
    parts = ", ".join(f"{name} {count:,}" for name, count in Counter(counts).most_common())
    print(f"{label:<15}{sum(counts.values()):>7,}  {parts}")


def main(stock_file, stoker_file):
    stock, stoker = (json.loads(Path(file).read_text()) for file in (stock_file, stoker_file))
    theirs, ours = stock["outcomes"], stoker["outcomes"]
    show("stock", Counter(theirs.values()))
    show("inside a fetch", Counter(ours.values()))
    show("native calls", stoker["native"])
    fallbacks = Counter(stoker["fallbacks"])
    print(f"{'fell back':<15}{sum(fallbacks.values()):>7,}  most of them:")
    for reason, count in fallbacks.most_common(8):
        print(f"{count:>22,}  {reason}")

    faults = [] if stoker["native"] else ["Nothing ran natively."]
    # Stoker then leaves that call to the library, so every test would pass.
    faults += [f"Turned off: {reason}" for reason in fallbacks if "gave other values" in reason]
    for test in {**theirs, **ours}:
        if theirs.get(test) != ours.get(test):
            line = f"{test}: {theirs.get(test, 'absent')} with stock, {ours.get(test, 'absent')} inside a fetch"
            if test in MAY_DIFFER:
                print(f"Reads allocator statistics: {line}")
            else:
                faults.append(f"Differs: {line}")
    print("\n".join(faults) or "No unexpected difference.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
