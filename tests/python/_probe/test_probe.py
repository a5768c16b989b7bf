"""The probe's reach and its manners, on the miniature PyTorch."""

import glob
import os
import shutil
import subprocess
import sys

import pytest

from support.jobs import MINIATURE_TORCH, SHORT_OF_CPU, run_script

pytestmark = pytest.mark.slow

STARVED = """
    from torch.utils.data import DataLoader
    for _ in DataLoader(Rows(20, 0.02)):
        time.sleep(0.002)
"""


def run_miniature(tmp_path, source, *options, **settings):
    return run_script(tmp_path, source, *options, **{"env": MINIATURE_TORCH, **settings})


def find_python(version):
    for path in [
        shutil.which(f"python{version}"),
        *glob.glob(os.path.expanduser(f"~/.pyenv/versions/{version}.*/bin/python")),
    ]:
        if path and subprocess.run([path, "-c", ""], capture_output=True).returncode == 0:
            return path
    pytest.skip(f"no Python {version}")


@pytest.mark.parametrize("version", ["3.6", "3.8", "3.13"])
def test_works_without_stoker_in_the_jobs_python_and_says_that_fix_cannot(tmp_path, version):
    result = run_miniature(tmp_path, STARVED, "--fix", python=[find_python(version)])
    assert result.job["verdict"] in SHORT_OF_CPU
    assert result.job["breakdown"]["batches"] == 20
    assert "cannot import Stoker" in result.stderr
    assert "--fix" not in result.job["findings"][0]["fix"]


def test_python_2_is_left_alone(tmp_path):
    assert run_script(tmp_path, "print 'ran'", python=[find_python("2.7")]).stderr.count("Error") == 0


