"""`logloss explain`, `compare` and `report`."""

import json
import math
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import nats

from logloss.cli.app import run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("one.csv").write_text("label,p_cat,p_dog\ncat,0.9,0.1\ncat,0.8,0.2\ndog,0.3,0.7\ndog,0.01,0.99\n")
    Path("two.csv").write_text("label,old,new\n1,0.6,0.9\n0,0.5,0.2\n")
    return lambda line: (run(shlex.split(line)), *capsys.readouterr())


def test_explain_gives_flags_that_reproduce_the_number(command):
    status, output, _ = command("explain one.csv --expected 2.430291498935543")
    flags = next(line for line in output.splitlines() if "--classes" in line)
    assert status == 0
    assert json.loads(command(f"score one.csv {flags} --json")[1])["log_loss"] == nats(0.1, 0.2, 0.3, 0.01)


def test_explain_as_json(command):
    result = json.loads(command(f"explain one.csv --json --expected {0.17380733669106746 / math.log(2)}")[1])
    assert (result["log_loss"], result["matches"][0]["causes"]) == (nats(0.9, 0.8, 0.7, 0.99), ["base_2"])


def test_compare(command):
    result = json.loads(command("compare two.csv --model old --model new --json")[1], parse_constant=pytest.fail)
    assert [(m["name"], m["log_loss"]) for m in result["models"]] == [("new", nats(0.9, 0.8)), ("old", nats(0.6, 0.5))]
    assert "too close to call" in command("compare two.csv")[1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("explain one.csv --expected about", "not a number"),
        ("explain one.csv --by label", "Leave out --by"),
        ("compare one.csv", "--model"),
        ("compare one.csv one.csv", "twice"),
        ("report one.csv -o one.csv", "one of the inputs"),
        ("report two.csv --truth nothing", "No column is called"),
    ],
)
def test_bad_usage_writes_nothing(line, words, command):
    status, output, messages = command(line)
    assert (status, output) == (2, "")
    assert words in messages
    assert sorted(path.name for path in Path().iterdir()) == ["one.csv", "two.csv"]


def test_report_names_a_lone_model_after_its_file(command):
    status, output, _ = command("report one.csv")
    assert (status, output.split()[0]) == (0, "one")
    assert Path("report.html").read_text(encoding="utf-8").count("<svg") == 3


def test_report_without_its_extra(command):
    code = "import sys; sys.modules['jinja2'] = None; from logloss.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "report", "one.csv"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install 'jinja2" in done.stderr
