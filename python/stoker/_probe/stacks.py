"""Says what a thread is doing from a glance at its stack, so that nothing of the user's has to be wrapped."""

import gc
import linecache
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_MAX_DEPTH = 200
_MAX_CACHED_LINES = 4096
_PROBE_FOLDER = os.path.dirname(os.path.abspath(__file__))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# Wherever its cache is, torch.compile names the code that it writes by a hash.
_INDUCTOR_FILE = re.compile(r"/[a-z2-7]{2}/c[a-z2-7]{51}\.py$")

# The first mark that a frame's file name holds gives the frame's meaning.
_FILE_MARKS = (
    ("handover", ("/multiprocessing/reduction", "/stoker/_torch/transport/parcel.py")),
    ("engine", ("/stoker/_torch/fetch/known_batch.py", "/stoker/_libraries/")),
    ("collate", ("/collate.py", "/data_collator.py")),
    ("decode", ("/PIL/ImageFile.py", "/torchvision/io/", "/imageio/", "/soundfile.py", "/decord/", "/json/decoder")),
    ("read", ("/http/client.py", "/urllib", "/tarfile.py", "/zipfile", "/fsspec/", "/h5py/", "npyio", "/botocore/")),
    (
        "model",
        ("/torch/nn/", "/torch/autograd/", "/torch/optim/", "/paddle/nn/", "/paddle/optimizer/", "/keras/src/layers/"),
    ),
    ("blocked", ("/threading.py", "/queue.py")),
)
# A call into C leaves no frame, so the innermost line's own text has to tell.
_TEXT_MARKS = (
    ("decode", ("imread(", "imdecode(", "decode_image", "decode_jpeg")),
    ("read", ("open(", ".read(", "readinto(", "pread(", "readv(", "read_file(", "read_bytes(", "fromfile(", ".recv")),
    ("sync", (".item()", ".cpu()", ".tolist()", "synchronize(")),
    ("copy", (".to(", ".cuda(")),
)
# With Pillow's, the files whose time --fix can save.
_FIXABLE_FILES = (
    "/transforms/_functional_pil.py",
    "/transforms/functional.py",
    "/datasets/cifar.py",
    "/datasets/mnist.py",
)
_TRAINER_MARKS = (
    ("ultralytics", ("/ultralytics/",)),
    ("huggingface", ("/transformers/trainer",)),
    ("lightning", ("/lightning/", "/pytorch_lightning/")),
    ("keras", ("/keras/", "/tf_keras/")),
)


def _first_mark(marks: "tuple[tuple[str, tuple[str, ...]], ...]", text: str) -> str:
    return next((meaning for meaning, pieces in marks if any(piece in text for piece in pieces)), "")


class Line:
    """What one line of source says of the time spent in it."""

    def __init__(self, file: str, number: int, function: str) -> None:
        self.in_probe = file.startswith(_PROBE_FOLDER)
        is_generated = file.startswith("<eval_with_key>") or _INDUCTOR_FILE.search(file) is not None
        installed = (
            "-packages/" in file
            or "/stoker/_" in file
            or file.startswith(_STANDARD_LIBRARY)
            or file.startswith("<frozen")
            or is_generated
        )
        self.place = "" if installed or self.in_probe else f"{os.path.basename(file)}:{number}"
        self.by_file = "model" if is_generated else _first_mark(_FILE_MARKS, file)
        self.calls_sampler = function == "_next_index" and "/torch" in file
        if file.endswith("/PIL/Image.py") and function == "open":
            self.by_file = "open"
        self.is_fixable = file.endswith(_FIXABLE_FILES) or "/PIL/" in file
        self._file = file
        self.is_round_fetch = file.endswith(("/_torch/fetch/hooks.py", "/_torch/fetch/session.py"))
        self._number = number
        self._by_text: str | None = None

    def text(self) -> str:
        return linecache.getline(self._file, self._number)

    def by_text(self) -> str:
        if self._by_text is None:
            self._by_text = "" if self.in_probe else _first_mark(_TEXT_MARKS, self.text())
        return self._by_text


def current_frames() -> "dict[int, FrameType]":
    # Before 3.11.9, a collection that starts inside this call can deadlock the interpreter (CPython gh-106883).
    if not (0x030B0000 <= sys.hexversion < 0x030B0900 and gc.isenabled()):
        return sys._current_frames()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        gc.enable()


