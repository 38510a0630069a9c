import pytest

pytest.register_assert_rewrite("engines.contract")


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes. They are not the default scheduler unless a test asks for `client`."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},  # its status server always runs
    ) as started:
        yield started


@pytest.fixture(scope="module")
def client(cluster):
    with cluster.get_client() as connected:
        yield connected
