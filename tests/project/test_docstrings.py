"""Every public function describes its parameters, and has an example that runs."""

import doctest
import inspect

import pytest

import logloss

CALLABLES = [name for name in logloss.__all__ if name.islower() or name == "Tally"]


@pytest.mark.parametrize("name", CALLABLES)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    test = doctest.DocTestParser().get_doctest(
        inspect.getdoc(getattr(logloss, name)), {"logloss": logloss}, name, "", 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", [name for name in CALLABLES if name != "scorer"])
def test_parameters(name):
    function = getattr(logloss, name)
    described = inspect.getdoc(function).partition("Args:")[2].partition("Examples:")[0]
    assert [parameter for parameter in inspect.signature(function).parameters if parameter not in described] == []
