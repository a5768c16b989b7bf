"""The recipes of torchvision's two generations and of timm."""

import numpy as np
import timm.data
import torch
from harness import (
    Files,
    HandWritten,
    describe,
    habit,
    loader,
    past_errors,
    paths,
    photos,
    recipe,
    rgb,
    with_and_without_workers,
)
from PIL import Image
from torchvision import datasets, models, tv_tensors
from torchvision import transforms as T
from torchvision.transforms import functional as F
from torchvision.transforms import v2

from support.images import MEAN, STD


def every_route(*steps, compose=T.Compose):
    """Into the batch, as a known dataset's samples, and from a dataset of the script's own."""
    transform = compose(list(steps))
    yield from loader(photos(transform))
    yield from loader(photos(transform), collate_fn=list)
    yield from loader(HandWritten(transform), collate_fn=list)


def in_memory(kind, pixels, targets, transform):
    dataset = kind.__new__(kind)
    vars(dataset).update(data=pixels, targets=targets, transform=transform, target_transform=None)
    return dataset


@habit
def validation():
    yield from every_route(T.Resize(30), T.CenterCrop(24), T.ToTensor(), T.Normalize(MEAN, STD, inplace=True))


@habit
def every_format():
    yield from with_and_without_workers(datasets.ImageFolder("mixed", recipe()))


@habit
def a_models_own_preset():
    yield from every_route(models.ResNet18_Weights.DEFAULT.transforms(crop_size=24, resize_size=30))


@habit
def two_views_as_in_simclr():
    jitter = T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
    view = recipe(24, jitter, T.RandomGrayscale(0.2), T.RandomApply([T.GaussianBlur(3)]))
    yield from with_and_without_workers(photos(lambda image: [view(image), view(image)]))


@habit
def policies():
    for policy in (T.RandAugment(), T.TrivialAugmentWide(), T.AutoAugment(), v2.RandAugment()):
        yield from loader(photos(recipe(24, policy)))


@habit
def steps_that_are_not_native():
    yield from loader(
        photos(recipe(24, T.RandomPerspective(), T.AugMix(), T.RandomOrder([T.RandomInvert(), T.Pad(1)])))
    )


@habit
def ten_crops():
    yield from every_route(T.TenCrop(20), T.Lambda(lambda crops: torch.stack([F.to_tensor(each) for each in crops])))


@habit
def geometry_after_to_tensor():
    yield from every_route(T.ToTensor(), T.RandomCrop(30, 4), T.RandomHorizontalFlip(), T.RandomErasing(), T.Resize(9))


@habit
def one_channel():
    yield from every_route(T.Grayscale(), T.RandomAffine(9, (0.1, 0.1)), T.Resize((9, 12)), T.ToTensor())


@habit
def sides_of_one():
    yield from every_route(T.Resize((1, 9)), T.PILToTensor())
    yield from every_route(T.Resize((9, 2)), T.PILToTensor())


@habit
def v2_as_its_manual_has_it():
    steps = v2.ToImage(), v2.RandomResizedCrop(24), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)
    yield from every_route(*steps, v2.Normalize(MEAN, STD), compose=v2.Compose)


@habit
def v2_on_pillow_images():
    steps = v2.RandomCrop(40, 4, fill={Image.Image: 9, "others": 0}), v2.ColorJitter(0.3, hue=0.1), v2.ToImage()
    yield from every_route(*steps, v2.ToDtype(torch.float16, scale=True), v2.ToPureTensor(), compose=v2.Compose)


@habit
def v2_with_boxes_and_masks():
    transform = v2.Compose([v2.RandomZoomOut(), v2.RandomResizedCrop(24), v2.ToImage(), v2.SanitizeBoundingBoxes()])

    def sample(path):
        image = rgb(path)
        boxes = tv_tensors.BoundingBoxes([[2, 2, 40, 40]], format="XYXY", canvas_size=image.size[::-1])
        target = {"boxes": boxes, "labels": torch.ones(1), "masks": tv_tensors.Mask(image.convert("L"))}
        return transform(image, target)

    yield from with_and_without_workers(Files(sample), collate_fn=list)


@habit(native="ToTensor")
def from_arrays():
    transform = T.Compose([T.ToPILImage(), T.RandomCrop(20), T.ToTensor()])
    views = lambda x: x, lambda x: x[::2, 1:], lambda x: x[..., ::-1].copy(), np.asfortranarray
    yield from loader(Files(lambda path: [transform(view(np.array(rgb(path)))) for view in views]), collate_fn=list)
    yield from loader(Files(lambda path: [F.to_tensor(view(np.array(rgb(path)))) for view in views]), collate_fn=list)


@habit(native="ToTensor")
def cifar():
    pixels = np.random.randint(0, 256, (16, 3, 32, 32), np.uint8).transpose(0, 2, 3, 1)
    transform = T.Compose([T.RandomCrop(32, 4, padding_mode="reflect"), T.RandomHorizontalFlip(), T.ToTensor()])
    yield from with_and_without_workers(in_memory(datasets.CIFAR10, pixels, list(np.arange(16)), transform))


