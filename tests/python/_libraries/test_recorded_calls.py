"""Pillow's calls inside a fetch, against Pillow."""

import gc
import operator
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision import transforms, tv_tensors
from torchvision.transforms import functional, v2

import stoker._engine._core as core
from stoker._fetch import patches, trust
from stoker._fetch.scope import Scope
from stoker._libraries.pillow import calls, hooks
from stoker._libraries.pillow.hooks import CALLS
from support.fetching import fetch, fresh_trust, opened
from support.images import MEAN, STD, assert_same, encoded, next_draws, picture, seed_everything

JPEG = encoded(picture(120, 90))

sides = st.integers(1, 100)
shares = st.floats(0, 1)
factors = st.floats(0, 2.5)
radii = st.floats(0, 6)
colours = st.sampled_from([0, "teal", 200])


def _box(image, *four):
    (left, right), (top, bottom) = sorted(four[:2]), sorted(four[2:])
    width, height = image.size
    return left * (width - 1), top * (height - 1), right * (width - 1) + 1, bottom * (height - 1) + 1


def _pasted(image, size, left, top, colour):
    canvas = Image.new(image.mode, size, colour)
    canvas.paste(image, (left, top))
    return canvas


def _enhance(kind):
    return lambda image, factor: kind(image).enhance(factor)


filters = st.sampled_from(list(Image.Resampling))
warps = st.sampled_from([Image.NEAREST, Image.BILINEAR, Image.BICUBIC])
shifts = st.integers(-30, 30)
# Each call, with its arguments. A new operation takes one row here.
MOVES = {
    "resize": (Image.Image.resize, st.tuples(sides, sides), filters),
    "box": (
        lambda image, size, way, *box: image.resize(size, way, _box(image, *box)),
        st.tuples(sides, sides),
        filters,
        *[shares] * 4,
    ),
    "crop": (
        lambda image, x, y, width, height: image.crop((x, y, x + width, y + height)),
        shifts,
        shifts,
        sides,
        sides,
    ),
    "transpose": (Image.Image.transpose, st.sampled_from(list(Image.Transpose))),
    "copy": (Image.Image.copy,),
}
CHANGES = {
    "reducing gap": (
        lambda image, size, way: image.resize(size, way, reducing_gap=1.0),
        st.tuples(st.integers(1, 20), sides),
        filters,
    ),
    "reduce": (Image.Image.reduce, st.tuples(st.integers(1, 9), st.integers(1, 9))),
    "convert": (Image.Image.convert, st.sampled_from(["L", "RGB"])),
    "paste": (_pasted, st.tuples(sides, sides), shifts, shifts, colours),
    "expand": (ImageOps.expand, st.integers(0, 9), colours),
    "rotate": (
        lambda image, angle, way, expand, fill: image.rotate(angle, way, expand, fillcolor=fill),
        st.floats(-400, 400),
        warps,
        st.booleans(),
        colours,
    ),
    "affine": (
        lambda image, size, way, *matrix: image.transform(size, Image.AFFINE, matrix, way),
        st.tuples(sides, sides),
        warps,
        *[st.sampled_from([0, 1]) | st.floats(-2, 2), st.just(0) | st.floats(-2, 2), shifts] * 2,
    ),
    "perspective": (
        lambda image, size, way, *matrix: image.transform(size, Image.PERSPECTIVE, matrix, way, fillcolor="teal"),
        st.tuples(sides, sides),
        warps,
        *[st.floats(-2, 2), st.floats(-2, 2), shifts] * 2,
        *[st.floats(-0.004, 0.02)] * 2,
    ),
    "gaussian": (lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)), radii),
    "box blur": (lambda image, radius: image.filter(ImageFilter.BoxBlur(radius)), radii),
    "blur": (operator.methodcaller("filter", ImageFilter.BLUR),),
    "smooth": (operator.methodcaller("filter", ImageFilter.SMOOTH),),
    "point": (lambda image, gain: image.point(lambda level: gain * level - 40), factors),
    "solarize": (ImageOps.solarize, st.integers(0, 256)),
    "posterize": (ImageOps.posterize, st.integers(1, 8)),
    "autocontrast": (ImageOps.autocontrast, st.integers(0, 20)),
    "equalize": (ImageOps.equalize,),
    "fit": (ImageOps.fit, st.tuples(sides, sides)),
    "band": (lambda image: image.split()[-1],),
    "merge": (lambda image: Image.merge(image.mode, image.split()[::-1]),),
    "hue": (functional.adjust_hue, st.floats(-0.5, 0.5)),
    **{
        name: (_enhance(getattr(ImageEnhance, name)), factors)
        for name in ("Brightness", "Contrast", "Color", "Sharpness")
    },
}
PER_PIXEL = ["convert", "point", "band", "merge", "hue", "Brightness", "Color"]


