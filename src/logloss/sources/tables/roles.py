"""What a column's name says about its role."""

import re

from logloss.core.names import words_of

_TRUTH = {"truth", "groundtruth", "true", "ytrue", "actual", "actuals", "observed", "obs", "gold", "gt"}
_TRUTH |= {"y", "target", "targets", "outcome", "truelabel", "trueclass"}
_LABEL = {"label", "labels", "class"}  # These name a predicted class as often as a true one.
_QUALIFIERS = {"ground", "test", "value"}
_OBSERVED = re.compile(r"outcome|actual|true|truth|observed", re.IGNORECASE)
_PROBABILITY = re.compile(r"\w*prob(s|as?|abilit\w+)?")
_PREDICTION = re.compile(r"\w*(preds?|predict\w*|pred(label|class)|logits?|scores?|forecasts?)|[yp]?hat|pctr")
_BOOKKEEPING = re.compile(r"(sample|case|row)?[\W_]*(weights?|wt|id|index|k?fold|split|seed|unnamed: 0)", re.IGNORECASE)


def says_truth(name: str) -> bool:
    """As `target`, `y_true` and `actual_label` do, beyond doubt."""
    words = set(words_of(name))
    return bool(words & _TRUTH) and words <= _TRUTH | _LABEL | _QUALIFIERS


def suggests_truth(name: str) -> bool:
    """As `label` and `class` do too."""
    words = set(words_of(name))
    return says_truth(name) or (bool(words) and words <= _LABEL)


def says_probability(name: str) -> bool:
    return any(map(_PROBABILITY.fullmatch, words_of(name)))


def says_prediction(name: str) -> bool:
    """Whole words count, so `has_problem` is no probability."""
    words = words_of(name)
    return words[:1] == ["p"] or says_probability(name) or any(map(_PREDICTION.fullmatch, words))


def says_only_prediction(name: str) -> bool:
    """As against `prob1_outcome`, which is what came of a prediction."""
    return says_prediction(name) and not _OBSERVED.search(name)


def could_name_predicted_label(name: str) -> bool:
    return says_prediction(name) or not _LABEL.isdisjoint(words_of(name))


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.fullmatch(name) is not None
