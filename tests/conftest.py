import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from myhdl._simulator import _signals

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of third-party data, which is not part of the project."""
    if not os.environ.get("BNN_TEST_DATA"):
        pytest.skip("BNN_TEST_DATA does not name a folder of outside data")
    return Path(os.environ["BNN_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BNN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="module")
def _forget_signals():
    """MyHDL keeps those of blocks that tests make, and each later simulation would visit them."""
    yield
    _signals.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every tool, so a skip there is a fault."""
    report = yield
    if report.skipped and os.environ.get("BNN_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
