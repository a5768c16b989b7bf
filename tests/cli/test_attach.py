"""`stoker doctor` on running jobs, with real workers and a simulated GPU."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.jobs import SHORT_OF_CPU, STOKER, TESTS, environment, started, write_script
from support.simulated_gpu import RTX_3080, Machine

pytestmark = pytest.mark.slow

STARVED = """
    import torch
    from support.simulated_gpu import Context
    gpu = Context(0, 8000)
    for row in torch.utils.data.DataLoader(Rows(100000, 0.05), num_workers=1):
        gpu.launch(0.015)
        gpu.synchronize()
        if row == 10:
            print("stepping", flush=True)
"""


@pytest.fixture(scope="module")
def scene():
    """Outside pytest's own folder, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        env = environment(**Machine(folder / "gpus", [RTX_3080]).env(PYTHONPATH=str(TESTS)))
        command = [sys.executable, write_script(folder, STARVED), "--hf-token", "hunter2"]
        with started(command, env=env) as job:
            assert job.stdout.readline() == "stepping\n"
            yield folder, env, job.pid


def doctor(*arguments, env=None, prefix=(STOKER,)):
    return subprocess.run(
        [*prefix, "doctor", *map(str, arguments)], env=env or environment(), capture_output=True, text=True
    )


@pytest.mark.alone
def test_finds_the_users_own_job_and_replays_it_elsewhere(scene, tmp_path):
    _, env, pid = scene
    live = doctor("--seconds", 2, "--json", "--record", tmp_path / "r", "--html", tmp_path / "r.html", env=env)
    (job,) = [job for job in json.loads(live.stdout)["jobs"] if job["pid"] == pid]
    assert job["verdict"] in SHORT_OF_CPU
    assert job["input_wait_share"] > 0.5
    assert len(job["workers"]) == len(job["gpus"]) == 1
    assert doctor("--json", "--replay", tmp_path / "r").stdout == live.stdout
    recording = gzip.decompress((tmp_path / "r").read_bytes()).decode()
    assert "hunter2" not in live.stdout + (tmp_path / "r.html").read_text() + recording


@pytest.mark.alone
def test_a_workers_pid_stands_for_its_job(scene):
    _, env, pid = scene
    (worker,) = json.loads(doctor(pid, "--seconds", 0.5, "--json", env=env).stdout)["jobs"][0]["workers"]
    assert doctor(worker, "--seconds", 0.5, env=env).stdout.startswith(f"Job {pid} ")


@pytest.mark.alone
@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_an_unprivileged_user_gets_a_verdict_on_another_users_job(scene):
    folder, env, pid = scene
    prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", shutil.copy(STOKER, folder)]
    result = doctor(pid, "--seconds", 2, "--json", env=env, prefix=prefix)
    if result.returncode == 127:
        pytest.skip("another user cannot load this build's libraries")
    (job,) = json.loads(result.stdout)["jobs"]
    assert job["verdict"] in SHORT_OF_CPU
    assert job["read_bytes_per_second"] is None
    assert doctor(env=env, prefix=prefix).returncode == 1


def test_bad_input_is_named(tmp_path):
    (tmp_path / "notes").write_text("hello\n")
    for arguments, words in [([2**22 + 1], "no process"), (["--replay", tmp_path / "notes"], "not a Stoker recording")]:
        result = doctor(*arguments)
        assert result.returncode == 1
        assert words in result.stderr
    assert doctor("--seconds", -1).returncode == 2
