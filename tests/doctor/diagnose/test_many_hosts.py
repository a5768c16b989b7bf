"""`stoker doctor --replay FILE...`, on simulated recordings."""

import json
import subprocess

import pytest

from support.cluster import FAULTS, write_recordings
from support.jobs import STOKER, environment


def replay(*arguments):
    command = [STOKER, "doctor", "--json", "--replay", *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("fault", "words", "host"),
    [
        ("none", "kept fed", None),
        ("one rank", "Rank 13 on node03 holds the others up 4", "node03"),
        ("one host", "The ranks on node02 hold", "node02"),
        ("rare stalls everywhere", "a different one from step to step", None),
    ],
)
def test_names_who_holds_the_others_up(tmp_path, fault, words, host):
    report = json.loads(replay(*write_recordings(tmp_path, 16, 4, 60, FAULTS[fault])).stdout)
    assert words in report["jobs"][0]["findings"][0]["summary"]
    assert len(report["hosts"]) == 16
    assert host is None or report["hosts"][0]["host"] == report["host"] == host


def test_a_rank_that_is_late_in_its_own_loop_is_named(tmp_path):
    report = json.loads(replay(*write_recordings(tmp_path, 4, 2, 60, FAULTS["one rank"], in_loop=True)).stdout)
    assert "Rank 7 on node03 holds the others up" in report["jobs"][0]["findings"][0]["summary"]


def test_recordings_of_different_jobs_are_refused(tmp_path):
    first, _ = write_recordings(tmp_path, 2, 1, 20, FAULTS["none"])
    result = replay(first, first)
    assert result.returncode == 1
    assert "both hold rank 0" in result.stderr


def test_a_number_after_the_file_is_a_pid(tmp_path):
    (path,) = write_recordings(tmp_path, 1, 1, 20, FAULTS["none"])
    assert [len(json.loads(replay(path, pid).stdout)["jobs"]) for pid in ("100", "101")] == [1, 0]
