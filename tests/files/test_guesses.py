"""The rows must confirm a guess. Each refusal's advice is followed, and must lead to the right loss."""

import numpy as np
import pandas as pd
import pytest
from oracle import close

import logloss
from logloss import InputError, evaluate_table
from logloss.core.errors import Option

RNG = np.random.default_rng(0)
P = (1 / (1 + np.exp(-2 * RNG.normal(size=3000)))).round(6)
Y, NOISE = (RNG.random(len(P)) < P) * 1, RNG.random(len(P)).round(6)
TOP, CONFIDENCE = (P > 0.5) * 1, np.maximum(P, 1 - P)
WORDS = np.array(["ham", "spam"])
MATRIX = RNG.dirichlet([0.5] * 3, len(P))
CLASS = (MATRIX.cumsum(axis=1) < RNG.random((len(P), 1))).sum(axis=1)


def loss_of(truth, proba):
    chances = np.where(truth, proba, 1 - proba) if proba.ndim == 1 else proba[np.arange(len(truth)), truth]
    return close(-np.log(chances).mean(), 1e-9)


RIGHT, RIGHT_OF_THREE = loss_of(Y, P), loss_of(CLASS, MATRIX)


def columns(names, matrix=MATRIX):
    return dict(zip(names.split(), matrix.T, strict=True))


@pytest.fixture(params=["frame", "sorted csv", "dask"])
def stored(request, tmp_path, small_batches):
    """Sorting hides from the sample what only the later rows show."""

    def store(table):
        frame = pd.DataFrame(table)
        if request.param == "sorted csv":
            frame.iloc[np.argsort(-P)].to_csv(tmp_path / "p.csv", index=False)
            return tmp_path / "p.csv"
        return pytest.importorskip("dask.dataframe").from_pandas(frame, 2) if request.param == "dask" else frame

    return store


def advice(source, **keywords):
    with pytest.raises(InputError) as refused:
        evaluate_table(source, **keywords)
    return [part for part in refused.value.fix.parts if isinstance(part, Option)]


GOOD = {
    "label is the prediction": {"y_true": Y, "label": TOP, "prob": P},
    "label is a tuned threshold": {"label": (P > 0.3) * 1, "actual": Y, "prob": P},
    "two copies of the truth": {"label": Y, "target": Y, "prob": P},
    "the truth in words too": {"label": WORDS[Y], "y_true": Y, "prob": P},
    "y is a coordinate": {"y": NOISE * 50, "label": Y, "prob": P},
    "class is a feature": {"class": CLASS + 1, "target": Y, "prob": P},
    "a placeholder": {"label": 0, "target": Y, "prob": P},
    "a small neighbour": {"label": Y, "lr": 0.001, "p_0": 1 - P, "p_1": P},
    "a neighbour between": {"label": Y, "neg": 1 - P, "lr": 0.001, "pos": P},
    "a small neighbour of nameless columns": {"label": Y, "lr": 0.001, "a": 1 - P, "b": P},
    "positive comes first": {"label": Y, "score_positive": P, "score_negative": 1 - P},
    "y is a pixel": {"y": RNG.integers(0, 300, len(P)), "label": Y, "prob": P},
    "a raw score beside": {"Label": Y, "Score": np.log(P / (1 - P)), "Probability": P},
    "guessed and good": {"churned": Y, "xgb": P},
    "problem is no probability": {"has_problem": Y, "p": P},
}


@pytest.mark.parametrize("name", GOOD)
def test_good_files_need_no_flags(name, stored):
    assert evaluate_table(stored(GOOD[name])).log_loss == RIGHT


