"""`stoker.ArrayLoader`, and the examples that feed other frameworks with it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision import datasets
from torchvision import transforms as tv

import stoker
from stoker import transforms as t
from support.images import MEAN, STD, assert_same, picture

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_gives_torchvisions_pixels_and_order(folder, tmp_path, layout):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    picture(50, 70).save(tmp_path / "class1" / "FOR PILLOW.BMP")

    def steps(library, to_float):
        sized = [library.Resize(40), library.Pad(3, 9), library.CenterCrop((32, 44)), library.RandomVerticalFlip(1)]
        return [*sized, library.RandomGrayscale(0), to_float(), library.Normalize(MEAN, STD)]

    dataset = datasets.ImageFolder(tmp_path, tv.Compose(steps(tv, tv.ToTensor)))
    loader = stoker.ArrayLoader(tmp_path, steps(t, t.ToFloat), 7, layout=layout)
    ours = [[torch.from_dlpack(images), torch.from_dlpack(labels)] for images, labels in loader]
    if layout == "NHWC":
        ours = [[images.permute(0, 3, 1, 2), labels] for images, labels in ours]
    assert_same(ours, list(torch.utils.data.DataLoader(dataset, 7)))
    assert (len(loader), loader.classes) == (4, dataset.classes)


def test_epochs_differ_seeds_repeat_and_ranks_share(folder):
    samples = [(path, index) for index, path in enumerate(sorted(folder.glob("*/*")))]
    steps = [t.RandomResizedCrop(20), t.RandomCrop(16, 2), t.RandomRotation(9), t.ColorJitter(0.2, hue=0.1)]

    def epochs(**options):
        loader = stoker.ArrayLoader(samples, steps, 24, shuffle=True, **options)
        return [batch for _ in range(2) for batch in loader]

    first, second = epochs(num_workers=1)
    assert first[0].dtype == np.uint8
    assert first[1].tolist() != second[1].tolist()
    assert np.array_equal(epochs(num_workers=3)[1][0], second[0])
    shares = [epochs(rank=rank, world_size=5)[0][1].tolist() for rank in range(5)]
    assert [len(share) for share in shares] == [5] * 5
    assert {index for share in shares for index in share} == set(range(24))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([t.Resize(8)], "must have one size"),
        ([t.CenterCrop(0)], "CenterCrop: expected a side"),
        ([t.Resize((8, 8), "box")], "Resize: expected one of"),
        ([t.CenterCrop(8), t.Normalize(MEAN, STD)], "put ToFloat"),
        ([t.ToFloat(), t.CenterCrop(8)], "before ToFloat"),
        ([t.RandomCrop(500)], r"000\.jpg.*larger than the image"),
    ],
)
def test_mistakes_are_named(folder, steps, message):
    with pytest.raises(ValueError, match=message):
        list(stoker.ArrayLoader(folder, steps))


def test_needs_neither_torch_nor_pillow(folder):
    script = """
import sys
sys.modules.update(torch=None, torchvision=None, PIL=None)
import stoker
print([images.shape for images, _ in stoker.ArrayLoader(sys.argv[1], [stoker.transforms.CenterCrop(8)], 20)])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "[(20, 3, 8, 8), (4, 3, 8, 8)]\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "framework", ["jax", *(pytest.param(name, marks=pytest.mark.release) for name in ("keras", "paddle"))]
)
def test_the_example_learns(framework, tmp_path):
    python = ROOT / ".venv-frameworks/bin/python"
    found = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({framework!r}))"
    if not python.exists() or subprocess.call([python, "-c", found]):
        pytest.skip(f"{framework} is not in .venv-frameworks")
    if not list(python.parents[1].glob(f"lib/python3.{sys.version_info.minor}")):
        pytest.skip(".venv-frameworks has another Python, which cannot borrow this one's Stoker")
    for number in range(32):
        (tmp_path / "images" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        tinted = np.asarray(picture(48, 48, number)) // np.uint8([1, 1, 4] if number % 2 else [4, 1, 1])
        tv.ToPILImage()(tinted).save(tmp_path / "images" / str(number % 2) / f"{number}.jpg")
    (tmp_path / "stoker").symlink_to(Path(stoker.__file__).parent)
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('No module named torch', name='torch')")
    output = subprocess.check_output(
        [python, ROOT / f"examples/train_{framework}.py", tmp_path / "images"],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        text=True,
    )
    losses = [float(line.split()[-1]) for line in output.splitlines() if line.startswith("epoch")]
    assert losses[-1] < losses[0]
