"""Slips with a language model's output that give a plausible number get a finding, whose advice mends them."""

import numpy as np
import pytest

import logloss

RNG = np.random.default_rng(0)
TOKENS, LOGITS = RNG.integers(1, 200, (8, 30)), RNG.normal(size=(8, 30, 200))
MASK = np.arange(30) < np.array([30, 12, 20, 25, 9, 17, 22, 14])[:, None]


def notes(*arguments, **options):
    return {note.code: note for note in logloss.evaluate(*arguments, **options).notes}


@pytest.mark.parametrize("shift", [False, True])
@pytest.mark.parametrize("mask", [MASK, MASK[:, ::-1]], ids=["right", "left"])
def test_padding_that_is_scored(mask, shift):
    padded, options = np.where(mask, TOKENS, 0), {"logits": True, "shift": shift}
    assert "ignore=0" in notes(padded, LOGITS, **options)["padding"].fix
    for right in (notes(padded, LOGITS, ignore=0, **options), notes(padded, LOGITS, mask=mask, **options)):
        assert "padding" not in right
    assert "padding" not in notes(TOKENS, LOGITS, **options)


def test_logits_that_are_all_negative():
    with pytest.raises(logloss.InputError, match="logits=True") as refused:
        logloss.log_loss(TOKENS, LOGITS - 90)
    assert "log_proba" not in refused.value.fix
    assert "logits=True" in notes(TOKENS, LOGITS - 90, log_proba=True)["row_sums"].fix
