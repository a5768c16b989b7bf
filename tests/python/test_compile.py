"""`stoker.compile`, and what `--fix` does for hand-written datasets."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils import data
from torchvision import transforms as t
from torchvision import tv_tensors
from torchvision.transforms import v2

import stoker
from stoker import fix
from stoker._deferred import DeferredImage
from stoker._speedups import Speedups
from support.images import MEAN, STD, assert_same, encoded, next_draws, picture, pillow_image, seed_everything

JPEG = encoded(picture(120, 90))


def recipe():
    return t.Compose([t.RandomResizedCrop(24), t.RandomHorizontalFlip(), t.ToTensor(), t.Normalize(MEAN, STD)])


def seeded(function, *arguments):
    seed_everything(3)
    return function(*arguments), next_draws()


@pytest.fixture
def no_pillow_decoding(monkeypatch):
    """Fails the test if Pillow decodes a JPEG."""

    def refuse(*arguments):
        raise AssertionError("Pillow decoded the file")

    stoker.compile(recipe())(JPEG)  # The first use compares the two decoders.
    return lambda: monkeypatch.setattr(Image.core, "jpeg_decoder", refuse)


def test_takes_paths_bytes_images_and_arrays(tmp_path, no_pillow_decoding):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    image, compiled = pillow_image(JPEG), stoker.compile(recipe())
    expected = seeded(recipe(), image)
    no_pillow_decoding()
    with Image.open(tmp_path / "a.jpg") as opened:
        for source in (tmp_path / "a.jpg", str(tmp_path / "a.jpg"), JPEG, image, opened, np.asarray(image)):
            assert_same(seeded(compiled, source), expected)


PIPELINES = {
    "unknown steps between": [
        t.RandomCrop(80),
        ImageOps.mirror,
        t.Resize(30),
        t.RandomRotation(9),
        t.GaussianBlur(3),
        t.ToTensor(),
    ],
    "unknown step first": [lambda image: image.rotate(torch.rand(1).item()), t.RandomResizedCrop(9), t.PILToTensor()],
    "ends in an image": [t.RandomResizedCrop(30), t.Grayscale()],
    "float resize": [t.ToTensor(), t.Resize(20), t.RandomHorizontalFlip()],
    "v2": [v2.ToImage(), v2.RandomResizedCrop(20), v2.ColorJitter(0.3), v2.CenterCrop(9), v2.ToDtype(torch.half, True)],
    "through an array": [t.Resize(40), np.array, t.ToPILImage(), t.RandomCrop(30), t.ToTensor()],
    "five crops": [t.Resize(40), t.FiveCrop(20)],
}


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "P"])
@pytest.mark.parametrize("name", PIPELINES)
def test_matches_the_original_draw_for_draw(name, mode):
    original, image = t.Compose(PIPELINES[name]), pillow_image(JPEG).convert(mode)
    try:
        expected = seeded(original, image)
    except (ValueError, TypeError) as error:
        with pytest.raises(type(error)):
            stoker.compile(original)(image)
    else:
        assert_same(seeded(stoker.compile(original), image), expected)


def test_tensors_and_several_inputs():
    original = v2.Compose([v2.RandomResizedCrop(20), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)])
    tensor = v2.functional.pil_to_tensor(pillow_image(JPEG))
    mask = tv_tensors.Mask(tensor[:1] // 100)
    for inputs in ([tensor], [tensor.float()], [tv_tensors.Image(tensor)], [mask], [tensor, mask], [{"image": tensor}]):
        assert_same(seeded(stoker.compile(original), *inputs), seeded(original, *inputs))


def test_is_picklable_and_follows_changes():
    original = recipe()
    compiled = stoker.compile(original)
    assert_same(seeded(pickle.loads(pickle.dumps(compiled)), JPEG), seeded(compiled, JPEG))
    original.transforms[0].size = (8, 8)
    assert compiled(JPEG).shape == (3, 8, 8)
    original.transforms.pop()
    assert compiled(JPEG).min() >= 0


def test_errors_are_the_originals():
    with pytest.raises(ValueError, match="Required crop size"):
        stoker.compile(t.Compose([t.RandomCrop(500), t.ToTensor()]))(JPEG)
    with pytest.raises(OSError, match="truncated"):
        stoker.compile(recipe())(JPEG[:-200])


class Photos(data.Dataset):
    """The commonest dataset, with the habits that it tends to pick up."""

    def __init__(self, folder, wrap=lambda transform: transform):
        self.paths = sorted(folder.glob("*/*.jpg"))
        self.views = {"strong": wrap(recipe())}
        self.crop = wrap(
            t.Compose([t.RandomResizedCrop(16, interpolation=0), t.RandomHorizontalFlip(), t.PILToTensor()])
        )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        try:
            image = Image.open(self.paths[index]).convert("RGB")
        except OSError:
            image = Image.new("RGB", (30, 30))
        width, seed = image.size[0], int(torch.randint(1 << 30, ()))
        two_views = [self.views["strong"](image), self.views["strong"](image)]
        torch.manual_seed(seed)
        cropped = self.crop(image)
        torch.manual_seed(seed)
        mask = self.crop(image.getchannel("G"))
        assert torch.equal(cropped[1], mask[0])
        return two_views, cropped, mask, width


def two_epochs(loader):
    return seeded(lambda: [list(loader), list(loader)])


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "multiprocessing_context": "fork"}], ids=str
)
def test_hand_written_datasets_give_the_same_batches(folder, tmp_path, options):
    (tmp_path / "cut.jpg").write_bytes(JPEG[:-200])

    def loader(kind, *wrap):
        dataset = Photos(folder, *wrap)
        dataset.paths.append(tmp_path / "cut.jpg")
        return kind(dataset, batch_size=5, shuffle=True, **options)

    expected = two_epochs(loader(data.DataLoader))
    assert_same(two_epochs(loader(data.DataLoader, stoker.compile)), expected)
    assert_same(two_epochs(loader(stoker.DataLoader, stoker.compile)), expected)
    fixed = loader(data.DataLoader)
    assert fix.apply(fixed)["mode"] == "compiled"
    assert_same(two_epochs(fixed), expected)
    assert fixed.num_workers == options.get("num_workers", 0)
    assert type(fixed.dataset.crop) is t.Compose


def test_an_unedited_dataset_decodes_only_its_crop_and_only_inside_the_loader(no_pillow_decoding):
    transform = recipe()
    with Speedups(compile_transforms=True):
        transform(pillow_image(JPEG))
        no_pillow_decoding()
        image = pillow_image(JPEG)
        assert (image.size, image.mode, transform(image).shape) == ((120, 90), "RGB", (3, 24, 24))
    with pytest.raises(AssertionError, match="Pillow decoded"):
        pillow_image(JPEG)


USES = {
    "array": lambda image: np.array(image).tolist(),
    "pickle": lambda image: pickle.loads(pickle.dumps(image)),
    "deepcopy": copy.deepcopy,
    "copy": lambda image: image.copy().crop((0, 0, 9, 9)),
    "grey": lambda image: image.convert("L"),
    "pasted": lambda image: (canvas := Image.new("RGB", (50, 50)), canvas.paste(image))[0],
    "painted": lambda image: (image.putpixel((1, 1), (1, 2, 3)), t.ToTensor()(image))[1],
    "thumbnail": lambda image: (image.thumbnail((20, 20)), image)[1],
    "upright": ImageOps.exif_transpose,
    "saved": lambda image: encoded(image, "PNG"),
    "equal": lambda image: (pillow_image(JPEG) == image, image == pillow_image(JPEG)),
    "core": lambda image: image.im.size,
}


@pytest.mark.parametrize("use", USES)
def test_a_deferred_image_behaves_as_a_decoded_one(use):
    with Speedups(compile_transforms=False), Image.open(io.BytesIO(JPEG)) as opened:
        deferred = opened.convert("RGB")
    assert type(deferred) is DeferredImage
    assert_same(USES[use](deferred), USES[use](pillow_image(JPEG)))


def test_the_opened_image_stays_usable_after_its_file_is_closed(tmp_path):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    with Speedups(compile_transforms=False):
        with open(tmp_path / "a.jpg", "rb") as file:
            first = Image.open(file)
            first.convert("RGB")
        with Image.open(tmp_path / "a.jpg") as second:
            second.convert("RGB")
    assert first.tobytes() == second.tobytes() == pillow_image(JPEG).tobytes()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_file_that_pillow_refuses_is_never_deferred(progressive):
    whole = encoded(picture(24, 24), progressive=progressive)
    for place in range(2, len(whole)):
        damaged = whole[:place] + bytes([whole[place] ^ 0x91]) + whole[place + 1 :]
        try:
            with Speedups(compile_transforms=False):
                image = Image.open(io.BytesIO(damaged))
                image = image.convert("RGB") if image.size == (24, 24) else image.close()
        except Exception:
            continue
        assert image is None or len(image.tobytes()) == 24 * 24 * 3


def test_a_fill_that_is_chosen_by_the_type_of_image():
    pad = v2.Compose([v2.Pad(3, fill={Image.Image: 255, "others": 0}), v2.PILToTensor()])
    with Speedups.for_dataset([pad], compile_transforms=True):
        assert pad(pillow_image(JPEG))[0, 0, 0] == stoker.compile(pad)(JPEG)[0, 0, 0] == 255


def test_follows_changes_inside_timms_policies():
    original = pytest.importorskip("timm.data").create_transform(24, is_training=True, auto_augment="rand-m1-n6")
    compiled = stoker.compile(original)
    compiled(JPEG)
    for op in original.transforms[2].ops:
        op.magnitude = 10
    assert_same(seeded(compiled, JPEG), seeded(original, pillow_image(JPEG)))
