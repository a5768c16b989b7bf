"""All that a `__getitem__` can do with an Image."""

import copy
import io
import os
import pickle
import random
import shutil
import weakref
from pathlib import Path

import numpy as np
import torch
from harness import Files, attempt, describe, habit, loader, recipe, rgb, sample_habit, with_and_without_workers
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageMath, ImageOps, ImageSequence, ImageStat
from torchvision.transforms import functional as F

from support.images import encoded


def small(path):
    return rgb(path).resize((32, 24))


@sample_habit
def used_after_its_with_block(path):
    with Image.open(path) as image:
        image.load()
    return image.resize((20, 20)), image.fp, image


@sample_habit(native=None)
def never_loaded_in_its_with_block(path):
    with Image.open(path) as image:
        pass
    return image.size, attempt(image.convert, "RGB")


@sample_habit
def used_after_close(path):
    image = rgb(path)
    crop = image.crop((1, 2, 30, 20))
    image.close()
    return crop, attempt(image.resize, (9, 9)), attempt(np.array, image), attempt(F.to_tensor, image)


@sample_habit
def the_file_is_left_where_pillow_leaves_it(path):
    with open(path, "rb") as file:
        image = Image.open(file).convert("RGB")
        return image, file.closed, file.tell()


@sample_habit
def the_buffer_is_reused(path):
    buffer = io.BytesIO(Path(path).read_bytes())
    image = Image.open(buffer).convert("RGB")
    buffer.getbuffer()[100:900] = bytes(800)
    return image


@sample_habit
def the_file_is_deleted(path):
    image = rgb(shutil.copy(path, "download.jpg"))
    os.remove("download.jpg")
    return image


@sample_habit
def no_descriptor_stays_open(path):
    before = len(os.listdir("/proc/self/fd"))
    image = Image.open(path)
    image.load()
    return image, len(os.listdir("/proc/self/fd")) - before


@sample_habit
def copies_are_independent(path):
    image = small(path)
    copies = image.copy(), copy.copy(image), copy.deepcopy(image), image.convert("RGB"), image.crop()
    image.putpixel((0, 0), (1, 2, 3))
    copies[0].paste(9, (0, 0, 5, 5))
    return image, copies


@sample_habit
def pickled(path):
    return pickle.loads(pickle.dumps([Image.open(path), small(path)]))


@sample_habit(folder="mixed")
def attributes(path):
    image = Image.open(path)
    image.info["mine"], image.label = 1, 2
    made = image.convert("RGB").resize((9, 9))
    return image, made, image.filename, image.readonly, made.readonly, made.getbands(), hasattr(made, "label")


@sample_habit
def compared_and_weakly_held(path):
    image = small(path)
    return image == small(path), image != image.rotate(3), type(image) is Image.Image, weakref.ref(image)() is image


@sample_habit
def pixel_access(path):
    image = small(path)
    pixels = image.load()
    before = image.transpose(Image.Transpose.ROTATE_90)
    pixels[3, 4] = pixels[5, 6][::-1]
    after = image.resize((11, 11))
    pixels[0, 0] = (0, 0, 0)
    return before, after, image, type(pixels).__name__, small(path).getpixel((2, 2))


@sample_habit
def loaded_by_map(path):
    images = [small(path), Image.open(path)]
    accesses = []
    accesses.extend(map(Image.Image.load, images[:1]))
    accesses[0][1, 1] = (7, 7, 7)
    return images


@sample_habit
def statistics(path):
    stat = ImageStat.Stat(small(path))
    return stat.mean, stat.stddev, small(path).getextrema(), small(path).getbbox(), small(path).entropy()


@sample_habit
def statistics_under_a_mask(path):
    drawn = small(path)
    ImageDraw.Draw(drawn).line((0, 0, 9, 9))
    masks = (
        lambda: small(path).convert("L").point(lambda level: 255 * (level > 99)),
        lambda: Image.new("L", (32, 24), 9),
    )
    return [
        (ImageStat.Stat(image, mask()).sum, ImageOps.equalize(image, mask()), ImageOps.autocontrast(image, mask=mask()))
        for image in (drawn, small(path))
        for mask in masks
    ]


@sample_habit
def drawn_on(path):
    image, mask = small(path), Image.new("L", (32, 24))
    draw, before = ImageDraw.Draw(image), image.copy()
    draw.rectangle((2, 2, 9, 9), fill="red")
    between = image.resize((16, 12))
    draw.text((1, 1), "a")
    ImageDraw.Draw(mask).polygon([(0, 0), (20, 3), (9, 20)], fill=255)
    return before, between, image, Image.composite(before, image, mask)


