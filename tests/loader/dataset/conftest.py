import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache folder for each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("STOKER_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """24 small JPEGs in three classes. Tests must not change it."""
    from support.images import write_folder

    return write_folder(tmp_path_factory.mktemp("images"))


@pytest.fixture
def recipe():
    from torchvision import transforms

    return transforms.Compose([transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor()])
