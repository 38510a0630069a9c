"""What looks wrong is said unasked, and sound predictions raise no alarm."""

import numpy as np
import pandas as pd
import pytest
from oracle import sound
from scipy.special import expit, softmax

from logloss import evaluate, evaluate_table, explain


def codes(truth, proba, **options):
    found = [note.code for note in evaluate(truth, proba, **options).notes]
    assert found == [finding.code for finding in explain(truth, proba, **options).findings]
    return set(found)


@pytest.mark.parametrize("classes", [None, 2, 30])
@pytest.mark.parametrize("rows", [1_000, 100_000])
def test_each_fault(classes, rows):
    truth, proba = sound(rows, classes, concentration=0.2)
    if classes:
        swapped, hard, squeezed = np.roll(proba, 1, axis=1), np.eye(classes)[proba.argmax(1)], softmax(proba, axis=1)
    else:
        swapped, hard, squeezed = 1 - proba, proba.round(), expit(proba)
    assert codes(truth, proba) == set()
    assert codes(truth, swapped) >= {"swapped_columns", "worse_than_baseline"}
    assert codes(truth, hard) >= {"hard_labels", "clipped"}
    assert "double_softmax" in codes(truth, squeezed)
    assert "double_softmax" in codes(truth, proba, logits=True)


def test_the_order_that_fits_is_named_but_not_used():
    truth, proba = sound(500, 4, concentration=0.3)
    summary = evaluate(np.array(list("abcd"))[truth], proba[:, [2, 0, 3, 1]])
    assert "'c', 'a', 'd', 'b'" in summary.notes[0].message
    assert summary.log_loss > summary.baseline


def test_useless_predictions_are_not_called_swapped():
    assert codes(sound(2000, 5)[0], sound(2000, 5, seed=1)[1]) == {"worse_than_baseline"}


def test_rounded_rows_and_clipped_rows():
    assert codes([0, 1, 2], np.full((3, 3), 0.33)) == {"row_sums"}
    truth, proba = sound(500, 3)
    assert codes(truth, proba.astype(np.float16)) == set()
    (note,) = evaluate([1, 1], [0.0, 0.1], eps=1e-3).notes
    assert "1 row" in note.message
    assert "75.0%" in note.message


def test_a_long_table_is_sampled_throughout():
    truth, proba = sound(1_200_000, concentration=0.3)
    order = np.argsort(truth)
    notes = evaluate_table(pd.DataFrame({"label": truth[order], "prob": 1 - proba[order]})).notes
    assert notes[0].code == "swapped_columns"


def test_no_false_alarms():
    alarms = trials = 0
    for seed in range(40):
        for classes in (None, 3, 20):
            for rows, concentration in ((8, 1), (60, 0.2), (60, 300), (1000, 300), (1000, 1)):
                truth, proba = sound(rows, classes, seed, concentration)
                weights = np.random.default_rng(seed).exponential(size=rows) if seed % 2 else None
                alarms += bool(evaluate(truth, proba, classes=range(classes or 2), sample_weight=weights).notes)
                trials += 1
    assert alarms <= trials / 200


def test_half_precision_logits_over_a_vocabulary_are_not_taken_for_probabilities():
    random = np.random.default_rng(0)
    logits = random.normal(size=(30, 20_000)) * 2
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    for values, expected in ((logits, False), (softmax(logits, axis=1), True)):
        notes = evaluate(truth, values.astype(np.float16), logits=True).notes
        assert ("double_softmax" in [note.code for note in notes]) == expected


def test_a_useless_model_on_few_rows_is_not_called_swapped():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        summary = evaluate(rng.integers(0, 7, 24), rng.normal(size=(24, 7)), logits=True)
        alarms += any(note.code == "swapped_columns" for note in summary.notes)
    assert alarms == 0
