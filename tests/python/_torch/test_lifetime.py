"""Threads, signals, forks and exits."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import stoker
from support.images import assert_same

pytestmark = pytest.mark.slow

PREAMBLE = """
import os, signal, sys, threading, torch, stoker
from torchvision import datasets, transforms as t
dataset = datasets.ImageFolder(sys.argv[1], t.Compose([t.Resize((200, 200)), t.ToTensor()]))
"""


def engine_threads():
    """A joined thread can stay listed for a moment, and a new one is named only once it runs."""
    time.sleep(0.05)
    names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
    return sum(name.startswith("stoker-load") for name in names)


def run_script(folder, scratch, body):
    script = PREAMBLE + textwrap.dedent(body)
    return subprocess.run([sys.executable, "-c", script, folder, scratch], capture_output=True, text=True, timeout=120)


def test_no_thread_outlives_an_epoch_or_a_break(validation_set):
    before = engine_threads()
    loader = stoker.DataLoader(validation_set, batch_size=2, num_workers=3)
    assert engine_threads() == before
    for _ in loader:
        assert engine_threads() == before + 3
        break
    assert engine_threads() == before
    exhausted = iter(loader)
    list(exhausted)
    assert engine_threads() == before
    assert next(exhausted, None) is None


@pytest.mark.parametrize("sampler", [range(24), [99, *range(24)]], ids=["missing file", "bad index"])
def test_no_thread_outlives_an_error(validation_set, tmp_path, request, sampler):
    validation_set.samples[3] = (tmp_path / "missing.jpg", 0)
    gc.disable()
    request.addfinalizer(gc.enable)
    before = engine_threads()
    with contextlib.suppress(FileNotFoundError, IndexError):
        list(stoker.DataLoader(validation_set, batch_size=2, sampler=sampler, num_workers=2))
        pytest.fail("nothing was raised")
    assert engine_threads() == before


def test_two_live_iterators(validation_set):
    loader = stoker.DataLoader(validation_set, batch_size=5)
    expected = list(loader)
    assert_same(list(zip(loader, loader)), list(zip(expected, expected)))


def test_a_read_that_hangs_times_out_and_can_be_abandoned(validation_set, tmp_path):
    os.mkfifo(tmp_path / "stuck.jpg")
    validation_set.samples[0] = (tmp_path / "stuck.jpg", 0)
    batches = iter(stoker.DataLoader(validation_set, num_workers=1, timeout=0.2))
    with pytest.raises(RuntimeError, match="timed out"):
        next(batches)
    del batches
    os.close(os.open(tmp_path / "stuck.jpg", os.O_WRONLY))


def test_ctrl_c_interrupts_a_wait(validation_set, tmp_path):
    os.mkfifo(tmp_path / "stuck.jpg")
    validation_set.samples[0] = (tmp_path / "stuck.jpg", 0)
    batches = iter(stoker.DataLoader(validation_set))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"]), pytest.raises(KeyboardInterrupt):
            next(batches)
    finally:
        signal.signal(signal.SIGINT, previous)
    del batches
    os.close(os.open(tmp_path / "stuck.jpg", os.O_WRONLY))


def test_fork_and_exit_with_live_iterators(folder, tmp_path):
    result = run_script(
        folder,
        tmp_path / "pipe",
        """
        import warnings
        # From 3.12, Python warns of the very fork that is under test.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        torch.set_num_threads(1)
        loader = stoker.DataLoader(dataset, batch_size=4)
        expected = [images for images, _ in loader]
        same = lambda batches, skipped: all(torch.equal(a[0], b) for a, b in zip(list(batches), expected[skipped:]))
        live, untouched = iter(loader), iter(loader)
        next(live)
        for _ in range(5):
            child = os.fork()
            if child == 0:
                del untouched
                os._exit(0 if same(live, 1) and same(loader, 0) else 1)
            assert os.waitpid(child, 0)[1] == 0
        assert same(torch.utils.data.DataLoader(dataset, batch_size=4, num_workers=1), 0) and same(live, 1)

        os.mkfifo(sys.argv[2])
        dataset.samples.append((sys.argv[2], 0))
        stuck = iter(stoker.DataLoader(dataset, sampler=[-1]))
        threading.Thread(target=next, args=[stuck], daemon=True).start()
        next(untouched)
        print("done")
        """,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")


def test_importing_stoker_needs_no_framework():
    script = "import sys, stoker; print([name for name in ('torch', 'numpy', 'PIL') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