@habit(native="ToTensor")
def mnist():
    pixels, transform = (
        torch.randint(256, (16, 28, 28), dtype=torch.uint8),
        T.Compose([T.ToTensor(), T.Normalize(0.1, 0.3)]),
    )
    dataset = in_memory(datasets.MNIST, pixels, torch.arange(16), transform)
    yield from with_and_without_workers(dataset)
    yield from loader(dataset, collate_fn=list)


@habit
def timm_training():
    options = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.5, "re_mode": "pixel", "interpolation": "random"}
    transform = timm.data.create_transform(24, is_training=True, **options)
    yield from with_and_without_workers(timm.data.ImageDataset("photos", transform=transform))


@habit(leaves_early=True)
def timm_loader_with_its_prefetcher():
    mixup = timm.data.FastCollateMixup(num_classes=3, cutmix_alpha=1.0)
    options = {"is_training": True, "num_workers": 2, "device": torch.device("cpu"), "collate_fn": mixup}
    batches = timm.data.create_loader(timm.data.ImageDataset("large"), (3, 320, 320), 4, **options)
    yield from batches


@habit
def frames_are_normalized_by_vmap():
    def clip(path):
        frames = torch.stack([F.to_tensor(rgb(path).resize((9, 9)))] * 2)
        return torch.vmap(T.Normalize(MEAN, STD))(frames)

    yield from loader(Files(clip))


@habit
def v2_converts_an_image_beside_its_target():
    transform = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])

    def samples(path):
        images = rgb(path), np.array(rgb(path)), tv_tensors.Image(rgb(path)), F.pil_to_tensor(rgb(path))
        targets = 3, torch.ones(2, 2), rgb(path), tv_tensors.Mask(rgb(path).convert("L")), {"label": 1}
        return [transform(image, target) for image in images for target in targets]

    yield from loader(Files(samples), collate_fn=describe)


@habit
def steps_give_a_new_image_or_the_same_one():
    crop, still = T.RandomResizedCrop(24, (1, 1), (1, 1)), T.ColorJitter((1, 1))
    runs = (
        [crop],
        [still],
        [T.ColorJitter()],
        [T.ColorJitter(hue=(0, 0))],
        [T.RandomApply([still]), T.RandomGrayscale(0.5)],
    )
    runs += [v2.RandomResizedCrop(24, (1, 1), (1, 1))], [v2.ColorJitter(hue=0.1), v2.RandomGrayscale(0.5)]
    composes = [T.Compose(steps) for steps in runs]

    def sample(path):
        image = rgb(path).resize((24, 24))
        return [(made, made is image) for made in (compose(image) for compose in composes)]

    yield from loader(Files(sample), collate_fn=describe)


@habit(native="ToTensor")
def patches_of_images_in_memory():
    image = rgb(paths("large")[0]).resize((400, 300))
    transform = T.Compose([T.RandomCrop(20), T.RandomHorizontalFlip(), T.ToTensor()])
    yield from loader(Files(lambda _: (transform(image), np.array(image.resize((9, 9), Image.Resampling.NEAREST)))))


@habit
def a_mean_image():
    yield from every_route(T.CenterCrop(20), T.ToTensor(), T.Normalize(torch.rand(3, 20, 20), torch.ones(3, 20, 20)))


@habit(native=None)
def floats_are_normalized():
    images = torch.randn(4, 3, 9, 9), torch.rand(4, 9, 9, 3).permute(0, 3, 1, 2), torch.rand(4, 3, 9, 9).div(0) - 1e39
    for normalize in (T.Normalize(MEAN, STD), v2.Normalize(MEAN, STD), v2.Normalize([1], [3]), v2.Normalize([0], [0])):
        tensors = [image for each in images for image in (*each, *each[:, :1], tv_tensors.Image(each[0]))]
        yield from past_errors(loader(tensors, batch_size=None, collate_fn=normalize))


@habit
def the_dataset_compiles_some_of_its_transforms():
    graphs = []

    def counting(graph, inputs):
        graphs.append(graph)
        return graph

    def functions(image):
        image = F.adjust_brightness(F.hflip(F.resize(image, [16, 16])), 1.2)
        return F.convert_image_dtype(image)

    def with_a_break(image):
        return T.Compose([T.ToTensor(), T.Normalize(MEAN, STD)])(image) * 3 + 1

    modules = v2.Compose([v2.CenterCrop(16), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    for steps in (
        [T.PILToTensor(), torch.compile(functions, backend=counting, fullgraph=True)],
        [T.PILToTensor(), torch.compile(modules, backend=counting)],
        [torch.compile(with_a_break, backend=counting)],
    ):
        yield from loader(HandWritten(T.Compose([T.Resize((20, 20)), *steps])))
        yield len(graphs)