def calling_trainer() -> str:
    """The training library, if any, whose code is on this thread's stack."""
    frame: FrameType | None = sys._getframe()
    files = []
    while frame is not None:
        files.append(frame.f_code.co_filename)
        frame = frame.f_back
    return _first_mark(_TRAINER_MARKS, "\n".join(files))


def _transform_name(frame: "FrameType") -> str:
    """The class whose call this frame is, unless it only holds other transforms."""
    if frame.f_code.co_name not in ("__call__", "forward"):
        return ""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        # Reading the locals of a thread that is running may crash. This is the class that defines the method.
        owner_name: str = getattr(frame.f_code, "co_qualname", "").rpartition(".")[0].rpartition(".")[2]
        return "" if "transforms" in frame.f_code.co_names else owner_name
    # Reading f_locals refreshes the very dict that such a function may be holding.
    if not {"locals", "vars", "exec", "eval"}.isdisjoint(frame.f_code.co_names):
        return ""
    owner = frame.f_locals.get("self")
    if owner is None or "transforms" in getattr(owner, "__dict__", ()):
        return ""
    return type(owner).__name__


class Stacks:
    def __init__(self) -> None:
        self._lines: dict[tuple[str, int], Line] = {}

    def _walk(self, frame: "FrameType | None") -> "list[tuple[FrameType, Line]]":
        """Innermost first."""
        stack: list[tuple[FrameType, Line]] = []
        while frame is not None and len(stack) < _MAX_DEPTH:
            stack.append((frame, self._line(frame)))
            frame = frame.f_back
        return stack

    def _line(self, frame: "FrameType") -> Line:
        key = frame.f_code.co_filename, frame.f_lineno or 0
        line = self._lines.get(key)
        if line is None:
            if len(self._lines) >= _MAX_CACHED_LINES:
                self._lines.clear()
            line = self._lines[key] = Line(key[0], key[1], frame.f_code.co_name)
        return line

    def place(self, frame: "FrameType | None") -> str:
        """The innermost line of the user's own code."""
        return next((line.place for _, line in self._walk(frame) if line.place), "")

    def hands_over(self, frame: "FrameType | None") -> bool:
        return any(line.by_file == "handover" for _, line in self._walk(frame))

    def in_sampler(self, frame: "FrameType | None") -> "str | None":
        """If a loader is asking its sampler for indices, the user's line in that sampler, which may be empty."""
        place = ""
        for _, line in self._walk(frame):
            if line.calls_sampler:
                return place
            place = place or line.place
        return None

    def is_in_fixable_call(self, frame: "FrameType | None") -> bool:
        return any(line.is_fixable for _, line in self._walk(frame))

    def in_step(self, frame: "FrameType | None") -> "tuple[str, str]":
        """The stage and the place of a thread that is between two batches."""
        lines = [line for _, line in self._walk(frame)]
        place = next((line.place for line in lines if line.place), "")
        call = lines[0].by_text() if lines else ""
        if lines and lines[0].by_file == "blocked":
            return "blocked", place
        if call != "sync" and any(line.by_file == "model" for line in lines):
            return "model", place
        return call if call in ("copy", "sync") else "other", place

    def in_fetch(self, frame: "FrameType | None") -> "tuple[str, str]":
        """The stage of a thread that is making a batch, and the transform's name or the user's line."""
        stack = self._walk(frame)
        depth = next((index for index, (_, line) in enumerate(stack) if line.in_probe), len(stack))
        stack = [entry for entry in stack[:depth] if not entry[1].is_round_fetch]
        if not stack:
            return "other", ""
        meanings = [line.by_file for _, line in stack]
        if meanings[0] == "engine":
            return "engine", ""
        call = stack[0][1].by_text()
        if call in ("read", "decode"):
            return call, ""
        if "open" in meanings or "read" in meanings:
            return "read", ""
        if "decode" in meanings:
            return "decode", ""
        name = next((name for name in (_transform_name(caller) for caller, _ in stack) if name), "")
        # The fetcher's own line shows whether it has got as far as collating, whatever function that is.
        collates = "collate" in meanings or "collate_fn" in stack[-1][1].text()
        if name and (not collates or "Tokenizer" in name or "Processor" in name):
            return "transform", name
        if collates:
            return "collate", ""
        return "other", next((line.place for _, line in stack if line.place), "")