REFUSED = {
    "only the prediction is called label": ({"seen": Y, "label": TOP, "prob": P}, {"truth": "seen"}),
    "a tuned threshold is called class": ({"seen": Y, "class": (P > 0.8) * 1, "prob": P}, {"truth": "seen"}),
    "two truths": ({"target": (NOISE > 0.5) * 1, "y": Y, "prob": P}, {"truth": "y"}),
    "two truths that differ once": ({"target": np.r_[Y[:-1], 1 - Y[-1]], "label": Y, "p": P}, {"truth": "label"}),
    "confidence": (
        {"y": Y, "prediction_label": TOP, "prediction_score": CONFIDENCE},
        {"predicted": "prediction_label"},
    ),
    "confidence of words": ({"y": WORDS[Y], "guess": WORDS[TOP], "score": CONFIDENCE}, {"predicted": "guess"}),
    "confidence at a tuned threshold": (
        {"y": Y, "pred": (P > 0.7) * 1, "score": np.where(P > 0.7, P, 1 - P)},
        {"predicted": "pred"},
    ),
    "confidence of a classifier's words": (
        {"y_true": Y, "label": np.where(TOP, "POSITIVE", "NEGATIVE"), "score": CONFIDENCE},
        {"predicted": "label"},
    ),
    "confidence of being correct": (
        {"label": Y, "correct": (Y == TOP) * 1, "score": CONFIDENCE},
        {"truth": "correct", "proba": "score"},
    ),
    "a column named for the other class": ({"label": Y, "prob_benign": 1 - P}, {"pos_label": 0}),
    "class is a feature": ({"survived": Y, "class": (NOISE > 0.5) * 1, "prob": P}, {"truth": "survived"}),
    "labels from a merge": ({"label_x": Y, "label_y": (NOISE > 0.5) * 1, "prob": P}, {"truth": "label_x"}),
    "the negative class": ({"label": Y, "prob_negative": 1 - P}, {"pos_label": 0}),
    "a lone p_0": ({"label": Y, "p_0": 1 - P}, {"pos_label": 0}),
    "a nameless column of the other class": ({"label": Y, "stays": 1 - P}, {"pos_label": 0}),
    "columns in another order": ({"label": Y, "a": P, "b": 1 - P}, {"classes": [1, 0]}),
    "a list in another order": ({"label": Y, "probs": np.c_[P, 1 - P].tolist()}, {"classes": [1, 0]}),
}


@pytest.mark.parametrize("name", REFUSED)
def test_following_the_advice_gives_the_right_loss(name, stored):
    table, flags = REFUSED[name]
    source = stored(table)
    if name.startswith("a list") and hasattr(source, "npartitions"):
        source = source.compute()  # Dask stores such lists as text, which is not what this case is about.
    assert Option(*next(iter(flags.items()))) in advice(source)
    assert evaluate_table(source, **flags).log_loss == RIGHT


def test_of_label_and_class_the_truth_is_the_one_that_is_not_predicted():
    assert evaluate_table({"label": TOP, "class": Y, "prob": P}).log_loss == RIGHT
    top = MATRIX.argmax(axis=1)
    assert evaluate_table({"label": top, "class": CLASS, **columns("a b c")}).log_loss == RIGHT_OF_THREE
    assert Option("truth", "seen") in advice({"label": top, "seen": CLASS, **columns("p0 p1 p2")})
    assert Option("classes", [2, 0, 1]) in advice({"y": CLASS, **columns("a b c", MATRIX[:, [2, 0, 1]])})


def test_a_bad_model_is_scored_once_it_is_named():
    bad = loss_of(Y, NOISE)
    assert evaluate_table({"label": Y, "prob": NOISE}).log_loss == bad
    assert evaluate_table({"label": Y, "p_0": 1 - NOISE, "p_1": NOISE}).log_loss == bad
    assert evaluate_table({"label": Y, "probs": np.c_[1 - NOISE, NOISE].tolist()}).log_loss == bad
    for table in ({"label": Y, "share": NOISE}, {"is_new": Y, "prob": NOISE}, {"won": Y, "a": 1 - NOISE, "b": NOISE}):
        as_it_is = {option.name: option.value for option in advice(table) if option.value is not ...}
        assert evaluate_table(table, **as_it_is).log_loss == bad


