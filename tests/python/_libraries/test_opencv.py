"""Inside a fetch, OpenCV's calls give the installed build's very bytes. Nothing here needs PyTorch."""

import contextlib
import io
import os
import pickle
import random
import subprocess
import sys
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import stoker._engine._core as core
from stoker._engine.pixels import noise as fixed_noise
from stoker._fetch import trust
from stoker._fetch.scope import Scope
from support.jobs import FRAMEWORKS

cv2 = pytest.importorskip("cv2")

from stoker._libraries.opencv import build  # noqa: E402

OPENCV_4 = FRAMEWORKS / "opencv4"
CASES = 400 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 25


@pytest.fixture(autouse=True)
def no_threads():
    """Other tests fork this process."""
    cv2.setNumThreads(0)


@pytest.fixture(params=[True, False], ids=["ipp", "no-ipp"])
def ipp(request):
    before = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(request.param)
    yield
    cv2.ipp.setUseIPP(before)


@contextlib.contextmanager
def fetch():
    """No call is replayed, since a replay would put OpenCV's pixels in place of wrong ones."""
    with trust.trying(), Scope() as scope:
        yield scope.counts


def outcome(call):
    try:
        made = call()
    except Exception as error:
        return type(error), str(error)
    return made if made is None else (made.shape, made.dtype, made.strides, made.flags.owndata, made.tobytes())


def compare(call, on_every_target=False):
    """Returns the counts."""
    theirs, ours = outcome(call), []
    with fetch() as counts:
        ours.append(outcome(call))
        if on_every_target:
            core.for_each_simd_target(lambda *_: ours.append(outcome(call)))
    is_same = all(each == theirs for each in ours)  # pytest would take minutes to show the difference.
    assert is_same
    return counts


def noise(draws, height, width, depth=(3,)):
    """Sometimes a view, with gaps between its rows."""
    pixels = np.random.default_rng(draws.getrandbits(32)).integers(0, 256, (height + 2, width + 3, *depth), np.uint8)
    return draws.choice([pixels[1:-1, 2:-1], pixels[-2:0:-1, :-3], pixels[2:, 3:].copy()])


def any_image(draws, least=1):
    return noise(draws, draws.randint(least, 260), draws.randint(least, 330), draws.choice([(), (1,), (3,), (3,)]))


def any_size(draws):
    return draws.randint(97, 300), draws.randint(97, 200)


def resizing(draws):
    image, how = any_image(draws), draws.choice([cv2.INTER_LINEAR, cv2.INTER_LINEAR, cv2.INTER_NEAREST])
    size = any_size(draws)
    if draws.random() < 0.3:
        image = noise(draws, size[1] * draws.randint(1, 4), size[0] * draws.choice([2, 3]))
    return lambda: cv2.resize(image, size, interpolation=how)


def zooming(draws):
    image, how = any_image(draws, 200), draws.choice([cv2.INTER_LINEAR, cv2.INTER_NEAREST])
    fx, fy = (draws.choice([0.5, 0.75, 1.25, 2, draws.uniform(0.5, 2)]) for _ in "xy")
    return lambda: cv2.resize(image, None, fx=fx, fy=fy, interpolation=how)


def converting(draws):
    image = noise(draws, *any_size(draws)[::-1])
    code = draws.choice([cv2.COLOR_RGB2HSV, cv2.COLOR_BGR2HSV, cv2.COLOR_HSV2RGB, cv2.COLOR_HSV2BGR])
    if draws.random() < 0.5:
        return lambda: cv2.cvtColor(image, code)
    return lambda: (copy := image.copy(), cv2.cvtColor(copy, code, dst=copy))[0]


def looking_up(draws):
    image = any_image(draws, 97)
    shape = draws.choice([(256,), (1, 256, *image.shape[2:])] if image.shape[2:] != (1,) else [(256,)])
    table = np.random.default_rng(draws.getrandbits(32)).integers(0, 256, shape, np.uint8)
    return lambda: cv2.LUT(image, table)


