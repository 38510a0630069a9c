import pytest
from hypothesis import HealthCheck, settings

from logloss import backends

# Seeded, and without deadlines because a first call compiles.
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(params=["compiled", "portable"])
def backend(request):
    """Run a test on each back end, whatever the size of its input."""
    with backends.use(request.param):
        yield backends.current()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail if a test is skipped for want of a tool.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
