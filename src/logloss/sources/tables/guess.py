"""Work out the truth and probability columns from a sample, where there is one sensible reading."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from logloss.core.class_rules import plain_pair
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.names import match_columns, name_key, side_of, words_of
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.core.tolerances import SUM_SLACK
from logloss.sources.tables.request import spelled
from logloss.sources.tables.roles import (
    is_bookkeeping,
    says_only_prediction,
    says_prediction,
    says_probability,
    says_truth,
    suggests_truth,
)
from logloss.sources.tables.sample import FEWEST_ROWS, Column
from logloss.sources.tables.table import Table
from logloss.sources.tables.texts import ISO_DATE

_LAST_WORD = re.compile(r"(?<=[\W_])[^\W_]+$|\d+$")
_OTHER_TRUTH = Fix(
    ", or the file that has it with {truth_file=}. A column with the log-probability of what happened needs no truth: "
    "name it with {loglik=}. If a column counts positives, as clicks do, add {trials=}"
)
_MOSTLY = 0.75  # A rule that holds in this share of the first rows is not undone by some odd ones.
_NOT_GUESSED = ". A column of only 0 and 1, or of numbers outside [0, 1], is never taken unasked"


def guess_truth(table: Table, taken: Sequence[str], probas: Sequence[str], groups: Sequence[str]) -> list[str]:
    """`probas` are the probability columns if the user named them; `taken` have another role.

    The columns of `groups` may be the truth too, but only if no other could.
    """
    if named := named_truths(table, taken):
        return [named[0].name]
    if len(probas) > 1 and all(table.has(name) and name not in taken for name in probas):
        return table.find(probas)  # a one-hot solution laid out like the submission
    readings = truth_readings(table, [*taken, *groups], probas) or truth_readings(table, taken, probas)
    if len(readings) == 1 == len(readings[0]) and len(table.sample[readings[0][0]].labels) == 1:
        readings = []  # a constant is too weak a sign
    return _the_one(readings, "truth", table)


def named_truths(table: Table, taken: Sequence[str]) -> list[Column]:
    """The columns whose names suggest the truth, the likeliest first. All the rows must later bear that choice out."""
    free = _free_columns(table, taken)
    scores = [column.numbers for column in free if column.has_fractions]
    classes = max(2, len(scores), *(column.list_width or 0 for column in free))

    def doubt(column: Column) -> tuple[bool, ...]:
        is_measurement = column.has_fractions and not column.is_in_unit_range
        keys = Counter(map(name_key, column.texts))
        is_varied = sum(rows for _, rows in keys.most_common(classes)) < _MOSTLY * keys.total() and not is_soft(column)
        return (
            is_measurement or is_varied,
            is_soft(column),
            not says_truth(column.name),
            is_predicted_by(column, scores),
        )

    named = [column for column in free if suggests_truth(column.name)]
    return sorted(named, key=doubt) if len(named) > 1 else named


def is_soft(column: Column) -> bool:
    """Whether most of its numbers are fractions other than ties. A few may be summary rows."""
    return column.is_numeric and bool(np.mean(2 * column.known != np.round(2 * column.known)) > 0.5)


def is_predicted_by(column: Column, scores: Sequence[NDArray[np.float64]]) -> bool:
    """Whether the sample's labels are a threshold on one of the scores, or name the highest."""
    if not scores or not FEWEST_ROWS <= len(column.texts) == len(column.numbers):
        return False
    codes = np.unique(column.texts, return_inverse=True)[1]
    if codes.max() == 1:
        sides = [(score[codes == 0], score[codes == 1]) for score in scores]
        return any(first.max() <= second.min() or second.max() <= first.min() for first, second in sides)
    return bool(len({*zip(codes, np.argmax(scores, axis=0), strict=True)}) == codes.max() + 1 > 1)