def test_every_function_confirms_its_guesses(tmp_path):
    table = {"label": Y, "share": NOISE}
    for function in (logloss.explain_table, logloss.calibration_table):
        with pytest.raises(InputError, match="only a guess"):
            function(table)
    with pytest.raises(InputError, match="only a guess"):
        logloss.compare_table(table | {"prob": P})
    with pytest.raises(InputError, match="only a guess"):
        evaluate_table(table, rows=tmp_path / "rows.csv")
    assert not (tmp_path / "rows.csv").exists()


def test_rows_that_pair_by_position_must_beat_the_baseline():
    first, second = pd.DataFrame({"label": Y, "p": P}), pd.DataFrame({"prob": P[::-1]})
    with pytest.raises(InputError, match="pair by position"):
        logloss.compare_table(first, second)
    assert logloss.compare_table(first, second, id="").models[1].log_loss == loss_of(Y, P[::-1])
    assert logloss.compare_table(first, second.assign(label=Y)).models[1].log_loss == loss_of(Y, P[::-1])


def test_a_decisive_name_or_a_flag_gets_a_finding():
    summaries = [
        evaluate_table({"y_true": TOP, "prob": P}),
        evaluate_table({"label": TOP, "prob": P}, truth="label"),
        logloss.evaluate(TOP, P),
        logloss.Tally(logits=True).update(MATRIX.argmax(axis=1), np.log(MATRIX)).summary(),
    ]
    assert all("truth_is_prediction" in [note.code for note in summary.notes] for summary in summaries)


def test_a_small_test_set_whose_label_is_the_prediction():
    assert Option("truth", "churned") in advice({"churned": Y[:40], "label": TOP[:40], "prob": P[:40]})


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"y": Y, "pred": TOP, "score": np.r_[0.0, CONFIDENCE[1:]]}, "confidence"),
        ({"y": Y, "pred": np.r_[-1, TOP[1:]], "score": CONFIDENCE}, "confidence"),
        ({"y_true": Y, "label": "NEGATIVE", "score": 1 - P / 10}, "confidence"),
        ({"fraud": Y, "Label": 0, "Score": 1 - P / 10}, "fraud"),
        ({"label": 0, "score": 1 - P / 10}, "only a guess"),
        ({"y": Y, "p_value": NOISE}, "only a guess"),
        ({"y": Y, "quality_score": NOISE}, "only a guess"),
        ({"y": Y, "max_prob": CONFIDENCE}, "confidence"),
        ({"y": Y, "prob_true_class": np.where(Y, P, 1 - P)}, "true class"),
        ({"y": CLASS, **columns("top1_prob top2_prob top3_prob", -np.sort(-MATRIX))}, "by rank"),
        ({"y": CLASS, "classes": np.argsort(-MATRIX).tolist(), "scores": (-np.sort(-MATRIX)).tolist()}, "by rank"),
        ({"y": Y, "label": np.r_[Y[:-50], [0.3] * 50], "prob": P}, "disagree"),
        ({"label": np.r_[[0.3] * 50, Y[50:]], "y": Y, "prob": P}, "disagree"),
    ],
)
def test_columns_that_are_not_what_they_seem(table, words):
    with pytest.raises(InputError, match=words):
        evaluate_table(pd.DataFrame(table), **{"proba": "prob"} if words == "disagree" else {})


def test_a_class_that_the_model_is_always_sure_of():
    table = {"label": [0, 1, 2, 1], "p_0": [1, 0, 0, 0], "p_1": [0, 0.8, 0.4, 1], "p_2": [0, 0.2, 0.6, 0]}
    assert evaluate_table(table).log_loss == close(-np.log(0.8 * 0.6) / 4)


@pytest.mark.parametrize("row", [0, -1])
def test_one_odd_row_does_not_hide_a_complement(row):
    first = 1 - P
    first[row] = 0.999
    assert evaluate_table({"y": Y, "m_0": first, "m_1": P}, proba="m_0").log_loss == loss_of(Y, 1 - first)


