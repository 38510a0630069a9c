"""Which column is which class. The first rule that applies decides, and input with two readings is refused."""

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from logloss.core.classes import Classes, Reason, Unseen
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.names import (
    as_number,
    class_names,
    hints_at_negative,
    is_plain_range,
    match_columns,
    misplaced,
    name_key,
    named_positive,
    pair_columns,
    side_of,
    spells_fraction,
)
from logloss.core.options import Options, labels_in
from logloss.core.pairing import Names, real_names, truth_columns
from logloss.core.phrases import listed

PADDING, VOID = -100, 255  # These labels usually mark what is to be left out: of a text, and of an image.
SPARE_LABELS = 1000  # So many labels beyond the number of classes are a mistake, whatever the rest of them are.
MOST_LISTED = 30  # An order of more classes is too long to paste from a message.

_SAY_CLASSES = Fix("Pass {classes=} with the class of each column, in the columns' order.")
_SAY_POSITIVE = Fix("Pass {pos_label=} with the class that the probabilities refer to.")
OF_WHAT_HAPPENED = Fix(
    "If each value is the log-probability of its row's own label, give None as the truth, with {log_proba=True}, "
    "or name a table's column with {loglik=}."
)
_WORD_PAIRS = (("no", "yes"), ("false", "true"))


class Policy(NamedTuple):
    """All that the rules do differently for one kind of source."""

    sorts_numbers: bool
    sorts_text: bool
    numbers_are_columns: bool = False  # Integer labels are column numbers, even where they might count from 1.
    strict: bool = True  # Names count, and labels that are likely mistakes are refused.

    def like_sklearn(self) -> "Policy":
        """scikit-learn sorts the labels, whatever else the data says."""
        return self._replace(sorts_numbers=True, sorts_text=True, strict=False)


ARRAYS = Policy(sorts_numbers=True, sorts_text=True)
# The labels that a stream has yet to bring could sort anywhere.
STREAM = Policy(sorts_numbers=False, sorts_text=False, numbers_are_columns=True)
# A table may come from any tool, and few of them sort text as Python does.
TABLE = Policy(sorts_numbers=True, sorts_text=False)


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What some rows show about the classes of one model's columns.

    Attributes:
        width: The number of the model's columns.
        names: Their names, if they have any.
        labels: The distinct labels in the truth, without missing and ignored ones.
        soft: Whether some of those are fractions, which split a row unless options or names make classes of them.
        categories: The truth's own order of its labels, if it has one.
        truth_width: The number of the truth's columns, if it has one for each class in place of labels.
        truth_names: The names of those columns.
        filtered_labels: Further labels, of rows that a condition leaves out.
        complement: The name of a column that is not scored, but holds 1 less the model's single column.
        positive: The class of the single column, if the source itself has made that column.
        many_axes: Whether the rows are tokens or pixels, whose labels are column numbers.
        has_truth: If false, each value is the log-probability of what happened.
    """

    width: int
    names: Names | None
    labels: tuple[Any, ...] = ()
    soft: bool = False
    categories: tuple[Any, ...] | None = None
    truth_width: int | None = None
    truth_names: Names | None = None
    filtered_labels: tuple[Any, ...] = ()
    complement: Hashable | None = None
    positive: Hashable | None = None
    many_axes: bool = False
    has_truth: bool = True

    @property
    def class_count(self) -> int:
        return max(self.width, 2)

    def merge(self, other: "Evidence") -> "Evidence":
        """The evidence of both sets of rows."""
        labels = tuple(dict.fromkeys(self.labels + other.labels))[: self.width + SPARE_LABELS]
        categories = self.categories and tuple(dict.fromkeys(self.categories + (other.categories or ())))
        return dataclasses.replace(self, labels=labels, soft=self.soft or other.soft, categories=categories)


def resolve(evidence: Evidence, options: Options, policy: Policy) -> Classes:
    """Settle the classes. A label that no column stands for is left to be refused with its row."""
    if not evidence.has_truth:
        return Classes(range(2), Reason.NO_TRUTH, single=True)
    if evidence.filtered_labels:
        return _resolve_with_filter(evidence, options, policy)
    seen = evidence if policy.strict else dataclasses.replace(evidence, names=None, truth_names=None)
    if seen.soft and not _names_fractions(seen, options):  # Beside more than two classes, scoring names their rows.
        seen = dataclasses.replace(seen, labels=(0, 1) if seen.width <= 2 else ())
    classes = (
        _from_options(seen.width, options if seen.positive is None else {"pos_label": seen.positive})
        or (_from_names(seen) if seen.truth_width is None else _from_both_names(seen))
        or _from_labels_option(seen.width, options, policy)
        or (_by_position(seen, options, policy) if seen.truth_width is None else _from_truth_columns(seen))
    )
    return dataclasses.replace(classes.with_seen(seen.labels), headers=evidence.names, single=evidence.width == 1)


def _names_fractions(evidence: Evidence, options: Options) -> bool:
    """Whether options or the columns' names make classes of numbers such as 0.5."""
    if evidence.width > 1 and evidence.names and match_columns(evidence.labels, evidence.names):
        return True
    return any(map(spells_fraction, labels_in(options, "pos_label", "classes", "labels")))


