"""A simulated machine for the NVML double (tests/nvml_double), and asynchronous GPUs that real processes drive.

The test makes the machine, and gives its `env` to Stoker and to the jobs:

    machine = Machine(tmp_path / "gpus", [RTX_3080] * 4)
    subprocess.run([stoker, "top"], env=machine.env())

A job uses a card much as it would through CUDA:

    gpu = Context(card=0, memory_mib=9000)
    gpu.launch(0.05)   # queues a kernel and returns at once
    gpu.synchronize()  # waits for it

Only the standard library is needed, so that any framework's Python can import this.
"""

import fcntl
import mmap
import os
import shutil
import struct
import time
from pathlib import Path

MIB = 1 << 20
BUILT_DOUBLES = Path(__file__).resolve().parents[2] / "build" / "dev" / "nvml_double"

# What each build of the double says of itself.
DRIVERS = {470: ("470.256.02", 11040), 535: ("535.86.10", 12020), 590: ("590.48.01", 13010)}

NOT_SUPPORTED = 3
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
HANG = "hang"


def _model(name, capability, total_mib, reserved_mib, idle_watts, limit_watts, clock_mhz, link_generation):
    return {
        "name": name,
        "capability": capability,
        "total_bytes": total_mib * MIB,
        "reserved_bytes": reserved_mib * MIB,
        "idle_milliwatts": idle_watts * 1000,
        "busy_milliwatts": limit_watts * 950,
        "limit_milliwatts": limit_watts * 1000,
        "temperature_celsius": 40,
        "clock_mhz": clock_mhz,
        "max_clock_mhz": clock_mhz,
        "clock_reasons": 0,
        "link_generation": link_generation,
        "max_link_generation": link_generation,
        "link_width": 16,
        "max_link_width": 16,
    }


# A card is a dict of the double's fields; one that is absent or None is not supported. Beside those above:
#   used_bytes     memory in use, apart from that of Contexts
#   util           utilisation apart from processes': a number, or a list that repeats, six values a second
#   compute_mode   NVML's number: 2 is prohibited, and 3 exclusive
#   mig_instances  turns MIG on
#   processes      dicts of pid, memory_bytes, util and kind ("C", "G" or "M"), which the driver lists as they are
# Sizes and limits are those of real nvidia-smi captures.
T4 = _model("Tesla T4", 75, 15360, 388, 27, 70, 1590, 3)
RTX_3080 = _model("NVIDIA GeForce RTX 3080", 86, 10240, 397, 22, 320, 2100, 4)
A100 = _model("NVIDIA A100-SXM4-80GB", 80, 81920, 869, 67, 500, 1410, 4)
H100 = _model("NVIDIA H100 80GB HBM3", 90, 81559, 479, 70, 700, 1980, 5)


def uuid_of(card):
    return f"GPU-{0x5EED0000 + card * 0x1111:08x}-0000-4000-8000-{card:012x}"


def _line(kind, fields):
    def text(value):
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    return "\t".join([kind, *(f"{key}={text(value)}" for key, value in fields.items() if value is not None)]) + "\n"


class Machine:
    """The scene in `folder`. Change `cards`, `driver` or `faults` and call save(), and running monitors see it.

    `driver` may also hold `pid_offset`, which turns every Context's pid into one from another namespace, and
    `util_pid_offset`, which does so only in per-process utilisation.
    """

    def __init__(self, folder, cards, branch=590, **driver):
        self.folder = Path(folder)
        self.cards = [{"uuid": uuid_of(index), "minor_number": index, **card} for index, card in enumerate(cards)]
        self.driver = {"version": DRIVERS[branch][0], "cuda": DRIVERS[branch][1], **driver}
        self.faults = []
        (self.folder / "contexts").mkdir(parents=True)
        # A copy, for the tests that run as a user who cannot read the checkout.
        shutil.copy(BUILT_DOUBLES / str(branch) / "libnvidia-ml.so.1", self.folder)
        self.save()

    def env(self, **more):
        library_path = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("LD_LIBRARY_PATH")]))
        inherited = {key: value for key, value in os.environ.items() if key != "CUDA_VISIBLE_DEVICES"}
        return {**inherited, "LD_LIBRARY_PATH": library_path, "NVML_DOUBLE_SCENE": str(self.folder), **more}

    def plant(self, call, result, card=None):
        """Makes each NVML function whose name starts with `call` return `result`, or HANG until the fault is gone."""
        self.faults.append({"call": call, "result": result, "card": card})
        self.save()

    def save(self):
        lines = [_line("driver", self.driver)] + [_line("fault", fault) for fault in self.faults]
        for card in self.cards:
            lines.append(_line("card", {**card, "processes": None}))
            lines += [_line("process", process) for process in card.get("processes", [])]
        draft = self.folder / "scene.new"
        draft.write_text("".join(lines), encoding="utf-8")
        draft.replace(self.folder / "scene")


