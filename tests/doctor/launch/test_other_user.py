"""On a shared server, a second user can neither read nor plant anything through what `stoker run` and `watch` make."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, environment, started, write_script

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

NEIGHBOUR = 54321  # Needs no account, and so leaves none behind.
WAITS = """
    from torch.utils.data import DataLoader
    list(DataLoader(Rows(5)))
    print(os.environ["STOKER_PROBE"], flush=True)
    input()
"""


def neighbour_can(script, *arguments):
    command = ["sh", "-c", script, "-", *map(str, arguments)]
    as_neighbour = {"user": NEIGHBOUR, "group": NEIGHBOUR, "extra_groups": [], "cwd": "/"}
    return subprocess.run(command, capture_output=True, **as_neighbour).returncode == 0


def neighbour_can_send_to(address):
    """From a child of this Python, since the neighbour may have none that it can run."""
    source = f"""
import os, socket
channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
os.setgroups([]); os.setgid({NEIGHBOUR}); os.setuid({NEIGHBOUR})
channel.sendto(b'{{"version": 1, "fault": "planted"}}', {address!r})
"""
    result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert result.returncode == 0 or "PermissionError" in result.stderr, result.stderr
    return result.returncode == 0


@pytest.fixture
def shared():
    """A folder like /tmp, used with the most careless umask."""
    umask = os.umask(0)
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        assert neighbour_can('touch "$1/x" && rm "$1/x"', name)
        yield Path(name)
    os.umask(umask)


def assert_all_is_closed(shared):
    for path in shared.rglob("*"):
        if path.is_dir():
            assert not neighbour_can('ls "$1" || touch "$1/planted" || mv "$1" "$1.moved"', path), path
        elif path.is_socket():
            assert not neighbour_can_send_to(str(path))
        else:
            assert not neighbour_can('cat "$1" || echo planted >> "$1" || rm -f "$1"', path), path


def test_runs_folder_socket_and_recording_are_closed(shared, tmp_path):
    command = [STOKER, "run", "--record", shared / "job.stoker", "--", sys.executable, write_script(tmp_path, WAITS)]
    with started(command, env=environment(**MINIATURE_TORCH, TMPDIR=str(shared)), stdin=subprocess.PIPE) as process:
        address = Path(process.stdout.readline().strip())
        assert shared in address.parents
        assert address.parent.name not in Path("/proc/net/unix").read_text()
        assert_all_is_closed(shared)
        assert "planted" not in process.communicate("\n")[1]


def test_watchs_folders_are_closed(shared, tmp_path):
    source = """
        import stoker
        with stoker.watch():
            print("watching", flush=True)
            input()
    """
    command = [sys.executable, write_script(tmp_path, source)]
    env = environment(TMPDIR=str(shared), PATH=f"{Path(STOKER).parent}:{os.environ['PATH']}")
    with started(command, env=env, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "watching\n"
        assert len(list(shared.iterdir())) == 2
        assert_all_is_closed(shared)
        process.communicate("\n")


def test_a_python_that_outlives_stoker_runs_nothing_from_a_folder_made_anew(shared):
    command = [STOKER, "run", "--", "sh", "-c", 'echo "$STOKER_PROBE"; ls "$TMPDIR"; cat /proc/net/unix']
    env = environment(TMPDIR=str(shared))
    address, public = subprocess.run(command, env=env, capture_output=True, text=True).stdout.split("\n", 1)
    seen = {shared / public.split()[0], *(Path(name).parent for name in re.findall(f"{shared}/.*", public))}
    for folder in seen:
        assert neighbour_can('mkdir -p "$1" && echo "print(666)" > "$1/sitecustomize.py"', folder)
    assert subprocess.check_output([sys.executable, "-c", ""], env=environment(STOKER_PROBE=address)) == b""


def test_a_report_takes_no_permissions_from_what_another_user_put_under_its_name(shared):
    assert neighbour_can(': > "$1"; chmod 666 "$1"', shared / "r.json")
    subprocess.run([STOKER, "run", "--json", shared / "r.json", "--", "true"], check=True, capture_output=True)
    assert not neighbour_can('cat "$1"', shared / "r.json")


@pytest.mark.parametrize("trap", [': > "$1"; ln "$1" "$1.kept"', ': > "$1.kept"; ln -s "$1.kept" "$1"', 'mkfifo "$1"'])
def test_a_recording_does_not_go_into_what_another_user_put_under_its_name(shared, trap):
    assert neighbour_can(trap, shared / "job")
    command = [STOKER, "run", "--record", shared / "job", "--", "echo", "ran"]
    assert subprocess.run(command, capture_output=True, timeout=60).stdout == b"ran\n"
    assert not neighbour_can('test -s "$1.kept" || { test -s "$1" && test -r "$1"; }', shared / "job")