def chains_of(table):
    steps = [st.tuples(st.just(name), *arguments) for name, (_, *arguments) in table.items()]
    return st.lists(st.one_of(steps), min_size=1, max_size=6)


def result_of(file, chain):
    image = opened(file)
    for name, *arguments in chain:
        image = {**MOVES, **CHANGES}[name][0](image, *arguments)
    return type(image), image.mode, image.size, image.info, np.asarray(image).tobytes(), image.getpalette()


def check_on_every_vector_width(file, chain):
    expected = result_of(file, chain)

    def check(target):
        with fetch() as counts:
            assert result_of(file, chain) == expected, target
        assert not [each for each in counts.fallbacks if "other values" in each.reason]

    core.for_each_simd_target(check)


@given(
    sides,
    sides,
    st.sampled_from(["L", "RGB", "RGB"]),
    st.sampled_from(["JPEG", "PNG"]),
    chains_of({**MOVES, **CHANGES}),
)
def test_random_chains(width, height, mode, kind, chain):
    check_on_every_vector_width(encoded(picture(width, height).convert(mode), kind), chain)


@given(sides, sides, st.sampled_from(["P", "L", "1", "I;16", "RGBA"]), chains_of(MOVES))
def test_random_chains_on_masks(width, height, mode, chain):
    mask = picture(width, height).convert("L" if mode == "I;16" else "RGB").convert(mode)
    check_on_every_vector_width(encoded(mask, "PNG"), chain)


@pytest.mark.parametrize("mode", ["P", "L", "1", "I"])
@given(chain=chains_of(MOVES))
def test_a_masks_numbers_are_moved_natively(mode, chain):
    numbers = np.random.default_rng(0).integers(-(1 << 31), 1 << 31, 80 * 70)
    mask = Image.new(mode, (80, 70))
    mask.putdata((numbers if mode == "I" else numbers % 3).tolist())

    def result():
        image = mask.resize((91, 60), Image.NEAREST)
        for name, *arguments in chain:
            image = MOVES[name][0](image, *arguments)
        return image.mode, image.histogram() if mode != "I" else None, image.tobytes(), list(image.im)

    expected = result()

    def check(target):
        with fetch() as counts:
            assert result() == expected, target
        assert counts.native["Image.resize"] >= 1

    core.for_each_simd_target(check)


@given(
    st.integers(100, 300), st.integers(170, 300), chains_of({name: CHANGES[name] for name in PER_PIXEL}), st.booleans()
)
def test_per_pixel_chains_on_images_of_several_bands(width, height, chain, then_resize):
    last = [("resize", (50, 60), Image.BILINEAR)] * then_resize
    check_on_every_vector_width(encoded(picture(width, height)), [*chain, *last])


@pytest.mark.parametrize("name", [*MOVES, *CHANGES])
@given(data=st.data())
def test_each_call_runs_natively(name, data):
    _, *arguments = {**MOVES, **CHANGES}[name]
    chain = [("resize", (61, 47), Image.BILINEAR), (name, *map(data.draw, arguments))]
    with fetch() as counts:
        ours = result_of(JPEG, chain)
    assert ours == result_of(JPEG, chain)
    assert counts.native["Image.load"] == 1
    assert not counts.fallbacks


@pytest.mark.parametrize("call", [call for call in CALLS.values() if call.cases], ids=lambda call: call.kind)
def test_each_declared_call_is_recorded(call):
    """One that is never recorded gives the right pixels too."""
    with fetch() as counts:
        for case in call.cases:
            case(opened(JPEG).resize((40, 24))).tobytes()
    assert counts.native[call.kind] > (len(call.cases) if call.kind == "Image.resize" else 0)


CROP_AND_CONVERT = v2.Compose(
    [v2.RandomResizedCrop(20), v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize([0.4], [0.3])]
)


def with_boxes_and_a_mask(image):
    boxes = tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=image.size[::-1])
    mask = tv_tensors.Mask(torch.eye(image.height, image.width, dtype=torch.uint8))
    return CROP_AND_CONVERT(image, {"boxes": boxes, "labels": torch.tensor([3])}, mask)


TENSOR_RUNS = {
    "to_tensor": lambda image: functional.normalize(functional.to_tensor(image), MEAN[: len(image.mode)], STD[:1]),
    "bytes first": lambda image: functional.normalize(
        functional.convert_image_dtype(functional.pil_to_tensor(image)), [0.4], [0.3]
    ),
    "from an array": lambda image: transforms.ToTensor()(np.array(image.convert("RGB"))),
    "v1": transforms.Compose([transforms.RandomResizedCrop(20), transforms.ToTensor(), transforms.RandomErasing(1)]),
    "v2": v2.Compose(
        [
            v2.ToImage(),
            v2.RandomCrop(9, 9),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, True),
            v2.Normalize([0.4], [0.3]),
        ]
    ),
    "ends in an image": transforms.Compose(
        [transforms.ColorJitter(0.4, 0.4, 0.4, 0.1), transforms.RandomGrayscale(0.5)]
    ),
    "with boxes and a mask": with_boxes_and_a_mask,
}