def _resolve_with_filter(evidence: Evidence, options: Options, policy: Policy) -> Classes:
    """A row that is left out may show a class that the others lack, or hold junk, so both readings are tried."""
    kept = dataclasses.replace(evidence, filtered_labels=())
    readings = []
    for each in (kept, dataclasses.replace(kept, labels=kept.labels + evidence.filtered_labels)):
        with contextlib.suppress(InputError):
            readings.append(resolve(each, options, policy))
    if len({tuple(map(classes.column_of, kept.labels)) for classes in readings}) > 1:
        raise InputError(
            f"The rows that the condition leaves out have the labels {listed(evidence.filtered_labels)}, "
            "which would give the columns other classes.",
            choose_one([Option("classes", list(classes.names)) for classes in reversed(readings)]),
        )
    return readings[0] if readings else resolve(kept, options, policy)


def _from_options(width: int, options: Options) -> Classes | None:
    positive = options.get("pos_label")
    if positive is not None and width > 1:
        raise InputError(f"A positive label is for a single column, but there are {width}.", _SAY_CLASSES)
    if positive is not None:
        option = "labels" if options.get("classes") is None else "classes"
        if (given := options.get(option)) is None:
            return Classes((Unseen(), Unseen((positive,)) if isinstance(positive, str) else positive), Reason.POS_LABEL)
        _check_count(pair := list(dict.fromkeys(given)), 1, option)  # type: ignore[call-overload]
        if (column := Classes(pair, Reason.CLASSES).column_of(positive)) is None:
            fix = Fix("Make {pos_label=} one of {}.", Option(option))
            raise InputError(f"{positive!r} is not among {listed(pair)}.", fix)
        return Classes((pair[1 - column], pair[column]), Reason.POS_LABEL)
    if (labels := options.get("classes")) is None:
        return None
    if len(labels) == width == 1:
        return Classes((Unseen(), labels[0]), Reason.CLASSES)
    if len(set(labels)) < len(labels) or None in labels:
        raise InputError(f"A class is repeated or missing in {listed(labels)}.", _SAY_CLASSES)
    _check_count(labels, width, "classes")
    return Classes(tuple(labels), Reason.CLASSES)


def _check_count(labels: Sequence[Hashable], width: int, option: str) -> None:
    if len(labels) != max(width, 2):
        columns = "a single column stands for two" if width == 1 else f"there are {width:,} columns"
        raise InputError(
            f"{len(labels):,} classes are listed ({listed(labels)}), but {columns}.",
            Fix("List in {} exactly the classes that the model knows, and give one column for each.", Option(option)),
        )


