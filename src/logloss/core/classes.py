"""The class that each column stands for, once that is settled."""

import dataclasses
import enum
from collections.abc import Hashable, Sequence
from functools import cached_property

from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key, spells_fraction
from logloss.core.phrases import listed


class Reason(enum.Enum):
    """Which rule settled the classes. Each value completes the words "going by"."""

    CLASSES = "classes"
    POS_LABEL = "pos_label"
    NAMES = "the column names"
    LABELS = "labels"
    SORTED = "the sorted labels"
    PAIR = "the labels, which explain themselves"
    NUMBERS = "the labels, which are column numbers"
    TRUTH_COLUMNS = "the truth's columns"
    NO_TRUTH = "the values, which are of what happened"


@dataclasses.dataclass(frozen=True, repr=False)
class Unseen:
    """Holds the place of a class until the truth shows how it is spelt."""

    names: tuple[Hashable, ...] = ()  # If there are none, it may be called anything.

    def accepts(self, label: Hashable) -> bool:
        return not self.names or name_key(label) in map(name_key, self.names)

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def name(self) -> Hashable:
        return self.names[0] if self.names else "other"


@dataclasses.dataclass(frozen=True)
class Classes:
    """The class that each of a model's columns stands for.

    Attributes:
        labels: One for each column. A single column has two: the negative class, then the one that it refers to.
        reason: The rule that settled them.
        headers: The columns' own names, if they have any.
        single: Whether there is only one column, which is that of the second class.
        exact: Whether a label must be spelt just so. Otherwise letter case does not matter, and yes is 1.
        doubtful: Whether a single column might well refer to the other class, so that the data must confirm it.
    """

    labels: Sequence[Hashable]
    reason: Reason
    headers: Sequence[Hashable] | None = None
    single: bool = False
    exact: bool = False
    doubtful: bool = False

    @property
    def are_known(self) -> bool:
        """Without a truth, the classes are stand-ins, and no figure may depend on them."""
        return self.reason is not Reason.NO_TRUTH

    @cached_property
    def numbered(self) -> bool:
        """Whether each label is its own column number."""
        return isinstance(self.labels, range) or all(label == column for column, label in enumerate(self.labels))

    @cached_property
    def has_fractions(self) -> bool:
        """Whether a number such as 0.5 is a class here, and so no share of one."""
        return not isinstance(self.labels, range) and any(map(spells_fraction, self.names))

    @cached_property
    def names(self) -> Sequence[Hashable]:
        """The labels as they are shown to users."""
        if isinstance(self.labels, range):
            return self.labels
        return tuple(label.name if isinstance(label, Unseen) else label for label in self.labels)

    @cached_property
    def _exactly(self) -> dict[Hashable, int]:
        spelt = {label.names[0]: c for c, label in enumerate(self.labels) if isinstance(label, Unseen) and label.names}
        return spelt | {label: column for column, label in enumerate(self.labels) if not isinstance(label, Unseen)}

    @cached_property
    def _loosely(self) -> dict[str, int | None]:
        columns: dict[str, int | None] = {}
        for column, label in enumerate(self.labels):
            for key in set(map(name_key, label.names if isinstance(label, Unseen) else [label])):
                columns[key] = None if key in columns else column  # "a" and "A" may be two classes
        return columns

    def column_of(self, label: Hashable) -> int | None:
        """The column that stands for a label, if any does."""
        if isinstance(self.labels, range) and type(label) is int:
            return label if label in self.labels else None
        if label is None or self.exact or label in self._exactly:
            return self._exactly.get(label)
        return self._loosely.get(name_key(label))

    def with_seen(self, present: Sequence[Hashable]) -> "Classes":
        """These classes, with the places of unseen ones taken by the first labels that fit."""
        if isinstance(self.labels, range) or not any(isinstance(label, Unseen) for label in self.labels):
            return self
        labels = list(self.labels)
        for label in present:
            column = self.column_of(label)
            if column is None and self.labels[0] == Unseen():
                column = 0
            if column is not None and isinstance(labels[column], Unseen):
                labels[column] = label
        return self if labels == list(self.labels) else dataclasses.replace(self, labels=tuple(labels))

    def merge(self, other: "Classes") -> "Classes":
        """The classes of two parts of one data set."""
        if self.are_known != other.are_known:
            raise truth_in_part()
        if self.labels == other.labels:
            return self
        if len(self.labels) == len(other.labels):
            labels = tuple(map(_agreed, self.labels, other.labels))
            if None not in labels:
                return dataclasses.replace(self, labels=labels)
        raise InputError(
            f"The columns stand for {listed(self.labels)} in one part, but for {listed(other.labels)} in another.",
            Fix("Give every part the same columns, in the same order, and the same {classes=}."),
        )


def truth_in_part() -> InputError:
    return InputError("One part has a truth, and another has none.", "Give every part a truth, or none of them.")


def _agreed(first: Hashable, second: Hashable) -> Hashable | None:
    if isinstance(second, Unseen):
        first, second = second, first
    if isinstance(first, Unseen):
        return second if first == second or first.accepts(second) else None
    return first if name_key(first) == name_key(second) else None