@pytest.mark.parametrize("name", TENSOR_RUNS)
@given(sides, sides, st.sampled_from(["L", "RGB"]), st.integers(0, 99))
def test_torchvisions_calls_give_the_same_tensors_strides_and_draws(name, width, height, mode, seed):
    file = encoded(picture(width, height).convert(mode))

    def made():
        seed_everything(seed)
        result = TENSOR_RUNS[name](opened(file))
        first = result[0] if isinstance(result, tuple) else result
        return result, first.stride() if isinstance(first, torch.Tensor) else first.info, next_draws()

    with fetch() as counts:
        ours = made()
    assert_same(ours, made())
    assert not counts.fallbacks


def test_a_blend_with_a_blur_is_not_taken_for_sharpness():
    def blended():
        image = opened(JPEG).convert("RGB")
        return Image.blend(image.filter(ImageFilter.BLUR), image, 0.3).tobytes()

    with fetch():
        ours = blended()
    assert ours == blended()


def test_views_share_a_decode():
    with fetch() as counts:
        image = opened(JPEG).convert("RGB")
        views = [image.crop((left, 0, 60, 60)).tobytes() for left in range(10)]
    assert counts.native["Image.load"] == 2  # The first view's region, and then all of it.
    assert views == [opened(JPEG).crop((left, 0, 60, 60)).tobytes() for left in range(10)]


def test_a_thumbnail_that_is_kept_lets_go_of_its_file():
    with fetch():
        image = opened(JPEG).convert("RGB")
        source, thumbnail = weakref.ref(vars(image)[hooks._SLOT].node.call), image.resize((8, 8))
        del image
    gc.collect()
    assert source() is None
    assert thumbnail.tobytes() == opened(JPEG).resize((8, 8)).tobytes()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_file_that_pillow_refuses_raises_at_once(progressive):
    def outcome(file):
        try:
            image = opened(file)
            image = image.convert("RGB") if image.size == (24, 24) else None
        except Exception as error:
            return type(error), str(error).partition(" <")[0]
        return image and image.tobytes()

    whole = encoded(picture(24, 24), progressive=progressive)
    for place in range(2, len(whole)):
        damaged = whole[:place] + bytes([whole[place] ^ 0x91]) + whole[place + 1 :]
        with fetch():
            ours = outcome(damaged)
        assert ours == outcome(damaged)


@pytest.mark.parametrize(("side", "when"), [(0, "a test image"), (100, "a real image")])
def test_a_call_that_differs_is_off_for_good(monkeypatch, side, when):
    right = core.crop_op
    monkeypatch.setattr(calls.core, "crop_op", lambda rect: right(core.Rect(0, 0, *size) if size[0] > side else rect))
    window = calls._window

    def noting(image, left, top, wanted, colour):
        size[:] = wanted
        return window(image, left, top, wanted, colour)

    size = [0, 0]
    monkeypatch.setattr(calls, "_window", noting)
    with fresh_trust(), Scope() as scope:
        crops = [opened(JPEG).crop((5, 5, 115, 80)).tobytes() for _ in range(4)]
        assert when in trust.objection("Image.crop")
        assert trust.objection("Image.load") is None
    assert crops == [opened(JPEG).crop((5, 5, 115, 80)).tobytes()] * 4
    assert sum(count for each, count in scope.counts.fallbacks.items() if each.call == "Image.crop") >= 3


def test_a_fallback_names_the_call_the_reason_and_the_line():
    with fetch() as counts:
        opened(JPEG).convert("HSV")
    ((call, reason, place),) = counts.fallbacks
    assert (call, reason, place.partition(":")[0]) == (
        "Image.convert",
        "mode HSV is not native",
        "test_recorded_calls.py",
    )


def test_every_patch_can_be_undone():
    owners = [Image, Image.Image, Image.core, functional, transforms.Compose]
    patches.undo_all()
    before = [dict(vars(owner)) for owner in owners]
    with fetch():
        assert [dict(vars(owner)) for owner in owners] != before
        pending = opened(JPEG).convert("RGB")
    patches.undo_all()
    assert all(
        value is old[name] for owner, old in zip(owners, before) for name, value in vars(owner).items() if name in old
    )
    assert type(pending.im) is type(Image.new("L", (1, 1)).im)
    assert pending.tobytes() == opened(JPEG).tobytes()