class Context:
    """This process's hold on one card. It lasts until close(), or until the process and its forked children end."""

    # The layout of ContextFile in machine.cpp.
    _HEADER = struct.Struct("qqqd")
    _BIN = struct.Struct("qd")
    _BINS = 256
    _PERIOD_SECONDS = 1 / 6
    # A real launch queue is bounded too, and a launch blocks while it is full.
    _QUEUE_SECONDS = 5

    def __init__(self, card=0, memory_mib=500):
        folder = Path(os.environ["NVML_DOUBLE_SCENE"])
        # As CUDA does, it counts the cards that it is shown. Only UUIDs are understood, as `stoker pick` gives them.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        if visible.startswith("GPU-"):
            card = int(visible.split(",")[card].rsplit("-", 1)[1], 16)
        self.idle_at = 0.0  # when, on time.monotonic(), all that is queued will have run
        self._card = card
        self._memory_mib = memory_mib
        self._spinning_since = 0.0
        self._queue = os.open(folder / f"queue{card}", os.O_RDWR | os.O_CREAT, 0o644)
        draft = folder / f"{os.getpid()}-{card}"
        self._fd = os.open(draft, os.O_RDWR | os.O_CREAT, 0o644)
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        os.ftruncate(self._fd, self._HEADER.size + self._BINS * self._BIN.size)
        self._file = mmap.mmap(self._fd, 0)
        self._publish()
        draft.replace(folder / "contexts" / draft.name)

    def launch(self, seconds):
        """Queues a kernel of up to 20 s behind those of every process on the card. Returns when it will end."""
        time.sleep(max(0.0, self.idle_at - time.monotonic() - self._QUEUE_SECONDS))
        fcntl.lockf(self._queue, fcntl.LOCK_EX)
        (card_idle_at,) = struct.unpack("d", os.pread(self._queue, 8, 0) or bytes(8))
        start = max(time.monotonic(), card_idle_at)
        self.idle_at = start + seconds
        os.pwrite(self._queue, struct.pack("d", self.idle_at), 0)
        fcntl.lockf(self._queue, fcntl.LOCK_UN)
        self._book(start, self.idle_at)
        return self.idle_at

    def synchronize(self, spin=False):
        """Waits for the queued kernels: asleep, or holding a core as CUDA does by default."""
        while time.monotonic() < self.idle_at:
            if not spin:
                time.sleep(max(0.0, self.idle_at - time.monotonic()))

    def spin_forever(self, spinning=True):
        """Starts (or stops) a kernel that never ends, as a collective does while it waits for another rank."""
        now = time.monotonic()
        if self._spinning_since:
            self._book(max(self._spinning_since, now - 20), now)
        self._spinning_since = now if spinning else 0.0
        self._publish()

    def close(self):
        self._file.close()
        os.close(self._fd)
        os.close(self._queue)

    def _publish(self):
        fields = os.getpid(), self._card, int(self._memory_mib * MIB), self._spinning_since
        self._file[: self._HEADER.size] = self._HEADER.pack(*fields)

    def _book(self, start, end):
        for period in range(int(start / self._PERIOD_SECONDS), int(end / self._PERIOD_SECONDS) + 1):
            offset = self._HEADER.size + period % self._BINS * self._BIN.size
            booked_period, booked = self._BIN.unpack_from(self._file, offset)
            seconds = min(end, (period + 1) * self._PERIOD_SECONDS) - max(start, period * self._PERIOD_SECONDS)
            total = seconds + (booked if booked_period == period else 0)
            self._file[offset : offset + self._BIN.size] = self._BIN.pack(period, total)
