"""The analyses give the same on tables as on arrays."""

import numpy as np
import pandas as pd
import pytest
from oracle import close, nats, sound

import logloss
from logloss import InputError, calibration_table, compare_table, explain_table


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.table.BATCH_CELLS", 1000)


@pytest.fixture
def frame():
    truth, proba = sound(2000)
    random = np.random.default_rng(0)
    extras = {"w": random.integers(1, 5, 2000), "user": random.integers(40, size=2000)}
    return pd.DataFrame({"id": range(2000), "label": truth, "old": proba**1.5, "new": proba, **extras})


def figures(comparison):
    return [x for m in comparison.models[1:] for x in (m.log_loss, m.difference, m.stderr, *m.interval, m.p_value)]


def test_models_in_columns(frame):
    expected = logloss.compare(frame.label, frame[["old", "new"]], sample_weight=frame.w, cluster=frame.user)
    for models in (["old", "new"], None):
        comparison = compare_table(frame, models=models, weight="w", cluster="user")
        assert [model.name for model in comparison.models] == ["new", "old"]
        assert figures(comparison) == close(figures(expected), rel=1e-9)


def test_models_in_files_keep_the_rows_that_all_have(frame, tmp_path):
    frame[["id", "label"]].to_csv(tmp_path / "truth.csv", index=False)
    frame[["id", "old"]][:1900].sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    frame[["id", "new"]][50:].to_parquet(tmp_path / "b.parquet")
    files, keywords = (tmp_path / "a.csv", tmp_path / "b.parquet"), {"truth_file": tmp_path / "truth.csv"}
    with pytest.raises(InputError, match="no prediction"):
        compare_table(*files, **keywords)
    comparison, common = compare_table(*files, drop_missing=True, **keywords), frame[50:1900]
    assert ([model.name for model in comparison.models], comparison.dropped) == (["b", "a"], 150)
    assert figures(comparison) == pytest.approx(figures(logloss.compare(common.label, common[["old", "new"]])))


def test_models_with_a_column_for_each_class():
    table = {"y": ["x", "z"], "a_x": [0.9, 0.2], "a_z": [0.1, 0.8], "b_z": [0.4, 0.7], "b_x": [0.6, 0.3]}
    models = compare_table(table).models
    assert [(model.name, model.log_loss) for model in models] == [("a_*", nats(0.9, 0.8)), ("b_*", nats(0.6, 0.7))]


def test_a_comparison_warns_of_a_swapped_model(frame):
    (note,) = compare_table(frame.assign(old=1 - frame.old), models=["old", "new"]).notes[:1]
    assert (note.code, note.message[:4]) == ("swapped_columns", "old:")


def test_one_model_is_no_comparison(frame):
    with pytest.raises(InputError, match="from 2 to 50 models, not 1"):
        compare_table(frame.drop(columns="old"))


def test_explain_numbers_rows_as_the_table_does(frame):
    frame.loc[1500, ["label", "new"]] = 1, 1e-9
    kept = frame[frame.id % 3 != 1]
    unweighted = logloss.log_loss(kept.label, kept.new)
    explanation = explain_table(frame, proba="new", weight="w", where="id % 3 != 1", expected=unweighted)
    assert explanation.matches[0].causes == ("unweighted",)
    assert next(step for step in explanation.steps if step.title == "Costliest rows").rows[0][0] == "1501"


def test_calibration(frame):
    found, expected = calibration_table(frame, proba="old"), logloss.calibration(frame.label, frame.old)
    assert (found.miscalibration, found.noise_floor) == pytest.approx((expected.miscalibration, expected.noise_floor))


def test_too_many_rows_to_hold(frame, monkeypatch):
    monkeypatch.setattr("logloss.explanation.subject.MOST_VALUES", 1999)
    with pytest.raises(InputError, match="holds the rows in memory"):
        explain_table(frame, proba="new")


def test_frames_are_numbered_or_named(frame):
    old, new = (frame[["id", "label", name]].rename(columns={name: "p"}) for name in ("old", "new"))
    assert compare_table(old, new).models[0].name == "table 2: p"
    assert compare_table({"a": old, "b": new}).models[0].name == "b"
    assert compare_table(frame, models={"a": "old", "b": "new"}).models[0].name == "b"
