"""Which column is which class. The first rule that applies decides; input with two readings is refused."""

import contextlib
import enum
from collections.abc import Hashable, Sequence, Set
from typing import Any, NamedTuple

from logloss.core.errors import Fix, InputError, Option
from logloss.core.names import is_plain_range, match_columns, misplaced, name_key, named_positive
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.data.classes import Classes, Unseen
from logloss.data.codes import as_objects, encode
from logloss.data.containers import read

PADDING = -100
_SAY_CLASSES = Fix("Pass {classes=} with the class of each column, in the columns' order.")
_SAY_POSITIVE = Fix("Pass {pos_label=} with the class that the probabilities refer to.")


class Reading(enum.Enum):
    """How far the labels at hand can be trusted to tell the columns' order."""

    WHOLE = "all the truth is here, so sorted order can decide"
    SKLEARN = "sorted order decides even against names"
    STREAM = "more labels may come, so only column numbers speak for themselves"
    TABLE = "as in a stream, but pairs such as yes/no also do, and digits may come as text"


class Evidence(NamedTuple):
    present: Sequence[Any]  # the distinct labels in the truth, without missing and ignored ones
    categories: Sequence[Any] | None  # the truth's own order, if it has one
    width: int  # the number of value columns
    names: Sequence[Hashable] | None

    @property
    def class_count(self) -> int:
        return max(self.width, 2)

    @property
    def say_which(self) -> str:
        return _SAY_POSITIVE if self.width == 1 else _SAY_CLASSES


def decide(evidence: Evidence, options: Options, reading: Reading) -> Classes:
    classes = (
        stated(evidence.width, options)
        or (None if reading is Reading.SKLEARN else _from_names(evidence))
        or from_sorted_labels(evidence.width, options, reading)
        or (_from_stream(evidence, reading) if reading in (Reading.STREAM, Reading.TABLE) else None)
        or _from_truth(evidence, options, reading)
    )
    return classes.meeting(evidence.present)


def option_labels(labels: Any) -> list[Any]:
    if isinstance(labels, Set):
        labels = _sorted(list(labels), _SAY_CLASSES) if isinstance(labels, set | frozenset) else list(labels)
    coded = encode(read(labels, keys=True).rows)
    return as_objects(coded.levels[coded.codes[:].ravel()])


def _check_count(labels: Sequence[Hashable], width: int, option: str) -> None:
    if len(labels) != max(width, 2):
        columns = "a single column stands for two" if width == 1 else f"there are {width:,} columns"
        raise InputError(
            f"{len(labels):,} classes are listed ({listed(labels)}), but {columns}.",
            Fix("List in {} exactly the classes that the model knows, and give one column for each.", Option(option)),
        )


def stated(width: int, options: Options) -> Classes | None:
    """Rule 1."""
    positive = options.get("pos_label")
    if positive is not None and width > 1:
        raise InputError(f"A positive label is for a single column, but there are {width}.", _SAY_CLASSES)
    if positive is not None:
        (positive,) = option_labels([positive])
        for option in ("classes", "labels"):
            if options.get(option) is not None:
                _check_count(pair := list(dict.fromkeys(option_labels(options.get(option)))), 1, option)
                column = Classes(pair, "").column_of(positive)
                if column is None:
                    raise InputError(
                        f"{positive!r} is not among {listed(pair)}.",
                        Fix("Make {pos_label=} one of {}.", Option(option)),
                    )
                return Classes((pair[1 - column], pair[column]), "pos_label")
        return Classes((Unseen(), Unseen((positive,)) if isinstance(positive, str) else positive), "pos_label")
    if options.get("classes") is None:
        return None
    labels = option_labels(options["classes"])
    if len(labels) == width == 1:
        return Classes((Unseen(), labels[0]), "classes")
    if len(set(labels)) < len(labels) or None in labels:
        raise InputError(f"A class is repeated or missing in {listed(labels)}.", _SAY_CLASSES)
    _check_count(labels, width, "classes")
    return Classes(tuple(labels), "classes")


def _from_names(evidence: Evidence) -> Classes | None:
    """Rule 2."""
    if evidence.names is None:
        return None
    if evidence.width > 1:
        names = match_columns(evidence.present, evidence.names)
        return None if names is None else Classes(tuple(Unseen((name,)) for name in names), "the column names")
    positive = named_positive(evidence.present, evidence.names[0])
    return None if positive is None else Classes((Unseen(), positive), "the column's name")


