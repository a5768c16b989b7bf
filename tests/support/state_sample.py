"""The loader from which the stored samples of each state version were saved."""

import numpy as np
from torchvision import datasets, transforms

import stoker


def loader():
    dataset = datasets.CIFAR10.__new__(datasets.CIFAR10)
    ramp = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(1, 8, 8, 3)
    steps = [transforms.RandomCrop(2), transforms.RandomHorizontalFlip(), transforms.PILToTensor()]
    vars(dataset).update(
        data=ramp.repeat(9, 0), targets=list(range(9)), transform=transforms.Compose(steps), target_transform=None
    )
    return stoker.DataLoader(dataset, 3, shuffle=True)


def summary(batches):
    """Each sample's index, and the first value of its crop."""
    return [(int(label), int(image[0, 0, 0])) for batch in batches for image, label in zip(*batch)]
