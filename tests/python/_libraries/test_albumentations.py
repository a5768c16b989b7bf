"""Inside a fetch, albumentations' Compose gives the library's very results, and leaves its generators alike."""

import copy
import os
import random
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from support.fetching import fetch

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
A = pytest.importorskip("albumentations")
cv2 = pytest.importorskip("cv2")

from stoker._libraries.albumentations import known_code, rules  # noqa: E402

CASES = 1500 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 120
BORDERS = [cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101, cv2.BORDER_WRAP]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_threads():
    """Other tests fork this process."""
    cv2.setNumThreads(0)


class Darken(A.ImageOnlyTransform):
    """A script's own, which reads the pixels as it draws."""

    def get_params_dependent_on_data(self, params, data):
        return {"by": int(data["image"].mean()) // 4}

    def apply(self, img, by, **params):
        return img // 2 + by


def any_transform(draws):
    side, p = lambda: draws.randint(40, 170), draws.choice([1, 1, 0.6])
    how = {"interpolation": draws.choice([0, 1, 1, 1, 2]), "mask_interpolation": draws.choice([0, 0, 1]), "p": p}
    border = {"border_mode": draws.choice(BORDERS), "fill": draws.choice([0, 9, (1, 2, 3)]), "fill_mask": 255, "p": p}
    kinds = [
        lambda: A.RandomCrop(side(), side(), pad_if_needed=draws.random() < 0.9, pad_position="random", **border),
        lambda: A.CenterCrop(side(), side(), pad_if_needed=True, **border),
        lambda: A.Crop(3, 5, side(), side(), pad_if_needed=draws.random() < 0.8, **border),
        lambda: A.RandomResizedCrop((side(), side()), **how),
        lambda: A.RandomSizedCrop((20, 40), (side(), side()), **how),
        lambda: A.LongestMaxSize(side(), **how),
        lambda: A.SmallestMaxSize(side(), area_for_downscale=draws.choice([None, None, "image"]), **how),
        lambda: A.Resize(side(), side(), **how),
        lambda: A.RandomScale(0.5, **how),
        lambda: A.Pad((side(), 0, 3, 7), **border),
        lambda: A.PadIfNeeded(side(), side(), **border),
        lambda: A.HorizontalFlip(p),
        lambda: A.VerticalFlip(p),
        lambda: A.RandomBrightnessContrast(brightness_by_max=draws.random() < 0.8, p=p),
        lambda: A.RandomGamma(p=p),
        lambda: A.InvertImg(p),
        lambda: A.Solarize(p=p),
        lambda: A.HueSaturationValue(draws.choice([0, 20]), draws.choice([0, 30]), draws.choice([0, 20]), p=p),
        lambda: A.Normalize(*draws.choice([(), (0.5, 0.25), (0, 1, 255, "min_max")]), p=p),
        lambda: draws.choice([Darken(p), A.Rotate(p=p), A.ColorJitter(p=p), A.OneOf([A.Blur(), A.VerticalFlip()])]),
    ]
    return draws.choice(kinds)()


def any_sample(draws):
    pixels, size = np.random.default_rng(draws.getrandbits(32)), (draws.randint(50, 200), draws.randint(50, 200))
    image = pixels.integers(0, 256, size + draws.choice([(), (1,), (4,), *[(3,)] * 9]), np.uint8)
    sample = {"image": draws.choice([image, image[::-1], image[..., ::-1]])}
    extras = {
        "mask": pixels.integers(0, 9, size, draws.choice([np.uint8, np.uint8, np.int32])),
        "other": image.copy(),
        "masks": [pixels.integers(0, 2, size, np.uint8)],
        "note": "text",
    }
    sample.update({key: value for key, value in extras.items() if draws.random() < 0.4})
    return {**sample, "bboxes": [[0.1, 0.2, 0.7, 0.9, 1]], "keypoints": [[20, 30]]} if draws.random() < 0.4 else sample


def describe(value):
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.strides, value.flags.writeable, hash(value.tobytes())
    if isinstance(value, dict):
        return [(key, describe(item)) for key, item in value.items()]
    return [describe(item) for item in value] if isinstance(value, (list, tuple)) else value


def outcome(compose, sample):
    before = describe(sample)
    try:
        made = compose(**sample)
        result = describe(made), np.shares_memory(made["image"], sample["image"])
    except Exception as error:
        result = type(error), str(error)
    assert describe(sample) == before
    drawn = [describe(getattr(each, "params", None)) for each in compose.transforms]
    return result, drawn, compose.py_random.random(), compose.random_generator.random()


def compare(compose, sample):
    """Returns the counts."""
    theirs = outcome(copy.deepcopy(compose), sample)
    with fetch() as counts:
        assert outcome(compose, sample) == theirs, compose
    return counts


def test_random_chains_give_the_librarys_results():
    draws, native = random.Random(0), set()
    for seed in range(CASES):
        sample = any_sample(draws)
        targets = {"bbox_params": A.BboxParams("albumentations"), "keypoint_params": A.KeypointParams("xy")}
        compose = A.Compose(
            [any_transform(draws) for _ in range(draws.randint(1, 6))],
            **(targets if "bboxes" in sample else {}),
            additional_targets={"other": "image"},
            p=draws.choice([1, 1, 1, 0.7]),
            save_applied_params=draws.random() < 0.2,
            seed=seed,
        )
        native.update(compare(compose, sample).native)
    assert native >= {f"A.{name}" for name in rules.RULES}


def usual(kind=A.Compose, **options):
    return kind([A.RandomResizedCrop((64, 64)), A.HorizontalFlip(1), A.Normalize()], **options)


def sample():
    return {"image": np.random.default_rng(0).integers(0, 256, (90, 80, 3), np.uint8)}


def reasons(counts):
    return " ".join(each.reason for each in counts.fallbacks)


def upside_down(*arguments, **params):
    return next(each for each in arguments if isinstance(each, np.ndarray))[::-1]


@pytest.mark.parametrize(
    "name",
    [
        "albumentations.HorizontalFlip.apply",
        "albumentations.augmentations.geometric.flip.hflip",
        "albumentations.augmentations.geometric.functional.resize",
        "albumentations.core.transforms_interface.ensure_contiguous_output",
        "cv2.flip",
    ],
)
def test_a_patched_library_runs_itself(name):
    assert len(compare(usual(seed=0), sample()).native) == 3
    with mock.patch(name, upside_down):
        counts = compare(usual(seed=0), sample())
    assert not counts.native
    assert "is not the library's own code" in reasons(counts)


def test_a_transform_with_a_method_of_its_own_sees_real_pixels():
    compose, seen = usual(seed=0), []
    compose[1].get_params_dependent_on_data = lambda params, data: seen.append(data["image"].sum()) or {}
    assert "A.HorizontalFlip" not in compare(compose, sample()).native
    assert seen[0] == seen[1] > 0


def test_a_subclass_and_another_release_run_themselves():
    with fetch() as counts:
        assert usual(A.ReplayCompose)(**sample())["replay"]["applied"]
    assert (counts.native, reasons(counts)) == ({}, "it is a subclass, or was changed")
    with mock.patch.object(known_code, "is_known_release", return_value=False):
        assert "only the code of albumentations 2.0.8" in reasons(compare(usual(seed=0), sample()))


def test_a_dict_that_the_scripts_own_transform_keeps_holds_only_real_arrays():
    class Keeps(A.NoOp):
        def __call__(self, **data):
            self.kept = data
            return data

    given, compose = sample(), A.Compose([Keeps(), A.Resize(60, 60), A.Normalize()])
    with fetch() as counts:
        compose(**given)
    assert "A.Resize" in counts.native
    assert compose[0].kept["image"] is given["image"]


def test_the_manual_lists_exactly_the_recorded_transforms():
    text = (Path(__file__).parents[3] / "docs/reference/native.md").read_text()
    rows = re.findall(r"^\| albumentations \|([^|]*)\|", text, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(rules.RULES)