def warping(draws):
    image, size, fill = any_image(draws, 8), any_size(draws), draws.choice([0, 114, (114, 7, 255, 0)])
    # Such fractions give results next to a half, where the order of the operations shows.
    zoom = [draws.choice([1, 2, 1 / 0.8, 1 / 1.1, draws.uniform(0.3, 3)]) for _ in "xy"]
    shift = [draws.choice([(draws.randint(-30, 30) + 0.5) * each / 10, draws.uniform(-60, 60)]) for each in zoom]
    matrix = np.array([[zoom[0], 0, shift[0]], [0, zoom[1], shift[1]]], draws.choice([np.float32, np.float64]))
    return lambda: cv2.warpAffine(image, matrix, dsize=size, borderValue=fill)


def turning(draws):
    image, size, fill = any_image(draws, 8), any_size(draws), draws.choice([0, 114.0, (114, 7, 255, 0)])
    centre, angle = (draws.uniform(0, 200), draws.randint(0, 200)), draws.choice([90, 180, 0, draws.uniform(-180, 180)])
    matrix = cv2.getRotationMatrix2D(centre, angle, draws.choice([1, 2, draws.uniform(0.2, 3)]))
    matrix[0, 1] += draws.choice([0, 0.1])
    matrix, flags = matrix.astype(draws.choice([np.float32, np.float64])), draws.choice([1, 1 | cv2.WARP_INVERSE_MAP])
    border = draws.choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 4])  # OpenCV 5.1 gives the first two to IPP.
    return lambda: cv2.warpAffine(image, matrix, size, flags=flags, borderMode=border, borderValue=fill)


@pytest.mark.usefixtures("ipp")
@pytest.mark.parametrize("make", [resizing, zooming, converting, looking_up, warping, turning])
def test_random_calls_give_opencvs_bytes_on_every_vector_width(make):
    draws = random.Random(0)
    native = sum(bool(compare(make(draws), on_every_target=True).native) for _ in range(CASES))
    keeps_most_borders = make is turning and cv2.__version__.startswith("4.")
    assert native >= CASES * (0.1 if keeps_most_borders else 0.6)


@pytest.mark.usefixtures("ipp")
@pytest.mark.parametrize("code", [cv2.COLOR_RGB2HSV, cv2.COLOR_HSV2RGB])
def test_every_colour_converts_alike(code):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(-1, 4096, 4)[..., :3].copy()
    assert compare(lambda: cv2.cvtColor(colours, code)).native


def test_odd_arguments_get_opencvs_own_result_or_error():
    image, eye = fixed_noise(120, 130, 3), np.eye(2, 3)
    calls = [
        lambda: cv2.resize(image),
        lambda: cv2.resize(image, (0, 0)),
        lambda: cv2.resize(image, (150.0, 100)),
        lambda: cv2.resize(image, (150, 100), cv2.INTER_CUBIC),
        lambda: cv2.resize(image, (150, 100), interpolation=cv2.INTER_CUBIC),
        lambda: cv2.resize(image, (150, 100), src=image),
        lambda: cv2.resize(image, (150, 100), size=3),
        lambda: cv2.resize(image, (150, 100), np.empty((3, 3), np.uint8)),
        lambda: cv2.resize(image, (150, 100), fx=2, fy=2),
        lambda: cv2.resize(image[..., ::-1], (150, 100)),
        lambda: cv2.resize(np.float32(image), (150, 100)),
        lambda: cv2.resize(None, (150, 100)),
        lambda: cv2.cvtColor(image[..., 0], cv2.COLOR_RGB2HSV),
        lambda: cv2.cvtColor(image, cv2.COLOR_RGB2HSV, dst=np.broadcast_to(image, image.shape)),
        lambda: cv2.LUT(image, np.zeros(255, np.uint8)),
        lambda: cv2.LUT(image, np.arange(256, dtype=np.float32)),
        lambda: cv2.LUT(image, fixed_noise(256, 2)[:, :1]),
        lambda: cv2.warpAffine(image, eye * np.nan, (150, 100)),
        lambda: cv2.warpAffine(image, eye * 0, (150, 100)),
        lambda: cv2.warpAffine(image, eye + 0.1, (150, 100)),
        lambda: cv2.warpAffine(image, eye, (150, 100), borderValue=300),
        lambda: cv2.warpAffine(image, eye, (150, 100), borderMode=cv2.BORDER_REFLECT),
        lambda: cv2.imread(),
        lambda: cv2.imread(3),
        lambda: cv2.imdecode(b"bytes", 1),
        lambda: cv2.imdecode(np.empty(0, np.uint8), 1),
    ]
    for call in calls:
        compare(call)


