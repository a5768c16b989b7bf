"""torchvision's functions of tensors inside a fetch, against torchvision."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import transforms, tv_tensors
from torchvision.transforms import _functional_tensor, functional, v2

import stoker._engine._core as core
from stoker._fetch.scope import Scope
from support.fetching import fetch, fresh_trust, opened
from support.images import MEAN, STD, assert_same, encoded, next_draws, picture, seed_everything

APIS = {"v1": functional, "v2": v2.functional}
# In older releases, v1 makes its blur's kernel in another way, so that call is left to it.
V1_BLUR_IS_LEFT = "dtype" not in inspect.signature(_functional_tensor._get_gaussian_kernel1d).parameters
sides = st.integers(12, 90)
factors = st.floats(0, 2.5) | st.sampled_from([0.1, 0.7, 1.0, 1.3])
taps = st.sampled_from([1, 3, 5, 9, 23])
sigmas = st.floats(0.1, 4)
CALLS = {
    "adjust_brightness": [factors],
    "adjust_contrast": [factors],
    "adjust_saturation": [factors],
    "adjust_hue": [st.floats(-0.5, 0.5)],
    "gaussian_blur": [st.lists(taps, min_size=2, max_size=2), st.lists(sigmas, min_size=2, max_size=2)],
    "permute_channels": [st.permutations([0, 1, 2])],
}
LAYOUTS = {
    "planes": lambda image: image.contiguous(),
    "interleaved": lambda image: image,
    "a crop of planes": lambda image: torch.nn.functional.pad(image.contiguous(), [1, 2, 3, 0])[:, 3:, 1:-2],
    "rows of planes": lambda image: torch.nn.functional.pad(image.contiguous(), [0, 0, 3, 0])[:, 3:],
    "an interleaved crop": lambda image: image.permute(1, 2, 0).repeat(1, 2, 1).permute(2, 0, 1)[..., : image.shape[2]],
    "torchvision's own type": tv_tensors.Image,
}


def calls_of(api, names=CALLS):
    names = [name for name in names if not (V1_BLUR_IS_LEFT and (api, name) == ("v1", "gaussian_blur"))]
    return st.one_of([st.tuples(st.just(name), *CALLS[name]) for name in names if hasattr(APIS[api], name)])


def noise(width, height, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)).permute(2, 0, 1)


def results_of(api, image, chain):
    results = []
    for name, *arguments in chain:
        image = getattr(APIS[api], name)(image, *arguments)
        results.append((image, image.stride()))
    return results


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("layout", LAYOUTS)
@given(sides, sides, st.integers(0, 99), st.data())
def test_random_chains_on_tensors(api, layout, width, height, seed, data):
    image, chain = (
        LAYOUTS[layout](noise(width, height, seed)),
        data.draw(st.lists(calls_of(api), min_size=1, max_size=3)),
    )
    expected = results_of(api, image, chain)

    def check(target):
        with fetch() as counts:
            ours = results_of(api, image, chain)
        assert_same(ours, expected)
        if (api, layout) != ("v1", "torchvision's own type"):
            assert (sum(counts.native.values()), counts.fallbacks) == (len(chain), {}), target

    core.for_each_simd_target(check)


@pytest.mark.parametrize("layout", LAYOUTS)
@given(sides, sides, st.sampled_from(["BILINEAR", "BICUBIC"]), st.data())
def test_resizing_a_tensor(layout, width, height, way, data):
    image = LAYOUTS[layout](noise(width, height))
    size = data.draw(
        st.tuples(st.just(height) | sides, st.just(width) | sides).map(list) | st.lists(sides, min_size=1, max_size=1)
    )
    chain = [("resize", size, v2.InterpolationMode[way], None, True)]
    expected = results_of("v2", image, chain)

    def check(target):
        with fetch() as counts:
            ours = results_of("v2", image, chain)
        assert_same(ours, expected)
        assert (counts.native, counts.fallbacks) == ({"resize": 1} if ours[0][0].shape != image.shape else {}, {}), (
            target
        )

    core.for_each_simd_target(check)


@pytest.mark.parametrize("normalize", [transforms.Normalize, v2.Normalize])
@pytest.mark.parametrize("keeps_type", ["Tensor", "TVTensor"])
@pytest.mark.parametrize("size", [(9, 7), (601, 599)])
def test_conversions_that_are_called_one_by_one(normalize, keeps_type, size):
    def made():
        with tv_tensors.set_return_type(keeps_type):
            images = [tv_tensors.Image(image) for image in (noise(*size), noise(*size).contiguous())]
            scaled = [v2.ToDtype(torch.float32, scale=True)(image) for image in images]
            return [(each, each.stride()) for each in [*scaled, *map(normalize(MEAN, STD), scaled)]]

    with fetch() as counts:
        ours = made()
    assert_same(ours, made())
    assert keeps_type == "TVTensor" or counts.native == {"ToDtype": 2, "normalize": 2}


@pytest.mark.parametrize("api", APIS)
@given(st.integers(12, 200), st.integers(12, 200), st.data())
def test_random_chains_on_images_stay_pending(api, width, height, data):
    file, chain = encoded(picture(width, height)), data.draw(st.lists(calls_of(api), min_size=1, max_size=5))

    def result():
        image = opened(file).convert("RGB")
        for name, *arguments in chain:
            image = getattr(APIS[api], name)(image, *arguments)
        return type(image), image.info, image.crop((3, 5, width, height - 2)).tobytes()

    expected = result()

    def check(target):
        with fetch() as counts:
            assert result() == expected, target
        assert not counts.fallbacks

    core.for_each_simd_target(check)


@pytest.mark.parametrize("api", APIS)
def test_a_blur_whose_sums_lie_at_a_half(api):
    image = (torch.arange(3 * 64 * 65) % 2 * 255).to(torch.uint8).reshape(3, 64, 65)
    for sigma in (1.5, 2.0, 3.0):
        with fetch() as counts:
            ours = APIS[api].gaussian_blur(image, [23, 23], [sigma, sigma])
        assert_same(ours, APIS[api].gaussian_blur(image, [23, 23], [sigma, sigma]))
        assert counts.native == ({} if V1_BLUR_IS_LEFT and api == "v1" else {"gaussian_blur": 1})


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandomPhotometricDistort(p=1),
        v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        v2.GaussianBlur(9),
        transforms.ColorJitter(0.4, 0.4, 0.4, 0.1),
        pytest.param(transforms.GaussianBlur(9), marks=pytest.mark.skipif(V1_BLUR_IS_LEFT, reason="it is not native")),
    ],
    ids=lambda each: f"{type(each).__module__}.{type(each).__name__}",
)
@pytest.mark.parametrize("as_tensor", [True, False])
def test_the_transforms_make_native_calls(transform, as_tensor):
    def made():
        seed_everything(3)
        return transform(noise(80, 70) if as_tensor else opened(encoded(picture(80, 70)))), next_draws()

    with fetch() as counts:
        ours = made()
    assert_same(ours, made())
    assert counts.native
    assert not counts.fallbacks


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("name", "image", "arguments"),
    [
        ("adjust_brightness", noise(9, 9), [-1.0]),
        ("adjust_brightness", noise(9, 9), [2]),
        ("adjust_hue", noise(9, 9), [0.6]),
        ("adjust_hue", noise(9, 9) / 255, [0.1]),
        ("adjust_contrast", noise(9, 9)[:1], [0.5]),
        ("adjust_contrast", noise(9, 9)[None], [0.5]),
        ("adjust_saturation", noise(9, 9).transpose(1, 2), [0.5]),
        ("gaussian_blur", noise(4, 9), [[9, 9], [1.0, 1.0]]),
    ],
)
def test_odd_calls_are_the_librarys(api, name, image, arguments):
    def outcome():
        try:
            return results_of(api, image, [(name, *arguments)])
        except Exception as error:
            return type(error).__name__, str(error)

    with fetch() as counts:
        ours = outcome()
    assert_same(ours, outcome())
    assert [each.call for each in counts.fallbacks] == [name]


@pytest.mark.parametrize("setting", [lambda: torch.autocast("cpu"), lambda: torch.backends.mkldnn.flags(enabled=False)])
@pytest.mark.filterwarnings("ignore")
def test_a_blur_follows_torchs_settings(setting):
    image = noise(300, 300)
    with fetch():
        v2.functional.gaussian_blur(image, 9)
    with setting():
        with fetch():
            ours = v2.functional.gaussian_blur(image, 9)
        assert_same(ours, v2.functional.gaussian_blur(image, 9))


def test_a_kernel_with_other_roundings_fails_its_trial(monkeypatch):
    blend = core.tensor_blend_op
    monkeypatch.setattr(core, "tensor_blend_op", lambda factor, level, api: blend(factor, level, core.TensorApi.V1))
    with fresh_trust(), Scope() as scope:
        v2.functional.adjust_saturation(noise(9, 9), 0.7)
    assert [each.reason for each in scope.counts.fallbacks] == [
        "the installed library gave other values on a test image"
    ]
