"""Columns that two tables share show whether their rows belong together."""

import re

import numpy as np
import pandas as pd
import pytest
from files.expected import loss, refusal
from oracle import nats

from logloss import InputError, compare_table, evaluate_table

pytestmark = pytest.mark.usefixtures("small_batches")

RANDOM, N = np.random.default_rng(0), np.arange(4000)
P = RANDOM.uniform(0.01, 0.99, len(N)).round(6)
Y = (RANDOM.random(len(N)) < P) * 1
RIGHT = nats(*np.where(Y, P, 1 - P))
SHUFFLED, LATE_SWAP = RANDOM.permutation(N), np.r_[N[:-2], N[-1], N[-2]]
SHARED = {"filename": [f"{n}.png" for n in N], "user": N // 3 + N % 2, "site": N % 3, "income": RANDOM.random(len(N))}


def saved(path, table, **keywords):
    getattr(pd.DataFrame(table), f"to_{path.suffix[1:]}")(path, **{"index": False} | keywords)
    return path


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("order", [SHUFFLED, LATE_SWAP])
def test_a_shared_column_in_another_order(name, order, tmp_path):
    table = pd.DataFrame({name: SHARED[name], "p": P})
    first = saved(tmp_path / "a.csv", table.assign(label=Y))
    assert compare_table(first, saved(tmp_path / "b.parquet", table), proba="p").models[1].log_loss == RIGHT
    second = saved(tmp_path / "b.parquet", table.iloc[order])
    with pytest.raises(InputError, match=f"disagree on '{name}'.*another order"):
        compare_table(first, second, proba="p")
    assert compare_table(first, second, proba="p", id="").rows == len(N)


@pytest.mark.parametrize("suffix", [None, "csv", "parquet"])
@pytest.mark.parametrize("order", [SHUFFLED, slice(None, None, -1)])
def test_a_pandas_index_in_another_order(suffix, order, tmp_path):
    tables = [pd.DataFrame({"label": Y, "p": P}), pd.DataFrame({"q": 0.1 + 0.8 * P}).iloc[order]]
    if suffix:
        index = suffix == "csv" or None
        tables = [saved(tmp_path / f"{n}.{suffix}", table, index=index) for n, table in enumerate(tables)]
    with pytest.raises(InputError, match="their index"):
        compare_table(*tables)


def test_the_same_predictions_in_another_order():
    with pytest.raises(InputError, match=r"'p'.*another order"):
        compare_table({"label": Y, "p": P}, {"p": P[SHUFFLED]})


def test_columns_that_differ_between_models_are_no_disagreement():
    first = {"label": Y, "p": P, "rank": N, "pred": Y, "seconds": 2 + P, "model": ["a"] * len(N)}
    second = {"p": 0.1 + 0.8 * P, "rank": SHUFFLED, "pred": Y[SHUFFLED], "seconds": 3 + P, "model": ["b"] * len(N)}
    assert compare_table(first, second, proba="p").models[0].log_loss == RIGHT


@pytest.mark.parametrize("name", ["label", "y_true"])
@pytest.mark.parametrize("words", [np.array([0, 1]), np.array(["ham", "spam"])])
def test_a_label_in_the_predictions_must_fit_the_truth_file(name, words, tmp_path):
    keywords = {"truth_file": {"id": N, "label": words[Y]}, "pos_label": words[1].item()}

    def predictions(labels):
        return saved(tmp_path / "p.csv", pd.DataFrame({"id": N, name: labels, "p": P}).iloc[SHUFFLED])

    for harmless in (words[Y], words[(P > 0.5) * 1], np.where(N % 9, words[Y], None), -1):
        assert loss(predictions(harmless), **keywords) == RIGHT
    message = refusal(predictions(words[Y ^ (N == 3000)]), **keywords)
    assert re.search("row 3000 and .*: The files disagree on the truth", message)


def test_a_repeated_id_without_a_join(tmp_path, monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.join.MOST_HASHES", 1000)
    table = pd.DataFrame({"id": N, "label": Y, "p": P})
    first, again = saved(tmp_path / "a.parquet", table), saved(tmp_path / "b.csv", table[3000:3002].astype(float))
    assert loss(first, id="id") == RIGHT
    assert "b.csv, line 2: 2 duplicate ids: '3000', '3001'" in refusal([first, again], id="id")


class TestTruthFileByPosition:
    TRUTH = pd.DataFrame({"age": N % 60, "churn": Y})

    def test_with_nothing_to_join_on(self):
        assert loss({"p": P}, truth_file=self.TRUTH) == RIGHT
        assert "numbers of rows" in refusal({"p": P[1:]}, truth_file=self.TRUTH)
        assert "pair by position" in refusal({"p": P[SHUFFLED]}, truth_file=self.TRUTH)

    def test_a_shared_column_that_could_be_an_id(self):
        keywords = {"truth_file": self.TRUTH.assign(filename=SHARED["filename"])}
        table = {"filename": SHARED["filename"], "p": P}
        assert "id='filename'" in refusal(table, **keywords)
        assert loss(table, id="", **keywords) == loss(table, id="filename", **keywords) == RIGHT

    def test_a_shared_column_that_could_not(self):
        assert loss({"age": N % 60, "p": P}, truth_file=self.TRUTH) == RIGHT
        assert "another order" in refusal({"age": LATE_SWAP % 60, "p": P[LATE_SWAP]}, truth_file=self.TRUTH)

    def test_ids_under_two_names(self):
        table, keywords = {"row_id": LATE_SWAP, "p": P[LATE_SWAP]}, {"truth_file": self.TRUTH.assign(user_id=N)}
        assert "id=['user_id', 'row_id']" in refusal(table, **keywords)
        assert loss(table, id=["user_id", "row_id"], **keywords) == loss({"row_id": -N, "p": P}, **keywords) == RIGHT

    @pytest.mark.parametrize("where", ["age >= 30", "p > 0.3", "age < 20 AND p < 0.6", "age = 59 AND p < 0.2"])
    def test_a_condition_on_one_side_takes_the_partners_too(self, where):
        kept = self.TRUTH.assign(p=P).query(where.replace("AND", "and").replace(" = ", " == "))
        summary = evaluate_table({"p": P}, truth_file=self.TRUTH, truth="churn", where=where)
        assert summary.log_loss == nats(*np.where(kept.churn, kept.p, 1 - kept.p))
        assert f"left out {len(N) - len(kept):,} rows" in summary.notes[-1].message

    @pytest.mark.parametrize(("first", "spelling"), [(0.25, "%.18e"), (1.0, "%.18e"), (1.0, "%.1f"), (-2.5, "%.3f")])
    def test_files_with_no_header_lose_no_row(self, first, spelling, tmp_path):
        np.savetxt(tmp_path / "p.txt", [first, *P[1:]], spelling)
        np.savetxt(tmp_path / "y.txt", Y, "%d")
        assert "no header" in refusal(tmp_path / "p.txt", truth_file=tmp_path / "y.txt", logits=first < 0)
        assert "y.txt was taken for a header" in refusal({"p": P}, truth_file=tmp_path / "y.txt")

    def test_parts_are_in_the_order_of_their_numbers(self, tmp_path):
        for number, part in enumerate(np.array_split(P, 12)):
            saved(tmp_path / f"part.{number}.parquet", {"p": part})
        assert loss(tmp_path, truth_file=self.TRUTH) == RIGHT
