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


# Most tests in these files start trainers, jobs or many workers.
SLOW_FILES = {
    *("test_attach.py", "test_frameworks.py", "test_run_process.py", "test_run_torch.py", "test_running_jobs.py"),
    *("test_env.py", "test_pick.py", "test_shared_server.py", "test_snippets.py", "test_page.py", "test_export.py"),
    *("test_batch_size.py", "test_lifetime.py", "test_resume.py", "test_snapshot.py", "test_trainers.py"),
    *("test_auto_workers.py", "test_probe.py", "test_terminal.py", "test_tune.py"),
    *("test_settings.py", "test_run_settings.py"),
    *("test_try.py", "test_try_stops.py"),
}
# These have Stoker judge the machine that they run on, or list its jobs.
MEASURING_FILES = {
    *("test_try.py", "test_auto_workers.py", "test_tune.py", "test_try_cache.py", "test_cache_advice.py"),
    *("test_attach.py", "test_frameworks.py", "test_guilty_lines.py", "test_loader_causes.py", "test_probe.py"),
    *("test_run_settings.py", "test_run_torch.py", "test_running_jobs.py", "test_export.py", "test_other_user.py"),
    *("test_shared_server.py", "test_terminal.py", "test_double.py", "test_doctor_limits.py"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in SLOW_FILES:
            item.add_marker(pytest.mark.slow)
        if item.path.name in MEASURING_FILES:
            item.add_marker(pytest.mark.alone)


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
