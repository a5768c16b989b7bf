"""Damaged files, errors and warnings."""

import io
import os
import random
import shutil
import warnings
from pathlib import Path

import torch
from harness import Files, HandWritten, attempt, describe, habit, loader, past_errors, paths, photos, recipe, rgb
from PIL import Image, ImageFile
from timm.data import ImageDataset
from torch.utils import data
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

from support.images import encoded, picture


def spoiled(spoil, folder="photos", every=5):
    """A copy of the folder, in which some files have gone through `spoil`."""
    shutil.copytree(folder, "mine")
    for path in map(Path, paths("mine")[every - 1 :: every]):
        path.write_bytes(spoil(path.read_bytes()))
    return "mine"


def every_way_to_read(folder):
    yield from past_errors(loader(ImageFolder(folder, recipe()), batch_size=3))
    yield from past_errors(loader(HandWritten(folder=folder), batch_size=3))
    yield from past_errors(loader(ImageFolder(folder, recipe()), 1, batch_size=3))


def cut_short(file):
    return file[: len(file) * 2 // 3]


def scrambled(file, least=0):
    file = bytearray(file)
    for _ in range(random.randint(1, 3)):
        file[random.randrange(least, len(file))] = random.choice([0, 255, random.randrange(256)])
    return bytes(file)


def damaged_png(file):
    png = encoded(rgb(io.BytesIO(file)), "PNG")
    return png[:500] + bytes(range(200)) + png[700:]


@habit
def truncated_files():
    yield from every_way_to_read(spoiled(cut_short))


@habit
def truncated_files_are_allowed():
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    yield from every_way_to_read(spoiled(cut_short))


@habit
def files_that_are_no_images():
    yield from every_way_to_read(spoiled(lambda file: random.choice([b"", b"<html>404</html>", file[:20]])))


@habit
def damaged_pngs():
    yield from every_way_to_read(spoiled(damaged_png))


@habit
def damaged_webps():
    yield from every_way_to_read(spoiled(lambda file: encoded(rgb(io.BytesIO(file)), "WEBP")[:60].ljust(9000, b"\xff")))


@habit
def scrambled_files():
    yield from every_way_to_read(spoiled(scrambled, "mixed", every=2))


@habit
def timm_skips_what_it_cannot_read():
    yield from past_errors(loader(ImageDataset(spoiled(damaged_png), transform=recipe())))


@habit
def damage_is_caught_in_the_datasets_own_try():
    def sample(file):
        try:
            image = rgb(io.BytesIO(file))
        except Exception as error:
            return error
        return image.resize((9, 9))

    kinds = {}, {"progressive": True}, {"restart_marker_blocks": 2}, {"optimize": True}
    files = [scrambled(file) for kind in kinds for file in [encoded(picture(40, 30), **kind)] * 100]
    yield from loader(files, batch_size=50, collate_fn=lambda batch: describe(list(map(sample, batch))))


@habit
def files_go_missing():
    dataset = ImageFolder(shutil.copytree("photos", "mine"), recipe())
    os.remove(dataset.samples[6][0])
    os.remove(dataset.samples[13][0])
    os.mkdir(dataset.samples[13][0])
    yield from past_errors(loader(dataset))


@habit
def bad_samples_are_dropped_by_collate_fn():
    transform = recipe()
    dataset = Files(lambda path: attempt(lambda: transform(rgb(path))), spoiled(cut_short))
    yield from loader(dataset, 2, collate_fn=lambda batch: data.default_collate(list(filter(torch.is_tensor, batch))))


@habit
def an_image_is_smaller_than_its_crop():
    for dataset in (photos, HandWritten):
        yield from past_errors(loader(dataset(T.Compose([T.RandomVerticalFlip(), T.RandomCrop(55), T.ToTensor()]))))


@habit
def sizes_differ_within_a_batch():
    for workers in (0, 1):
        yield from past_errors(loader(photos(T.Compose([T.Resize(20), T.ToTensor()])), workers))


@habit
def a_grey_image_meets_three_means():
    transform = recipe()
    yield from past_errors(loader(Files(lambda path: transform(Image.open(path)), "mixed"), batch_size=1))


@habit(native=None)
def mistaken_recipes():
    zero, late = T.Normalize(0, 0), T.Normalize(0.5, 0.5)
    for steps in ([T.ToTensor(), zero], [late, T.ToTensor()], [T.ToTensor()] * 2, [T.PILToTensor(), late], [None], []):
        yield from past_errors(loader(photos(T.Compose([T.CenterCrop(9), *steps]))))


@habit
def an_index_is_out_of_range():
    yield from past_errors(loader(photos(), sampler=[*range(14), 99, "a", 1.0, *range(5)], batch_size=2))
    yield from past_errors(loader(data.TensorDataset(torch.arange(4)), sampler=[0, 9, -9, 1, True, None], batch_size=2))


@habit
def target_transform_raises():
    yield from past_errors(loader(photos(target_transform={0: 0, 2: 1}.__getitem__)))


@habit
def an_interrupt_is_caught():
    def interrupt(label):
        if label == 2:
            raise KeyboardInterrupt
        return label

    try:
        yield from loader(photos(target_transform=interrupt))
    except KeyboardInterrupt as error:
        yield error
    yield from loader(photos())


@habit
def images_are_over_the_pixel_limit():
    yield from loader(photos())
    Image.MAX_IMAGE_PIXELS = 5000
    yield from every_way_to_read("photos")


@habit
def warnings_are_errors():
    def with_bad_exif(file):
        return encoded(rgb(io.BytesIO(file)), exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0abc")

    folder = spoiled(with_bad_exif)
    for action in ("always", "error"):
        warnings.simplefilter(action, UserWarning)
        yield from every_way_to_read(folder)


@habit
def palettes_with_transparency_warn():
    warnings.simplefilter("always", UserWarning)
    folder = spoiled(lambda file: encoded(rgb(io.BytesIO(file)).quantize(4), "PNG", transparency=b"\0\x80\xff\xff"))
    yield from every_way_to_read(folder)


@habit
def a_transform_warns_each_time():
    warnings.simplefilter("always", UserWarning)
    yield from loader(photos(T.Compose([T.Resize((9, 9), antialias=False), T.ToTensor()])))


@habit
def a_warning_is_shown_once():
    def warn(image):
        warnings.warn("only once", stacklevel=1)
        return image

    yield from loader(photos(recipe(24, warn, T.ColorJitter(0.1, 0.1, 0.1, 0.1))))


@habit(leaves_early=True)
def too_many_workers():
    yield from loader(photos())
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    yield from loader(photos(), 2)
