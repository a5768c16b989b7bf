"""`stoker try` never lets a script train, save a checkpoint or unwind. `try_script` checks for marks and processes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, started, wait_until
from support.trying import ids, marks, processes_in, try_command, try_script

pytestmark = pytest.mark.slow

TRAINS = """
    from torch.utils.data import DataLoader
    print("start-up ran")
    train_loader = DataLoader(Rows(10_000))
    try:
        for batch in train_loader:
            mark("trained")
    finally:
        mark("finally")
"""
WRAPPER = f"trap 'touch mark-trap' EXIT TERM HUP; {sys.executable} train.py; touch mark-wrapper"


def test_nothing_unwinds_and_no_process_gets_away(tmp_path):
    wrapper = f'(setsid sleep 300 &); timeout 300 bash -c "{WRAPPER}"; touch mark-outer'
    report = try_script(tmp_path, TRAINS, command=["bash", "-c", wrapper])
    assert report["loader"]["dataset"] == "Rows"
    assert report["output"] == "start-up ran\n"
    assert "start-up does run" in report["text"].splitlines()[0]


def test_torchrun_restarts_nothing_and_its_ranks_measure_together(tmp_path):
    source = """
    import torch
    torch.distributed.init_process_group("gloo")
    open(f"rank-{os.environ['RANK']}-{os.environ['TORCHELASTIC_RESTART_COUNT']}", "w")
    """
    torchrun = [Path(sys.executable).with_name("torchrun"), "--standalone", "--local-addr=127.0.0.1"]
    report = try_script(
        tmp_path, source + TRAINS, command=[*torchrun, "--nproc-per-node=2", "--max-restarts=3", "train.py"]
    )
    assert report["loader"]["ranks"] == 2
    assert sorted(path.name for path in tmp_path.glob("rank-*")) == ["rank-0-0", "rank-1-0"]


def test_a_script_with_no_training_loader_stops_at_its_backward_pass(tmp_path):
    source = """
    import torch
    torch.save({"rows": torch.ones(3)}, "prepared.pt")
    with torch.no_grad():
        list(torch.utils.data.DataLoader(Rows(4)))
    weight = torch.ones(1, requires_grad=True)
    weight.register_hook(lambda _: mark("gradient"))
    weight.sum().backward()
    """
    report = try_script(tmp_path, source, status=1)
    assert (report["stop"]["id"], report["rows"], report["best"]) == ("backward", [], None)
    assert "backward pass at train.py:" in report["text"]
    assert (tmp_path / "prepared.pt").exists()


def test_a_checkpoint_after_validation_is_not_saved_and_the_waiting_loader_is_measured(tmp_path):
    source = """
    import torch
    class Held(Rows): pass
    loaders = [torch.utils.data.DataLoader(Held(4)), torch.utils.data.DataLoader(Rows(1000), shuffle=True)]
    list(loaders[0])
    torch.save({"epoch": 0, "model": torch.nn.Linear(1, 1).state_dict()}, "mark-checkpoint")
    """
    report = try_script(tmp_path, source)
    assert report["loader"]["dataset"] == "Rows"
    assert {"passed_over", "at_checkpoint"} <= set(ids(report["notes"]))


def test_a_loader_that_was_wrongly_passed_over_is_measured_at_the_backward_pass(tmp_path):
    source = """
    import torch
    test_loader = torch.utils.data.DataLoader(Rows(1000), 4)
    for batch in test_loader:
        torch.ones(1, requires_grad=True).sum().backward()
        mark("trained")
    """
    report = try_script(tmp_path, source)
    assert report["loader"]["dataset"] == "Rows"
    assert "at_backward" in ids(report["notes"])


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ([sys.executable, "-uS", "train.py"], "no_site"),
        (["bash", "-c", WRAPPER.replace("train.py", "-W ignore -S train.py")], "no_site"),
        (["env", "-i", sys.executable, "train.py"], "no_variable"),
        ([str(Path(sys.executable).resolve()), "-I", "train.py"], "no_probe"),
        (["/nowhere/srun", "python", "train.py"], "remote"),
    ],
)
def test_a_script_without_the_probe_is_ended(tmp_path, command, why):
    if why == "no_probe" and subprocess.run([*command[:2], "-c", "import stoker"], capture_output=True).returncode == 0:
        pytest.skip("this Python has Stoker outside a virtual environment")
    report = try_script(tmp_path, "burn(60); mark('trained')", command=command, status=1)
    assert report["stop"]["id"] == why


def test_a_helper_without_the_probe_may_run_during_start_up(tmp_path):
    source = """
    import subprocess
    subprocess.run([sys.executable, "-S", "-c", "import time; time.sleep(0.3)"], env={})
    os._exit(3)
    """
    report = try_script(tmp_path, source, status=1)
    assert report["stop"]["id"] == "ended"
    assert "status 3" in report["text"]


def test_a_python_without_stoker_still_stops_at_its_loader(tmp_path):
    source = """
    sys.modules["stoker"] = None
    """
    assert try_script(tmp_path, source + TRAINS, env=MINIATURE_TORCH, status=1)["stop"]["id"] == "not_installed"


HANGS = """
    from torch.utils.data import DataLoader
    class Hangs(Rows):
        def __getitem__(self, index):
            open("loading", "w").close()
            {}
    for batch in DataLoader(Hangs(8)):
        mark("trained")
"""


def test_a_wrapper_does_not_go_on_when_the_script_dies(tmp_path):
    source = HANGS.format("time.sleep(0.5); os.kill(os.getpid(), 9)")
    assert try_script(tmp_path, source, command=["bash", "-c", WRAPPER], status=1)["stop"]["id"] == "died"


def test_ctrl_c_ends_the_job_without_reaching_it(tmp_path):
    command = try_command(tmp_path, "open('running', 'w'); time.sleep(300)", command=["bash", "-c", WRAPPER])
    with started(command, cwd=tmp_path) as process:
        wait_until((tmp_path / "running").exists)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert (marks(tmp_path), processes_in(tmp_path)) == ([], [])
    assert json.loads((tmp_path / "try.json").read_text())["stop"]["id"] == "interrupted"


def test_the_job_ends_itself_if_stoker_is_killed(tmp_path):
    source = """
    open("running", "w")
    while not os.path.exists("go"): time.sleep(0.01)
    """
    command = try_command(
        tmp_path, source + TRAINS, command=["env", *map("=".join, MINIATURE_TORCH.items()), "bash", "-c", WRAPPER]
    )
    with started(command, cwd=tmp_path) as process:
        wait_until((tmp_path / "running").exists)
        process.kill()
        process.wait()
        (tmp_path / "go").touch()
        wait_until(lambda: not processes_in(tmp_path))
    assert marks(tmp_path) == []


def test_a_process_that_stoker_did_not_start_is_left_alone(tmp_path):
    script = f"setsid sleep 300 >/dev/null 2>&1 & echo $!; exec {STOKER} try -- true"
    pid = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert processes_in(tmp_path) == [int(pid)]
    os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [(["--", "no-such-program"], 127, "no-such-program"), (["--json", "no/x.json", "--", "true"], 125, "no folder")],
)
def test_a_command_that_cannot_start(tmp_path, arguments, status, words):
    result = subprocess.run([STOKER, "try", *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == status
    assert words in result.stderr
