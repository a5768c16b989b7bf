"""What a script could do that shows a cache of decoded images. These run with one, for several epochs."""

import io
import os
import random
import shutil
import tarfile
import time

import numpy as np
from harness import Files, attempt, describe, habit, loader, past_errors, paths, photos, recipe, rgb
from PIL import Image, ImageFile
from torchvision.datasets import ImageFolder

from support.images import encoded, picture

CACHED = "cached image"


def epochs(make_sample, folder="mixed", workers=0, count=3):
    for _ in range(count):
        yield from loader(Files(make_sample, folder), workers, collate_fn=describe)


def own_copy(folder):
    shutil.copytree(folder, "own")
    time.sleep(0.03)  # What has only just changed is not kept.
    return paths("own")


@habit(native=CACHED)
def writes_into_its_images():
    def make_sample(path):
        image = Image.open(path)
        access = image.load()
        before = describe(image), image.getpalette(), image.readonly
        access[0, 0] = access[9, 9]
        image.paste(image.crop((0, 0, 20, 20)), (10, 10))
        image.info["seen"] = True
        return before, image

    yield from epochs(make_sample, workers=1)


@habit(native=CACHED)
def looks_at_its_stream_afterwards():
    def make_sample(path):
        with open(path, "rb") as file:
            image = Image.open(file)
            image.load()
            return image, file.closed, image.fp is None, image.tile, getattr(image, "text", None), image.getexif()._data

    yield from epochs(make_sample)


@habit(native=CACHED)
def swaps_its_files_and_sets_their_times_back():
    files = own_copy("photos")
    for _ in range(3):
        yield from loader(ImageFolder("own", recipe()), 1)
        contents = [open(path, "rb").read().ljust(8192, b"\0") for path in files]  # noqa: SIM115
        for path, content in zip(files, contents[1:] + contents[:1]):
            with open(path, "r+b") as file:
                file.write(content)
            os.utime(path, (0, 0))


@habit(native=CACHED)
def its_files_vanish_or_are_cut():
    files = own_copy("mixed")
    for damage in (lambda _: None, lambda path: os.truncate(path, os.path.getsize(path) // 2), os.unlink):
        datasets = ImageFolder("own", recipe()), Files(lambda path: recipe()(rgb(path)), "own")
        for path in files[::3]:
            damage(path)
        for dataset in datasets:
            yield from past_errors(loader(dataset, batch_size=1))


@habit(native=CACHED)
def forgives_cut_files_for_one_epoch():
    for path in own_copy("mixed")[::2]:
        os.truncate(path, os.path.getsize(path) * 2 // 3)
    time.sleep(0.03)
    for forgives in (True, True, False):
        ImageFile.LOAD_TRUNCATED_IMAGES = forgives
        yield from epochs(lambda path: attempt(rgb, path), "own", count=1)


@habit(native=CACHED)
def lowers_the_limit_on_pixels():
    for limit in (None, None, 3000, 1000):
        Image.MAX_IMAGE_PIXELS = limit
        yield from past_errors(loader(photos()))


@habit(native=CACHED)
def asks_for_drafts_of_many_sizes():
    def make_sample(path):
        image = Image.open(path)
        image.draft(random.choice(["RGB", "L", "YCbCr"]), random.choice([(20, 20), (100, 80), (500, 500)]))
        return image.copy()

    time.sleep(0.03)
    yield from epochs(make_sample, "large")


@habit(native=CACHED)
def replaces_the_decoder_after_an_epoch():
    class Black(ImageFile.PyDecoder):
        def decode(self, buffer):
            return -1, 0

    yield from epochs(rgb, count=2)
    for name in ("jpeg", "zip"):
        Image.register_decoder(name, Black)
    yield from epochs(rgb, count=1)


@habit(native=CACHED)
def reads_members_of_a_tar():
    with tarfile.open("all.tar", "w") as archive:
        archive.add(os.path.realpath("mixed"), "mixed")
    time.sleep(0.03)
    with tarfile.open("all.tar") as archive:
        yield from epochs(lambda path: Image.open(archive.extractfile(path)).copy())


@habit(native=CACHED)
def steps_through_animations():
    frames = [picture(40, 30, seed) for seed in range(3)]
    files = [encoded(frames[0], kind, save_all=True, append_images=frames[1:]) for kind in ("WEBP", "PNG", "MPO")]
    files += [encoded(frame, "WEBP") for frame in frames]

    def make_sample(file):
        image = Image.open(io.BytesIO(file))
        return [attempt(lambda at=at: (image.seek(at), image.copy(), dict(image.info))) for at in (0, 2, 1, 0)]

    for _ in range(3):
        yield from loader(files, collate_fn=lambda batch: describe(list(map(make_sample, batch))))


@habit(native=CACHED)
def reads_one_file_in_every_way():
    try:
        import cv2
    except ImportError:
        yield from epochs(rgb)
        return

    def make_sample(path):
        flags = [cv2.IMREAD_COLOR, cv2.IMREAD_GRAYSCALE, cv2.IMREAD_UNCHANGED, cv2.IMREAD_REDUCED_COLOR_2]
        arrays = [cv2.imread(path), *(cv2.imread(path, flags=each) for each in flags)]
        arrays += [cv2.imdecode(np.fromfile(path, np.uint8), each) for each in flags]
        seen = describe(arrays), [(each.flags.owndata, each.base is None) for each in arrays], rgb(path)
        for each in arrays:
            each[:] = 0
        return seen

    yield from epochs(make_sample)


@habit(native=CACHED)
def closes_descriptors_that_are_not_its_own():
    yield from epochs(rgb, "photos", count=2)
    with open("notes", "w+b") as notes:
        notes.write(b"kept" * 100_000)
        notes.flush()
        for number in map(int, os.listdir("/proc/self/fd")):
            if "memfd" in os.path.realpath(f"/proc/self/fd/{number}"):
                os.dup2(notes.fileno(), number)
        yield from epochs(rgb, "photos", count=1)
        yield from epochs(rgb, "large", count=2)
        notes.seek(0)
        yield notes.read()