def from_sorted_labels(width: int, options: Options, reading: Reading) -> Classes | None:
    """Rule 3. A list with repeats, such as all the training labels, cannot be meant as the columns' order."""
    if options.get("labels") is None:
        return None
    labels = option_labels(options["labels"])
    distinct = _sorted(list(set(labels)), _SAY_CLASSES)
    _check_count(distinct, width, "labels")
    if len(labels) == len(distinct) and labels != distinct and reading is not Reading.SKLEARN:
        raise InputError(
            f"The labels {listed(labels)} are not sorted; scikit-learn takes the columns to be {listed(distinct)}.",
            Fix("Pass {classes=} in place of {labels=}, with the class of each column in the columns' order."),
        )
    return Classes(tuple(distinct), "labels")


def _from_stream(evidence: Evidence, reading: Reading) -> Classes:
    present = evidence.present
    if reading is Reading.TABLE:
        keys = set(map(name_key, present))
        if evidence.class_count == 2 and (keys <= {"0", "1"} or keys <= {"-1", "1"}):
            return Classes((Unseen(("0", "-1")), Unseen(("1",))), "the labels, which explain themselves")
        present = [int(key) if key.removeprefix("-").isdecimal() else key for key in keys]
    if all(map(_is_whole, present)):
        _check_names_agree(range(evidence.class_count), evidence)
        return Classes(range(evidence.class_count), "the labels, which are column numbers")
    raise InputError(
        f"Nothing says which column stands for which of the labels {listed(evidence.present)}.", evidence.say_which
    )


def _from_truth(evidence: Evidence, options: Options, reading: Reading) -> Classes:
    """Rules 4 and 5."""
    present, count = evidence.present, evidence.class_count
    if reading is not Reading.SKLEARN and PADDING in present:
        return Classes(range(count), "the labels, which are column numbers")  # and the padding's row is then named
    if len(present) == count:
        labels = _sorted(present, evidence.say_which)
        if reading is not Reading.SKLEARN:
            _check_no_other_order(labels, evidence)
            _check_names_agree(labels, evidence)
        assumed = reading is Reading.WHOLE and evidence.width == 1 and not all(map(_is_whole, labels))
        return Classes(tuple(labels), "the sorted labels", assumed)
    if len(present) > count:
        if set(range(count)) <= set(present):
            return Classes(range(count), "the labels, which are column numbers")  # and the stray's row is then named
        columns = "a single column stands for two" if evidence.width == 1 else f"there are only {count:,} columns"
        raise InputError(
            f"The truth has {len(present):,} classes ({listed(present)}), but {columns}.",
            Fix("Give one column of probabilities for each class, or leave a label's rows out with {ignore=}."),
        )
    counts_from_zero = count == 2 or options.get("logits") or 0 in present or options.get("ignore") == 0 or not present
    if counts_from_zero and all(_is_whole(label) and 0 <= label < count for label in present):
        if reading is not Reading.SKLEARN:
            _check_no_other_order(sorted(present), evidence)
            _check_names_agree(range(count), evidence)
        return Classes(range(count), "the labels, which are column numbers")
    raise InputError(
        f"The truth holds only {listed(present)} of {count:,} classes, so the columns' classes cannot be told from it.",
        _SAY_CLASSES
        if evidence.width > 1
        else Fix("Pass {classes=} with both classes, or {pos_label=} with the column's."),
    )


def _is_whole(label: Any) -> bool:
    return isinstance(label, int) or (isinstance(label, float) and label.is_integer())


def _sorted(labels: Sequence[Any], fix: str) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        raise InputError(f"The labels {listed(labels)} are of mixed kinds and have no sorted order.", fix) from None


def _check_no_other_order(labels: list[Any], evidence: Evidence) -> None:
    for source, order in _other_orders(labels, evidence):
        if order != labels:
            raise InputError(
                f"Sorted, the labels are {listed(labels)}, but {source} {listed(order)}.", evidence.say_which
            )


def _other_orders(labels: list[Any], evidence: Evidence) -> list[tuple[str, list[Any]]]:
    orders = []
    if evidence.categories is not None:
        known = set(labels)
        orders.append(("their categories are ordered", [label for label in evidence.categories if label in known]))
    if all(isinstance(label, str) for label in labels):
        with contextlib.suppress(ValueError):
            orders.append(("as numbers they are", sorted(labels, key=float)))
    return orders


def _check_names_agree(labels: Sequence[Any], evidence: Evidence) -> None:
    names = evidence.names
    if evidence.present and evidence.width > 1 and names and not is_plain_range(names) and misplaced(labels, names):
        problem = f"In order, the labels are {listed(labels)}, but the columns are named {listed(names)}."
        raise InputError(problem, _SAY_CLASSES)
