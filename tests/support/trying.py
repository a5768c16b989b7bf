"""Runs scripts under the installed `stoker try`, and sees what they left behind."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support.jobs import STOKER, environment, write_script

# Every script starts with this. Each way in which it could unwind leaves a mark.
MARKS = """
import atexit, signal

def mark(name):
    open(f"mark-{name}", "w").close()

atexit.register(mark, "exit-handler")
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, lambda number, _: mark(f"signal-{number}"))
"""


def marks(folder):
    return sorted(path.name.removeprefix("mark-") for path in folder.glob("mark-*"))


def processes_in(folder):
    """Those that were started there, whatever their parents and sessions are by now."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [int(process.name)] * (os.readlink(process / "cwd") == str(folder))
    return found


def try_command(folder, source, *options, command=(sys.executable, "train.py"), seconds=0.5):
    write_script(folder, MARKS + textwrap.dedent(source))
    return [STOKER, "try", "--seconds", str(seconds), "--json", "try.json", *options, "--", *command]


def try_script(folder, source, *options, status=0, env=None, **more):
    """Returns the JSON report, with what was printed as "text" and "output". The job must have left no trace."""
    temporary = folder / "tmp"
    temporary.mkdir()
    result = subprocess.run(
        try_command(folder, source, *options, **more),
        cwd=folder,
        env=environment(TMPDIR=str(temporary), **env or {}),
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == status, result.stderr
    assert marks(folder) == []
    assert processes_in(folder) == []
    assert not [*temporary.glob("stoker-*"), *temporary.glob("pymp-*")]
    return {**json.loads((folder / "try.json").read_text()), "text": result.stderr, "output": result.stdout}


def ids(notes):
    return [note["id"] for note in notes]
