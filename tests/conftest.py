import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

from logloss import backends

# No test may ask a cloud's metadata service for credentials. Those of object stores have a server of their own.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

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
    parser.addoption("--download", action="store_true", help="Check the recipes on a real language model.")
    parser.addoption("--no-skips", action="store_true", help="Fail if a test is skipped for want of a tool.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--download"):
        items[:] = [item for item in items if not item.get_closest_marker("download")]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One local session for all tests, since it takes seconds to start."""
    sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.master": "local[2, 2]",  # a task may fail once
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # cheaper for many tiny jobs
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = sql.SparkSession.builder.config(map=settings).getOrCreate()
    with session:  # Java has its copy of the environment by now, and other tests get theirs back.
        yield session
