"""Tell what values that are no probabilities are, and how to get the right loss from them."""

import math

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix
from logloss.data.blocks import Array

_MOST_MARGIN = 0.35  # A bookmaker's implied probabilities sum to at most this much more than 1.
_ROUNDING = 0.02
NEXT_TO_NOTHING = 1e-9  # Rows of GPT-2's logits, which are all negative, would sum to less than this.
_NEAR = 0.25  # A linear model's predictions of 0 and 1 seldom stray further.

_LOGITS = Fix("If they are logits, pass {logits=True}.")
_PERCENTAGES = "If they are percentages, divide them by 100."
_LOGARITHMS = Fix(
    "If they are log-probabilities of the positive class, pass {log_proba=True}; if of what happened, "
    "give None as the truth as well, or name a table's column with {loglik=}."
)
_NEARLY = (
    "Nearly all the values around it are probabilities. If it marks a missing value, drop such rows; "
    "if a linear model gave it, clip the values to [0, 1]."
)
_OTHER_LOGARITHMS = {
    -1.0: "These look like negated log-probabilities: negate them",
    math.log(2): "These look like logarithms to base 2: multiply them by ln 2",
    math.log(10): "These look like logarithms to base 10: multiply them by ln 10",
}
_AMERICAN = "These look like American odds: take 100 / (x + 100) of those above 0, and x / (x - 100) of those below"


@np.errstate(all="ignore")
def what_values_are(values: Array, share_a_row: bool) -> str:
    """Advice on some rows of values. `share_a_row` says that each row's classes exclude each other.

    Where the values do not tell the causes apart, each is named with its own fix, since the wrong fix would give a
    plausible wrong number.
    """
    values = values.astype(np.float64)
    if share_a_row:
        values = values[~np.isnan(values).any(axis=1)]
    known = values[np.isfinite(values)]
    if known.size == 0:
        return _LOGITS
    if (np.abs(known) >= 100).all() and known.min() < 0:
        return Fix(_AMERICAN + (", and pass {renormalize=True}." if share_a_row else ", and remove the margin."))
    inside, near = (np.mean((known >= -slack) & (known <= 1 + slack)) for slack in (0, _NEAR))
    if len(known) >= 8 and (inside > 0.85 or (inside > 0.75 and near > 0.95)):
        return _NEARLY  # Logits that lay so close together would all be near 0.6.
    return _of_rows(values, known) if share_a_row else _of_single_values(known)


def what_positives_are(values: Array, classes: Classes) -> str:
    """Advice on values that were given as log-probabilities, of which some are above 0."""
    known = values[~np.isnan(values)]
    if not classes.are_known:
        if known.min() < 0:
            return "If they are logits, take the log-softmax over all the classes before picking out each row's own."
        return "If they are losses, negate them." + " If they are probabilities, take their logarithms." * bool(
            known.max() <= 1
        )
    logits = Fix("If they are logits, pass {logits=True} in place of {log_proba=True}.")
    is_in_range = known.min() >= 0 and known.max() <= 1
    return Fix("If they are probabilities, leave out {log_proba=True}. {}", logits) if is_in_range else logits


def _of_rows(rows: Array, known: Array) -> str:
    if not np.allclose(np.exp(rows).sum(axis=1), 1, atol=_ROUNDING):
        for factor, advice in _OTHER_LOGARITHMS.items():
            if np.allclose(np.exp(factor * rows).sum(axis=1), 1, atol=_ROUNDING):
                return Fix("{}, and pass {log_proba=True}.", advice)
    if known.min() < 0:
        sums = np.exp(rows).sum(axis=1)
        if (sums > 1 + _ROUNDING).any() or sums.max() < NEXT_TO_NOTHING:
            return _LOGITS
        # Softmax would share out what is missing from a row, such as all but an API's likeliest tokens.
        certain = np.allclose(sums, 1, atol=_ROUNDING)
        return Fix("If they are log-probabilities, pass {log_proba=True}.{}", "" if certain else Fix(" {}", _LOGITS))
    if np.allclose(rows.sum(axis=1), 100, atol=100 * _ROUNDING):
        return Fix("These look like percentages: divide them by 100, or pass {renormalize=True}.")
    margins = (1 / rows).sum(axis=1) - 1
    if known.min() >= 1 and np.mean((margins > -_ROUNDING) & (margins < _MOST_MARGIN)) > 0.9:
        return Fix("These look like decimal odds: take 1 / x of each, and then pass {renormalize=True}.")
    odds = " If they are decimal odds, take 1 / x of each first." * bool(known.min() >= 1)
    return Fix("If these are counts or scores, pass {renormalize=True}.{} {}", odds, _LOGITS)


def _of_single_values(known: Array) -> str:
    low, high = known.min(), known.max()
    if low < 0:
        return Fix("{} {}", _LOGARITHMS, _LOGITS) if high <= 0 else _LOGITS
    causes = [
        *[_PERCENTAGES] * bool(high <= 100 * (1 + _ROUNDING)),
        *["If they are decimal odds, take 1 / x of each, and remove the margin."] * bool(low >= 1),
        *["If they are counts, divide each by its number of trials."] * bool((known == np.round(known)).all()),
        _LOGITS,
    ]
    return Fix(" ".join(["{}"] * len(causes)), *causes)
