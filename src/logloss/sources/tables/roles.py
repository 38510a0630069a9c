"""What a column's name says about its role."""

import re

from logloss.core.names import words_of

_TRUTH = {"truth", "groundtruth", "true", "ytrue", "actual", "actuals", "observed", "obs", "gold", "gt"}
_TRUTH |= {"y", "target", "targets", "outcome", "truelabel", "trueclass"}
_LABEL = {"label", "labels", "class"}  # These name a predicted class as often as a true one.
_QUALIFIERS = {"ground", "test", "value"}
_PLAIN = {"y", "1", "pos", "positive", "yes", "true", "class", "model", "oof", "test", "val"}
_OTHER_MEANINGS = {"value", "pct", "percent", "true", "actual", "correct", "gold"}
_RANK = {"top", "rank", "best", "max", "highest", "first", "second", "third"}
_CONFIDENCE = {"confidence", "conf", "certainty"}
_OBSERVED = re.compile(r"outcome|actual|true|truth|observed", re.IGNORECASE)
_PROBABILITY = re.compile(r"\w*prob(s|as?|abilit\w+)?")
_PREDICTION = re.compile(r"\w*(preds?|predict\w*|pred(label|class)|logits?|scores?|forecasts?)|[yp]?hat|pctr")
_BOOKKEEPING = re.compile(r"(sample|case|row)?[\W_]*(weights?|wt|id|index|k?fold|split|seed|unnamed: 0)", re.IGNORECASE)


def _words(name: str) -> set[str]:
    """The words of a name, without the suffix that pandas adds in a merge."""
    return set(
        words_of(re.sub(r"(?<=\w)_[xy]$", "", name) if not name.lower().startswith(("true_", "test_")) else name)
    )


def says_truth(name: str) -> bool:
    """Whether a name is the truth's beyond doubt, as `target`, `y_true` and `actual_label` are."""
    words = _words(name)
    return bool(words & _TRUTH) and words <= _TRUTH | _LABEL | _QUALIFIERS


def suggests_truth(name: str) -> bool:
    """Whether a name is the truth's or, as `label` and `class` are, often is."""
    words = _words(name)
    return says_truth(name) or (bool(words) and words <= _LABEL)


def says_probability(name: str) -> bool:
    return any(map(_PROBABILITY.fullmatch, words_of(name)))


def says_prediction(name: str) -> bool:
    """Whether a word of the name is for a model's output. Whole words count, so `has_problem` has none."""
    words = words_of(name)
    return words[:1] == ["p"] or says_probability(name) or any(map(_PREDICTION.fullmatch, words))


def says_only_prediction(name: str) -> bool:
    """Whether a name is a prediction's, and not that of what came of one, as `prob1_outcome` is."""
    return says_prediction(name) and not _OBSERVED.search(name)


def settles_prediction(name: str) -> bool:
    """Whether a name is a prediction's beyond doubt, as `quality_score`, `p_value` and `prob_pct` are not."""
    words = words_of(name)
    is_any_score = words[-1:] == ["score"] and not is_plain_prediction(name)
    return says_prediction(name) and not is_any_score and _OTHER_MEANINGS.isdisjoint(words)


def is_plain_prediction(name: str) -> bool:
    """Whether a name has no word that could be a class's, but for the positive one."""
    return all(says_prediction(word) or word in _PLAIN for word in words_of(name))


def says_true_class(name: str) -> bool:
    """Whether a probability is that of what happened. `p_true` may be that of the class True."""
    words = set(words_of(name))
    return bool(words & {"true", "actual", "gold", "correct", "target"}) and bool(words & _LABEL)


def says_top_class(name: str) -> bool:
    return says_rank(name) or not _CONFIDENCE.isdisjoint(words_of(name))


def says_rank(name: str) -> bool:
    return not _RANK.isdisjoint(words_of(name))


def says_correct(name: str) -> bool:
    """Whether a column says if the prediction was right."""
    return not {"correct", "right", "hit", "match"}.isdisjoint(words_of(name))


def is_class(name: str) -> bool:
    """Whether the name is just `class`, which a feature often has."""
    return words_of(name) == ["class"]


def could_list_classes(name: str) -> bool:
    return says_rank(name) or not {*_LABEL, "classes", "indices", "indexes", "tokens"}.isdisjoint(words_of(name))


def could_name_predicted_label(name: str) -> bool:
    return says_prediction(name) or not _LABEL.isdisjoint(words_of(name))


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.fullmatch(name) is not None
