"""`stoker.compile`."""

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

    compiled = stoker.compile(recipe())
    for _ in range(6):  # The first uses are compared with Pillow's.
        compiled(JPEG)
    return lambda: monkeypatch.setattr(Image.core, "jpeg_decoder", refuse)


def test_takes_paths_bytes_images_and_arrays(tmp_path, no_pillow_decoding):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    image, compiled = pillow_image(JPEG), stoker.compile(recipe())
    expected = seeded(recipe(), image)
    for _ in range(3):  # Only steps that are seen again are translated.
        compiled(JPEG)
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
    compiled.transforms = [t.CenterCrop(5), t.ToTensor()]
    assert (compiled(JPEG).shape, len(original.transforms)) == ((3, 5, 5), 2)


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


def test_a_fill_that_is_chosen_by_the_type_of_image():
    pad = v2.Compose([v2.Pad(3, fill={Image.Image: 255, "others": 0}), v2.PILToTensor()])
    assert pad(pillow_image(JPEG))[0, 0, 0] == stoker.compile(pad)(JPEG)[0, 0, 0] == 255


def test_follows_changes_inside_timms_policies():
    original = pytest.importorskip("timm.data").create_transform(24, is_training=True, auto_augment="rand-m1-n6")
    compiled = stoker.compile(original)
    compiled(JPEG)
    for op in original.transforms[2].ops:
        op.magnitude = 10
    assert_same(seeded(compiled, JPEG), seeded(original, pillow_image(JPEG)))
