import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.jobs import started
from support.simulated_gpu import A100, GPU_IS_LOST, MIB, NOT_SUPPORTED, RTX_3080, T4, Machine, uuid_of

pytestmark = pytest.mark.slow

STOKER = Path(sys.executable).with_name("stoker")
FULL = {**T4, "used_bytes": 14000 * MIB}
SHOW_CARDS = ["--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exit 7"]


def pick(machine, *arguments, **variables):
    command = [STOKER, "pick", *arguments]
    return subprocess.run(command, env=machine.env(**variables), capture_output=True, text=True, timeout=120)


def uuids(*cards):
    return ",".join(map(uuid_of, cards)) + "\n"


def test_it_judges_by_a_window_and_by_memory(tmp_path):
    mostly_reads_zero = {**T4, "util": [100, 100, 0, 0, 0, 0]}
    machine = Machine(tmp_path, [FULL, mostly_reads_zero, {**T4, "used_bytes": 1000 * MIB}, {**T4, "util": 100}])
    assert pick(machine).stdout == uuids(2)
    assert pick(machine, "--count", "2").stdout == uuids(1, 2)
    assert pick(machine, "--memory", "14.5GiB").stdout == uuids(1)
    assert pick(machine, "--memory", "14.5GiB", "--max-util", "10").returncode == 1


def test_the_command_gets_the_card_and_keeps_its_exit_status(tmp_path):
    machine = Machine(tmp_path, [FULL, T4])
    result = pick(machine, *SHOW_CARDS)
    assert (result.returncode, result.stdout) == (7, uuids(1))
    assert pick(machine, "--", "no-such-program").returncode == 127


def test_the_cards_can_be_named_by_number(tmp_path):
    show = ["--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"]
    assert pick(Machine(tmp_path, [T4, FULL, A100]), "--numbers", "--count", "2", *show).stdout == "0,2 PCI_BUS_ID\n"


def test_a_card_whose_compute_mode_refuses_another_process_is_passed_over(tmp_path):
    exclusive = {**A100, "compute_mode": 3}
    held = {**exclusive, "used_bytes": 500 * MIB, "processes": [{"pid": 1, "memory_bytes": 500 * MIB, "kind": "C"}]}
    held_out_of_sight = {**exclusive, "used_bytes": 4000 * MIB}
    machine = Machine(tmp_path, [held, held_out_of_sight, {**A100, "compute_mode": 2}, exclusive, {**T4, "util": 90}])
    assert pick(machine, "--count", "2").stdout == uuids(3, 4)
    assert pick(machine, "--count", "3").stderr.count("compute mode") == 3


def test_an_mps_server_takes_more_clients_in_exclusive_mode(tmp_path):
    server = shutil.copy(shutil.which("sleep"), tmp_path / "nvidia-cuda-mps-server")
    with started([server, "60"]) as process:
        card = {**A100, "compute_mode": 3, "processes": [{"pid": process.pid, "memory_bytes": 30 * MIB, "kind": "C"}]}
        assert pick(Machine(tmp_path, [card])).stdout == uuids(0)


def test_a_card_that_shares_the_hosts_memory_is_judged_by_that(tmp_path):
    machine = Machine(tmp_path, [T4])
    machine.plant("nvmlDeviceGetMemoryInfo", NOT_SUPPORTED)
    assert pick(machine, "--memory", "1MiB").stdout == uuids(0)
    assert "no use waiting" in pick(machine, "--memory", "100TiB", "--wait").stderr


def test_it_stays_within_the_visible_devices(tmp_path):
    machine = Machine(tmp_path, [T4, {**T4, "util": 50}, FULL])
    assert pick(machine, CUDA_VISIBLE_DEVICES="2,1").stdout == uuids(1)
    assert pick(machine, CUDA_VISIBLE_DEVICES=uuid_of(1)[:12]).stdout == uuids(1)
    for none in ("", "2", "9"):
        assert pick(machine, CUDA_VISIBLE_DEVICES=none).returncode == 1


def test_it_does_not_guess_cudas_order_of_unlike_cards(tmp_path):
    machine = Machine(tmp_path, [T4, RTX_3080])
    assert "CUDA_DEVICE_ORDER" in pick(machine, CUDA_VISIBLE_DEVICES="0").stderr
    assert pick(machine, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID").stdout == uuids(0)


def test_a_job_never_falls_onto_the_cpu(tmp_path):
    machine = Machine(tmp_path, [T4, {**A100, "mig_instances": 4}, FULL])
    machine.plant("nvmlDeviceGetMemoryInfo", GPU_IS_LOST, card=0)
    no_driver = pick(machine, "--wait", *SHOW_CARDS, NVML_DOUBLE_SCENE="/no/driver")
    for result, complaint in [(pick(machine, *SHOW_CARDS), "MIG"), (no_driver, "not loaded")]:
        assert (result.returncode, result.stdout) == (1, "")
        assert complaint in result.stderr


@pytest.mark.parametrize("wish", [["--count", "3"], ["--memory", "1TiB"]])
def test_it_does_not_wait_for_what_can_never_be(tmp_path, wish):
    assert pick(Machine(tmp_path, [T4, T4]), "--wait", *wish).returncode == 1


def test_it_waits_until_a_card_is_free(tmp_path):
    machine = Machine(tmp_path, [FULL, FULL])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([STOKER, "pick", "--wait", *SHOW_CARDS], env=machine.env(), **pipes) as waiting:
        assert "waiting" in waiting.stderr.readline()
        machine.cards[1]["used_bytes"] = 0
        machine.save()
        assert waiting.stdout.read() == uuids(1)


def test_commands_started_together_get_different_cards(tmp_path):
    machine = Machine(tmp_path, [T4] * 3)
    command = [STOKER, "pick", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen(command, env=machine.env(), **pipes) for _ in range(3)]
    picked = sorted(job.stdout.readline() for job in jobs)
    late = pick(machine)
    for job in jobs:
        job.communicate()
    assert picked == [uuids(card) for card in range(3)]
    assert "just been picked" in late.stderr