def test_only_one_model_gives_confidences():
    table = {"y_true": Y, "a_pred": TOP, "a_conf": CONFIDENCE, "b_prob": 0.1 + 0.8 * P}
    with pytest.raises(InputError, match=r"predicted=\['a_pred', ''\]"):
        logloss.compare_table(table)
    for wrong in ("a_pred", ["a_pred", "a_pred"]):
        with pytest.raises(InputError, match="for each model"):
            logloss.compare_table(table, predicted=wrong)
    losses = [model.log_loss for model in logloss.compare_table(table, predicted=["a_pred", ""]).models]
    assert losses == [RIGHT, loss_of(Y, 0.1 + 0.8 * P)]


@pytest.mark.parametrize("keywords", [{"predicted": "label"}, {}])
def test_a_predicted_label_beside_a_truth_file(keywords):
    ids = np.arange(len(P))
    table = {"id": ids, "label": TOP, "score": CONFIDENCE} if keywords else {"id": ids, "label": (P > 0.3) * 1, "p": P}
    assert evaluate_table(table, truth_file={"id": ids, "label": Y}, **keywords).log_loss == RIGHT


def test_a_run_that_skipped_a_row_is_not_paired_by_position():
    first, second = np.arange(1000), np.r_[:900, 901:1001]
    tables = [pd.DataFrame({"image": [f"{row}.jpg" for row in rows], "prob": P[rows]}) for rows in (first, second)]
    with pytest.raises(InputError, match="id='image'"):
        logloss.compare_table(tables[0].assign(label=Y[first]), tables[1])


def test_a_row_of_totals_among_trials(stored):
    trials = RNG.integers(1, 50, len(P))
    clicks = RNG.binomial(trials, P)
    clicks[7], trials[7] = clicks.sum() - clicks[7], trials.sum() - trials[7]
    source = stored({"clicks": clicks, "n": trials, "p": P})
    assert Option("soft", True) in advice(source, truth="clicks", trials="n")
    assert evaluate_table(source, truth="clicks", trials="n", soft=True).rows == trials.sum()


def test_neither_a_date_nor_a_group_nor_a_rare_flag_joins_the_truth():
    days = np.where(NOISE > 0.5, "2024-05-01", "2024-05-02")
    assert Option("trials") in advice({"day": days, "clicks": CLASS + Y, "n": 0 * Y + 9, "p": P})
    flags = {"a_won": 1 - Y, "b_won": Y, "uncalled": (NOISE < 0.01) * 1}
    table = {"version": WORDS[TOP], "a_prob": 1 - P, "b_prob": P, **flags}
    assert evaluate_table(table, by="version").log_loss == RIGHT


def test_a_second_header(save):
    with pytest.raises(InputError, match=r"line 3: .*second header"):
        evaluate_table(save("label,p_0,p_1\n0,0.8,0.2\nlabel,p_1,p_0\n1,0.9,0.1\n0,0.3,0.7\n"), proba="p_*")


def test_a_rare_event_that_is_never_predicted():
    rare = {"clicked": (RNG.random(len(P)) < P / 10) * 1, "label": 0 * Y, "prob": P / 10}
    assert Option("truth", "clicked") in advice(rare)
    assert evaluate_table({"label": 0 * Y, "prob": P / 10}).log_loss == loss_of(0 * Y, P / 10)


def test_a_classifiers_label_and_score_are_not_scored_against_each_other():
    assert Option("truth", "seen") in advice({"label": TOP, "score": CONFIDENCE, "seen": Y})


