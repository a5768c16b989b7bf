"""Help, versions, exit statuses and shell completion."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.tmux import Tmux

STOKER = Path(sys.executable).with_name("stoker")


def stoker(*arguments):
    return subprocess.run([STOKER, *arguments], capture_output=True, text=True, timeout=60)


def in_shell(shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    return subprocess.check_output([shell, "-c", script], text=True)


@pytest.mark.parametrize("command", ["try", "top", "pick", "export", "env", "index", "check", "pack", "completion"])
def test_help_has_examples(command):
    assert command in stoker("--help").stdout
    assert f"  stoker {command}" in stoker(command, "--help").stdout.split("Examples:")[1]


def test_version():
    assert re.fullmatch(r"stoker \d+\.\d+\.\d+\n", stoker("--version").stdout)


@pytest.mark.parametrize(
    "arguments",
    [
        ["tpo"],
        ["try"],
        ["try", "--seconds", "0", "--", "true"],
        ["top", "--interval", "0"],
        ["top", "--interval", "nan"],
        ["top", "--record", "a", "--replay", "b"],
        ["pick", "--memory", "lots"],
        ["pick", "--count", "0"],
        ["env", "--gpu", "Voodoo"],
        ["env", "--driver", "12.4"],
        ["pack", "only-one"],
        ["pack", "a", "b", "--shard-size", "1000"],
        ["pack", "a", "b", "--quality", "80"],
        ["index", "a", "--labels", "words"],
        ["completion", "csh"],
    ],
)
def test_a_wrong_command_line_exits_with_2(arguments):
    result = stoker(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


@pytest.mark.parametrize("arguments", [[], ["top"], ["top", "--lang"], ["pick", "--count"], ["env", "--gpu"]])
def test_a_usage_error_shows_the_argument_without_its_escapes(arguments):
    result = stoker(*arguments, "a\x1b]0;title\x07\r\x9bz")
    assert result.returncode == 2
    assert "a?]0;title???z" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [["top", "--replay", "/no/such/file"], *([name, "/no/such/file"] for name in ("env", "index", "check"))],
)
def test_a_missing_file_is_named(arguments):
    result = stoker(*arguments)
    assert result.returncode == 1
    assert "/no/such/file" in result.stderr


@pytest.mark.parametrize(("words", "expected"), [("pi", "pick"), ("top --on", "--once"), ("completion z", "zsh")])
def test_bash_completes(words, expected):
    script = f"""source <({STOKER} completion bash); COMP_WORDS=(stoker {words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _stoker; echo "${{COMPREPLY[@]}}" """
    assert in_shell("bash", script) == expected + "\n"


def test_fish_completes():
    assert in_shell("fish", f"{STOKER} completion fish | source; complete -C 'stoker top --on'").startswith("--once\t")


@pytest.mark.skipif(not (shutil.which("zsh") and shutil.which("tmux")), reason="zsh or tmux is not installed")
def test_zsh_completes():
    with Tmux(["zsh", "-f"], os.environ) as terminal:
        terminal.press(f"autoload -U compinit; compinit -Du; source <({STOKER} completion zsh); echo ready$?", "Enter")
        terminal.wait_for("ready0")
        terminal.press("stoker ex", "Tab", "--li", "Tab")
        terminal.wait_for("stoker export --listen")