@sample_habit
def letterboxed_and_tiled(path):
    canvas, mosaic = Image.new("RGB", (40, 40), (114, 114, 114)), Image.new("RGB", (50, 40))
    canvas.paste(small(path), (4, 8))
    for corner in ((-5, -5), (25, 0), (0, 20), (60, 60)):
        mosaic.paste(small(path), corner)
    mosaic.paste(mosaic, (3, 3))
    return canvas, mosaic, ImageOps.pad(rgb(path), (30, 30), color="blue"), ImageOps.fit(rgb(path), (20, 30))


@sample_habit(folder="mixed")
def transparency_goes_on_white(path):
    image = Image.open(path).convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image.getchannel("A"))
    return white, Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB").resize((9, 9))


@sample_habit
def changed_in_place(path):
    thumbnail, drafted, clear = rgb(path), Image.open(path), small(path)
    thumbnail.thumbnail((20, 20))
    drafted.thumbnail((12, 12))
    clear.putalpha(small(path).convert("L"))
    return thumbnail, drafted, clear, clear.resize((9, 9))


@sample_habit(native="Image.resize", folder="large")
def drafted(path):
    image = Image.open(path)
    image.draft("L", (100, 90))
    return image.resize((12, 12))


@sample_habit
def turned_by_its_exif(path):
    exif = Image.Exif()
    exif[0x0112] = random.randint(1, 8)
    file = encoded(rgb(path), exif=exif)
    in_place = Image.open(io.BytesIO(file))
    ImageOps.exif_transpose(in_place, in_place=True)
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))), in_place, dict(in_place.getexif())


@sample_habit
def frames(path):
    others = [small(path).rotate(angle) for angle in (30, 60)]
    files = [encoded(small(path), kind, save_all=True, append_images=others) for kind in ("GIF", "TIFF", "MPO", "PNG")]
    return [[F.to_tensor(each) for each in ImageSequence.Iterator(Image.open(io.BytesIO(file)))] for file in files]


@sample_habit
def compressed_again(path):
    image = Image.open(path)
    image.load()
    return encoded(image, quality="keep"), Image.open(io.BytesIO(encoded(small(path), quality=30))).resize((9, 9))


@sample_habit
def verified_first(path):
    image = Image.open(path)
    image.verify()
    return attempt(image.load), rgb(path)


@sample_habit
def as_arrays(path):
    image = small(path)
    array = np.array(image)
    array[:4] = 0
    return array, np.asarray(image), np.array(image, np.float32), image.tobytes("raw", "BGR"), image


@sample_habit(native="Image.resize")
def on_an_array_that_changes(path):
    array = np.array(small(path).convert("L"))
    image = Image.fromarray(array)
    before = image.resize((9, 9)), image.crop((0, 0, 9, 9)), F.to_tensor(image)
    array[:] = 7
    return before, image.resize((9, 9))


@sample_habit
def handed_to_c_code(path):
    image = small(path)
    bytes_in_torch = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8)
    return type(image.im).__name__, type(small(path).getim()).__name__, bytes_in_torch, list(small(path).im)[:3]


