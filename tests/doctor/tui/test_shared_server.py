"""Four full cards at 0, 0, 0 and 56%, with real processes and a real DataLoader worker."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.gpu_jobs import HOLDER, TRAINER, Jobs
from support.simulated_gpu import MIB, RTX_3080, Machine, uuid_of
from support.tmux import Tmux

pytestmark = [pytest.mark.slow, pytest.mark.alone]

pytest.importorskip("torch")

STOKER = Path(sys.executable).with_name("stoker")
NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
# Which it is depends on how many cores the machine has, and on what else it is doing.
STARVED = {"too-few-workers", "cpu-contended", "cpu-limited", "slow-preprocessing"}
needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        machine = Machine(folder, [RTX_3080] * 4)
        with Jobs(machine) as jobs:
            pids = [jobs.start(HOLDER, [f"hold{card}.py"], card=card, memory_mib=9300) for card in range(3)]
            pids.append(jobs.start(TRAINER, ["train.py", "--token=hunter2"], card=3, memory_mib=9100))
            time.sleep(10)  # What `idle-holder` needs, and fills the driver's history.
            yield SimpleNamespace(machine=machine, env=machine.env(LC_ALL="C.UTF-8"), pids=pids)


def assert_verdicts(report, server):
    jobs = {job["pid"]: job for job in report["jobs"]}
    assert [jobs[pid]["verdict"] for pid in server.pids[:3]] == ["idle-holder"] * 3
    assert [jobs[pid]["gpus"] for pid in server.pids] == [[uuid_of(card)] for card in range(4)]
    assert jobs[server.pids[3]]["verdict"] in STARVED
    assert len(jobs[server.pids[3]]["workers"]) == 1


def test_json_has_the_cards_and_the_verdicts(server):
    report = json.loads(subprocess.check_output([STOKER, "top", "--json"], env=server.env))
    assert_verdicts(report, server)
    assert [gpu["memory_used_bytes"] // MIB for gpu in report["gpus"]] == [9300, 9300, 9300, 9100]
    assert [gpu["util_percent"] for gpu in report["gpus"]] == [0, 0, 0, pytest.approx(50, abs=20)]


def program_for_nobody(server):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    program = shutil.copy(STOKER, server.machine.folder)
    if subprocess.run([program, "--version"], capture_output=True, **AS_NOBODY).returncode == 127:
        pytest.skip("another user cannot read the libraries that stoker links")
    return program


def test_another_user_gets_the_same_verdicts(server):
    top = [program_for_nobody(server), "top"]
    assert_verdicts(json.loads(subprocess.check_output([*top, "--json"], env=server.env, **AS_NOBODY)), server)
    assert "reads ?" in subprocess.check_output(top, env=server.env, encoding="utf-8", **AS_NOBODY)


def test_a_pipe_gets_one_plain_table(server):
    table = subprocess.check_output([STOKER, "top"], env=server.env, encoding="utf-8")
    assert table.count("idle: ") == 3
    assert "starved: " in table
    assert "No card is free" in table
    assert "\x1b" not in table
    assert "hunter2" not in table


@needs_tmux
@pytest.mark.parametrize("size", [(80, 24), (120, 40), (200, 60)])
def test_the_screen_names_each_holder_and_says_why(server, size):
    with Tmux([STOKER, "top"], server.env, *size) as terminal:
        screen = terminal.wait_for(lambda screen: screen.count("idle: ") == 3 and "starved: " in screen)
    for pid, script in zip(server.pids, ["hold0.py", "hold1.py", "hold2.py", "train.py"]):
        assert re.search(rf"{pid} python\S* {script}", screen)
    assert re.search(r"starved: .* data \d+% of the time: \w+", screen)


@needs_tmux
def test_an_expanded_job_shows_its_workers_and_the_fix(server):
    with Tmux([STOKER, "top"], server.env, 100, 50) as terminal:
        terminal.wait_for("starved: ")
        terminal.press("Down", "Down", "Down", "Enter")
        page = terminal.wait_for(lambda screen: "Fix" in screen and "pt_data_worker" in screen)
        assert re.search(r"^GPU 3.*\n.*\n.*\nCPU", page, re.MULTILINE)
        terminal.press("Escape")
        terminal.wait_for("hold0.py")


def test_a_recording_replays_to_the_same_report_with_no_driver(server, tmp_path):
    recording = tmp_path / "top.jsonl.gz"
    live = subprocess.check_output([STOKER, "top", "--json", "--record", recording], env=server.env)
    replayed = subprocess.check_output([STOKER, "top", "--json", "--replay", recording], env={"LC_ALL": "C.UTF-8"})
    assert_verdicts(json.loads(replayed), server)
    assert json.loads(replayed)["gpus"] == json.loads(live)["gpus"]
    if shutil.which("tmux"):
        with Tmux([STOKER, "top", "--replay", recording, "--interval", "0.1"], os.environ) as terminal:
            assert terminal.wait_for("end of recording").count("idle: ") == 3


def test_pick_finds_no_room(server):
    result = subprocess.run([STOKER, "pick", "--", "echo", "started"], env=server.env, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "GPU 3" in result.stderr


def test_with_no_driver_the_trainer_is_found_in_proc(server):
    environment = {**server.env, "NVML_DOUBLE_SCENE": "/no/driver"}
    report = json.loads(subprocess.check_output([STOKER, "top", "--json"], env=environment))
    assert report["gpus"] == []
    assert server.pids[3] in [job["pid"] for job in report["jobs"]]


def table_in_namespaces(server, *command):
    if subprocess.run(
        ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "true"], capture_output=True
    ).returncode:
        pytest.skip("namespaces cannot be made here")
    return subprocess.check_output(["unshare", *command], env=server.env, encoding="utf-8")


def test_from_a_container_the_memory_is_there_and_its_holders_are_explained(server):
    table = table_in_namespaces(server, "--pid", "--fork", "--mount-proc", STOKER, "top")
    assert f"9.1 GiB: holder not visible from this container (pid {server.pids[0]})" in table


@pytest.mark.skipif(KERNEL < (5, 8), reason="before Linux 5.8, hidepid would apply to every /proc")
def test_under_hidepid_the_memory_is_there_and_its_holders_are_explained(server):
    as_nobody = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    script = f'mount -t proc -o hidepid=2 proc /proc && exec {as_nobody} "$0" top'
    table = table_in_namespaces(server, "--mount", "sh", "-c", script, program_for_nobody(server))
    assert f"9.1 GiB: holder hidden by /proc's hidepid (pid {server.pids[0]})" in table
