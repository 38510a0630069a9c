"""Which back end a call uses, and what it therefore has to import."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracle import sound

import logloss
from logloss import backends

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_WORK = """
import sys, logloss, numpy as np
from logloss.cli.app import run
cancer, digits = ([f"{sys.argv[1]}/{data}/{m}.csv" for m in ("logistic", "forest")] for data in ("cancer", "digits"))
y, p, keys = ["no", "yes", "yes"] * 9, [0.2, 0.9, 0.4] * 9, ["a", "b", "c"] * 9

assert run(["score", cancer[0], "--by", "size"]) == run(["score", digits[0]]) == run(["compare", *cancer]) == 0
logloss.log_loss([0, 1], [0.2, 0.7]), logloss.log_loss(y, y_pred=p, sample_weight=p), logloss.row_losses(y, y_proba=p)
logloss.d2_log_loss_score(y, p), str(logloss.evaluate(y, p, by=keys)), logloss.evaluate(y, tuple(p)).to_dict()
assert "scipy" not in sys.modules

str(logloss.compare(y, {"a": p, "b": p[::-1]}, by=keys))
tally = logloss.Tally(pos_label="yes").update(y, p, by=keys).update(y, p, by=keys)
str((tally + tally).summary())
str(logloss.explain(np.array(y), 1 - np.array(p), expected=2.718281828))
str(logloss.calibration(np.array(y), np.array(p)))
str(logloss.calibration_table(digits[0]))
assert run(["explain", digits[0], "--expected", "2.718281828"]) == 0
assert run(["report", *cancer, "--by", "size", "-o", "report.html"]) == 0
assert "numba" not in sys.modules
"""


def test_small_one_off_work_loads_no_compiler(tmp_path):
    pytest.importorskip("matplotlib")
    done = subprocess.run([sys.executable, "-c", SMALL_WORK, EXAMPLES], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def used(monkeypatch):
    """A function that makes a call, and gives the back ends that it asked for."""
    names, load = set(), backends._load
    monkeypatch.setattr(backends, "_load", lambda name: (names.add(name), load(name))[1])

    def used(function, *arguments):
        names.clear()
        function(*arguments)
        return set(names)

    return used


def test_the_choice_follows_from_the_call_and_its_input_alone(used, monkeypatch):
    monkeypatch.setattr(backends, "SMALL_ROWS", 100)
    monkeypatch.setattr(backends, "SMALL_VALUES", 1000)
    for _ in range(2):
        for shape, backend in (((100,), "portable"), ((101,), "compiled"), ((100, 11), "compiled")):
            truth, proba = sound(*shape)
            assert used(logloss.row_losses, truth.tolist(), proba.tolist()) == {backend}
            assert used(logloss.calibration, truth, proba) == {backend}
            assert used(logloss.log_loss, truth, proba) == {"compiled"}


def test_a_stream_is_compiled_once_it_proves_long():
    with backends.one_off():
        names = []
        for rows in (backends.SMALL_ROWS - 1, 1, 1, 1):
            backends.expect(rows, rows)
            names.append(backends.current().__name__.rpartition(".")[2])
    assert names == ["portable", "portable", "compiled", "compiled"]


def test_findings_compile_nothing(used):
    truth, proba = sound(300)
    assert used(logloss.evaluate, truth, proba) == {"compiled"}
    assert used(logloss.evaluate, truth, 1 - proba) == {"compiled", "portable"}


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
def test_a_terminal_is_told_of_a_compile(tmp_path):
    ours, theirs = os.openpty()
    code = "import logloss.backends, logloss.cli; logloss.backends.SMALL_ROWS = 0; logloss.cli.main()"
    command = [sys.executable, "-c", code, "score", EXAMPLES / "cancer/logistic.csv"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TERM": "xterm", "COLUMNS": "100"}
    shown = b""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # Linux raises at the end.
            while more := terminal.read(4096):
                shown += more
        assert b"Compiling" not in process.communicate()[0]
    assert (process.returncode, b"Compiling" in shown) == (0, True)


def test_a_fixed_back_end_outranks_the_call(used, backend):
    name = backend.__name__.rpartition(".")[2]
    assert used(logloss.log_loss, [1], [0.5]) == used(logloss.log_loss, np.ones(1), np.ones(1)) == {name}
