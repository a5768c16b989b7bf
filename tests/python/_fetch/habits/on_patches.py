"""Library functions that a script patches or wraps."""

import builtins
import functools
import random
from multiprocessing.reduction import ForkingPickler
from unittest import mock

import torch
from harness import Files, HandWritten, habit, large, loader, photos, recipe, rgb, with_and_without_workers
from PIL import Image, ImageFile, ImageOps, JpegImagePlugin
from torch.utils.data._utils import collate, fetch
from torchvision import datasets
from torchvision import transforms as T
from torchvision.transforms import functional as F
from torchvision.transforms import v2


def patched(owner, name, change=lambda result: result, make=recipe):
    """Epochs before, under and after a wrapper that counts its calls, and may change their results."""
    original, calls, both = getattr(owner, name), [], (photos(make()), HandWritten(make()))

    @functools.wraps(original)
    def wrapper(*arguments, **options):
        calls.append(name)
        return change(original(*arguments, **options))

    def epochs():
        for dataset in both:
            yield from loader(dataset)
        yield len(calls)

    yield from epochs()
    with mock.patch.object(owner, name, wrapper):
        yield from epochs()
    yield from epochs()


@habit
def open_is_wrapped():
    yield from patched(Image, "open", ImageOps.mirror)


@habit
def convert_is_wrapped():
    yield from patched(Image.Image, "convert", ImageOps.flip)


@habit
def resize_is_wrapped():
    yield from patched(Image.Image, "resize", ImageOps.invert)


@habit
def the_jpeg_opener_is_wrapped():
    yield from patched(JpegImagePlugin.JpegImageFile, "_open")


@habit
def the_end_of_loading_is_wrapped():
    yield from patched(ImageFile.ImageFile, "load_end")


@habit
def pil_loader_is_wrapped():
    yield from patched(datasets.folder, "pil_loader", ImageOps.flip)


@habit
def getitem_is_wrapped():
    yield from patched(datasets.ImageFolder, "__getitem__", lambda sample: (sample[0], 7))


@habit
def to_tensor_is_wrapped():
    yield from patched(F, "to_tensor", lambda tensor: tensor * 2)


@habit
def forward_is_wrapped():
    yield from patched(T.RandomCrop, "forward", ImageOps.flip, lambda: recipe(24, T.RandomCrop(20)))


@habit
def compose_is_wrapped():
    yield from patched(T.Compose, "__call__", torch.neg)


@habit
def a_base_class_of_v2_is_wrapped():
    yield from patched(v2.Transform, "forward", make=lambda: v2.Compose([v2.RandomCrop(20), v2.PILToTensor()]))


@habit
def torch_rand_is_wrapped():
    yield from patched(torch, "rand", torch.zeros_like)


@habit
def python_random_is_wrapped():
    yield from patched(random, "choices", make=lambda: recipe(24, T.RandomChoice([T.Grayscale(3), T.Pad(0)])))


@habit
def torch_stack_is_wrapped():
    yield from patched(torch, "stack", torch.neg)


@habit
def torch_stack_is_wrapped_for_large_batches():
    stack = torch.stack
    yield from loader(large())
    with mock.patch("torch.stack", lambda *arguments, **options: -stack(*arguments, **options)):
        yield from with_and_without_workers(HandWritten(recipe(160), "large"))


@habit(native=None)
def builtin_open_redirects_paths():
    real = builtins.open
    with mock.patch("builtins.open", lambda path, *rest, **more: real(str(path).replace("003", "000"), *rest, **more)):
        yield from loader(photos())


@habit
def patched_before_the_first_epoch():
    with mock.patch.object(F, "hflip", F.vflip), mock.patch.object(F, "to_tensor", lambda x: F.pil_to_tensor(x) * 1.0):
        yield from loader(photos())
    yield from loader(photos())


@habit
def patched_by_worker_init_fn():
    yield from loader(photos())
    yield from loader(photos(), 2, worker_init_fn=lambda worker: setattr(F, "hflip", F.vflip))


@habit
def patched_round_one_call():
    transform = recipe()

    def sample(path):
        plain = transform(rgb(path))
        with mock.patch("torch.rand", lambda *size: torch.zeros(*size)):
            return plain, transform(rgb(path))

    yield from loader(Files(sample))


@habit
def a_method_is_replaced_on_one_step():
    dataset = photos()
    yield from loader(dataset)
    dataset.transform.transforms[1].forward = ImageOps.invert
    yield from loader(dataset)


@habit
def a_subclass_of_a_step():
    class RandomHorizontalFlip(T.RandomHorizontalFlip):
        def forward(self, image):
            return super().forward(image).rotate(10)

    yield from loader(photos(recipe(24, RandomHorizontalFlip())))


@habit
def the_table_of_collates_is_changed():
    yield from loader(large())
    collate.default_collate_fn_map[int] = lambda batch, **_: list(batch)
    yield from loader(large())
    collate.default_collate_fn_map[torch.Tensor] = lambda batch, **_: torch.cat(batch)
    yield from with_and_without_workers(large())


@habit
def the_fetcher_is_wrapped():
    original = fetch._MapDatasetFetcher.fetch
    fetch._MapDatasetFetcher.fetch = lambda self, indices: (original(self, indices)[0], indices)
    yield from loader(photos())
    yield from loader(large(), 2)


@habit
def every_module_has_a_hook():
    names = []
    yield from loader(photos())
    torch.nn.modules.module.register_module_forward_hook(lambda module, *_: names.append(type(module).__name__))
    yield from loader(photos())
    yield names


@habit
def functions_are_imported_inside_the_fetch():
    kept = []

    def sample(path):
        from torchvision.transforms.functional import to_tensor

        kept.append(to_tensor)
        return to_tensor(pic=rgb(path).resize((9, 9)))

    yield from loader(Files(sample))
    yield kept[0](Image.new("L", (3, 3), 9)), kept[0].__name__


@habit
def normalize_is_patched_for_a_new_transform():
    yield from loader(photos())
    dataset = photos()
    with mock.patch.object(F, "normalize", lambda tensor, *_: tensor + torch.rand(1)):
        yield from loader(dataset)
    yield from loader(dataset)


@habit(native=None)
def pillow_is_patched_from_the_start():
    opened, real_open, real_resize = [], Image.open, Image.Image.resize
    Image.open = lambda file, **options: opened.append(type(file)) or real_open(file, **options)
    Image.Image.resize = lambda image, size, *_, **__: real_resize(image, size, random.choice([2, 3]))
    yield from loader(HandWritten())
    yield opened


@habit
def open_is_patched_from_the_start():
    opened, real_open = [], Image.open
    Image.open = lambda file, **options: opened.append(type(file)) or real_open(file, **options)
    yield from loader(HandWritten())
    yield opened


@habit(native=None)
def tensors_are_pickled_by_value():
    for kind in torch._storage_classes:
        ForkingPickler._extra_reducers.pop(kind, None)
    yield list(loader(large(), 1))
