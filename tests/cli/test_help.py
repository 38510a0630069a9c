"""Each command's help."""

import re
import shlex

import pytest
import typer

from logloss.cli.app import app, run

COMMANDS = typer.main.get_command(app).commands


@pytest.fixture(params=COMMANDS)
def helped(request, capsys):
    assert run([request.param, "--help"]) == 0
    return request.param, capsys.readouterr().out


def test_flags_come_in_groups_and_only_those_that_are_taken(helped):
    name, text = helped
    titles, flags = (
        re.findall(r"^(\w+).*:$", text, re.MULTILINE),
        re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE),
    )
    assert titles == ["Arguments", "Options", "Columns", "Groups", "Which", "Reading", "Scoring"]
    assert len(flags) == len(set(flags))
    assert ("--by" in flags) == (name in ("score", "compare", "report"))
    assert ("--fail-if-worse" in flags) == (name == "compare")


def test_no_summary_is_cut_short(capsys):
    assert run(["--help"]) == 0
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]


def test_the_examples_parse(helped):
    name, text = helped
    examples = re.findall(rf"^    logloss {name} (.*)", text, re.MULTILINE)
    assert len(examples) >= 2
    for example in examples:
        assert COMMANDS[name].make_context(name, shlex.split(example)).params["files"]
        assert all(re.search(rf"^  .*{flag}\b", text, re.MULTILINE) for flag in re.findall(r"--[\w-]+", example))
