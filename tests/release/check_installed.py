"""Run by scripts/check-release in each Python that has a wheel installed, beside Pillow and NumPy."""

import ast
import ctypes
import importlib.metadata
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# The worst case for a clash: Pillow's libjpeg, libpng and libwebp are loaded first, for all to see.
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
import numpy as np  # noqa: E402
from PIL import Image, features  # noqa: E402

assert features.check("webp")

import stoker  # noqa: E402
from stoker import transforms  # noqa: E402
from stoker._engine import _core  # noqa: E402

files = {str(file): file.locate() for file in importlib.metadata.files("stoker")}
licences = {Path(name).stem for name in files if ".dist-info/licenses/" in name}
assert {"LICENSE", "libjpeg62-turbo", "libpng", "libwebp", "libncurses", "nanobind"} <= licences, licences
assert {"highway", "fmtlib", "cpp-httplib", "libutf8proc"} <= licences, licences

stub = ast.parse(files["stoker/_engine/_core.pyi"].read_text())
typed = {node.name for node in stub.body if hasattr(node, "name")}
assert "stoker/py.typed" in files
assert {name for name in dir(_core) if not name.startswith("_") and callable(getattr(_core, name))} <= typed

program = Path(sys.executable).with_name("stoker")
assert program.read_bytes().startswith(b"\x7fELF")
assert stoker.__version__ in subprocess.check_output([program, "--version"], text=True, env={})
for name in ("jpeg_read_header", "png_read_info", "WebPDecode", "inflate"):
    assert not hasattr(ctypes.CDLL(_core.__file__), name), f"{name} is exported"

with tempfile.TemporaryDirectory() as folder:
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
    paths = [f"{folder}/{name}" for name in ("baseline.jpg", "progressive.jpg", "lossless.png", "lossy.webp")]
    for path in paths:
        picture.save(path, progressive="progressive" in path)
    expected = [np.asarray(Image.open(path).resize((40, 30), Image.BILINEAR)) for path in paths]
    Image.open = None  # So that no file can be handed to Pillow.
    ((images, _),) = stoker.ArrayLoader([(path, 0) for path in paths], [transforms.Resize((30, 40))], 4, layout="NHWC")
    assert np.array_equal(images, expected)
print(f"Python {sys.version.split()[0]}: the wheel is whole, and decodes as Pillow does ({_core.simd_target()})")