@sample_habit
def channel_operations(path):
    red, green, blue = small(path).split()
    total = ImageMath.lambda_eval(lambda names: names["a"] + names["b"], a=red, b=small(path).convert("L"))
    difference = ImageChops.difference(small(path), small(path).rotate(5))
    return Image.merge("RGB", (blue, green.point(lambda level: level // 2), red)), total, difference


@sample_habit
def other_modes(path):
    modes = ("1", "P", "HSV", "YCbCr", "CMYK", "F", "I", "LA")
    return [small(path).convert(mode).resize((9, 9)) for mode in modes], small(path).quantize(8)


@sample_habit
def filters(path):
    kinds = ImageFilter.GaussianBlur(1.5), ImageFilter.SMOOTH, ImageFilter.MedianFilter(3), ImageFilter.SMOOTH()
    return [small(path).filter(kind) for kind in kinds]


@sample_habit
def one_enhancer_serves_many_factors(path):
    kinds = ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness, ImageEnhance.Sharpness
    enhancers = [kind(small(path)) for kind in kinds]
    return [each.enhance(factor) for each in enhancers for factor in (0, 0.4, 1, np.float32(1.7), -1)]


@sample_habit
def mixed_up(path):
    return Image.blend(small(path), small(path).rotate(180), 0.3), Image.blend(
        Image.new("RGB", (32, 24)), small(path), 2
    )


@sample_habit
def odd_arguments(path):
    boxes = (
        (1.5, 2.5, 20.4, 9.6),
        np.array([1, 2, 9, 9]),
        (9, 9, 9, 9),
        (9, 9, 1, 1),
        (200, 200, 210, 210),
        (-9, -9, 0, 0),
    )
    sizes = [9, 9], np.array([9, 9]), (0, 0), (-1, 4), (9.0, 9.0), (1, 1), torch.tensor([5, 6])
    image = rgb(path)
    return [attempt(image.crop, box) for box in boxes], [attempt(image.resize, size) for size in sizes]


@sample_habit
def every_way_to_resize(path):
    image = rgb(path)
    boxed = image.resize((9, 9), box=(1.5, 2, 30, 30)), image.resize((9, 9), reducing_gap=2), image.reduce(2)
    return [image.resize((21, 90), way) for way in Image.Resampling], boxed


@sample_habit
def a_long_chain(path):
    image = small(path)
    for _ in range(300):
        image = image.transpose(Image.Transpose.ROTATE_90).crop((-1, 0, 30, 30))
    return image


_CALLS = [
    lambda image, n: image.crop((n(-9, 9), n(-9, 9), n(10, 70), n(10, 70))),
    lambda image, n: image.resize((n(1, 60), n(1, 60)), n(0, 3)),
    lambda image, n: image.rotate(n(-180, 180), (0, 2, 3)[n(0, 2)], expand=n(0, 1), fillcolor=(None, "red")[n(0, 1)]),
    lambda image, n: image.transform((n(1, 40), 30), Image.Transform.EXTENT, (n(-9, 9), 0, n(10, 50), 20), 2 * n(0, 1)),
    lambda image, n: image.transpose(n(0, 6)),
    lambda image, n: image.convert(("L", "RGB")[n(0, 1)]),
    lambda image, n: ImageOps.expand(image, (n(0, 5), n(0, 5)), n(0, 255)),
    lambda image, n: (ImageOps.equalize, ImageOps.autocontrast, ImageOps.invert, ImageOps.solarize)[n(0, 3)](image),
    lambda image, n: (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Sharpness)[n(0, 2)](image).enhance(1.6),
    lambda image, n: F.adjust_hue(image, n(-5, 5) / 10),
    lambda image, n: F.pad(image, n(0, 4), padding_mode=("edge", "reflect", "constant")[n(0, 2)]),
]


@sample_habit
def branching_chains_of_any_calls(path):
    images = [rgb(path)]
    for call in random.choices(_CALLS, k=30):
        images.append(call(random.choice(images[-3:]), random.randint))
    return [F.to_tensor(image) if random.random() < 0.5 else image for image in random.sample(images, 12)]


@habit
def cached_across_epochs():
    cache, transform = {}, recipe()

    def sample(path):
        if path not in cache:
            cache[path] = small(path)
        return transform(cache[path])

    yield from with_and_without_workers(Files(sample))
    yield from loader(Files(sample))
    yield cache


@habit(native=None)
def returned_to_the_loop():
    yield from with_and_without_workers(Files(lambda path: (Image.open(path), small(path))), collate_fn=list)


@habit
def a_subclass_of_image():
    class Labelled(Image.Image):
        def resize(self, size, *others, **options):
            return super().resize(size, Image.Resampling.NEAREST)

    def sample(path):
        image = rgb(path)
        image.__class__ = Labelled
        return transform(image), image

    transform = recipe()
    yield from loader(Files(sample), collate_fn=describe)


@sample_habit
def masks_with_palettes(path):
    mask = Image.open(io.BytesIO(encoded(rgb(path).quantize(9), "PNG", transparency=2)))
    moved = mask.resize((90, 70)).crop((-3, 4, 50, 50)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    recoloured, before = mask.resize((80, 80)), mask.resize((70, 70))
    recoloured.putpalette(range(27))
    mask.putpalette([9] * 27)
    padded = ImageOps.expand(moved, 3, 255), moved.rotate(9), F.pil_to_tensor(moved), moved.getpalette()
    return padded, [each.convert("RGBA") for each in (moved, recoloured, before)]


@sample_habit
def colours_are_counted(path):
    def mask():
        return rgb(path).point(lambda level: 255 * (level > 128))

    moved = mask().rotate(30), mask().crop((-9, -9, 40, 40)), ImageOps.expand(mask(), 3), Image.new("RGB", (3, 3))
    return [(each.getcolors(), each.getbbox(), each.quantize(4), each.convert("RGBA")) for each in moved]
