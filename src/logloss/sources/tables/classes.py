"""Which class each probability column stands for, settled before any row is scored and never by sorting text."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from logloss.core.errors import Fix, InputError, choose_one
from logloss.core.names import match_columns, name_key, named_positive
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.sources.tables.request import as_label, spelled
from logloss.sources.tables.sample import Column
from logloss.sources.tables.table import EVERY_ROW, Table

_WORD_PAIRS = {"yes": ("no", "yes"), "no": ("no", "yes"), "true": (False, True), "false": (False, True)}


def plain_pair(labels: Sequence[Any]) -> tuple[Any, Any] | None:
    """The negative and the positive class, if the labels explain themselves: 0/1, -1/1, true/false or yes/no."""
    keys = {name_key(label) for label in labels}
    if keys <= {name_key(0), name_key(1)}:
        return _WORD_PAIRS.get(str(labels[0]).lower(), (0, 1)) if labels else (0, 1)
    return (-1, 1) if keys <= {name_key(-1), name_key(1)} else None


def usual_labels(table: Table, truth: Column, count: int, options: Options) -> list[Any]:
    """Up to `count` labels, the commonest of the sample first. Any other is refused later, with its line.

    A sorted file shows one class at its top, so the search goes on down the file until there are enough.
    """
    ignored = name_key(options["ignore"]) if options.get("ignore") is not None else None
    labels: dict[str, Any] = {}
    for label in chain(truth.labels, table.distinct(truth.name)):
        if (key := name_key(label)) != ignored:
            labels.setdefault(key, as_label(label))
        if len(labels) == count:
            break
    return list(labels.values())


def classes_of_columns(
    labels: Sequence[Any], names: Sequence[str], width: int, options: Options, place: str
) -> Options:
    """For one column per class. `names` is empty for a list column."""
    are_numbers = all(isinstance(label, int) for label in labels)
    if named := _by_name(labels, names, allow_strays=not are_numbers):
        return {"classes": named}
    if width == 2 and (pair := plain_pair(labels)):
        return {"classes": list(pair)}
    if are_numbers and (0 in labels or options.get("logits")):
        return {"classes": list(range(width))}
    columns = f"the columns {listed(names)}" if names else f"the {width} places in the list"
    example = spelled("classes", sorted(labels, key=lambda label: (isinstance(label, str), label)))
    fix = Fix("Give the class of each column, in the columns' order, with {classes=}")
    raise InputError(
        f"Nothing says which of the labels {listed(labels)} goes with which of {columns}.",
        Fix("{}. If they are sorted:\n  {}" if len(labels) == width <= 30 else "{}.", fix, example),
        place=place,
    )


def refuse_hidden_zero(table: Table, truth: Column, labels: Sequence[Any], classes: Sequence[Any]) -> None:
    """V1 and V2 may stand for 1 and 2, or count from 0. Only a label that the condition leaves out tells which."""
    counts_from_one = set(classes) == set(range(1, len(classes) + 1)) and len(labels) < len(classes)
    if counts_from_one and table.condition != EVERY_ROW and "0" in map(name_key, table.distinct(truth.name, False)):
        readings = (list(range(len(classes))), list(classes))
        raise InputError(
            "The columns' names count from 1, but the rows that the condition leaves out have the label 0.",
            choose_one([spelled("classes", reading) for reading in readings]),
            place=table.name,
        )


def names_before_labels(labels: Sequence[Any], names: Sequence[str]) -> Options:
    """scikit-learn's `labels` lists the classes, but gives their order only where the columns' names do not."""
    if len(names) == 1:
        return {"pos_label": named_positive(labels, names[0])}
    named = _by_name(labels, names, allow_strays=False)
    return {"classes": named, "labels": None} if named else {}


def _by_name(labels: Sequence[Any], names: Sequence[str], allow_strays: bool) -> list[Any] | None:
    if not names or not labels:
        return None
    classes = match_columns(labels, names)
    if classes is None and allow_strays and len(labels) <= 100:  # a misspelt label should be named with its line
        fitting = [label for label in labels if match_columns([label], names)]
        classes = match_columns(fitting, names) if 2 * len(fitting) >= len(labels) else None
    spelling = {name_key(label): label for label in labels}
    return None if classes is None else [spelling.get(name_key(name), as_label(str(name))) for name in classes]


def class_of_column(labels: Sequence[Any], proba: Column, table: Table, truth: Column) -> Options:
    """For a single column of probabilities."""
    for other in table.sample.values():
        gaps = abs(proba.numbers + other.numbers - 1)
        is_complement = other is not proba and other.has_fractions and not (gaps > 1e-3).any() and (gaps >= 0).any()
        if is_complement and (named := _by_name(labels, [other.name, proba.name], allow_strays=False)):
            return {"classes": named}
    if (positive := named_positive(labels, proba.name)) is not None and len(labels) == 2:
        return {"classes": sorted(labels, key=lambda label: label == positive)}
    if positive is not None:
        return {"pos_label": positive}
    if pair := plain_pair(labels):
        return {"classes": list(pair)}
    raise InputError(
        f"Nothing says which class of {truth.name!r} has its probability in {proba.name!r}.",
        choose_one([spelled("pos_label", [label]) for label in labels]),
        place=table.name,
    )


def refuse_many_classes(truth: Column, labels: Sequence[Any], proba: Column, options: Options, place: str) -> None:
    """One column cannot score more than two classes. A stray label or two is left to be named with its line."""
    allowed = {name_key(label) for label in (*labels, options.get("ignore"))}
    strays = {label for label in truth.labels if name_key(label) not in allowed}
    if sum(text in strays for text in truth.texts) > max(1, len(truth.texts) // 10):
        raise InputError(
            f"{truth.name!r} has more than two classes ({listed(truth.labels, 5)}), and {proba.name!r} is one column.",
            "Log loss needs a probability for every class; the top class's confidence is not enough.",
            place=place,
        )
