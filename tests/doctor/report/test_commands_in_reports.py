"""Secrets reach no file, and the line to paste is the user's command or is not printed."""

import contextlib
import gzip
import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, environment, started

# It sleeps with no loader, so `stoker doctor` asks for it to be started under `stoker run`.
SLEEPS = """
import json, os, sys, time
print(json.dumps(sys.argv[1:]) if "PASTED" in os.environ else os.getpid(), flush=True)
time.sleep(0 if "PASTED" in os.environ else 60)
"""
CRASHES = """
import os, sys
from torch.utils.data import DataLoader
list(DataLoader(range(20)))
raise RuntimeError(f"cannot reach {sys.argv[1:]} or {os.environ['DATABASE']}")
"""
SECRETS = ["--secretKey", "LEAK", "--header", "Authorization: Token LEAK", "--notify=https://chat.example/T0/LEAK"]


def in_terminal(command, **options):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, **{"env": environment(), **options}):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def in_pipe(command, **options):
    return subprocess.run(command, capture_output=True, text=True, **{"env": environment(), **options}).stdout


def advice_for(folder, arguments, show):
    """What `stoker doctor` says of a job with these arguments, and the line in it."""
    (folder / "train.py").write_text(SLEEPS)
    # Under a shell, or this process would be taken for the job's launcher once it has imported PyTorch.
    with started(["sh", "-c", '"$@"; :', "-", sys.executable, "train.py", *arguments], cwd=folder) as job:
        text = show([STOKER, "doctor", job.stdout.readline().strip(), "--seconds", "1"])
    line = re.search(r"^ +stoker run -- (.*)$", text, re.MULTILINE)
    return text, line and line[1]


@pytest.mark.parametrize(
    ("arguments", "show"),
    [
        (["--arch", "resnet50", "--lr", "0.1", "--prefix", "", "--out=runs/a"], in_pipe),
        (["", "it's", "a\\'b\\\\", "$HOME `id` !x", "*", "~", "=x", "%1", "{a,b}", "训练", *SECRETS, ""], in_terminal),
    ],
)
def test_the_line_runs_the_same_arguments_in_every_shell(tmp_path, arguments, show):
    text, line = advice_for(tmp_path, arguments, show)
    assert line, text
    for shell in filter(shutil.which, ["sh", "bash", "zsh", "fish"]):
        assert json.loads(in_pipe([shell, "-c", line], cwd=tmp_path, env=environment(PASTED="1"))) == arguments


@pytest.mark.parametrize(
    ("arguments", "show"), [(["--sep", "\t"], in_terminal), (["12345"] * 1000, in_terminal), (SECRETS, in_pipe)]
)
def test_a_sentence_stands_for_a_line_that_cannot_be_exact(tmp_path, arguments, show):
    text, line = advice_for(tmp_path, arguments, show)
    assert line is None
    assert "Start the same command with `stoker run --` in front of it." in " ".join(text.split())
    assert "LEAK" not in text


def test_a_launched_job_is_shown_as_it_was_typed(tmp_path):
    command = ["env", "SEED=3", "sleep", "0.2"]
    subprocess.run([STOKER, "run", "--json", "r.json", "--", *command], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads((tmp_path / "r.json").read_text())["jobs"][0]["command"] == "env SEED=3 *** 0.2"


def test_no_file_holds_a_secret_of_the_command_or_of_its_crash_and_all_are_private(tmp_path):
    (tmp_path / "train.py").write_text(CRASHES)
    (tmp_path / "images").mkdir()
    files = ["--json", "r.json", "--html", "r.html", "--record", "r.stoker"]
    command = [STOKER, "run", *files, "--", sys.executable, "train.py", "images", "--lr", "0.1", *SECRETS]
    in_terminal(command, cwd=tmp_path, env=environment(**MINIATURE_TORCH, DATABASE="db://me:LEAK@host"), umask=0)
    texts = [(tmp_path / name).read_text() for name in ("r.json", "r.html")]
    texts.append(gzip.decompress((tmp_path / "r.stoker").read_bytes()).decode())
    assert '"type":"RuntimeError"' in texts[-1]
    for text in texts:
        assert "train.py images --lr 0.1 --secretKey *** --header *** --notify=***" in text
        assert "LEAK" not in text
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in files[1::2]} == {0o600}


def test_json_is_masked_even_on_the_owners_terminal(tmp_path):
    text, _ = advice_for(tmp_path, SECRETS, lambda command: in_terminal([*command, "--json"]))
    assert "--secretKey ***" in text
    assert "LEAK" not in text