@pytest.mark.parametrize("temperature", [0.3, 1, 3, 30])
@pytest.mark.parametrize("separation", [0.5, 2, 4])
def test_a_real_truth_is_seldom_taken_for_the_prediction(separation, temperature):
    alarms = 0
    for seed, rows in enumerate([40, 150, 600, 3000] * 10):
        rng = np.random.default_rng(seed)
        truth = (rng.random(rows) < rng.choice([0.5, 0.1])) * 1
        logits = 2 * separation * (rng.normal(size=rows) + separation * (2 * truth - 1)) / temperature
        alarms += any(note.code == "truth_is_prediction" for note in logloss.evaluate(truth, logits, logits=True).notes)
    assert alarms == 0


def test_confidence_is_refused_even_if_a_flag_names_it(stored):
    source = stored({"y": Y, "pred": TOP, "conf": CONFIDENCE})
    assert Option("predicted", "pred") in advice(source, truth="y", proba="conf", pos_label=1)
    assert evaluate_table(source, proba="conf", predicted="").log_loss == loss_of(Y, CONFIDENCE)
    for positive in (0, 1):
        summary = evaluate_table(source, predicted="pred", pos_label=positive)
        assert (summary.log_loss, summary.observed) == (RIGHT, close(np.mean(positive == Y)))


def test_a_high_probability_beside_its_threshold_or_a_feature_is_scored():
    high = 0.5 + P / 2
    truth = (high > NOISE) * 1
    table = {"label": truth, "prob": high, "pred": (high > 0.8) * 1, "is_new": RNG.integers(0, 2, len(P))}
    assert evaluate_table(table).log_loss == loss_of(truth, high)


def test_each_model_has_its_predicted_label():
    table = {"y": Y, "a": CONFIDENCE, "a_label": TOP, "b": np.maximum(NOISE, 1 - NOISE), "b_label": (NOISE > 0.5) * 1}
    comparison = logloss.compare_table(table, models=["a", "b"], predicted=["a_label", "b_label"])
    assert [model.log_loss for model in comparison.models] == [RIGHT, loss_of(Y, NOISE)]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"y": [0, 1], "pred": ["cat", "dog"], "score": [0.9, 0.8]}, "'cat' is neither"),
        ({"y": ["a", "b", "c"], "pred": ["a", "b", "b"], "score": [0.9, 0.8, 0.7]}, "'c'"),
        ({"y": [0, 1], "pred": [0, None], "score": [0.9, 0.8]}, "'pred' is missing"),
        ({"y": [0, 1], "pred": [0, 1], "score": [1.5, 0.8]}, "1.5"),
        ({"y": [0, 1], "pred": [0, 1], "p_0": [0.9, 0.2], "p_1": [0.1, 0.8]}, "one of confidences"),
    ],
)
def test_bad_predicted_labels(table, words):
    with pytest.raises(InputError, match=words):
        evaluate_table(table, predicted="pred")


def with_means(places, rows=3000):
    truth = Y[:rows].astype(float)
    truth[places] = 0.4973
    return pd.DataFrame({"label": truth, "p": P[:rows]})


@pytest.mark.parametrize("places", [[0], [1500, 2999], [5, 6, 2000]])
def test_a_few_fractions_are_summary_rows(places, stored):
    source = stored(with_means(places))
    assert Option("soft", True) in advice(source)
    assert evaluate_table(source, soft=True).rows == 3000


def test_summary_rows_are_named_and_counted_for_each_file(tmp_path):
    paths = [tmp_path / f"p{part}.csv" for part in range(5)]
    for part, path in enumerate(paths):
        table = with_means([])[200 * part :][:200].reset_index(drop=True)
        pd.concat([table, table.mean().to_frame().T + 0.001]).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"p0.csv, line 202; .*p1.csv, line 202; .* all but 5 rows"):
        evaluate_table(paths)


def test_ties_many_fractions_and_short_tables_are_soft():
    assert evaluate_table(with_means([1, 2, 3, 4])).rows == 3000
    assert evaluate_table(with_means([1], rows=19)).rows == 19
    assert evaluate_table(with_means([]).assign(label=np.r_[0.5, Y[1:]])).rows == 3000
