"""What a first call costs. Each contestant is a new process, and cold means that its compile cache is empty."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench import commands
from bench.files import OURS, folder, predictions
from bench.race import Race, Rivals

SECONDS = 0.0  # Each turn is one run.
EXAMPLES = Path(__file__).parents[1] / "examples" / "cancer"

README = """
y_true = [0, 0, 1, 1]
y_proba = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.01, 0.99]]
"""
ARRAYS = """
import numpy as np
random = np.random.default_rng(0)
y_true, y_proba = np.arange(500) % 5, random.dirichlet([1] * 5, 500)
y_proba = (y_proba + np.eye(5)[y_true]) / 2
"""
FORMS = {
    "binary": "y_true == 0, y_proba[:, 0].copy()",
    "5 classes": "y_true, y_proba",
    "text labels and weights": "np.array(list('abcde'))[y_true], y_proba, sample_weight=y_true + 1.0",
    "soft truth": "y_proba[::-1].copy(), y_proba",
    "multilabel": "np.eye(5)[y_true], y_proba, multilabel=True",
    "float32 logits": "y_true, np.log(y_proba, dtype='f'), logits=True",
    "soft truth and logits": "y_proba[::-1].copy(), np.log(y_proba), logits=True",
}
SKLEARN = "from sklearn.metrics import log_loss\n"
WITH_SKLEARN = SKLEARN + commands.START + "print(log_loss(a.label, a.prob))"
COMPARE = """
differences = losses(a.label, a.prob) - losses(a.label, a.other)
print(differences.mean(), differences.sem())
"""


def warm(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)


def cold(code, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        warm(code, *arguments, NUMBA_CACHE_DIR=cache)


def against_sklearn(data, call, target):
    peer = {"scikit-learn": partial(warm, f"{data}{SKLEARN}log_loss(y_true, y_proba)")}
    return Race(partial(cold, f"{data}import logloss\n{call}"), [Rivals(peer, target, None)])


def command(name, rows):
    """Nothing is compiled at these sizes, so a warm run is no quicker."""
    path = predictions("csv", rows) if name == "score" else commands.two_models(rows)
    script = commands.START + (commands.MEAN if name == "score" else COMPARE)
    rivals = [
        Rivals({"pandas and NumPy": partial(warm, script, path)}, 1, None),
        Rivals({"pandas and scikit-learn": partial(warm, WITH_SKLEARN, path)}, 3, None),
    ]
    return Race(partial(cold, OURS, name, path), rivals)


def report():
    arguments = "report", EXAMPLES / "logistic.csv", EXAMPLES / "forest.csv", "--by", "size", "-o", folder() / "r.html"
    rivals = Rivals({"the same, warm": partial(warm, OURS, *arguments)}, 1 / 1.2, None)
    return Race(partial(cold, OURS, *arguments), [rivals])


CASES = {
    "The README's first example": partial(
        against_sklearn,
        README,
        "logloss.log_loss(y_true, y_proba); print(logloss.explain(y_true, y_proba, expected=2.430291498935543))",
        2,
    ),
    "explain, 500 x 5": partial(against_sklearn, ARRAYS, "print(logloss.explain(y_true, y_proba, expected=2.71))", 1),
    "calibration, 500 x 5": partial(against_sklearn, ARRAYS, "print(logloss.calibration(y_true, y_proba))", 1),
    **{
        f"{function} on arrays, {form}": partial(against_sklearn, ARRAYS, f"logloss.{function}({arguments})", 0.5)
        for function in ("log_loss", "evaluate")
        for form, arguments in FORMS.items()
    },
    **{
        f"`logloss {name}`, {rows:,} rows": partial(command, name, rows)
        for name in ("score", "compare")
        for rows in (500, 100_000)
    },
    "`logloss report` on the examples": report,
}