def encoded(mode, kind, **options):
    file = io.BytesIO()
    Image.fromarray(fixed_noise(37, 53, 3)).convert(mode).save(file, kind, **options)
    return file.getvalue()


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif.tobytes()}


def with_chunk(file, name):
    return file[:33] + bytes(4) + name + zlib.crc32(name).to_bytes(4, "big") + file[33:]


def every_flag():
    names = ["UNCHANGED", "GRAYSCALE", "COLOR", "COLOR_RGB", "ANYCOLOR", "ANYDEPTH", "REDUCED_COLOR_2", "LOAD_GDAL"]
    flags = [getattr(cv2, f"IMREAD_{name}") for name in names if hasattr(cv2, f"IMREAD_{name}")]
    return [*flags, 3, 5, 6, 128, 129, 257, 258, 260, 384]


def compare_file(path):
    """Returns whether it was native in colour."""
    buffer = np.fromfile(path, np.uint8) if path.is_file() else None
    for flags in every_flag():
        compare(lambda: cv2.imread(str(path), flags))  # noqa: B023
        compare(lambda: cv2.imdecode(buffer, flags))  # noqa: B023
    return bool(compare(lambda: cv2.imread(path)).native)


NATIVE_FILES = {
    **{f"{each}.jpg": encoded("RGB", "JPEG", subsampling=each) for each in range(3)},
    **{f"{mode}{each}.jpg": encoded(mode, "JPEG", **turned(each)) for each in range(10) for mode in ("RGB", "L")},
    **{f"{mode}.png": encoded(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "progressive.jpg": encoded("RGB", "JPEG", progressive=True),
    "中文.png": encoded("L", "JPEG"),
}
OTHER_FILES = {
    "cmyk.jpg": encoded("CMYK", "JPEG"),
    "short.jpg": encoded("RGB", "JPEG")[:-300],
    "short.png": encoded("RGB", "PNG")[:-300],
    "no-end.png": encoded("RGB", "PNG")[:-12],
    "turned.png": encoded("RGB", "PNG", **turned(6)),
    "clear.png": encoded("P", "PNG", transparency=3),
    "unknown-chunk.png": with_chunk(encoded("RGB", "PNG"), b"ABCD"),
    "image.webp": encoded("RGB", "WEBP"),
    "text.jpg": b"not an image",
    "empty.jpg": b"",
}


@pytest.mark.parametrize("name", [*NATIVE_FILES, *OTHER_FILES, "absent.jpg", "."])
def test_files_decode_alike_with_every_flag(name, tmp_path):
    contents = {**NATIVE_FILES, **OTHER_FILES}.get(name)
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    assert compare_file(tmp_path / name) == (name in NATIVE_FILES)


@pytest.mark.parametrize("name", ["2.jpg", "RGB6.jpg", "progressive.jpg", "RGB.png", "P.png"])
def test_damaged_files_decode_alike(name):
    draws = random.Random(0)
    for _ in range(8 * CASES):
        file = np.frombuffer(NATIVE_FILES[name], np.uint8).copy()
        file[draws.randrange(draws.choice([200, len(file)]))] ^= draws.choice([1, 2])  # Keeps lengths modest.
        compare(lambda: cv2.imdecode(file, cv2.IMREAD_COLOR))  # noqa: B023


@pytest.mark.skipif("STOKER_TEST_DATA" not in os.environ, reason="STOKER_TEST_DATA is not set")
def test_real_files_decode_alike():
    data = Path(os.environ["STOKER_TEST_DATA"])
    for path in sorted((data / "odd").iterdir()):
        compare_file(path)
    photos = sorted(data.glob("photos/*/*"))[: 2 * CASES]
    assert all(compare(lambda: cv2.imread(str(path))).native for path in photos)  # noqa: B023


def test_an_unknown_build_falls_back_and_the_report_says_so():
    image, own = fixed_noise(120, 130, 3), build.own
    other_build = mock.patch.object(sys.modules["stoker._libraries.opencv.trials"], "own")
    with other_build as found, mock.patch.object(build, "_found", build._found.__wrapped__):
        found.side_effect = lambda name: lambda *given, **options: own(name)(*given, **options) ^ 1
        counts = compare(lambda: cv2.cvtColor(cv2.resize(image, (150, 100)), cv2.COLOR_RGB2HSV))
    assert not counts.native
    assert {each[:2] for each in counts.fallbacks} == {
        (call, "this build of OpenCV gave other values on a test image") for call in ("cv2.resize", "cv2.cvtColor")
    }


def test_a_difference_on_a_real_image_turns_the_call_off():
    image = fixed_noise(120, 130, 3)
    theirs = cv2.resize(image, (150, 100))
    compare(lambda: cv2.resize(image, (150, 100)))
    wrong_kernel = mock.patch.object(core, "opencv_resize", lambda *given: given[-1].fill(0))
    with mock.patch.multiple(trust, _off={}, _replays={}, _news=[]), wrong_kernel, Scope() as scope:
        assert all(np.array_equal(cv2.resize(image, (150, 100)), theirs) for _ in range(4))
    assert (scope.counts.native, list(scope.counts.fallbacks.values())) == ({}, [3])


def test_opencv_is_as_it_was_outside_a_fetch():
    before = cv2.resize
    with fetch():
        assert cv2.resize is not before
        pickled = pickle.dumps(cv2.resize)
    assert cv2.resize is before is pickle.loads(pickled)


def test_a_dead_arrays_memory_is_used_again_and_a_live_ones_is_not():
    core.free_idle_arrays()
    with fetch():
        kept, dropped = np.full(1 << 20, 1, np.uint8), np.full(1 << 20, 2, np.uint8)
        address = dropped.ctypes.data
        del dropped
        _not_numpys = bytearray(1 << 20)
        again = np.full(1 << 20, 3, np.uint8)
        assert again.ctypes.data == address
        assert not np.zeros(1 << 20, np.uint8).any()
    again.resize(1 << 21, refcheck=False)
    assert (kept.max(), again[: 1 << 20].min()) == (1, 3)


def test_the_trials_start_no_threads_that_the_least_native_call_would_not():
    script = """if True:
        import os, cv2
        from stoker._engine.pixels import noise as fixed_noise
        from stoker._libraries.opencv import build, files, trials
        cv2.setNumThreads(4)
        before = len(os.listdir("/proc/self/task"))
        for kind in (files.TRIAL, trials.RESIZE, trials.HSV, trials.LOOK_UP):
            build.arithmetic(kind)
        assert len(os.listdir("/proc/self/task")) == before
        for border, along_axes in (cv2.BORDER_CONSTANT, True), (cv2.BORDER_REFLECT, False):
            cv2.warpAffine(fixed_noise(8, 8, 3), build.np.eye(2, 3), (96, 96), borderMode=border)
            before = len(os.listdir("/proc/self/task"))
            build.arithmetic(trials.WARP, (3,), border, along_axes)
            assert len(os.listdir("/proc/self/task")) == before
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.release
@pytest.mark.skipif(cv2.__version__ < "5" or not OPENCV_4.exists(), reason="scripts/setup-frameworks installs OpenCV 4")
def test_all_of_that_on_opencv_4():
    files = __file__, Path(__file__).with_name("test_albumentations.py")
    script = "import sys, cv2, pytest; assert cv2.__version__.startswith('4.'); sys.exit(pytest.main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "-q", "-p", "no:cacheprovider", *files]
    result = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(OPENCV_4)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
