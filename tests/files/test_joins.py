"""The truth in one file and the predictions in others."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from files.expected import loss, refusal
from oracle import nats

from logloss import InputError, evaluate_table
from logloss.sources.tables.layout import choose_layout
from logloss.sources.tables.scan import Scan, open_tables


@pytest.fixture
def truth(save):
    return save("id,label,usage\na,1,Public\nb,0,Private\n", "truth.csv")


def test_order_does_not_matter_and_extras_are_counted(save, truth):
    summary = evaluate_table(save("id,label\nextra,oops\nb,0.2\na,0.9\n"), truth_file=truth, by="usage")
    assert (summary.log_loss, summary.groups["Private"].log_loss) == (nats(0.9, 0.8), nats(0.8))
    assert "1 extra prediction" in summary.notes[-1].message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,prob\na,0.9\n", "truth.csv, line 3: 1 id has no prediction"),
        ("id,prob\nA,0.9\nB,0.2\n", "2 ids have no prediction in"),
        ("id,prob\na,0.9\nb,0.2\nb,0.3\n", "p.csv, line 4: 1 duplicate id: 'b'"),
        ("id,prob\na,0.9\nb,0.2\n,0.3\n", "p.csv, line 4: The id is missing"),
        ("id,prob\nb,0.2\n\na,oops\n", "p.csv, line 4: 'prob' holds 'oops'"),
        ("id,prob\nb,0.2\n\na,1.5\n", "p.csv, line 4 and"),
        ("key,prob\na,0.9\n", "id="),
    ],
)
def test_refusals(text, words, save, truth):
    assert words in refusal(save(text), truth_file=truth)


def test_duplicates_in_the_truth(save):
    truth = save("id,label\na,1\na,0\n", "truth.csv")
    assert "truth.csv, line 3: 1 duplicate" in refusal(save("id,prob\na,0.9\n"), truth_file=truth)


def test_rows_with_no_prediction_can_be_dropped(save, truth):
    summary = evaluate_table(save("id,prob\na,0.9\n"), truth_file=truth, drop_missing=True)
    assert (summary.log_loss, summary.dropped) == (nats(0.9), 1)


def test_ids_are_not_mangled(save):
    truth = save("id,label\n007,1\n7,0\n9007199254740993,1\n9007199254740992,0\n", "truth.csv")
    predictions = save("id,prob\n9007199254740992,0.3\n9007199254740993,0.6\n7.0,0.2\n 007,0.9\n")
    assert loss(predictions, truth_file=truth) == nats(0.9, 0.8, 0.6, 0.7)


def test_ids_of_other_names_types_and_shapes(save):
    truth = save("user,day,label\n1,1,1\n1,2,0\n", "truth.csv")
    predictions = {"customer": [1, 1], "day": [2.0, 1.0], "prob": [0.2, 0.9]}
    assert loss(predictions, truth_file=truth, id=["user", "customer", "day"]) == nats(0.9, 0.8)


def test_conditions_go_to_the_file_with_their_columns_before_ids_are_checked(save, truth):
    predictions = save("id,model,prob\na,old,0.5\na,new,0.9\n")
    assert loss(predictions, truth_file=truth, where="usage = 'Public' AND model = 'new'") == nats(0.9)
    assert "AND" in refusal(predictions, truth_file=truth, where="usage = 'Public' OR model = 'new'")


def test_a_one_hot_solution(save):
    solution = save("id,cat,dog\n1,0,1\n2,1,0\n", "truth.csv")
    assert loss(save("id,dog,cat\n2,0.2,0.8\n1,0.9,0.1\n"), truth_file=solution) == nats(0.9, 0.8)


@pytest.mark.usefixtures("small_batches")
def test_many_rows_in_many_parts():
    random = np.random.default_rng(0)
    label, prob, order = random.integers(0, 2, 5000), random.random(5000), random.permutation(5000)
    parts = [{"id": ids, "prob": prob[ids]} for ids in np.split(order, 4)]
    assert loss(parts, truth_file={"id": np.arange(5000), "label": label}) == nats(*np.where(label, prob, 1 - prob))


def scanned(sources, models=(), **request):
    with open_tables(sources, request) as tables:
        layout = choose_layout(tables, request, {}, truth_apart=False, models=models)
        with Scan(tables, layout, request, {}) as scan:
            (chunk,) = scan
    return {model.name: proba.tolist() for model, proba in zip(layout.models, chunk.probas, strict=True)}


def test_several_models_share_their_rows(save):
    wide = save("label,old,new\n1,0.9,0.8\n0,,0.4\n")
    assert scanned([wide], ["old", "new"], drop_missing=True) == {"old": [0.9], "new": [0.8]}
    first = save("id,label,prob\na,1,0.9\nb,0,0.2\n", "first.csv")
    second = save("id,label,prob\nb,0,0.3\n,,\na,1,0.7\n", "second.csv")
    assert scanned([first, second], id="id") == {"first": [0.9, 0.2], "second": [0.7, 0.3]}
    assert scanned([first, save("p\n0.5\n0.4\n", "bare.csv")]) == {"first": [0.9, 0.2], "bare": [0.5, 0.4]}
    with pytest.raises(InputError, match="disagree on the truth"):
        scanned([first, second], id="")
    with pytest.raises(InputError, match="numbers of rows"):
        scanned([first, save("p\n0.5\n", "short.csv")])


def test_a_layout_travels_to_parts_that_could_not_choose_it():
    with open_tables([{"y": ["b", "a"], "p_b": [0.9, 0.2], "p_a": [0.1, 0.8]}], {}) as tables:
        layout = pickle.loads(pickle.dumps(choose_layout(tables, {}, {}, truth_apart=False)))
    part = pa.table({"p_a": [1.0], "p_b": [0.0], "y": ["a"]})
    with open_tables([[part, part[:0]]], {}) as tables, Scan(tables, layout, {}, {}) as scan:
        assert [chunk.probas[0].tolist() for chunk in scan] == [[[0.0, 1.0]]]


def test_rows_paired_by_position_must_agree_on_their_ids(save):
    files = save("id,label,p\n1,1,0.9\n2,1,0.6\n", "a.csv"), save("ID,p\n2,0.6\n1,0.9\n", "b.csv")
    with pytest.raises(InputError, match=r"a\.csv, line 2.*disagree on 'id'"):
        scanned(files)
    assert scanned(files, id="id")["b"] == [0.9, 0.6]
    assert scanned(files, id="")["b"] == [0.6, 0.9]


def test_parts_of_different_types(tmp_path):
    parts = [{"id": [1, 2], "label": [0, 1], "g": [1, 2]}, {"id": [3], "label": [0.5], "g": [1.5]}]
    keywords = {"by": "g", "pos_label": 1, "rows": tmp_path / "rows.parquet"}
    summary = evaluate_table({"id": [1, 2, 3], "p": [0.2, 0.7, 0.6]}, truth_file=parts, **keywords)
    assert (summary.log_loss, list(summary.groups)) == (nats(0.8, 0.7, 0.24**0.5), [1, 1.5, 2])


def test_round_ids_as_r_writes_them(save):
    assert loss(save("id,p\n99999,0.9\n1e+05,0.2\n"), truth_file={"id": [100000, 99999], "y": [0, 1]}) == nats(0.9, 0.8)


def test_constants_and_gaps_are_no_disagreement(save):
    first = save("model_id,user_id,y,p\na,1,1,0.9\na,,0,0.2\na,2,0,0.2\n", "a.csv")
    assert scanned([first, save("model_id,user_id,p\nb,1,0.7\nb,NA,0.4\nb,2,0.1\n", "b.csv")])["b"] == [0.7, 0.4, 0.1]