def _from_names(evidence: Evidence) -> Classes | None:
    if evidence.names is None:
        return None
    if evidence.width > 1 or evidence.complement is not None:
        names = evidence.names if evidence.width > 1 else (evidence.complement, *evidence.names)
        if matched := match_columns(evidence.labels, names):
            return Classes(tuple(Unseen((name,)) for name in matched), Reason.NAMES)
        sides, pair = list(map(side_of, names)), plain_pair(evidence.labels)
        if pair and evidence.labels and sides in ([0, 1], [1, 0]):
            return Classes(tuple(_spelt_as_seen(pair)[side or 0] for side in sides), Reason.NAMES)
    positive = named_positive(evidence.labels, evidence.names[0]) if evidence.width == 1 else None
    return None if positive is None else Classes((Unseen(), positive), Reason.NAMES)


def _from_labels_option(width: int, options: Options, policy: Policy) -> Classes | None:
    """A list with repeats, such as all the training labels, cannot be meant as the columns' order."""
    if (labels := options.get("labels")) is None:
        return None
    distinct = _sorted(list(set(labels)), _SAY_CLASSES)
    _check_count(distinct, width, "labels")
    if len(labels) == len(distinct) and labels != distinct and policy.strict:
        raise InputError(
            f"The labels {listed(labels)} are not sorted; scikit-learn takes the columns to be {listed(distinct)}.",
            Fix("Pass {classes=} in place of {labels=}, with the class of each column in the columns' order."),
        )
    return Classes(tuple(distinct), Reason.LABELS)


def _by_position(evidence: Evidence, options: Options, policy: Policy) -> Classes:
    """The classes from the labels alone, so long as nothing else in the data contradicts their order."""
    if policy.strict and _has_padding(evidence):
        return Classes(range(evidence.class_count), Reason.NUMBERS)  # It is no class, so scoring names its row.
    classes = _in_sorted_order(evidence, policy) or _as_numbers(evidence, options, policy) or _as_pair(evidence)
    if classes is None and evidence.width == 1 and len(evidence.labels) > 2 and options.get("log_proba"):
        problem = f"The truth has the classes {listed(evidence.labels)}, but a single column stands for two."
        raise InputError(problem, OF_WHAT_HAPPENED)
    if classes is None:
        return _with_stray_labels(evidence)
    if policy.strict:
        _check_no_other_order(classes, evidence)
    if _may_be_negative(evidence):
        return dataclasses.replace(classes, doubtful=True)
    return classes


