"""Lists of label and score records, in whatever order and format they come."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from files.expected import loss, refusal
from oracle import close, exact, nats, sound

from logloss import evaluate_table

pytestmark = pytest.mark.usefixtures("small_batches")

Y, P = sound(1500, 3)
NAMES = np.array(["joy", "it's anger", "fear"])


def records(names=NAMES, score="score", top=3):
    return [[{"label": names[k].item(), score: row[k].item()} for k in np.argsort(-row)[:top]] for row in P]


def as_json_lines(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
    return path


SOURCES = {
    "pandas": lambda table, _: table,
    "polars": lambda table, _: pl.from_pandas(table),
    "parquet": lambda table, path: table.to_parquet(path) or path,
    "csv": lambda table, path: table.to_csv(path) or path,
    "jsonl": as_json_lines,
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
class TestInEveryFormat:
    def test_sorted_by_score(self, source, tmp_path):
        summary = evaluate_table(source(pd.DataFrame({"truth": NAMES[Y], "output": records()}), tmp_path / "p"))
        assert summary.log_loss == close(exact(Y, P))
        assert summary.columns["proba"] == {"output": sorted(NAMES)}

    def test_numbers_as_labels_and_lists_in_lists(self, source, tmp_path):
        cells = [[cell] for cell in records(np.array([30, 4, 100]), "prob")]
        table = pd.DataFrame({"label": np.array([30, 4, 100])[Y], "predicted_label_probs": cells})
        assert loss(source(table, tmp_path / "p")) == close(exact(Y, P))

    def test_a_missing_cell(self, source, tmp_path):
        table = source(pd.DataFrame({"truth": NAMES[Y], "output": [None, *records()[1:]]}), tmp_path / "p")
        assert "'output' is missing" in refusal(table)
        assert loss(table, drop_missing=True) == close(exact(Y[1:], P[1:]))

    @pytest.mark.parametrize(
        "labels", [["joy", "fear"], ["joy", "joy", "fear"], ["joy", "fear", "love"], [*NAMES, "x"]]
    )
    def test_a_late_row_with_other_labels(self, source, labels, tmp_path):
        cells = [*records()[:-1], [{"label": str(label), "score": 1 / len(labels)} for label in labels]]
        table = source(pd.DataFrame({"truth": NAMES[Y], "output": cells}), tmp_path / "p")
        assert "not one score for each of" in refusal(table, drop_missing=True)


@pytest.mark.parametrize("top", [1, 2])
def test_only_the_top_classes(top):
    table = {"truth": NAMES[Y], "output": records(top=top)}
    assert refusal(table, proba="output")
    assert loss(table | {"p": P}, proba="p", classes=NAMES) == close(exact(Y, P))


def test_labels_that_the_truth_does_not_have():
    table = {"label": Y, "output": records()}
    assert "The scores are for 'fear', \"it's anger\", 'joy'" in refusal(table)
    assert loss(table, classes=[2, 1, 0]) == close(exact(Y, P))


@pytest.mark.parametrize("names", [["NEGATIVE", "POSITIVE"], ["LABEL_0", "LABEL_1"]])
def test_labels_that_name_a_truth_of_numbers(names):
    cells = [[{"label": names[1], "score": p}, {"label": names[0], "score": 1 - p}] for p in (0.875, 0.25)]
    assert loss({"label": [1, 0], "output": cells}) == nats(0.875, 0.75)
