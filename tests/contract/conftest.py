"""Runs each test that takes `way` through every way in that can express it.

`@pytest.mark.needs(Can.X)` narrows the ways for a whole test. `@pytest.mark.cases(CASES)` also gives the test each
`case`, with the outcome that is due by that way. A module may list its own `WAYS`.
"""

import dataclasses

import pytest

pytest.register_assert_rewrite("contract.cases", "contract.ways")

from contract.differences import ON_PURPOSE  # noqa: E402
from contract.ways import LOCAL_WAYS  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(can): run only by the ways that can express this")
    config.addinivalue_line("markers", "cases(by_name): run each of these cases by each way")


def pytest_generate_tests(metafunc):
    if "way" not in metafunc.fixturenames:
        return
    ways = getattr(metafunc.module, "WAYS", LOCAL_WAYS)
    for marker in metafunc.definition.iter_markers("needs"):
        ways = [way for way in ways if marker.args[0] in way.can]
    if (marker := metafunc.definition.get_closest_marker("cases")) is None:
        metafunc.parametrize("way", ways, ids=[way.name for way in ways], indirect=True)
        return
    pairs = [
        pytest.param(way, due_by(way, name, case), id=f"{name}-{way.name}")
        for name, case in marker.args[0].items()
        for way in ways
        if case.needs in way.can
    ]
    metafunc.parametrize(("way", "case"), pairs, indirect=["way"])


def due_by(way, name, case):
    return dataclasses.replace(case, outcome=ON_PURPOSE[way.kind].get(name, case.outcome))


@pytest.fixture
def way(request):
    return request.param(request)