def _has_padding(evidence: Evidence) -> bool:
    labels = evidence.labels
    # A label that is near 255 would make that one class among many.
    among_small = evidence.class_count <= VOID and all(x == VOID or (_is_whole(x) and x < VOID // 2) for x in labels)
    return PADDING in labels or (VOID in labels and among_small)


def _in_sorted_order(evidence: Evidence, policy: Policy) -> Classes | None:
    are_numbers = all(map(_is_whole, evidence.labels))
    if len(evidence.labels) != evidence.class_count or not (policy.sorts_numbers if are_numbers else policy.sorts_text):
        return None
    labels = tuple(_sorted(evidence.labels, _say_which(evidence)))
    if plain_pair(labels):
        return Classes(labels, Reason.SORTED)
    # Arrays of numbers keep scikit-learn's result whatever it is. In a table, 1 may as well be yes, and 2 no.
    doubtful = evidence.width == 1 and policy.strict and not (are_numbers and policy.sorts_text)
    return Classes(labels, Reason.SORTED, exact=not are_numbers, doubtful=doubtful)


def _as_numbers(evidence: Evidence, options: Options, policy: Policy) -> Classes | None:
    labels, count = evidence.labels, evidence.class_count
    if not all(map(_is_whole, labels)) or (count == 2 and -1 in labels and plain_pair(labels)):
        return None
    if policy.numbers_are_columns and count == 2 and labels == (1,):
        return Classes((Unseen((0, -1)), 1), Reason.NUMBERS)
    from_network = options.get("logits") or options.get("log_proba") or evidence.many_axes
    if policy.numbers_are_columns or (from_network and count > 2):
        return Classes(range(count), Reason.NUMBERS)
    from_zero = count == 2 or 0 in labels or options.get("ignore") == 0 or not labels
    if from_zero and all(0 <= label < count for label in labels):
        return Classes(range(count), Reason.NUMBERS)
    return None


def _as_pair(evidence: Evidence) -> Classes | None:
    pair = plain_pair(evidence.labels) if evidence.class_count == 2 else None
    return pair and Classes(_spelt_as_seen(pair), Reason.PAIR)


def _spelt_as_seen(labels: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(Unseen((label,)) if isinstance(label, str) else label for label in labels)


def plain_pair(labels: Sequence[Any]) -> tuple[Any, Any] | None:
    """The negative and the positive class, if the labels explain themselves: 0/1, -1/1, true/false or yes/no."""
    keys = set(map(name_key, labels))
    if keys <= {"0", "1"}:
        words = (pair for pair in _WORD_PAIRS for label in labels if str(label).lower() in pair)
        return next(words, (0, 1))
    return (-1, 1) if keys <= {"-1", "1"} else None


def positive_class(classes: Classes) -> int:
    """Which of two classes is the positive one: that of a single column, or 1, yes or true, or else the last in order.

    A name such as `no_click` is never the positive one beside `click`.
    """
    if classes.single or classes.numbered:
        return 1
    pair = plain_pair(classes.names) or sorted(
        classes.names, key=lambda label: (not hints_at_negative(label), as_number(label) or 0.0, str(label))
    )
    return classes.column_of(pair[1]) or 0


def _with_stray_labels(evidence: Evidence) -> Classes:
    """No rule fits every label. If one fits most, scoring names the first row of the rest, which helps more."""
    labels, count, names = evidence.labels, evidence.class_count, evidence.names
    keys = {name_key(label): label for label in labels}
    if len(keys) > count and all(str(column) in keys for column in range(count)):
        return Classes(range(count), Reason.NUMBERS)
    if names and evidence.width > 1 and len(labels) <= 100 and not all(map(_is_whole, labels)):
        fitting = [label for label in labels if match_columns([label], names)]
        if 2 * len(fitting) > len(labels) and (
            classes := _from_names(dataclasses.replace(evidence, labels=(*fitting,)))
        ):
            return classes
    if len(keys) > count:
        columns = "a single column stands for two" if evidence.width == 1 else f"there are only {count:,} columns"
        raise InputError(
            f"The truth has {len(keys):,} classes ({listed(labels)}), but {columns}.",
            Fix(
                "Log loss needs a probability for every class, and the top class's confidence is not enough. "
                "Give a column for each, or leave a label's rows out with {ignore=}.{}",
                advise_trials(labels) if count == 2 else "",
            ),
        )
    if evidence.width == 1:
        column = f" {names[0]!r:.60}" if names else ""
        choices = choose_one([Option("pos_label", label) for label in keys.values()])
        raise InputError(
            f"Nothing says which of the labels {listed(labels)} has its probability in the column{column}.",
            choices if len(keys) == count else _SAY_POSITIVE,
        )
    in_order = sorted(
        keys.values(), key=lambda label: (isinstance(label, str), label if _is_whole(label) else str(label))
    )
    example = Fix("{} If they are sorted:\n  {classes=}", _SAY_CLASSES, classes=in_order)
    columns = f"the columns {listed(names)}" if names else f"the {count:,} columns"
    raise InputError(
        f"Nothing says which of the labels {listed(labels)} goes with which of {columns}.",
        example if len(keys) == count <= MOST_LISTED else _SAY_CLASSES,
    )


def advise_trials(labels: Sequence[Any]) -> Fix:
    """A sentence to add to a fix, if labels that fit no two classes could be numbers of positives."""
    could = all(_is_whole(label) and label >= 0 for label in labels) and max(labels, default=0) > 1
    advice = " If the truth counts positives, such as clicks, give the number of trials in {trials=}."
    return Fix(advice if could else "")


def _say_which(evidence: Evidence) -> Fix:
    return _SAY_POSITIVE if evidence.width == 1 else _SAY_CLASSES


def _is_whole(label: Any) -> bool:
    return isinstance(label, int) or (isinstance(label, float) and label.is_integer())


def _sorted(labels: Sequence[Any], fix: str) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        raise InputError(f"The labels {listed(labels)} are of mixed kinds and have no sorted order.", fix) from None


def _check_no_other_order(classes: Classes, evidence: Evidence) -> None:
    for source, order in _other_orders(classes, evidence):
        columns = [column for column in map(classes.column_of, order) if column is not None]
        if columns != sorted(columns):
            problem = f"In order, the labels are {listed(classes.names)}, but {source} {listed(order)}."
            raise InputError(problem, _say_which(evidence))
    names = evidence.names
    if (
        evidence.labels
        and evidence.width > 1
        and names
        and not is_plain_range(names)
        and misplaced(classes.names, names)
    ):
        problem = f"In order, the labels are {listed(classes.names)}, but the columns are named {listed(names)}."
        raise InputError(problem, _SAY_CLASSES)


def _other_orders(classes: Classes, evidence: Evidence) -> Iterator[tuple[str, Sequence[Any]]]:
    if evidence.categories is not None:
        yield "their categories are ordered", evidence.categories
    if classes.reason is Reason.SORTED and all(isinstance(label, str) for label in evidence.labels):
        with contextlib.suppress(ValueError):  # Digits as text, or Yes and no, sort against their meaning.
            yield "as numbers they are", sorted(evidence.labels, key=lambda label: float(name_key(label)))


def _from_both_names(evidence: Evidence) -> Classes | None:
    """For truth with a column for each class. The truth's names are the classes' own, so their spelling is kept.

    Columns of truth that have no names are the classes 0, 1, 2 and so on.
    """
    names, truth_names = evidence.names, real_names(evidence.truth_names)
    if names is None or is_plain_range(names):
        return None
    labels = tuple(range(evidence.class_count) if truth_names is None else class_names(truth_names))
    if evidence.width == 1:
        positive = named_positive(labels, names[0])
        return None if positive is None else Classes((Unseen(), positive), Reason.NAMES)
    classes = Classes(tuple(class_names(names)), Reason.NAMES)
    if len(labels) != evidence.width:
        return classes
    if truth_names is not None and (columns := pair_columns(truth_names, classes.names)) is not None:
        return Classes(tuple(label for _, label in sorted(zip(columns, labels, strict=True))), Reason.NAMES)
    as_labels = dataclasses.replace(evidence, labels=labels)
    if (by_names := _from_names(as_labels)) is not None:
        return by_names.with_seen(labels)
    if truth_names is None:
        _check_no_other_order(Classes(labels, Reason.TRUTH_COLUMNS), as_labels)
        return Classes(classes.labels, Reason.TRUTH_COLUMNS)
    truth_columns(truth_names, evidence.width, classes.names)  # This refuses names that match only in part.
    return Classes(labels, Reason.TRUTH_COLUMNS)


def _from_truth_columns(evidence: Evidence) -> Classes:
    names, count = real_names(evidence.truth_names), evidence.class_count
    labels = tuple(class_names(names)) if names and len(names) == count else range(count)
    return Classes(labels, Reason.TRUTH_COLUMNS, doubtful=_may_be_negative(evidence))


def _may_be_negative(evidence: Evidence) -> bool:
    return evidence.width == 1 and evidence.names is not None and hints_at_negative(evidence.names[0])
