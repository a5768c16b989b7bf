"""Runs scripts under the installed `stoker try`, and sees what they left behind."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from support.jobs import STOKER, environment, write_script

# Start scripts with this. Each way in which a script could go on leaves a mark.
MARKS = """
import atexit, signal

def mark(name):
    open(f"mark-{name}", "w").close()

atexit.register(mark, "exit-handler")
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCONT):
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


def try_command(folder, source, *options, before=(sys.executable,), after=(), seconds=1):
    write_script(folder, MARKS + "\nif True:\n    pass\n" + source)
    return [STOKER, "try", "--seconds", str(seconds), "--json", "try.json", *options, "--", *before, "train.py", *after]


def try_script(folder, source, *options, status=0, env=None, **more):
    """Returns the report, with the text as "text". The job must have been ended cleanly."""
    command = try_command(folder, source, *options, **more)
    shared_memory = set(os.listdir("/dev/shm"))
    result = subprocess.run(command, cwd=folder, env=environment(**env or {}), capture_output=True, encoding="utf-8")
    assert result.returncode == status, result.stderr
    assert marks(folder) == []
    assert processes_in(folder) == []
    return {**json.loads((folder / "try.json").read_text()), "text": result.stderr, "output": result.stdout,
            "shared_memory": set(os.listdir("/dev/shm")) - shared_memory}


def ids(notes):
    return [note["id"] for note in notes]
