"""Run by scripts/check-release in a new environment: installs Stoker, uses it on a script, and uninstalls it.

new_user.py SCRIPT IMAGES PIP_ARGUMENT...
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

script, images, *requirement = sys.argv[1:]
prefix, home, temporary = Path(sys.prefix), Path.home(), Path(os.environ["TMPDIR"])
assert not any(home.iterdir())
job = [sys.executable, script, images]


def run(*command):
    result = subprocess.run(command, text=True, capture_output=True, cwd=home)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def files():
    return {path for path in prefix.rglob("*") if "__pycache__" not in path.parts or "stoker" in path.parts}


def stoker(*words):
    result = run(prefix / "bin/stoker", *words, "--json", "report.json", "--", *job)
    print(f"$ stoker {' '.join(words)}\n{result.stderr}", flush=True)
    assert "Traceback" not in result.stderr
    report = json.loads((home / "report.json").read_text())
    (home / "report.json").unlink()
    return re.findall(r"loss \S+", result.stdout), report


before = files()
run(sys.executable, "-m", "pip", "install", "--no-cache-dir", "--ignore-installed", *requirement)

losses, report = stoker("try", "--seconds", "6")
assert not losses, "it trained"
assert len(report["rows"]) > 1, report

stock_losses, report = stoker("run")
assert stock_losses
assert report["jobs"][0]["breakdown"]["batches"] > 0, report

losses, report = stoker("run", "--fix")
assert losses == stock_losses
assert report["jobs"][0]["loaders"][0]["native_calls"], report

run(sys.executable, "-m", "pip", "uninstall", "--yes", "stoker")
assert files() == before, files() ^ before
left = [path for folder in (home, temporary) for path in folder.rglob("*stoker*")]
assert not left, left
print(f"Python {sys.version.split()[0]}, user {os.getuid()}: installed, ran with the same losses, and left nothing")