def test_keeps_the_environments_own_sitecustomize(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("MARK = 'theirs'")
    source = STARVED + "    print(sys.modules['sitecustomize'].MARK, any('stoker-' in entry for entry in sys.path))"
    result = run_script(tmp_path, source, env={"PYTHONPATH": f"{tmp_path / 'site'}:{MINIATURE_TORCH['PYTHONPATH']}"})
    assert result.stdout == "theirs False\n"
    assert result.job["breakdown"]["batches"] == 20


def test_reaches_an_interpreter_under_a_shell(tmp_path):
    result = run_miniature(tmp_path, STARVED, python=["sh", "-c", '"$@"; true', "-", sys.executable])
    assert result.job["input_wait_share"] > 0.5


def test_a_fault_in_the_probe_leaves_the_job_unharmed(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        seen = []
        for row in DataLoader(Rows(30)):
            seen.append(row)
            if row == 5:
                sys.modules["_stoker_probe.loop"].Loop.begin = lambda *_, **__: 1 / 0  # The fault.
        print(seen == list(range(30)))
    """
    result = run_miniature(tmp_path, source)
    assert result.stdout == "True\n"
    assert "ZeroDivisionError" in result.stderr
    assert "Traceback" not in result.stderr


def test_never_writes_to_a_descriptor_that_the_job_has_taken_over(tmp_path):
    source = """
        import socket
        from torch.utils.data import DataLoader
        list(DataLoader(Rows(5)))
        os.closerange(3, 100)
        pairs = [socket.socketpair(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) for _ in range(5)]
        for _ in DataLoader(Rows(50)):
            time.sleep(0.01)
        import select
        print(select.select([end for pair in pairs for end in pair], [], [], 0)[0])
    """
    result = run_miniature(tmp_path, source)
    assert result.stdout == "[]\n"
    assert result.job["breakdown"]["batches"] == 55


def test_few_batches_give_no_verdict(tmp_path):
    result = run_miniature(tmp_path, STARVED.replace("20", "4"))
    assert result.job["verdict"] == "unknown"
    assert "only 4 batches" in result.stderr


def test_a_look_at_one_batch_and_the_first_step_are_start_up(tmp_path):
    source = """
        from torch.utils.data import DataLoader
        loader = DataLoader(Rows(20))
        next(iter(loader))
        time.sleep(0.5)
        for row in loader:
            time.sleep(0.5 if row == 0 else 0.01)
    """
    assert run_miniature(tmp_path, source).job["breakdown"]["startup_seconds"] > 0.8


@pytest.mark.alone
@pytest.mark.parametrize(("kernel_seconds", "starved"), [(0.1, False), (0.002, True)])
def test_waits_are_measured_on_the_device_without_synchronising(tmp_path, kernel_seconds, starved):
    source = f"""
        import torch
        class Slow(Rows):
            def __getitem__(self, index):
                time.sleep(0.06)
        for row, _ in enumerate(torch.utils.data.DataLoader(Slow(20))):
            torch.cuda.capturing = row == 10
            torch.cuda.wait_for_stream()
            torch.cuda.launch({kernel_seconds})
    """
    job = run_miniature(tmp_path, source).job
    assert job["breakdown"]["wait_seconds"] > 1
    assert job["input_wait_share"] > 0.7 if starved else job["input_wait_share"] < 0.15


def test_explains_cuda_out_of_memory(tmp_path):
    source = """
        import torch
        for _ in torch.utils.data.DataLoader(Rows(3)):
            torch.cuda.launch(0)
        torch.cuda.allocated_bytes = 5 << 30
        raise RuntimeError("CUDA out of memory. Tried to allocate 1.50 GiB.")
    """
    (finding,) = run_miniature(tmp_path, source, status=1).job["findings"]
    assert finding["cause"] == "gpu-out-of-memory"
    sizes = [finding["evidence"][f"{name}_bytes"] for name in ("requested", "allocated", "reserved")]
    assert sizes == [3 << 29, 5 << 30, 10 << 30]
    assert finding["evidence"]["step_place"].startswith("train.py:")


def test_memory_is_bounded_however_many_loaders_and_steps(tmp_path):
    source = """
        import gc, tracemalloc
        from torch.utils.data import DataLoader
        def train(epochs):
            for epoch in range(epochs):
                for _ in DataLoader(type("Rows%d" % epoch, (Rows,), {})(20)):
                    pass
            gc.collect()
            return tracemalloc.get_traced_memory()[0]
        tracemalloc.start()
        before = train(200)
        print(train(1000) - before)
    """
    assert int(run_miniature(tmp_path, source).stdout) < 200_000


@pytest.mark.parametrize(("options", "locale"), [(["--lang", "zh"], "C.UTF-8"), ([], "zh_CN.UTF-8")])
def test_chinese_changes_the_words_and_not_the_ids(tmp_path, options, locale):
    result = run_miniature(tmp_path, STARVED, *options, env={**MINIATURE_TORCH, "LC_ALL": locale})
    assert "等数据" in result.stderr
    assert "等数据" in result.job["findings"][0]["summary"]
    assert result.job["verdict"] in SHORT_OF_CPU


def test_a_signal_during_a_garbage_collection_reaches_the_job(tmp_path):
    source = """
    import gc, signal, sys, torch.utils.data
    kept = [[] for _ in range(1_500_000)]
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    gc.collect()
    time.sleep(1)
    """
    assert "Exception ignored" not in run_miniature(tmp_path, source, status=7).stderr


def test_a_signal_that_the_job_has_blocked_stays_blocked(tmp_path):
    source = """
    import os, signal, torch.utils.data
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.2)
    print("checkpoint written")
    """
    assert "checkpoint written" in run_miniature(tmp_path, source).stdout


@pytest.mark.parametrize(
    ("options", "speed_up", "expected"),
    [
        (["--fix"], "module.LISTING = 'fast'", "fast"),
        (["--fix"], "1 / 0", "stock"),
        ([], "module.LISTING = 0", "stock"),
    ],
)
def test_fix_hands_torchvisions_folder_module_to_stoker_as_it_is_imported(tmp_path, options, speed_up, expected):
    files = {
        "torchvision/datasets/folder.py": "LISTING = 'stock'",
        "stoker/__init__.py": "",
        "stoker/_datasets/listing.py": f"def speed_up(module): {speed_up}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "torchvision" / "__init__.py").touch()
    source = "from torchvision.datasets.folder import LISTING; print(LISTING)"
    assert run_script(tmp_path, source, *options).stdout == expected + "\n"


def test_what_a_signal_handler_raises_while_fix_loads_reaches_the_job(tmp_path):
    (tmp_path / "stoker").mkdir()
    (tmp_path / "stoker" / "__init__.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGUSR1)")
    source = """
        import signal
        from torch.utils.data import DataLoader
        def on_time_limit(*_):
            raise TimeoutError
        signal.signal(signal.SIGUSR1, on_time_limit)
        try:
            list(DataLoader(Rows(3)))
        except TimeoutError:
            print("checkpoint written")
    """
    assert run_miniature(tmp_path, source, "--fix").stdout == "checkpoint written\n"
