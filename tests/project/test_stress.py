"""A full disk, and input past the limits: a clear error, soon, and no half-written file."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracle import sound

import logloss

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")


def limited(arguments, folder, **limits):
    """Runs the command under resource limits, and gives its status and messages."""
    settings = "".join(f"r.setrlimit(r.RLIMIT_{name}, ({most}, {most})); " for name, most in limits.items())
    code = f"import resource as r; {settings}from logloss.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *arguments.split()], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "arguments", ["score p.csv --rows out.csv", "score p.csv --rows out.pq", "report p.csv -o out.html"]
)
def test_a_full_disk_leaves_the_old_file(arguments, tmp_path):
    pd.DataFrame(dict(zip(("label", "prob"), sound(5000), strict=True))).to_csv(tmp_path / "p.csv", index=False)
    old = tmp_path / arguments.split()[-1]
    old.write_text("old")
    status, messages = limited(arguments, tmp_path, FSIZE=10_000)
    assert (status, "cannot be written" in messages, "Traceback" in messages) == (2, True, False)
    assert {path.name for path in tmp_path.iterdir()} == {"p.csv", old.name}
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wide.csv", lambda: ",".join(f"c{n}" for n in range(100_000)) + "\n" + ",".join("1" * 100_000)),
        ("long.csv", lambda: "label,prob\n1,0.5" + "0" * 200_000_000),
        ("late.csv", lambda: "label,prob\n" + "1,0.5\n0,0.25\n" * 5000 + "1,0.5" + "0" * 50_000_000),
        ("long.jsonl", lambda: '{"label": 1, "prob": 0.5, "note": "' + "x" * 200_000_000 + '"}'),
    ],
)
def test_a_file_past_a_limit(name, text, tmp_path):
    (tmp_path / name).write_text(text())
    status, messages = limited(f"score {name}", tmp_path, DATA=2 << 30, CPU=60)
    (tmp_path / name).unlink()
    assert (status, "limit" in messages, "Traceback" in messages) == (2, True, False), messages


def test_too_many_groups(monkeypatch):
    monkeypatch.setattr("logloss.stats.sums.MOST_BYTES", 10_000)
    tally = logloss.Tally().update([1], [0.5], by=[0])
    with pytest.raises(logloss.InputError, match="too many groups"):
        tally.update(*sound(1000), by=np.arange(1000))
    assert tally.summary().rows == 1


def test_arrays_past_a_limit():
    with pytest.raises(logloss.InputError, match="to 50 models"):
        logloss.compare([1], {str(model): [0.5] for model in range(51)})
