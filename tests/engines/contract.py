"""What must hold for a table on any engine. `score` takes the partitions, as pandas frames, and the keywords."""

import itertools

import numpy as np
import pandas as pd
import pytest
from oracle import close, exact, nats, sound

from logloss import InputError, evaluate_table

FIGURES = ("log_loss", "weight", "baseline", "interval")


def assert_same(spread, local):
    assert (spread.rows, spread.dropped, spread.clipped) == (local.rows, local.dropped, local.clipped)
    for name in FIGURES:
        assert getattr(spread, name) == close(getattr(local, name), rel=1e-14, nan_ok=True), name
    assert dict(spread.by_class) == close(dict(local.by_class), rel=1e-14, nan_ok=True)
    assert (spread.columns, spread.by, list(spread.groups)) == (local.columns, local.by, list(local.groups))
    for key, group in local.groups.items():
        assert_same(spread.groups[key], group)


def split(frame, *edges):
    return [frame.iloc[start:stop] for start, stop in itertools.pairwise([0, *edges, len(frame)])]


def clicks(rows=1500):
    """Sorted by label, so that most partitions have one class."""
    truth, proba = sound(rows)
    index = np.arange(rows)
    columns = {
        "label": truth,
        "p": proba,
        "w": 0.5 + index % 5,
        "site": [f"s{i % 3}" for i in index],
        "user": index % 97,
    }
    return pd.DataFrame(columns).sort_values("label", kind="stable", ignore_index=True)


class TableContract:
    def test_uneven_empty_and_one_class_partitions(self, score):
        frame, roles = clicks(), {"weight": "w", "by": "site", "cluster": "user"}
        summary = score(split(frame, 0, 3, 3, 600, 1499), **roles)
        assert summary.log_loss == close(exact(frame.label, frame.p, frame.w), rel=1e-14)
        assert_same(summary, evaluate_table(frame, **roles))

    def test_classes_that_come_late_are_found(self, score):
        truth = np.repeat([2, 1, 0], [1200, 50, 3])
        proba = 0.1 * sound(len(truth), 3)[1] + 0.9 * np.eye(3)[truth]
        frame = pd.DataFrame({"y": truth, "a": proba[:, 0], "b": proba[:, 1], "c": proba[:, 2]})
        assert score(split(frame, 1100, 1250)).log_loss == close(exact(truth, proba), rel=1e-14)

    def test_condition_missing_values_and_options(self, score):
        frame = clicks().assign(day=np.arange(1500) // 500)
        frame.loc[[5, 1100], "p"], frame.loc[1200, "p"] = np.nan, -9
        keywords = {"where": "day = 2 AND site <> 's1'", "na": "-9", "drop_missing": True, "eps": 0.1}
        summary, local = score(split(frame, 400, 1150), **keywords), evaluate_table(frame, **keywords)
        kept = frame[(frame.day == 2) & (frame.site != "s1") & (frame.p >= 0)]
        assert summary.log_loss == close(exact(kept.label, kept.p, eps=0.1), rel=1e-14)
        assert_same(summary, local)
        assert [note for note in summary.notes if note.code == "filtered"] == [local.notes[-1]]

    @pytest.mark.parametrize("where", ["tier > '10'", "tier > least"])
    def test_text_is_compared_in_one_way_everywhere(self, score, where):
        frame = pd.DataFrame({"y": 1, "p": [0.9, 0.8, 0.6, 0.5], "tier": ["9", "11", "12", "7"], "least": "10"})
        assert score(split(frame, 2), where=where).log_loss == nats(0.8, 0.6)
        with pytest.raises(InputError, match="'x', where the condition needs a number"):
            score(split(frame.replace("7", "x"), 2), where=where)

    def test_masked_rows_show_no_classes(self, score):
        frame = pd.DataFrame({"y": [0, 1, 0, 2], "a": [7, 0.9, np.nan, 0.2], "b": [7, 0.1, 0, 0.8], "m": [0, 1, 0, 1]})
        keywords = {"mask": "m", "truth": "y", "proba": "a,b"}
        assert (
            score(split(frame, 2), **keywords).log_loss == evaluate_table(frame, **keywords).log_loss == nats(0.9, 0.8)
        )

    def test_periods(self, score):
        frame = clicks().assign(at=pd.date_range("2024-01-03", periods=1500, freq="17min", tz="Asia/Tokyo"))
        summary = score(split(frame, 400, 1150), by="at", every="week")
        assert list(summary.groups) == ["2024-01-01", "2024-01-08", "2024-01-15"]
        assert_same(summary, evaluate_table(frame, by="at", every="week"))

    def test_the_first_bad_row_is_named(self, score):
        frame = clicks()
        frame.loc[[1204, 1400], "p"] = 1.5
        with pytest.raises(InputError, match=rf"{self.row_1204}: The probability is 1\.5, outside"):
            score(split(frame, 1100, 1200, 1300))

    def test_a_missing_value_is_named(self, score):
        frame = clicks()
        frame.loc[1204, "w"] = np.nan
        with pytest.raises(InputError, match=f"{self.row_1204}: 'w' is missing.*drop_missing"):
            score(split(frame, 1100, 1200, 1300), weight="w")

    def test_partitions_cannot_each_have_their_own_negative_class(self, score):
        frame = pd.DataFrame({"y": ["spam", "ham", "spam", "eggs"], "p": 0.3})
        with pytest.raises(InputError, match="eggs"):
            score(split(frame, 2), truth="y", pos_label="spam")

    def test_no_rows(self, score):
        with pytest.raises(InputError, match="no rows that meet"):
            score(split(clicks(), 700), where="user < 0")

    @pytest.mark.parametrize("keyword", ["rows", "truth_file", "id"])
    def test_what_needs_one_machine_is_refused(self, score, keyword, tmp_path):
        with pytest.raises(InputError, match=f"{keyword}="):
            score([clicks()], **{keyword: tmp_path / "other.csv"})
        assert not (tmp_path / "other.csv").exists()
