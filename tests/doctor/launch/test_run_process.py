"""Under `stoker run` a job keeps its streams, signals and status, whatever happens to Stoker."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, environment, run_script, started, wait_until, write_script

pytestmark = pytest.mark.slow

COUNTS_SIGNALS = """
    import signal
    seen = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _: seen.append(number))
    print("ready", flush=True)
    while not seen:
        time.sleep(0.01)
    time.sleep(0.7)
    print("signals", len(seen), flush=True)
    sys.exit(7)
"""
TRAINS_UNTIL_TOLD = """
    from torch.utils.data import DataLoader
    print("ready", flush=True)
    while not os.path.exists("stop"):
        for _ in DataLoader(Rows(10)):
            time.sleep(0.002)
    for _ in DataLoader(Rows(300)):
        time.sleep(0.002)
    open("finished", "w").close()
"""


def run(*arguments, **options):
    return subprocess.run(
        [STOKER, "run", *arguments], capture_output=True, text=True, **{"env": environment(), **options}
    )


def test_streams_and_status_are_the_jobs():
    result = run("--", "sh", "-c", "cat; exit 3", input="typed")
    assert (result.returncode, result.stdout) == (3, "typed")
    assert "[unknown]" in result.stderr


def test_options_after_the_command_are_the_commands():
    assert run("echo", "--fix", "--", "-h").stdout == "--fix -- -h\n"


def test_death_by_a_signal_is_passed_up_after_the_report():
    result = run("--", "sh", "-c", "kill -SEGV $$")
    assert result.returncode == -signal.SIGSEGV
    assert "stoker:" in result.stderr


def test_job_inherits_no_blocked_signal_and_no_descriptor():
    command = ["sh", "-c", "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"]
    assert run("--", *command).stdout == subprocess.run(command, capture_output=True, text=True).stdout


def test_commands_that_cannot_start(tmp_path):
    assert run("--", "no-such-program").returncode == 127
    assert run("--", str(tmp_path)).returncode == 126
    refused = run("--json", str(tmp_path / "absent" / "r.json"), "--", "echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "no folder" in refused.stderr


@pytest.mark.parametrize(("program", "status"), [("no-such-program", 127), ("not-executable", 126)])
def test_a_closed_folder_on_the_path_does_not_hide_a_typing_error(tmp_path, program, status):
    (tmp_path / "closed").mkdir(mode=0o600)
    (tmp_path / "not-executable").touch()
    as_a_user = [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    result = subprocess.run([*as_a_user, STOKER, "run", "--", program], env={"PATH": f"{tmp_path}/closed:{tmp_path}"})
    assert result.returncode == status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_reaches_the_job_once_and_run_waits(tmp_path, number, send):
    with started([STOKER, "run", "--", sys.executable, write_script(tmp_path, COUNTS_SIGNALS)]) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert process.communicate()[0] == "signals 1\n"
        assert process.returncode == 7


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_signal_to_all_that_match_the_scripts_name_reaches_the_job_once(tmp_path):
    with started([STOKER, "run", "--", sys.executable, write_script(tmp_path, COUNTS_SIGNALS)]) as process:
        process.stdout.readline()
        for pid in [process.pid, *children_of(process.pid)]:
            if b"train.py" in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGTERM)
        assert process.communicate()[0] == "signals 1\n"


def test_a_signal_to_stokers_children_alone_does_not_cost_the_next(tmp_path):
    source = """
        import signal
        signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"got one\\n"))
        print("ready", flush=True)
        time.sleep(20)
    """
    with started([STOKER, "run", "--", sys.executable, write_script(tmp_path, source)]) as process:
        process.stdout.readline()
        first_children = set(children_of(process.pid))
        for pid in first_children:
            os.kill(pid, signal.SIGUSR1)
        assert process.stdout.readline() == "got one\n"
        wait_until(lambda: not first_children <= set(children_of(process.pid)), 10)
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "got one\n"


def test_ctrl_c_in_a_terminal_reaches_the_job_once(tmp_path):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", STOKER, "run", "--", sys.executable, write_script(tmp_path, COUNTS_SIGNALS)]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        os.write(ours, b"\x03")
        output, report = process.communicate()
    os.close(ours)
    os.close(theirs)
    assert output == "signals 1\n"
    assert "stoker:" in report


def test_killing_stoker_leaves_the_job_to_finish(tmp_path):
    command = [STOKER, "run", "--", sys.executable, write_script(tmp_path, TRAINS_UNTIL_TOLD)]
    with started(command, env=environment(**MINIATURE_TORCH, TMPDIR=str(tmp_path)), cwd=tmp_path) as process:
        process.stdout.readline()
        process.kill()
        (tmp_path / "stop").touch()
        assert process.communicate()[1] == ""
        assert (tmp_path / "finished").exists()


def test_a_stopped_stoker_does_not_hold_the_job_up(tmp_path):
    command = [STOKER, "run", "--", sys.executable, write_script(tmp_path, TRAINS_UNTIL_TOLD)]
    with started(command, env=environment(**MINIATURE_TORCH), cwd=tmp_path) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        (tmp_path / "stop").touch()
        wait_until((tmp_path / "finished").exists)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0


def test_a_full_disk_costs_only_the_reports(tmp_path):
    (tmp_path / "stop").touch()
    files = ["--json", "/dev/full", "--html", "/dev/full", "--record", "/dev/full"]
    script = write_script(tmp_path, TRAINS_UNTIL_TOLD)
    result = run(*files, "--", sys.executable, script, env=environment(**MINIATURE_TORCH), cwd=tmp_path)
    assert result.returncode == 0
    assert "No space left" in result.stderr
    assert "[healthy]" in result.stderr


def test_no_room_for_the_probe_still_runs_the_job():
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "-", STOKER, "run", "--", "echo", "ran"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "no folder for the probe" in result.stderr


def test_a_closed_stderr_does_not_change_the_status():
    with started([STOKER, "run", "--", "sh", "-c", "sleep 0.2; exit 4"]) as process:
        process.stderr.close()
        assert process.wait() == 4


def test_probe_folder_is_private_and_removed(tmp_path):
    source = """
        folder = os.environ["STOKER_PROBE"].rsplit("/", 2)[0]
        print(folder, oct(os.stat(folder).st_mode))
    """
    result = run_script(tmp_path, source)
    folder, mode = result.stdout.split()
    assert mode.endswith("700")
    assert not os.path.exists(folder)


def test_files_are_fresh_while_the_job_runs_and_named_for_the_node(tmp_path):
    command = [STOKER, "run", "--json", "r.json", "--html", "{host}.html", "--", sys.executable]
    env = environment(**MINIATURE_TORCH, SLURM_JOB_NUM_NODES="2")
    with started([*command, write_script(tmp_path, TRAINS_UNTIL_TOLD)], env=env, cwd=tmp_path):
        wait_until((tmp_path / f"{socket.gethostname()}.html").exists)
        (job,) = json.loads((tmp_path / f"r.{socket.gethostname()}.json").read_text())["jobs"]
    assert (job["verdict"], job["exit_status"]) == ("healthy", None)
