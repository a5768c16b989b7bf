"""Input past a stated limit is refused in words, within a memory cap and seconds of CPU time."""

import gzip
import json
import struct
import subprocess
import zipfile

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, environment, run_script

MIB = 1 << 20
CAPPED = ["sh", "-c", 'ulimit -v 400000; ulimit -t 3; exec "$@"', "-", STOKER]


def capped(*arguments):
    result = subprocess.run([*CAPPED, *map(str, arguments)], env=environment(), capture_output=True, text=True)
    assert result.returncode >= 0, f"ended by signal {-result.returncode}"
    return result


def listing(item, count):
    return "[" + ",".join([item] * count) + "]"


@pytest.mark.parametrize(
    ("make_sample", "words"),
    [
        pytest.param(lambda: " " * 40 * MIB, "32 MiB", id="line"),
        pytest.param(lambda: '{"later":' + "[" * 8 * MIB + "]" * 8 * MIB + "}", "larger than", id="nesting"),
        pytest.param(lambda: '{"later":' + listing("{}", 9_000_000) + "}", "larger than", id="values"),
        pytest.param(lambda: '{"events":' + listing("{}", 32_769) + "}", "larger than", id="list"),
        pytest.param(lambda: '{"gpu":{"cards":' + listing("{}", 257) + "}}", "larger than", id="cards"),
        pytest.param(
            lambda: '{"events":' + listing('{"loaders":' + listing("{}", 30_000) + "}", 30) + "}",
            "larger than",
            id="unpacked",
        ),
    ],
)
def test_a_recording_past_a_limit(tmp_path, make_sample, words):
    path = tmp_path / "job.stoker"
    path.write_bytes(gzip.compress(f'{{"stoker_recording":1}}\n{make_sample()}\n'.encode(), 1))
    result = capped("doctor", "--replay", path)
    assert result.returncode == 1
    assert f"{path} is damaged at sample 1" in result.stderr
    assert words in result.stderr


def test_a_recording_of_ten_thousand_processes_opens(tmp_path):
    processes = [{"pid": pid, "stat": {"parent": 10}, "loads_data": pid > 10} for pid in range(10, 10_010)]
    samples = [{"stoker_recording": 1}] + [{"time_seconds": second, "processes": processes} for second in (1, 2)]
    (tmp_path / "job").write_text("".join(json.dumps(line, separators=",:") + "\n" for line in samples))
    (job,) = json.loads(capped("doctor", "--json", "--replay", tmp_path / "job").stdout)["jobs"]
    assert len(job["workers"]) == 9_999


def write_library(path, sections=3, name_bytes=12, code_bytes=0):
    """An ELF file that claims these sizes, and is long enough for them. It is sparse."""

    def section(name, kind, offset, size):
        return struct.pack("<IIQQQQ24x", name, kind, 0, 0, offset, size)

    header = b"\x7fELF\2\1".ljust(40, b"\0") + struct.pack("<Q10xHHH", 64, 64, 0, 1)
    table = section(0, 0, 0, sections) + section(0, 3, 256, name_bytes) + section(1, 1, 4096, code_bytes)
    with open(path, "wb") as file:
        file.write(header + table + b"\0.nv_fatbin\0")
        file.truncate(4096 + max(64 * sections, name_bytes, code_bytes))


def write_wheel(path, member_bytes=None, directory_bytes=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("lib.so", b"\x7fELF")
        wheel.filelist[0].file_size = member_bytes or 4
    if directory_bytes:
        archive = path.read_bytes()
        path.write_bytes(archive[:-10] + struct.pack("<I", directory_bytes) + archive[-6:])


@pytest.mark.parametrize(
    ("name", "sizes", "words"),
    [
        ("lib.so", {"sections": 1 << 24}, "table of sections is corrupt"),
        ("lib.so", {"name_bytes": 1 << 30}, "table of section names is corrupt"),
        ("lib.so", {"code_bytes": 1 << 36}, "more than 500000 parts"),
        ("lib.whl", {"member_bytes": 17 << 30}, "more than 16 GiB"),
        ("lib.whl", {"directory_bytes": 1 << 30}, "larger than 64 MiB"),
    ],
)
def test_a_library_past_a_limit(tmp_path, name, sizes, words):
    (write_library if name.endswith(".so") else write_wheel)(tmp_path / name, **sizes)
    report = json.loads(capped("env", "--json", "--gpu", "sm_80", tmp_path / name).stdout)
    assert report["verdict"] == "unknown"
    assert words in report["libraries"][0]["reason"]


def test_probe_events_past_a_limit_are_dropped_and_the_rest_count(tmp_path):
    source = """
        import socket
        from torch.utils.data import DataLoader
        channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        for extra in ('"' + "x" * 300_000 + '"', "[" * 100 + "]" * 100):
            event = '{"version": 1, "fault": "believed", "later": %s}' % extra
            channel.sendto(event.encode(), os.environ["STOKER_PROBE"])
        list(DataLoader(Rows(20)))
    """
    result = run_script(tmp_path, source, env=MINIATURE_TORCH)
    assert "believed" not in result.stderr
    assert result.job["breakdown"]["batches"] == 20


def test_a_long_command_line_is_cut(tmp_path):
    result = capped("run", "--json", tmp_path / "r.json", "--", "sh", "-c", "sleep 0.3; :", *["12345"] * 20_000)
    assert result.returncode == 0
    assert 4000 < len(json.loads((tmp_path / "r.json").read_text())["jobs"][0]["command"]) < 4200
