"""The scripts behind `make docs`."""

import re
import subprocess
import sys

import pytest

import stoker
from support.jobs import STOKER
from support.pages import ROOT


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^## `stoker\.(\w+)`", (ROOT / "docs/reference/api.md").read_text(), re.MULTILINE)
    assert {*listed, "__version__"} == set(stoker.__all__)


def test_the_commands_page_has_every_option_that_completion_knows():
    script = subprocess.check_output([STOKER, "completion", "fish"], text=True)
    page = (ROOT / "docs/reference/commands.md").read_text()
    listed = set(re.findall(r"^\| `--([a-z-]+)", page, re.MULTILINE))
    assert listed == set(re.findall(r" -l ([a-z-]+)", script)) - {"help", "version"}


def test_the_link_check_finds_missing_files_and_headings(tmp_path):
    pytest.importorskip("pymdownx")
    page = tmp_path / "page.md"
    page.write_text("# `--fix` it\n\n[a](page.md#--fix-it) [b](#gone) ![c](gone.svg) [d](https://example.org/#x)\n")
    result = subprocess.run([sys.executable, ROOT / "scripts/check_links.py", page], capture_output=True, text=True)
    faults = [line.removeprefix(f"{page}: ") for line in result.stderr.splitlines()]
    assert (result.returncode, faults) == (1, ["#gone: there is no such heading", "gone.svg: there is no such file"])
