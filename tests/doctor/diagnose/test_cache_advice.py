"""`stoker run` measures a script's images, and advises a cache that holds them."""

import re

import pytest

from support.images import write_folder
from support.jobs import SHORT_OF_CPU, run_script

pytestmark = [pytest.mark.alone, pytest.mark.slow]

# It stands for 400 images of 1.44 MB each, and has the same pixels whichever library reads them.
SCRIPT = """
    import glob, torch
    from PIL import Image
    {}
    class Photos:
        paths = glob.glob("photos/*/*")
        def __len__(self):
            return 400
        def __getitem__(self, index):
            return read(self.paths[index % len(self.paths)])[0, 0, 0].item()
    for batch in torch.utils.data.DataLoader(Photos(), 4):
        pass
"""
PILLOW = "import numpy; read = lambda path: numpy.asarray(Image.open(path).convert('RGB'))"
OPENCV = "import cv2; read = lambda path: cv2.imread(path)"


@pytest.mark.parametrize(
    ("reader", "options", "advice"),
    [
        (PILLOW, [], r"stoker run --fix --cache (\d+)MiB -- "),
        pytest.param(OPENCV, [], r"stoker run --fix --cache (\d+)MiB -- ", marks=pytest.mark.release),
        pytest.param(PILLOW, ["--fix", "--cache", "1MiB"], r"`cache=` to (\d+)MiB", marks=pytest.mark.release),
    ],
    ids=["pillow", "opencv", "too small"],
)
def test_the_size_holds_the_dataset(tmp_path, reader, options, advice):
    if reader is OPENCV:
        pytest.importorskip("cv2")
    write_folder(tmp_path / "photos", 3, size=(800, 600))
    job = run_script(tmp_path, SCRIPT.format(reader), *options).job
    assert job["verdict"] in SHORT_OF_CPU
    finding = job["findings"][0]
    assert finding["evidence"]["decoded_bytes"] == pytest.approx(400 * 800 * 600 * 3, rel=0.05)
    assert 600 <= int(re.search(advice, finding["fix"])[1]) <= 640
    assert finding["evidence"]["loading_place"].startswith("train.py:")
