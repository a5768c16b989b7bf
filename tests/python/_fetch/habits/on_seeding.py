"""Seeds, generators and samplers."""

import random

import numpy as np
import torch
from harness import (
    Files,
    HandWritten,
    habit,
    large,
    loader,
    photos,
    recipe,
    rgb,
    sample_habit,
    with_and_without_workers,
)
from torch.utils import data
from torchvision import transforms as T
from torchvision.transforms import functional as F

from support.images import next_draws, seed_everything


@habit
def shuffled_epochs():
    for _ in range(2):
        yield from with_and_without_workers(photos(), shuffle=True)


@habit
def the_loop_draws_between_batches():
    for batch in loader(large(), shuffle=True):
        yield batch, next_draws()


@habit
def the_loop_seeds_each_step():
    for step, batch in enumerate(loader(photos())):
        seed_everything(step)
        yield batch


@habit
def a_generator_of_its_own():
    generator = torch.Generator().manual_seed(5)
    yield from with_and_without_workers(photos(), shuffle=True, generator=generator)
    yield generator.get_state()


@habit
def two_loaders_share_a_seed():
    images, masks = (
        loader(each, 1, shuffle=True, generator=torch.Generator().manual_seed(1)) for each in (photos(), HandWritten())
    )
    for pair in zip(images, list(masks)):
        assert torch.equal(pair[0][0], pair[1][0])
        yield pair


@habit
def worker_init_fn_seeds():
    yield from loader(photos(), 2, worker_init_fn=lambda worker: seed_everything(worker + 7))


@habit
def the_state_is_saved_and_restored():
    batches = iter(loader(photos()))
    state = torch.get_rng_state()
    for batch in batches:
        yield batch
        torch.set_rng_state(state)


@habit
def validation_forks_the_generator():
    with torch.random.fork_rng(devices=[]):
        yield from loader(photos())
    yield from loader(photos())


@habit
def image_and_mask_are_seeded_alike():
    transform = T.Compose([T.RandomRotation(20), T.RandomCrop(30), T.RandomVerticalFlip(), T.ToTensor()])

    def pair(path):
        seed, views = np.random.randint(1 << 30), []
        for image in (rgb(path), rgb(path).convert("L")):
            torch.manual_seed(seed)
            views.append(transform(image))
        return views

    yield from with_and_without_workers(Files(pair))


@habit
def the_state_is_rewound_for_the_mask():
    transform = recipe()

    def pair(path):
        state, image = torch.get_rng_state(), transform(rgb(path))
        torch.set_rng_state(state)
        return image, transform(rgb(path))

    yield from loader(Files(pair))


@sample_habit
def get_params_serves_both_images(path):
    image = rgb(path)
    box = T.RandomResizedCrop.get_params(image, (0.3, 1), (0.8, 1.2))
    return [F.to_tensor(F.resized_crop(each, *box, [20, 20])) for each in (image, image.convert("L"))]


@habit
def a_step_of_its_own_draws_from_every_generator():
    def shift(image):
        return image.rotate(sum(next_draws()) * 9 + random.gauss(0, 1) + np.random.randn() + torch.randn(1).item())

    yield from with_and_without_workers(photos(recipe(24, shift, T.RandomGrayscale(0.5))))


@habit
def target_transform_draws():
    yield from with_and_without_workers(large(target_transform=lambda label: label + torch.randn(1)))


@habit
def the_sampler_draws_as_it_goes():
    class Endless(data.Sampler):
        def __iter__(self):
            return (int(torch.randint(16, ())) for _ in range(20))

    yield from with_and_without_workers(photos(), sampler=Endless())


@habit
def weighted_sampler():
    yield from loader(photos(), sampler=data.WeightedRandomSampler(torch.rand(16), 22), drop_last=True)


@habit
def distributed_sampler():
    dataset = photos()
    sampler = data.DistributedSampler(dataset, num_replicas=2, rank=1)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        yield from loader(dataset, sampler=sampler)


@habit
def indices_are_tensors_or_numpy():
    yield from loader(photos(), sampler=torch.randperm(16))
    yield from loader(photos(), batch_size=1, batch_sampler=np.array_split(np.arange(-8, 8), 3))


@habit
def random_split_and_concat():
    train, held_out = data.random_split(photos() + large(recipe()) + HandWritten(), [0.7, 0.3])
    yield from loader(train, shuffle=True)
    yield from loader(held_out, 2)


@habit
def deterministic_algorithms():
    torch.use_deterministic_algorithms(True)
    yield from with_and_without_workers(large())


@habit
def a_normal_is_left_over_in_each_generator():
    transform = T.Compose([*recipe().transforms, T.RandomErasing(1, value="random")])
    for batch in loader(photos(transform)):
        yield batch, torch.randn(1, dtype=torch.float64), random.gauss(0, 1), np.random.randn()
