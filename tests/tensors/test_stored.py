"""A tally's stored state."""

import dataclasses
import datetime
import decimal
import io
import json
import math
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import logloss
from logloss import InputError
from logloss.stats.stored import NAMES


def through_json(tally):
    return logloss.Tally().load_state_dict(json.loads(json.dumps(tally.state_dict(), allow_nan=False, sort_keys=True)))


def feed(tally, part):
    """Five texts for two models. No random numbers are used, as NumPy may change those."""
    grid = np.arange(part * 60, part * 60 + 60).reshape(5, 4, 3)
    logits, tokens = (grid * 7 % 11 - 5) / 4, grid[..., 0] * 5 % 7 % 3
    models = {"full": logits, "rough": np.round(logits)}
    return tally.update(tokens, models, by=["news", "code", "news", "news", "code"], length=grid[:, 0, 0] % 5 + 9)


def sample():
    return feed(feed(logloss.Tally(logits=True, shift=True, reference="full", divergence=True), 0), 1)


def results(tally):
    def flat(data):
        if isinstance(data, dict | list):
            items = [value for key, value in data.items() if key != "notes"] if isinstance(data, dict) else data
            return [leaf for item in items for leaf in flat(item)]
        return [data] if isinstance(data, int | float) else []

    return flat([tally.summary("rough").to_dict(), tally.comparison().to_dict()])


def test_a_restored_tally_goes_on_as_the_original_does():
    tally = sample()
    restored = through_json(tally)
    assert restored.state_dict() == tally.state_dict()
    assert results(feed(restored, 2)) == pytest.approx(results(feed(tally, 2)), rel=1e-12)


def test_the_first_version_is_still_read():
    """This file stands for users' checkpoints, so it is never written again."""
    stored = json.loads((Path(__file__).parent / "tally-v1.json").read_text(encoding="utf-8"))
    restored = feed(logloss.Tally().load_state_dict(stored), 2)
    assert results(restored) == pytest.approx(results(feed(sample(), 2)), rel=1e-10)


def test_torch_loads_it_as_weights():
    torch = pytest.importorskip("torch")
    tally = logloss.Tally(eps=np.float32(0.01), ignore=np.int64(9), logits=np.True_, class_weight=torch.ones(2))
    tally.update(torch.tensor([0, 1]), torch.zeros(2, 2), by=np.array(["a", "b"]))
    for state in (tally.state_dict(), sample().state_dict()):
        torch.save(state, file := io.BytesIO())
        assert torch.load(io.BytesIO(file.getvalue()), weights_only=True) == state


@pytest.mark.parametrize(
    "keys",
    [
        [1, "1", None],
        [2**70, 2**70 + 1, True],
        [0.1, math.inf, math.nan],
        [(1, "a"), (1, "b"), (2, None)],
        [b"\xff", decimal.Decimal("1.10"), uuid.UUID(int=5)],
        [datetime.date(2024, 1, 1), datetime.time(3, 4), datetime.timedelta(days=-2, microseconds=1)],
        np.array([2**64 - 1, 2**64 - 2, 0], np.uint64),
        np.array([0.1, 0.2, np.nan], np.float32),
        np.array(["2024-01-01", "2024-01-02", "NaT"], "datetime64[D]"),
        np.array([1, 2, 3], "datetime64[ns]"),
        pd.Series(pd.to_datetime([1, 2, 10**18], utc=True)),
    ],
)
def test_keys_come_back_as_they_were(keys):
    def update(tally):
        return tally.update([0, 1, 1], [0.2, 0.7, 0.9], by=keys, cluster=keys)

    tally = update(logloss.Tally())
    groups = update(through_json(tally)).summary().groups
    assert {key: group.rows for key, group in groups.items()} == dict.fromkeys(tally.summary().groups, 2)


@pytest.mark.parametrize(
    ("options", "first", "second"),
    [
        ({"pos_label": "spam"}, (["spam"], [0.9]), (["ham"], [0.2])),
        ({"classes": ["b", "a"], "class_weight": {"a": 3}}, (["a"], [[0.3, 0.7]]), (["b"], [[0.6, 0.4]])),
        ({"eps": 0}, ([1, 0], [0.0, 0.5]), ([1], [0.5])),
        ({"multilabel": True, "ignore": math.nan}, ([[1, math.nan]], [[0.6, 0.1]]), ([[0, 1]], [[0.3, 0.8]])),
        ({"log_proba": True}, (None, [-1.0]), (None, [-2.5])),
        ({"ignore": -100}, ([-100], [0.5]), ([1], [0.8])),
        ({"like": "torch"}, ([0.3], [0.5], [2.0]), ([1], [0.8], [0.5])),
        ({}, ([0], pd.DataFrame({"p_1": [0.2], "p_0": [0.8]})), ([1], pd.DataFrame({"p_0": [0.3], "p_1": [0.7]}))),
        ({"logits": True}, ([], []), ([1], [3.0])),
    ],
)
def test_options_and_classes_are_kept(options, first, second):
    tally = logloss.Tally(**options).update(*first)
    restored, original = (own.update(*second).summary().to_dict() for own in (through_json(tally), tally))
    assert restored | {"notes": []} == original | {"notes": []}


def test_later_rows_still_give_findings():
    truth, proba = np.arange(200) % 2, np.tile([0.9, 0.1], 100)
    tally = through_json(logloss.Tally().update(truth, proba)).update(truth, proba)
    assert "swapped_columns" in {note.code for note in tally.summary().notes}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.update(version=2), "version 2.*Upgrade"),
        (lambda state: state.clear(), "not a tally's state"),
        (lambda state: state.pop("version"), "version is None"),
        (lambda state: state.update(version="1"), "version is '1'"),
        (lambda state: state.pop("models"), "damaged: it lacks 'models'"),
        (lambda state: state["settings"].pop("shift"), "damaged"),
        (lambda state: state["sums"]["losses"]["0"]["moments"]["sums"].append(1.0), "damaged"),
        (lambda state: state["models"][0]["sums"].update(rows=31), "damaged"),
        (lambda state: state.update(sums=np.zeros(3)), "damaged"),
    ],
)
def test_a_damaged_or_newer_state_is_refused_and_changes_nothing(damage, message):
    state, tally = sample().state_dict(), logloss.Tally().update([1], [0.5])
    damage(state)
    with pytest.raises(InputError, match=message):
        tally.load_state_dict(state)
    assert tally.summary().rows == 1


def test_a_key_that_cannot_be_stored_is_refused():
    with pytest.raises(InputError, match="frozenset"):
        logloss.Tally().update([1], [0.5], by=np.array([frozenset()], object)).state_dict()


def test_every_field_has_a_stored_name_that_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "stored-tallies.md").read_text(encoding="utf-8")
    for kind, names in NAMES.items():
        fields = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
        assert set(fields) - {"sums", "reason", "doubtful_shape"} == set(names.values())
        assert [name for name in names if f"`{name}`" not in manual] == []
