import pytest
from torchvision import transforms
from torchvision.datasets import ImageFolder

from support.images import MEAN, STD, write_folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """24 small JPEGs in three classes. Tests must not change it."""
    return write_folder(tmp_path_factory.mktemp("images"))


@pytest.fixture
def validation_set(folder):
    steps = [transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    return ImageFolder(folder, transforms.Compose(steps))


@pytest.fixture
def training_set(folder):
    steps = [transforms.RandomResizedCrop(32), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    return ImageFolder(folder, transforms.Compose(steps))