def truth_readings(table: Table, taken: Sequence[str], probas: Sequence[str]) -> list[list[str]]:
    """Each column, or one-hot set of columns, whose values could be the truth."""
    free = _free_columns(table, taken)
    observed = [column for column in free if column.texts and not says_only_prediction(column.name)]
    flags = [column for column in observed if column.is_numeric and set(column.known) <= {0, 0.5, 1}]  # 0.5: a tie
    probas = probas or [column.name for column in free if column.has_fractions and column not in flags]
    runs = _runs_that_sum_to_one([column for column in flags if len(column.labels) > 1])
    one_hot = [_cut_to_classes(table, run, len(probas)) for run in runs]
    widths = {len(probas), *(column.list_width or 0 for column in free if column.lists_fractions)}
    singles = [column for column in observed if column in flags or _could_be_labels(column, probas, widths)]
    return one_hot + [[column.name] for column in singles if not any(column.name in run for run in runs)]


def _cut_to_classes(table: Table, run: list[str], classes: int) -> list[str]:
    """A rare flag beside one-hot columns hardly changes their sum, but the predictions have no column for it."""
    first = run[:classes]
    return first if _runs_that_sum_to_one([table.sample[name] for name in first]) == [first] else run


def _free_columns(table: Table, taken: Sequence[str]) -> list[Column]:
    return [column for name, column in table.sample.items() if name not in taken and not is_bookkeeping(name)]


def _could_be_labels(column: Column, probas: Sequence[str], widths: set[int]) -> bool:
    keys = {name_key(label) for label in column.labels}
    if plain_pair(column.labels) or (len(keys) in widths and keys == set(map(str, range(len(keys))))):
        return True
    is_text = not (column.is_numeric or column.list_width or re.fullmatch(ISO_DATE, column.labels[0]))
    return is_text and (len(keys) == 2 or (len(keys) <= len(probas) and bool(match_columns(column.labels, probas))))


def guess_proba(table: Table, taken: Sequence[str], truth: Sequence[Column], options: Options) -> list[str]:
    readings = proba_readings(table, taken, truth, options)
    varied = [names for names in readings if len(names) > 1 or not _is_setting(table.sample[names[0]])]
    in_range = [names for names in varied if len(names) > 1 or not _is_raw_score(table.sample[names[0]], options)]
    return _the_one(in_range or varied or readings, "proba", table)


def _is_raw_score(column: Column, options: Options) -> bool:
    """Whether it is a score outside [0, 1], such as many tools write beside the probability."""
    is_unscaled = any(map(options.get, ("logits", "renormalize", "log_proba")))
    return column.is_numeric and not (is_unscaled or column.is_in_unit_range or says_probability(column.name))


def _is_setting(column: Column) -> bool:
    """Whether it is a constant such as a learning rate, with no word of predictions in its name."""
    return len(column.texts) > 1 and len(column.labels) == 1 and not says_prediction(column.name)


def proba_readings(table: Table, taken: Sequence[str], truth: Sequence[Column], options: Options) -> list[list[str]]:
    """Each set of columns that could be one model's predictions."""
    free = _free_columns(table, taken)
    unscaled = options.get("logits") or options.get("log_proba") or options.get("renormalize")
    lists = [[column.name] for column in free if column.list_width and (unscaled or column.lists_fractions)]
    singles = [column for column in free if _could_be_proba(column, bool(unscaled))]
    classes = _class_count(truth)
    whole = [column for column in free if column.is_numeric and _is_whole_class(column, singles, truth)]
    members = [column for column in free if column in {*singles, *whole}] if whole else singles
    groups = [] if any(map(options.get, ("logits", "log_proba", "multilabel"))) else _groups_that_sum_to_one(members)
    names = [column.name for column in singles]
    need_several = options.get("renormalize") or len(names) == classes > 2
    if not groups and len(names) > 1 and (need_several or _are_named_for(truth, names)):
        groups = [names]
    grouped = {name for group in groups for name in group}
    readings = [*groups, *([name] for name in names if name not in grouped)]
    enough = [reading for reading in readings if len(reading) >= classes or (classes <= 2 and len(truth) < 2)]
    return lists + (enough if enough or lists else readings)


def _could_be_proba(column: Column, unscaled: bool) -> bool:
    """A column named like a prediction counts even if it is out of range, which then gets its own message."""
    is_named = column.is_numeric and says_prediction(column.name)
    if column.has_fractions:
        return column.is_in_unit_range or unscaled or is_named
    return is_named and says_probability(column.name) and not column.is_in_unit_range


