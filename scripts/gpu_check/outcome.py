"""What a step is given, and how it reports. Each line is written at once, so a step that is cut short keeps them."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

PASSED, FAILED, MEASURED, NOT_RUN = "passed", "FAILED", "measured", "not run"


def work_folder() -> Path:
    return Path(os.environ["GPU_CHECK_WORK"])


def recording(name: str) -> Path:
    return work_folder() / "recordings" / name


def report(name: str, status: str, detail: str = "", **figures: object) -> None:
    with (work_folder() / "outcomes").open("a") as file:
        print(json.dumps({"check": name, "status": status, "detail": detail, **figures}), file=file)


def judge(name: str, passed: bool, detail: str = "", **figures: object) -> None:
    report(name, PASSED if passed else FAILED, detail, **figures)


@contextlib.contextmanager
def surviving(name: str) -> Iterator[None]:
    """An error fails this check alone: time on a GPU is too dear to lose the others."""
    try:
        yield
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        report(name, FAILED, f"{type(error).__name__}: {error}"[:300])
