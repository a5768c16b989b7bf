"""One loader in a process of its own. It runs an epoch for each line on standard input, and prints how it went."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
import warnings

from job import Job


def main() -> None:
    module, function, job = sys.argv[1], sys.argv[2], Job(**json.loads(sys.argv[3]))
    # Some loaders print from native code, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # Nobody finds seek tables but the contender that made them.
    os.environ["STOKER_CACHE"] = os.path.join(job.scratch, f"{function}-cache")
    warnings.simplefilter("ignore")
    epoch = getattr(importlib.import_module(module), function)(job)
    print(file=answers)
    for _ in sys.stdin:
        start = time.perf_counter()
        images = sum(len(batch) for batch in epoch())
        assert images > 0, "the loader gave no images"
        print(images, time.perf_counter() - start, file=answers)


if __name__ == "__main__":
    main()
