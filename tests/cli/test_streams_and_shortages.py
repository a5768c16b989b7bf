"""A result is whole or the command fails, whatever is closed, full or used up."""

import http.client
import json
import os
import resource
import subprocess
import sys

import pytest
from PIL import Image

from support.jobs import STOKER, TESTS, environment, started, wait_until
from support.simulated_gpu import RTX_3080, Machine

RECORDING = str(TESTS / "doctor/telemetry/recordings/version1.stoker")


def shell(script, *arguments, **options):
    """Runs `script`, in which "$@" is stoker with these arguments."""
    command = ["bash", "-c", script, "-", STOKER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **{"env": environment(), **options})


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images" / "a").mkdir(parents=True)
    Image.new("RGB", (32, 32)).save(tmp_path / "images" / "a" / "x.jpg")
    return tmp_path / "images"


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["--version"],
        ["top", "--help"],
        ["completion", "bash"],
        ["export", "--alerts"],
        ["top", "--json", "--replay", RECORDING],
        ["doctor", "--replay", RECORDING],
        ["env", "--json", "images"],
        ["index", "--list", "images"],
        ["check", "--json", "images"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_result_that_cannot_be_written_is_an_error(images, arguments, redirection):
    result = shell(f'"$@" {redirection}', *arguments, cwd=images.parent)
    assert result.returncode == 1
    assert "cannot write to standard output" in result.stderr


def test_a_closing_summary_that_cannot_be_written_is_none(images):
    assert shell('"$@" <&- >&- 2>&-', "pack", images, images.parent / "shards").returncode == 0
    assert shell('"$@"', "check", images.parent / "shards").returncode == 0


def test_the_page_is_written_though_the_text_cannot_be(tmp_path):
    assert shell('"$@" >&-', "doctor", "--replay", RECORDING, "--html", tmp_path / "r.html").returncode == 1
    assert (tmp_path / "r.html").read_text().endswith("</html>\n")


def test_closed_streams_stay_closed_for_the_job_and_spoil_no_recording(tmp_path):
    job = ["sh", "-c", "sleep 0.1; ! [ -e /proc/$$/fd/0 -o -e /proc/$$/fd/1 -o -e /proc/$$/fd/2 ]"]
    assert shell('"$@" <&- >&- 2>&-', "run", "--record", tmp_path / "r", "--", *job).returncode == 0
    assert shell('"$@"', "doctor", "--replay", tmp_path / "r").returncode == 0


def test_a_report_does_not_replace_the_recording_that_it_is_made_from(tmp_path):
    assert shell('"$@"', "run", "--record", "r", "--", "true", cwd=tmp_path).returncode == 0
    recorded = (tmp_path / "r").read_bytes()
    assert "named twice" in shell('"$@"', "doctor", "--replay", "r", "--html", "./r", cwd=tmp_path).stderr
    assert (tmp_path / "r").read_bytes() == recorded


@pytest.fixture
def gpu_env(tmp_path):
    return environment(**Machine(tmp_path / "gpus", [RTX_3080]).env())


def with_few_descriptors(arguments, env):
    """The outputs under rising limits. The closed stream lets the system load the program under the lowest."""
    results = [shell(f'exec <&-; ulimit -n {limit}; exec "$@"', *arguments, env=env) for limit in (3, 4, 5, 8, 32)]
    for result in results:
        assert result.stdout or (result.returncode, "`ulimit -n`" in result.stderr) == (1, True), result.stderr
    assert not results[0].stdout
    assert results[-1].stdout
    return [result.stdout for result in results if result.stdout]


def test_env_finds_every_library_or_says_that_descriptors_ran_out(tmp_path):
    (tmp_path / "a" / "b" / "c").mkdir(parents=True)
    (tmp_path / "a" / "b" / "c" / "libdeep.so").write_text("damaged")
    for output in with_few_descriptors(["env", "--json", "--gpu", "sm_80", tmp_path], environment()):
        (library,) = json.loads(output)["libraries"]
        assert "open files" not in library["reason"]


@pytest.mark.parametrize("command", ["top", "doctor"])
def test_every_card_and_job_is_reported_or_descriptors_ran_out(gpu_env, command):
    source = "open('/proc/self/comm', 'w').write('pt_data_worker'); print(flush=True); input()"
    with started([sys.executable, "-c", source], stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        short = ["--interval", "0.05"] if command == "top" else [job.pid, "--seconds", "0.5"]
        for output in with_few_descriptors([command, "--json", *short], gpu_env):
            report = json.loads(output)
            assert len(report["gpus"]) == 1
            assert job.pid in [pid for each in report["jobs"] for pid in each["workers"]]


def test_pick_says_that_descriptors_ran_out(gpu_env):
    assert "`ulimit -n`" in shell('exec <&-; ulimit -n 3; exec "$@"', "pick", env=gpu_env).stderr


def test_export_fails_its_scrapes_until_it_has_descriptors_again(gpu_env):
    def status(connection):
        connection.request("GET", "/metrics")
        return connection.getresponse().status

    with started([STOKER, "export", "--listen", "127.0.0.1:0", "--interval", "0.05"], env=gpu_env) as server:
        address = server.stderr.readline().split("/")[-2]
        early = http.client.HTTPConnection(address)
        early.connect()
        assert status(http.client.HTTPConnection(address)) == 200
        limits = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        assert "`ulimit -n`" in server.stderr.readline()
        assert status(early) == 503
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, limits)
        wait_until(lambda: status(http.client.HTTPConnection(address)) == 200)


def test_the_cards_are_read_where_there_is_no_room_for_a_thread(gpu_env):
    result = shell('ulimit -s 1000000 -v 400000; exec "$@"', "top", "--json", "--interval", "0.05", env=gpu_env)
    (card,) = json.loads(result.stdout)["gpus"]
    assert card["memory_total_bytes"] > 0


def test_too_little_memory_is_named_or_the_card_is_reported(gpu_env):
    complaints = 0
    for limit in range(4000, 60000, 250):
        result = shell(f'ulimit -v {limit}; exec "$@"', "top", "--json", "--interval", "0.05", env=gpu_env)
        complaints += "`ulimit -v`" in result.stderr
        if result.returncode == 0:
            break
    assert complaints > 0
    assert json.loads(result.stdout)["gpus"][0]["uuid"]


def test_env_names_a_folder_that_it_may_not_enter(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    as_a_user = "setpriv --bounding-set=-all --inh-caps=-all" if os.getuid() == 0 else ""
    report = json.loads(shell(f'{as_a_user} "$@"', "env", "--json", "--gpu", "sm_80", tmp_path).stdout)
    assert [(each["path"], each["status"]) for each in report["libraries"]] == [(str(tmp_path / "closed"), "unknown")]
