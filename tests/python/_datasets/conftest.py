import pytest
from torchvision import transforms


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache folder for each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("STOKER_CACHE", str(folder))
    return folder


@pytest.fixture
def recipe():
    return transforms.Compose([transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor()])
