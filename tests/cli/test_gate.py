"""`logloss compare --fail-if-worse`."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from oracle import sound

from logloss.cli.app import run

GATE = "compare p.csv --model old --model new --reference old --fail-if-worse"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth, proba = sound(8000)
    site = np.where(np.arange(8000) % 20, "web", "tv")
    old, new = 0.15 + 0.7 * proba, np.where(site == "tv", 0.5, proba)
    pd.DataFrame({"y": truth, "old": old, "new": new, "copy": old, "site": site, "n": range(8000)}).to_csv(
        "p.csv", index=False
    )
    return lambda line: (run(shlex.split(line)), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (GATE, 0, "Passed: no model is shown to be worse than old."),
        (f"{GATE} --by site", 1, "Failed: new is worse than old where site is tv (+"),
        (f"{GATE} --by site --margin 1%", 1, "by more than 1% where"),
        (f"{GATE} --by site --margin 0.5", 0, "by more than 0.5, overall or in any group"),
        (f"{GATE} --by site --margin 0.5", 0, "In 1 place a model is worse beyond noise"),
        (f"{GATE} --by n --where 'n < 2000'", 0, "2,000 of 2,000 groups could not be tested"),
        (f"{GATE} --by site,y", 1, "Only the combinations of site and y are tested"),
        (f"{GATE} --where 'n < 5'", 1, "new cannot be tested against old"),
        (f"{GATE} --cluster site", 1, "new cannot be tested against old"),
        (GATE.replace("new", "copy") + " --where 'n < 5'", 0, "Passed"),
        (GATE.replace("reference old", "reference new"), 1, "old is worse than new overall"),
    ],
)
def test_the_gate(line, status, words, command):
    got, output, messages = command(line)
    assert (got, words in messages, "p-value" in output) == (status, True, True)


def test_the_gate_as_json(command):
    status, output, _ = command(f"{GATE} --by site --margin 1% --json")
    gate = json.loads(output, parse_constant=pytest.fail)["gate"]
    assert (status, gate["passed"], gate["margin"]) == (1, False, "1%")
    assert [(found["name"], found["key"]) for found in gate["regressions"]] == [("new", {"site": "tv"})]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (GATE.replace("--reference old", ""), "Name it with --reference"),
        (GATE.replace("reference old", "reference olf"), "--reference old"),
        (GATE.replace("--fail-if-worse", "--margin 1%"), "Add --fail-if-worse"),
        (f"{GATE} --margin much", "Give --margin a loss"),
        (f"{GATE} --by nothing", "No column is called"),
    ],
)
def test_bad_input_is_no_failed_gate(line, words, command):
    status, output, messages = command(line)
    assert (status, output, words in messages) == (2, "", True)


@pytest.mark.parametrize("margin", ["0", "0%", "1%", "0.01"])
@pytest.mark.parametrize(
    ("old", "new", "status"), [("a", "copy", 0), ("a", "fine", 0), ("fine", "a", 1), ("a", "b", 1)]
)
def test_an_infinite_loss(old, new, status, margin, command):
    truth, proba = sound(200)
    a, b = (np.where(np.arange(200) == row, 1 - truth, proba) for row in (0, 1))
    pd.DataFrame({"y": truth, "a": a, "copy": a, "b": b, "fine": proba}).to_csv("p.csv", index=False)
    got, output, _ = command(
        f"compare p.csv --model {old} --model {new} --reference {old} --fail-if-worse --eps 0 --margin {margin}"
    )
    assert (got, "nan" in output) == (status, False)
