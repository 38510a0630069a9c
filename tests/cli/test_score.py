"""`logloss score`: flags, output and exit status."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import nats

from logloss.cli.app import run
from logloss.cli.flags import as_flags
from logloss.core.errors import Fix

COMMAND = [sys.executable, "-c", "from logloss.cli import main; main()"]
CLEAN = "label,prob,site\n1,0.9,a\n0,0.2,a\n1,0.6,b\n"


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Runs the command on a text, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def command(text, flags=""):
        Path("p.csv").write_text(text, encoding="utf-8")
        return run(["score", "p.csv", *shlex.split(flags)]), *capsys.readouterr()

    return command


def test_the_summary_shows_the_choice_of_columns(score):
    status, output, messages = score(CLEAN, "--by site")
    assert (status, messages) == (0, "")
    for words in ("label", "prob = 1", "0.279777", "baseline", "skill", "site"):
        assert words in output


def test_json_is_strict(score):
    _, output, _ = score(CLEAN + "1,0,c\n", "--json --by site --eps 0")
    result = json.loads(output, parse_constant=pytest.fail)
    assert result["log_loss"] == "inf"
    assert [group["key"] for group in result["groups"]] == [{"site": site} for site in "abc"]
    assert (result["groups"][0]["log_loss"], result["groups"][1]["skill"]) == (nats(0.9, 0.8), None)


@pytest.mark.parametrize(("flags", "status"), [("0.3", 0), ("0.2", 1), ("nan", 2), ("high", 2)])
def test_the_gate(flags, status, score):
    assert score(CLEAN, f"--fail-above {flags}")[0] == status


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("y,a,b\n2,0.1,0.9\n1,0.8,0.2\n", "--classes 1,2"),
        ('y,a,b\n"x,z",0.1,0.9\nw,0.8,0.2\n', "--classes w --classes x,z"),
        ("y,p\n2,0.9\n1,0.2\n-100,0.5\n", "--positive 2 --ignore -100"),
        ("y,p\n1,0.9\n0,0.2\n1,??\n", "--na ?? --drop-missing"),
        ("y,p,n\n1,0.9,1\n0,0.2,2\n1,0.5,3\n", "--where 'n < 3' --cluster n --rows out.csv"),
        ("y,a,b,w\n1,1,9,2\n0,4,1,2\n", "--proba a --proba b --renormalize --weight w"),
    ],
)
def test_flags_reach_the_library(text, flags, score):
    assert json.loads(score(text, f"{flags} --json")[1])["log_loss"] == nats(0.9, 0.8)


@pytest.mark.parametrize(
    "text",
    [
        "label,it's $new,old\n1,0.9,0.5\n0,0.2,0.6\n",
        'y,"a,0",a1,b0,b1\n1,0.1,0.9,0.3,0.7\n0,0.8,0.2,0.3,0.7\n',
        "label,prob\nproba=x y,0.9\nok,0.2\n",
        "label,x,z\ndog,0.1,0.9\ncat,0.8,0.2\n",
    ],
)
def test_the_first_suggestion_can_be_pasted(text, score):
    status, output, messages = score(text)
    assert (status, output) == (2, "")
    assert json.loads(score(text, messages.splitlines()[1] + " --json")[1])["log_loss"] == nats(0.9, 0.8)


def test_options_are_respelt_as_flags():
    fix = Fix('Use {pos_label=}, {drop_missing=True}, {ignore=} or {eps="auto"}.', ignore=-100)
    assert as_flags(fix) == "Use --positive, --drop-missing, --ignore -100 or --eps auto."
    assert as_flags(Fix("Rename {}, or use {id=}.", "by={x}", id="a b")) == "Rename by={x}, or use --id 'a b'."


def test_users_text_cannot_steer_the_terminal(score):
    _, output, _ = score("label,prob,site\n1,0.9,[bold]\x1b[2J[/x]\n", "--by site")
    assert "[bold]\\x1b[2J[/x]" in output
    assert "\x1b" not in output + score(CLEAN, "--truth-file '\x1b[2J'")[2]


def test_help_loads_no_heavy_library():
    heavy = "{'numba', 'duckdb', 'numpy', 'pyarrow'}"
    code = f"import sys, logloss.cli.app as c; c.run(['score', '--help']); assert not {heavy} & set(sys.modules)"
    assert b"--fail-above" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout


def test_standard_input():
    done = subprocess.run([*COMMAND, "score", "-", "--json"], input=CLEAN.encode(), capture_output=True, check=True)
    assert json.loads(done.stdout)["log_loss"] == nats(0.9, 0.8, 0.6)
