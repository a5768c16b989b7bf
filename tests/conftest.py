import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The tensors are tiny, and OpenMP's spinning threads would take the cores from the loaders under test.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="module", autouse=True)
def _cache_of_its_own(tmp_path_factory):
    """Seek tables are found by an image's bytes, so one file's tests would meet another's."""
    os.environ["STOKER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def test_data():
    """The folder of public photographs and odd files."""
    if not os.environ.get("STOKER_TEST_DATA"):
        pytest.skip("STOKER_TEST_DATA is not set")
    return Path(os.environ["STOKER_TEST_DATA"])
