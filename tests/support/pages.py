"""Reads the examples of the manual, and runs them in a folder that has what they name.

examples = Examples("docs/reference/*.md")

@examples.check("datasets.md", "stoker index")  # the one block of that page that holds these words
def test_index(block, workspace):
    assert shows(workspace.sh(block.code), block.output)

def test_every_example_is_checked():
    assert examples.unchecked() == []
"""

from __future__ import annotations

import contextlib
import inspect
import io
import os
import re
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.jobs import started

ROOT = Path(__file__).resolve().parents[2]

_FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    output: str | None  # the next block, if that is a `text` block under the same heading

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def commands(self):
        """The lines of an `sh` block, without their comments."""
        lines = (re.sub(r"(^|\s+)#.*", "", line) for line in self.code.replace("\\\n", "").splitlines())
        return [line for line in lines if line]


def blocks(page):
    """Every fenced block of a page."""
    text = page.read_text(encoding="utf-8")
    fences = list(_FENCE.finditer(text))
    codes = [re.sub(rf"(?m)^{fence['indent']}", "", fence["code"]) for fence in fences]
    for place, fence in enumerate(fences):
        after = fences[place + 1] if place + 1 < len(fences) else None
        is_output = after and after["language"] == "text" and "\n#" not in text[fence.end() : after.start()]
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(page, line, fence["language"], codes[place], codes[place + 1] if is_output else None)


class Examples:
    """The `python` and `sh` blocks of the pages that match `patterns`, and which of them have a test."""

    def __init__(self, *patterns, leave_out=()):
        pages = sorted({page for pattern in patterns for page in ROOT.glob(pattern) if page.name not in leave_out})
        self.blocks = [block for page in pages for block in blocks(page) if block.language in ("python", "sh")]
        self._checked = set()

    def check(self, page, words):
        """Gives a test, as `block`, the one block of `page` that holds `words`. The test must assert something."""
        found = [block for block in self.blocks if block.page.name == page and words in block.code]
        assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
        return self.check_each(found)

    def check_each(self, chosen):
        def register(test):
            assert re.search(r"^\s+assert", inspect.getsource(test), re.MULTILINE), f"{test.__name__} asserts nothing"
            self._checked.update(chosen)
            return pytest.mark.parametrize("block", chosen, ids=str)(test)

        return register

    def unchecked(self):
        return [str(block) for block in self.blocks if block not in self._checked]


def shows(printed, shown, any_numbers=False):
    """Whether `printed` holds what a page shows. Spacing is ignored, and `...` in the page stands for any text."""

    def plain(text):
        return " ".join((re.sub(r"\d+([.,]\d+)*", "0", text) if any_numbers else text).split())

    assert shown.strip(), "the page shows nothing"
    pattern = ".*".join(re.escape(plain(part)) for part in shown.split("..."))
    return re.search(pattern, plain(printed)) is not None


def rehearsal_of(command):
    """What can be checked of a command that builds, installs or measures for minutes; None for any other."""
    words = command.split()
    if words[0] == "make":
        return f"{command} --dry-run"
    if words[0] == "pip":
        return f"{command} --help"
    script = next((word for word in words if word.startswith(("scripts/", "benchmarks/", "build/", ".ci/"))), None)
    return None if script is None else f"test -f {script}"


def rehearses(command):
    """Whether the target, the options or the script that such a command names exist."""
    rehearsal = rehearsal_of(command)
    assert rehearsal, f"this is quick enough to run: {command}"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    rehearsal = re.sub(r"^pip ", "python -m pip ", rehearsal)
    options = {"cwd": ROOT, "env": {**os.environ, "PATH": path}, "stdout": subprocess.DEVNULL}
    return subprocess.run(rehearsal, shell=True, **options).returncode == 0


class Workspace:
    """A folder in which examples run. Change `env` to give their commands other variables."""

    def __init__(self, root):
        self.root = root
        self.env = {**os.environ, "LC_ALL": "C.UTF-8", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.printed = ""

    def start(self, command, shell="bash"):
        """For a `with` block, at whose end the command and its children are ended."""
        return started([shell, "-c", command], cwd=self.root, env=self.env, stderr=subprocess.STDOUT)

    def sh(self, command, status=0, shell="bash"):
        """Runs one command or several, and returns their standard output and error together."""
        with self.start(f"set -e\n{command}" if shell == "bash" else command, shell) as process:
            self.printed, _ = process.communicate(timeout=200)
        assert process.returncode == status, self.printed
        return self.printed

    def python(self, code, **names):
        """Runs `code` in this process, and returns its variables. Its standard output is left in `printed`.

        A warning is an error. Put `pytest.warns` round the call where the page announces one, and pass `warns=True`.
        """
        warns = names.pop("warns", False)
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()) as output:
            warnings.simplefilter("always" if warns else "error")
            exec(compile(code, "<example>", "exec"), names)
        self.printed = output.getvalue()
        return names