def _class_count(truth: Sequence[Column]) -> int:
    if len(truth) != 1:
        return len(truth)
    return truth[0].list_width or (2 if truth[0].has_fractions else len({name_key(t) for t in truth[0].labels}))


def _are_named_for(truth: Sequence[Column], names: Sequence[str]) -> bool:
    if len(truth) != 1:
        return len(truth) == len(names)
    return bool(truth[0].labels) and match_columns(truth[0].labels, names) is not None


def _groups_that_sum_to_one(members: Sequence[Column]) -> list[list[str]]:
    """Columns that are named alike come first, so that a small neighbour cannot join them and shift the classes."""
    families: dict[str, list[Column]] = {}
    for column in members:
        families.setdefault(_family_of(column.name), []).append(column)
    named = [[column.name for column in family] for key, family in families.items() if key]
    groups = [names for names in named if _runs_that_sum_to_one(families[_family_of(names[0])]) == [names]]
    grouped = {name for group in groups for name in group}
    rest = {column.name: column for column in members if column.name not in grouped}
    groups += [_without_settings([rest[name] for name in run]) for run in _runs_that_sum_to_one([*rest.values()])]
    places = {column.name: place for place, column in enumerate(members)}
    return sorted(groups, key=lambda names: places[names[0]])


def _family_of(name: str) -> str:
    """The name without the part that could be a class's. It is empty if that is all there is."""
    if side_of(name) is not None:
        return " ".join(word if side_of(word) is None else "±" for word in words_of(name))
    return re.sub(r"\d+", "#", name) if name.isdigit() else _LAST_WORD.sub("", name) * bool(_LAST_WORD.search(name))


def _without_settings(run: Sequence[Column]) -> list[str]:
    """A constant is no class if the others sum to 1 more closely without it."""
    excess = np.nanmedian(np.sum([column.numbers for column in run], axis=0)) - 1
    return [c.name for c in run if not (len(run) > 2 and _is_setting(c) and excess > c.known[0] / 2 > 0)]


def _runs_that_sum_to_one(members: Sequence[Column]) -> list[list[str]]:
    """The longest runs of neighbours whose values sum to 1 in most rows."""
    runs = []
    start = 0
    while start < len(members):
        total, end = np.zeros_like(members[start].numbers), start
        for index in range(start, len(members)):
            total = total + members[index].numbers
            complete = total[~np.isnan(total)]
            if not len(complete) or (complete > 1 + SUM_SLACK).mean() > 0.5:
                break
            if index > start and (abs(complete - 1) <= SUM_SLACK).mean() >= _MOSTLY:
                end = index
        if end > start:
            runs.append([column.name for column in members[start : end + 1]])
        start = end + 1
    return runs


def _is_whole_class(column: Column, others: Sequence[Column], truth: Sequence[Column]) -> bool:
    """Whether a column of 0 and 1 could be that of a class which the model is always sure of.

    Its name must be built like the others', as `p_c` is like `p_a`, or be a label.
    """
    stem = _LAST_WORD.sub("", column.name)
    if not others or not np.isin(column.known, (0, 1)).all():
        return False
    is_label = len(truth) == 1 and name_key(column.name) in map(name_key, truth[0].labels)
    return is_label or any(stem == _LAST_WORD.sub("", other.name) for other in others)


def _the_one(readings: Sequence[list[str]], option: str, table: Table) -> list[str]:
    role = "the truth" if option == "truth" else "the probabilities"
    if len(readings) > 1:
        choices = [spelled(option, names) for names in readings]
        raise InputError(f"More than one choice of columns could be {role}.", choose_one(choices), place=table.name)
    if not readings:
        problem = f"No column looks like {role}. There are {listed(table.names, 30)}."
        other = _OTHER_TRUTH if option == "truth" else _NOT_GUESSED
        raise InputError(problem, Fix("Name it with {}{}.", Option(option), other), place=table.name)
    return readings[0]
