"""The screen in a real terminal: sizes, keys, odd text, odd drivers, and leaving it as it was found."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpu_jobs import HOLDER, Jobs
from support.simulated_gpu import A100, GPU_IS_LOST, H100, HANG, MIB, T4, VERSION_MISMATCH, Machine
from support.tmux import Tmux

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")]

STOKER = Path(sys.executable).with_name("stoker")
TOP = [STOKER, "top", "--interval", "0.2"]
CARD_ROW = re.compile(r"^ +(\d+) (?:T4|H100|A100)", re.MULTILINE)
COLOUR = re.compile(r"\x1b\[(?:\d+;)*3[1-68][;m]")


def cards_on(screen):
    return [int(index) for index in CARD_ROW.findall(screen)]


@pytest.mark.alone
def test_sixteen_cards_fit_and_follow_a_resize(tmp_path):
    machine = Machine(tmp_path, [{**H100, "util": 100}] * 16)
    with Jobs(machine) as jobs:
        for card in range(16):
            jobs.start(HOLDER, ["hold.py"], card=card)
        with Tmux(TOP, machine.env(COLUMNS="80", LINES="24")) as terminal:
            screen = terminal.wait_for(lambda screen: cards_on(screen) == list(range(16)))
            assert screen.splitlines()[-1].startswith("? help")
            terminal.resize(160, 50)
            terminal.wait_for(lambda screen: screen.count("hold.py") == 16)
            terminal.resize(50, 10)
            terminal.wait_for(lambda screen: "rows 1-" in screen and 15 not in cards_on(screen))
            terminal.press("NPage", *["Down"] * 5)
            terminal.wait_for(lambda screen: 15 in cards_on(screen))
            terminal.resize(20, 4)
            terminal.wait_for("Too small")


@pytest.mark.alone
def test_a_saw_tooth_shows_as_one(tmp_path):
    machine = Machine(tmp_path, [{**T4, "util": [100, 100, 0, 0, 0, 0]}])  # A poll each second would read it as flat.
    with Tmux([STOKER, "top"], machine.env()) as terminal:
        assert "33%" in terminal.wait_for("██▁▁▁▁██▁▁▁▁")


@pytest.mark.alone
def test_keys_sort_filter_pause_and_help(tmp_path):
    machine = Machine(tmp_path, [{**T4, "used_bytes": 9000 * MIB}, T4, {**T4, "used_bytes": 500 * MIB, "util": 90}])
    with Jobs(machine) as jobs, Tmux(TOP, machine.env(), 100, 40) as terminal:
        jobs.start(HOLDER, ["mine.py"], card=2)
        assert "Freest: GPU 1" in terminal.wait_for("mine.py")
        terminal.press("s")
        terminal.wait_for(lambda screen: cards_on(screen) == [1, 2, 0])
        terminal.press("m")
        terminal.wait_for(lambda screen: cards_on(screen) == [2])
        terminal.press("p")
        terminal.wait_for("paused")
        jobs.start(HOLDER, ["later.py"], card=2)
        terminal.press("?")
        terminal.wait_for("Show only my jobs")
        terminal.press("?")
        assert "later.py" not in terminal.wait_for("mine.py")
        terminal.press("p")
        terminal.wait_for("later.py")


@pytest.mark.alone
def test_escape_sequences_in_a_name_do_nothing_and_chinese_keeps_the_columns(tmp_path):
    machine = Machine(tmp_path, [T4])
    attack = "\x1b]2;taken\x07\x1b[2J\u009b2J"
    rename = "open('/proc/self/comm', 'w').write('\\x1b]2;taken\\x07')\n"
    with Jobs(machine) as jobs, Tmux(TOP, machine.env(), 120, 40) as terminal:
        jobs.start(rename + HOLDER, ["odd.py", attack], memory_mib=900)
        jobs.start(HOLDER, ["训练脚本.py"])
        screen = terminal.wait_for(lambda screen: "odd.py" in screen and "训练脚本" in screen)
        rows = [row.replace("训练脚本", "12345678") for row in screen.splitlines() if ".py" in row and " cpu " in row]
        assert len({row.index(" cpu ") for row in rows}) == 1
        terminal.press("Enter")
        terminal.wait_for("?]2;taken?")
        assert terminal.variable("pane_title") != "taken"
        table = subprocess.check_output([*TOP, "--once"], env=machine.env(LC_ALL="C.UTF-8"), encoding="utf-8")
        assert not re.search("[\x00-\x09\x0b-\x1f\x80-\x9f]", table)


@pytest.mark.alone
@pytest.mark.parametrize(
    ("setting", "is_ascii", "has_colour"),
    [
        ("NO_COLOR=", False, True),
        ("NO_COLOR=1", False, False),
        ("LC_ALL=C", True, True),
        ("LC_ALL=xx_YY.UTF-8", False, True),
        ("TERM=vt100", False, False),
        ("TERM=from-the-future", False, True),
    ],
)
def test_it_adapts_to_the_terminal(tmp_path, setting, is_ascii, has_colour):
    machine = Machine(tmp_path, [{**T4, "util": 100}])
    with Jobs(machine) as jobs, Tmux(["env", "NO_COLOR=", setting, *TOP], machine.env()) as terminal:
        jobs.start(HOLDER, ["训练.py"])
        assert terminal.wait_for("????.py" if is_ascii else "训练.py").isascii() == is_ascii
        assert bool(COLOUR.search(terminal.screen(with_escapes=True))) == has_colour


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGSEGV])
def test_the_terminal_is_given_back(tmp_path, ending):
    machine = Machine(tmp_path, [T4])
    top = shlex.join(["sh", "-c", 'echo $$ > pid; exec "$@"', "sh", *map(str, TOP)])
    script = (
        f"cd {tmp_path}; ulimit -c 0; trap : INT; stty -g > before; {top}; s=$?; stty -g > after; echo ended $s; read x"
    )
    with Tmux(script, machine.env()) as terminal:
        terminal.wait_for("T4")
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            os.kill(int((tmp_path / "pid").read_text()), ending)
        terminal.wait_for(f"ended {0 if ending == 'q' else 128 + (signal.SIGINT if ending == 'C-c' else ending)}")
        assert (terminal.variable("alternate_on"), terminal.variable("cursor_flag")) == ("0", "1")
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


@pytest.mark.alone
def test_each_missing_reading_is_explained(tmp_path):
    foreign = {"used_bytes": 10916 * MIB, "processes": [{"pid": 4190000, "memory_bytes": 10916 * MIB}]}
    machine = Machine(tmp_path, [{**A100, "mig_instances": 4}, T4, T4, {**T4, **foreign}, {**T4, "util": 77}])
    machine.plant("nvml", GPU_IS_LOST, card=1)
    machine.plant("nvmlDeviceGetPowerUsage", HANG, card=2)
    with Tmux(shlex.join(map(str, TOP)) + "; echo ended $?; read x", machine.env(), 120, 40) as terminal:
        screen = terminal.wait_for("GPU 2: power unknown: the driver has not answered.")
        terminal.press("q")
        terminal.wait_for("ended 0")
    assert "GPU 0: utilisation unknown: not measured under MIG." in screen
    assert "GPU 1: readings unknown: the card is lost" in screen
    assert re.search(r"10\.7 GiB: .*pid 4190000", screen)
    assert "77%" in screen


def test_a_broken_driver_is_explained(tmp_path):
    machine = Machine(tmp_path, [T4])
    machine.plant("nvmlInit", VERSION_MISMATCH)
    with Tmux(TOP, machine.env(), 100, 24) as terminal:
        terminal.wait_for("upgraded while running")
