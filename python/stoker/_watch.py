"""`stoker run` for a notebook cell: the probe runs in this process, and the `stoker` program watches it."""

from __future__ import annotations

import contextlib
import html
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stoker._probe import Installation

_REPORT_TIMEOUT_SECONDS = 30


class Report:
    """What `watch` found. It is filled in when the `with` block ends.

    Attributes:
        data: The whole report, as `stoker run --json` writes it.
        text: The report as plain text.
        html: The report as a web page.
    """

    def __init__(self) -> None:
        self.data: dict[str, Any] = {}
        self.text = ""
        self.html = ""

    def _job(self) -> dict[str, Any]:
        return self.data["jobs"][0] if self.data else {}

    @property
    def verdict(self) -> str:
        """The id of the verdict. It is `"unknown"` until the block has ended."""
        return str(self._job().get("verdict", "unknown"))

    @property
    def input_wait_share(self) -> float | None:
        """The share of the time that the loop waited for data, or None if it was not measured."""
        return self._job().get("input_wait_share")

    @property
    def findings(self) -> list[dict[str, Any]]:
        """The causes that were found, each with its evidence and advice, as the JSON report gives them."""
        return list(self._job().get("findings", []))

    def __repr__(self) -> str:
        return self.text or "<stoker report: not finished>"

    def _repr_html_(self) -> str | None:
        # In a frame, so that its style and the notebook's leave each other alone.
        frame = '<iframe sandbox style="width:100%;height:44rem;border:0" srcdoc="{}"></iframe>'
        return frame.format(html.escape(self.html)) if self.html else None


def _find_program() -> str:
    """The one that was installed with this package: a kernel's PATH often lacks its own environment."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("stoker") or ():
            if file.name == "stoker" and os.access(str(file.locate()), os.X_OK):
                return str(file.locate())
    program = shutil.which("stoker")
    if program is None:
        raise FileNotFoundError("stoker.watch() cannot find the stoker program; reinstall Stoker, or put it on PATH")
    return program


def _show(report: Report) -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        importlib.import_module("IPython.display").display(report)
    else:
        print(report.text, end="", file=sys.stderr)


def _collect(watcher: subprocess.Popen[str], failed: bool, folder: Path, report: Report) -> None:
    try:
        report.text, _ = watcher.communicate("failed\n" if failed else "ok\n", _REPORT_TIMEOUT_SECONDS)
        report.data = json.loads((folder / "report.json").read_text(encoding="utf-8"))
        report.html = (folder / "report.html").read_text(encoding="utf-8")
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        watcher.kill()
        report.text = report.text or f"stoker: no report: {error}\n"


@contextlib.contextmanager
def watch(
    *, lang: str | None = None, record: str | os.PathLike[str] | None = None, show: bool = True
) -> Iterator[Report]:
    """Watches the training inside a `with` block, and then says why the GPU waited.

    The report covers the loops that start inside the block.

    Args:
        lang: The language of the report, `"en"` or `"zh"`. The default is that of the locale.
        record: A file to write a recording to, which `stoker doctor --replay` reads.
        show: Whether to show the report when the block ends: inline in a notebook, and otherwise on standard error.

    Yields:
        The report, which is filled in when the block ends.
    """
    if lang not in (None, "en", "zh"):
        raise ValueError(f'lang must be "en" or "zh", not {lang!r}')
    report = Report()
    with tempfile.TemporaryDirectory(prefix="stoker-") as folder:
        command = [
            _find_program(),
            "watch",
            str(os.getpid()),
            f"--json={folder}/report.json",
            f"--html={folder}/report.html",
        ]
        command += [f"--lang={lang}"] if lang else []
        command += [f"--record={os.fspath(record)}"] if record else []
        pipe = subprocess.PIPE
        # In a session of its own, so that interrupting the cell does not end it.
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", start_new_session=True
        ) as watcher:
            assert watcher.stdout is not None
            address = watcher.stdout.readline().rstrip("\n")
            if not address:
                raise RuntimeError(f"stoker.watch() could not start: {watcher.communicate()[1].strip()}")
            probe = Installation(address)
            failure = None
            try:
                yield report
            except BaseException as error:
                failure = error
                raise
            finally:
                probe.remove(failure)
                _collect(watcher, failure is not None, Path(folder), report)
                if show:
                    _show(report)
