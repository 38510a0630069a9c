"""Work out the truth and probability columns from a sample, where there is one sensible reading."""

import re
from collections.abc import Sequence

import numpy as np

from logloss.core.class_rules import plain_pair
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.names import match_columns, name_key
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.core.tolerances import SUM_SLACK
from logloss.sources.tables.request import spelled
from logloss.sources.tables.sample import Column
from logloss.sources.tables.table import Table

USUAL_TRUTH = ("truth", "label", "target", "y", "actual", "outcome")
LIKELY_TRUTH = ("ytrue", "true", "truelabel", "trueclass", "groundtruth", "labels", "class", "observed", "obs", "gold")

_PREDICTED = re.compile(r"pred|prob|logit|score|forecast|hat$|^p($|[\W\d_])", re.IGNORECASE)
_OBSERVED = re.compile(r"outcome|actual|true|truth|observed", re.IGNORECASE)
_LAST_WORD = re.compile(r"(?<=[\W_])[^\W_]+$|\d+$")
_BOOKKEEPING = re.compile(r"(sample|case|row)?[\W_]*(weights?|wt|id|index|k?fold|split|seed|unnamed: 0)", re.IGNORECASE)
_NOT_GUESSED = ". A column of only 0 and 1, or of numbers outside [0, 1], is never taken unasked"


def guess_truth(table: Table, taken: Sequence[str], probas: Sequence[str]) -> list[str]:
    """`probas` are the probability columns if the user named them; `taken` have another role."""
    free = _free_columns(table, taken)
    for usual in (USUAL_TRUTH, LIKELY_TRUTH):
        if named := [[column.name] for column in free if re.sub(r"[\W_]", "", column.name.lower()) in usual]:
            return _the_one(named, "truth", table)
    if len(probas) > 1 and all(table.has(name) and name not in taken for name in probas):
        return table.find(probas)  # a one-hot solution laid out like the submission
    observed = [column for column in free if column.texts and not _is_named_as_prediction(column.name)]
    flags = [column for column in observed if column.is_numeric and set(column.known) <= {0, 0.5, 1}]  # 0.5: a tie
    one_hot = _runs_that_sum_to_one([column for column in flags if len(column.labels) > 1])
    probas = probas or [column.name for column in free if column.has_fractions and column not in flags]
    singles = [column for column in observed if column in flags or _could_be_labels(column, probas)]
    readings = one_hot + [[column.name] for column in singles if not any(column.name in run for run in one_hot)]
    if len(readings) == len(singles) == 1 and len(singles[0].labels) == 1:
        readings = []  # a constant is too weak a sign
    return _the_one(readings, "truth", table)


def _free_columns(table: Table, taken: Sequence[str]) -> list[Column]:
    return [column for name, column in table.sample.items() if name not in taken and not _BOOKKEEPING.fullmatch(name)]


def _is_named_as_prediction(name: str) -> bool:
    return bool(_PREDICTED.search(name)) and not _OBSERVED.search(name)


def _could_be_labels(column: Column, probas: Sequence[str]) -> bool:
    keys = {name_key(label) for label in column.labels}
    if plain_pair(column.labels) or (len(probas) > 2 and keys == set(map(str, range(len(probas))))):
        return True
    is_text = not column.is_numeric and not column.list_width
    return is_text and (len(keys) == 2 or (len(keys) <= len(probas) and bool(match_columns(column.labels, probas))))


def guess_proba(table: Table, taken: Sequence[str], truth: Sequence[Column], options: Options) -> list[str]:
    return _the_one(proba_readings(table, taken, truth, options), "proba", table)


def proba_readings(table: Table, taken: Sequence[str], truth: Sequence[Column], options: Options) -> list[list[str]]:
    """Each set of columns that could be one model's predictions."""
    free = _free_columns(table, taken)
    unscaled = options.get("logits") or options.get("renormalize")
    lists = [[column.name] for column in free if column.list_width and (unscaled or column.lists_fractions)]
    singles = [column for column in free if _could_be_proba(column, bool(unscaled))]
    classes = _class_count(truth)
    absent = [column for column in free if column.is_numeric and not column.known.any() and _is_like(column, singles)]
    members = [column for column in free if column in {*singles, *absent}] if absent else singles
    groups = [] if options.get("logits") or options.get("multilabel") else _runs_that_sum_to_one(members)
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
    is_named = column.is_numeric and _PREDICTED.search(column.name) is not None
    if column.has_fractions:
        return column.is_in_unit_range or unscaled or is_named
    return is_named and "prob" in column.name.lower() and not column.is_in_unit_range


def _class_count(truth: Sequence[Column]) -> int:
    if len(truth) != 1:
        return len(truth)
    return truth[0].list_width or (2 if truth[0].has_fractions else len({name_key(t) for t in truth[0].labels}))


def _are_named_for(truth: Sequence[Column], names: Sequence[str]) -> bool:
    if len(truth) != 1:
        return len(truth) == len(names)
    return bool(truth[0].labels) and match_columns(truth[0].labels, names) is not None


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
            if index > start and (abs(complete - 1) <= SUM_SLACK).mean() >= 0.75:
                end = index
        if end > start:
            runs.append([column.name for column in members[start : end + 1]])
        start = end + 1
    return runs


def _is_like(column: Column, others: Sequence[Column]) -> bool:
    """Whether its name is built like theirs, as `p_c` is like `p_a`: its zeros may then be a class never predicted."""
    return any(_LAST_WORD.sub("", column.name) == _LAST_WORD.sub("", other.name) for other in others)


def _the_one(readings: Sequence[list[str]], option: str, table: Table) -> list[str]:
    role = "the truth" if option == "truth" else "the probabilities"
    if len(readings) > 1:
        choices = [spelled(option, names) for names in readings]
        raise InputError(f"More than one choice of columns could be {role}.", choose_one(choices), place=table.name)
    if not readings:
        problem = f"No column looks like {role}. There are {listed(table.names, 30)}."
        other = Fix(", or the file that has it with {truth_file=}") if option == "truth" else _NOT_GUESSED
        raise InputError(problem, Fix("Name it with {}{}.", Option(option), other), place=table.name)
    return readings[0]
