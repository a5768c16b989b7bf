"""Plays one scene: under `stoker run`, with `stoker doctor` attached to it meanwhile. Neither knows of the other."""

from __future__ import annotations

import contextlib
import http.server
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from scenes import Scene

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))
from support.simulated_gpu import RTX_3080, Machine  # noqa: E402

STOKER = os.environ.get("STOKER_PROGRAM") or str(Path(sys.executable).with_name("stoker"))
SMALL_SHM = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=64m shm /dev/shm && exec "$@"',
    "-",
]
NEIGHBOUR = """
import sys, time
from support.simulated_gpu import Context
gpu = Context(0, 1500)
print("on the card", flush=True)
while sys.argv[1] == "busy_neighbour":
    gpu.launch(0.1)
    gpu.synchronize()
time.sleep(3600)
"""


@dataclass
class Change:
    """A printed fix, as what it changes in how a scene is started."""

    job_options: list[str] = field(default_factory=list)
    run_options: list[str] = field(default_factory=list)
    prefix: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, code: str, scene: Scene) -> Change:
        if arguments := re.fullmatch(r"DataLoader\(\.\.\., (.*)\)", code):
            words = shlex.split(scene.job)
            planted = words[words.index("--loader") + 1] if "--loader" in words else ""
            return cls(job_options=["--loader", f"dict({planted}), {arguments[1]}"])
        if code.startswith(("export ", "unset ")):
            return cls(prefix=["sh", "-c", code + '; exec "$@"', "-"])
        if code.startswith("stoker run --fix"):
            return cls(run_options=["--fix"])
        if code.startswith("stoker pick"):
            return cls(prefix=[STOKER, "pick", "--"])
        return cls(job_options=["--edit", code])


def make_data(folder: Path) -> None:
    """Photo-sized JPEGs with about a photograph's detail, and a file of noise to read clips from."""
    if (folder / "clips.bin").exists():
        return
    random = np.random.default_rng(0)
    for index in range(200):
        coarse = Image.fromarray(random.integers(0, 256, (47, 63, 3), np.uint8)).resize((500, 375), Image.BICUBIC)
        pixels = np.asarray(coarse) + random.normal(0, 6, (375, 500, 3))
        (folder / f"photos/{index % 10}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            folder / f"photos/{index % 10}/{index}.jpg", quality=92
        )
    with open(folder / "clips.bin", "wb") as clips:
        clips.write(random.bytes(256 << 20))
        os.fsync(clips.fileno())


class SlowStore(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(0.02)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"a line of text from far away " * 60)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def started(command: list[str], **options: object) -> Iterator[subprocess.Popen[str]]:
    """A process in a group of its own, all of which is ended afterwards."""
    process = subprocess.Popen(command, text=True, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def set_stage(scene: Scene, stack: contextlib.ExitStack, env: dict[str, str]) -> tuple[list[str], list[str]]:
    """Starts what surrounds the job. Returns what goes before its script, and after."""
    python = [sys.executable, "-W", "ignore"]
    if scene.setting == "busy_cores":
        for _ in range(3):
            stack.enter_context(started([sys.executable, "-c", "while True: pass"]))
    elif scene.setting.endswith("_neighbour"):
        command = [*python, "-c", NEIGHBOUR, scene.setting]
        neighbour = stack.enter_context(
            started(command, env=env, cwd=HERE.parents[1] / "tests", stdout=subprocess.PIPE)
        )
        neighbour.stdout.readline()  # It was there first.
    elif scene.setting == "bound_openmp":
        env["OMP_PROC_BIND"] = "true"
    elif scene.setting == "server":
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowStore))
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        env["no_proxy"] = "127.0.0.1"
        return python, ["--url", f"http://127.0.0.1:{server.server_port}"]
    before = {
        "one_core": ["taskset", "-c", str(min(os.sched_getaffinity(0))), *python],
        "small_shm": [*SMALL_SHM, *python],
        "torchrun": [*python, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"],
    }
    return before.get(scene.setting, python), []


def child_of(pid: int) -> int:
    """The job's own process: the last that `stoker run` has started."""
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])


def play(scene: Scene, data: Path, recordings: Path, change: Change | None = None, seconds: float = 12) -> dict:
    """Leaves <scene>.run and <scene>.doctor in `recordings`. With a change, only `stoker run` watches."""
    script, *options = shlex.split(scene.job)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = dict(os.environ) if scene.setting == "no_gpu" else Machine(scratch / "gpus", [RTX_3080] * 2).env()
        before, after = set_stage(scene, stack, env)
        applied = change or Change()
        record = [] if change else ["--record", str(recordings / f"{scene.name}.run")]
        command = [
            *applied.prefix,
            STOKER,
            "run",
            *applied.run_options,
            *record,
            "--json",
            str(scratch / "run.json"),
            "--",
        ]
        command += [*before, str(HERE / "jobs" / f"{script}.py"), f"--folder={data}", f"--seconds={seconds}"]
        command += [*options, *after, *applied.job_options]
        log = stack.enter_context(open(recordings / f"{scene.name}{'.fixed' if change else ''}.log", "w"))
        run = stack.enter_context(started(command, env=env, stdout=subprocess.PIPE, stderr=log))

        if scene.cause == "slow-start":
            time.sleep(25)
        else:
            run.stdout.readline()
        if change is None:
            attach(scene, run, env, recordings / f"{scene.name}.doctor")
            if scene.never_ends:
                time.sleep(2.5)
                run.terminate()
        run.wait(timeout=120)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)  # Deadlocked workers outlive their trainer, and hold the pipe.
        if scene.setting == "killed_trainer":
            return {}
        speed = re.search(r"samples_per_second (\S+)", run.stdout.read())
        verdict = json.loads((scratch / "run.json").read_text())["jobs"][0]["verdict"]
        return {"status": run.returncode, "samples_per_second": speed and float(speed[1]), "verdict": verdict}


def attach(scene: Scene, run: subprocess.Popen[str], env: dict[str, str], recording: Path) -> None:
    time.sleep(0.5)
    recording.unlink(missing_ok=True)
    try:
        pid = child_of(run.pid)
        if scene.setting == "killed_trainer":
            trainer, pid = pid, child_of(pid)
            os.kill(trainer, signal.SIGKILL)
    except (OSError, IndexError):
        return  # It has died already.
    subprocess.run([STOKER, "doctor", str(pid), "--record", str(recording)], env=env, capture_output=True)
