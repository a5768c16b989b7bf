"""The engine against torchvision and timm, with both drawing from the same generators."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms as v1
from torchvision.models import ResNet50_Weights
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import functional, v2

from stoker._libraries.rules import geometry
from stoker._libraries.translate import UntranslatableError, translate
from support.fetching import run_recipe
from support.images import MEAN, STD, assert_same, encoded, next_draws, picture, pillow_image, seed_everything

versions = st.sampled_from([v1, v2])
sides = st.integers(1, 90)
sizes = st.tuples(sides, sides)
seeds = st.integers(0, 1 << 20)
filters = st.sampled_from(
    [Mode.NEAREST, Mode.NEAREST_EXACT, Mode.BILINEAR, Mode.BICUBIC, Mode.LANCZOS, Mode.BOX, Mode.HAMMING]
)
warp_filters = st.sampled_from([Mode.NEAREST, Mode.BILINEAR, Mode.BICUBIC])
fills = st.sampled_from([0, 77, (255, 128, 3)])
pad_modes = st.sampled_from(["constant", "edge", "reflect", "symmetric"])


@st.composite
def jpegs(draw):
    image = picture(draw(st.integers(1, 150)), draw(st.integers(1, 150)), draw(seeds))
    return encoded(
        image.convert("L") if draw(st.integers(0, 7)) == 7 else image,
        subsampling=draw(st.integers(0, 2)),
        progressive=draw(st.booleans()),
        quality=draw(st.integers(5, 100)),
        restart_marker_blocks=draw(st.sampled_from([0, 0, 3])),
    )


def check(steps, file, seed=0, repeats=1):
    transform = v1.Compose(steps)
    recipe = translate(transform)
    for repeat in range(repeats):
        seed_everything(seed + repeat)
        try:
            theirs = transform(pillow_image(file)), next_draws()
        except (ValueError, RuntimeError):
            seed_everything(seed + repeat)
            untouched = next_draws()
            seed_everything(seed + repeat)
            assert (run_recipe(recipe, file), next_draws()) == (None, untouched)
            continue
        seed_everything(seed + repeat)
        assert_same((run_recipe(recipe, file), next_draws()), theirs)
        assert recipe.size in (None, tuple(theirs[0].shape[1:]))


@given(versions, jpegs(), st.one_of(sides, sizes), filters, sizes)
def test_resize_then_center_crop(t, file, size, mode, crop):
    check([t.Resize(size, mode), t.CenterCrop(crop), v1.ToTensor(), t.Normalize(MEAN, STD)], file)


@given(versions, jpegs(), sides, st.integers(1, 40))
def test_resize_with_a_longest_side(t, file, size, more):
    check([t.Resize(size, max_size=size + more), t.PILToTensor()], file)
    if torch.__version__ >= (2, 4):
        check([v2.Resize(None, max_size=size), t.PILToTensor()], file)


@pytest.mark.parametrize("size", [(3, 400), (400, 3), (2, 201), (2, 200)])
def test_resize_of_slivers(size):
    check([v1.Resize((50, 20)), v1.PILToTensor()], encoded(picture(*size)))


@given(versions, jpegs(), sizes, filters, seeds, st.sampled_from([(0.75, 4 / 3), (3, 4), (0.1, 0.2)]))
def test_random_resized_crop_and_flips(t, file, size, mode, seed, ratio):
    assume(min(pillow_image(file).size) > 5 or ratio[0] == 0.75)  # A crop of no pixels is left to torchvision.
    crop = t.RandomResizedCrop(size, ratio=ratio, interpolation=mode)
    check([crop, t.RandomHorizontalFlip(), t.RandomVerticalFlip(0.3), v1.ToTensor()], file, seed)
    check([t.RandomHorizontalFlip(), t.RandomVerticalFlip(), crop, v1.ToTensor()], file, seed)


@given(
    versions, jpegs(), sizes, st.sampled_from([None, 4, (2, 9), (1, 2, 3, 4)]), st.booleans(), fills, pad_modes, seeds
)
def test_random_crop(t, file, size, padding, if_needed, fill, mode, seed):
    check([t.RandomCrop(size, padding, if_needed, fill, mode), t.PILToTensor()], file, seed)


@given(versions, jpegs(), st.tuples(*[st.integers(-3, 40)] * 4), fills, pad_modes, sizes)
def test_pad(t, file, padding, fill, mode, crop):
    if min(pillow_image(file).size) > 6:
        check([t.Pad(padding, fill, mode), t.PILToTensor()], file)
        check([t.Pad(padding, fill, mode), t.CenterCrop(crop), t.Resize(20), t.PILToTensor()], file)


@given(jpegs(), sizes, st.sampled_from([Mode.NEAREST, Mode.NEAREST_EXACT, Mode.BILINEAR, Mode.BICUBIC]), seeds)
def test_v2_on_uint8_tensors(file, size, mode, seed):
    assume("nearest" in mode.value or geometry._resizes_bytes_as_bytes(mode.value))
    tail = [v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    check([v2.ToImage(), v2.RandomResizedCrop(size, interpolation=mode, antialias=True), *tail], file, seed)
    check([v2.PILToTensor(), v2.Resize(size[0], mode, antialias=True), v2.CenterCrop(size), *tail], file, seed)


def test_v2_is_left_alone_where_it_resizes_in_floating_point(monkeypatch, request):
    geometry._resizes_bytes_as_bytes.cache_clear()
    request.addfinalizer(geometry._resizes_bytes_as_bytes.cache_clear)
    resize = v2.functional.resize
    monkeypatch.setattr(v2.functional, "resize", lambda image, *a, **k: resize(image.float(), *a, **k).round().byte())
    with pytest.raises(UntranslatableError, match="floating point"):
        translate(v1.Compose([v2.PILToTensor(), v2.Resize(20, antialias=True)]))


@given(versions, jpegs(), sizes, st.sampled_from(["constant", "edge", "reflect"]), seeds)
def test_moving_pixels_after_the_conversion(t, file, size, mode, seed):
    crop = t.RandomCrop(size, 4, padding_mode=mode)
    check([v1.ToTensor(), crop, t.CenterCrop(30), t.Normalize(MEAN, STD), t.RandomHorizontalFlip()], file, seed)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int16])
@pytest.mark.parametrize(
    "convert", [v1.ConvertImageDtype, v2.ConvertImageDtype, v2.ToDtype, lambda to: v2.ToDtype(to, True)]
)
def test_every_dtype(dtype, convert):
    normalize = [v2.Normalize(MEAN, STD)] * dtype.is_floating_point
    check([v2.ToImage(), convert(dtype), *normalize, v2.ToPureTensor()], encoded(picture(70, 50), "PNG"))


def test_a_crop_that_may_pad_after_normalize_is_left_alone():
    """torchvision pads with 0, which by then is not what black has become."""
    with pytest.raises(UntranslatableError, match="pad after Normalize"):
        translate(v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.CenterCrop(30)]))


@pytest.mark.parametrize("size", [(1, 9), (9, 1)])
def test_reflecting_a_single_row_or_column(size):
    check([v1.Pad(3, padding_mode="reflect"), v1.PILToTensor()], encoded(picture(*size)))


def test_the_preset_of_pretrained_weights():
    check([ResNet50_Weights.DEFAULT.transforms()], encoded(picture(333, 250)))


@given(versions, jpegs(), seeds, st.sampled_from([(0.4, 0.4, 0.4, 0.1), (0, 2, 0, 0), (1.5, 0, 3, 0.5)]))
def test_colour(t, file, seed, jitter):
    check([t.ColorJitter(*jitter), t.RandomGrayscale(0.3), t.CenterCrop(20), v1.ToTensor()], file, seed)
    check([t.RandomHorizontalFlip(), t.Grayscale(1 + seed % 2 * 2), t.ColorJitter(*jitter), v1.ToTensor()], file, seed)


def test_hue_of_a_sixteenth_of_all_colours():
    colours = np.arange(0, 1 << 24, 17, dtype="<u4")[: 990 * 990].view(np.uint8).reshape(990, 990, 4)[..., :3]
    image = Image.fromarray(colours)
    recipe = translate(v1.Compose([v1.ColorJitter(hue=(0.25, 0.25)), v1.PILToTensor()]))
    assert_same(
        run_recipe(recipe, encoded(image, "PNG", compress_level=0)),
        functional.pil_to_tensor(functional.adjust_hue(image, 0.25)),
    )


@given(
    versions,
    jpegs(),
    warp_filters,
    st.booleans(),
    fills,
    seeds,
    st.sampled_from([180, (90, 90), (180, 180), (-90, -90), 0]),
)
def test_rotation(t, file, mode, expand, fill, seed, degrees):
    centre = (3, 8) if seed % 3 == 1 and not expand else None
    check([t.RandomRotation(degrees, mode, expand, centre, fill), t.PILToTensor()], file, seed)


@given(
    versions,
    jpegs(),
    warp_filters,
    fills,
    seeds,
    st.sampled_from([None, 20, (-5, 5, -30, 10)]),
    st.sampled_from([0, 45]),
)
def test_affine(t, file, mode, fill, seed, shear, degrees):
    affine = t.RandomAffine(degrees, (0.2, 0.3), (0.5, 1.5) if seed % 2 else None, shear, mode, fill)
    check([t.RandomHorizontalFlip(), affine, t.CenterCrop(40), t.PILToTensor()], file, seed)


@given(versions, jpegs(), seeds, st.sampled_from([0, 0.5, (0.1, 0.2, 0.3), "random"]))
def test_erasing(t, file, seed, value):
    check([v1.ToTensor(), t.Normalize(MEAN, STD), t.RandomErasing(0.9, value=value)], file, seed)
    if value in (0, 0.5):
        check([t.Grayscale(), v1.ToTensor(), t.RandomErasing(0.9, value=value)], file, seed)
    if value != "random":
        check([v1.ToTensor(), t.RandomErasing(0.9, value=value), t.Normalize(MEAN, STD)], file, seed)


@given(versions, jpegs(), seeds, st.sampled_from([None, [3, 1, 2]]))
def test_containers(t, file, seed, weights):
    sometimes = t.RandomApply([t.ColorJitter(0.5), t.Resize(30)], 0.6)
    choice = t.RandomChoice([t.CenterCrop(24), t.Compose([t.Pad(2), t.RandomVerticalFlip()]), sometimes], weights)
    check([sometimes, choice, t.PILToTensor()], file, seed, repeats=3)


@given(versions, jpegs(), warp_filters, st.sampled_from([None, 128]), seeds, st.integers(0, 30))
def test_policies(t, file, mode, fill, seed, magnitude):
    policy = list(v1.AutoAugmentPolicy)[seed % 3]
    for augment in (
        t.RandAugment(3, magnitude, 31, mode, fill),
        t.TrivialAugmentWide(31, mode, fill),
        t.AutoAugment(policy, mode, fill),
    ):
        check([augment, t.PILToTensor()], file, seed, repeats=2)


@pytest.mark.parametrize("side", [331, 662, 993])
def test_shifts_that_land_on_a_whole_pixel(side):
    file = encoded(picture(side, 4), "PNG")
    shifting = next(seed for seed in range(99) if torch.manual_seed(seed) and torch.randint(14, (1,)) == 3)
    for magnitude in range(31):
        check([v1.RandAugment(1, magnitude), v1.PILToTensor()], file, shifting)


@pytest.mark.parametrize(
    "options",
    [
        {"is_training": False, "interpolation": "bicubic"},
        {"is_training": True},
        {"is_training": True, "use_prefetcher": True, "interpolation": "random", "vflip": 0.5, "grayscale_prob": 0.2},
        {
            "is_training": True,
            "auto_augment": "rand-m9-mstd0.5-inc1",
            "interpolation": "bicubic",
            "re_prob": 0.5,
            "re_mode": "pixel",
        },
        {
            "is_training": True,
            "auto_augment": "rand-m7-n3-mstd101",
            "interpolation": "random",
            "re_prob": 0.9,
            "re_count": 3,
        },
        {"is_training": True, "auto_augment": "rand-m9-tweights", "re_prob": 0.9, "re_mode": "rand"},
        {"is_training": True, "auto_augment": "original-mstd0.5"},
        {"is_training": True, "auto_augment": "v0r"},
    ],
    ids=str,
)
def test_timm_recipes(options):
    timm_data = pytest.importorskip("timm.data")
    check([timm_data.create_transform(48, **options)], encoded(picture(120, 90)), repeats=60)


class Shifted(v1.Normalize):
    def forward(self, tensor):
        return super().forward(tensor) + 1


def hooked(transform):
    transform.register_forward_hook(lambda module, inputs, output: output.rotate(10))
    return transform


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([v1.ToTensor(), Shifted(MEAN, STD)], "Shifted is not"),
        ([hooked(v1.Resize(8)), v1.ToTensor()], "Resize is not"),
        ([v1.Lambda(lambda image: image), v1.ToTensor()], "Lambda is not"),
        ([v1.ToTensor(), v1.Resize(8)], "floating point"),
        ([v1.ToTensor(), v1.ColorJitter(0.1)], "after the conversion"),
        ([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.Pad(2)], "after the levels were scaled"),
        ([v1.ToTensor(), v1.Normalize(MEAN, (1, 0, 1))], "Normalize"),
        ([v1.ToTensor(), v1.RandomErasing(), v1.RandomHorizontalFlip()], "after RandomErasing"),
        ([v1.RandomApply([v1.Grayscale()]), v1.ToTensor()], "changes the image's type"),
        ([v1.Resize(8)], "does not end in a tensor"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_with_a_reason(steps, reason):
    with pytest.raises(UntranslatableError, match=reason):
        translate(v1.Compose(steps))
