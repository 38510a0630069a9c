"""The options that every entry point takes."""

import difflib
from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from logloss.core.conventions import convention_named
from logloss.core.errors import Fix, InputError, Option


class OwnOptions(TypedDict, total=False):
    """The options that scikit-learn lacks."""

    classes: Any
    """The class of each column, in the columns' order: `classes=model.classes_`."""
    pos_label: Hashable
    """The class that a single column of probabilities refers to."""
    eps: float | Literal["auto"] | None
    """Clip probabilities to [eps, 1 - eps]. By default 2**-52, and 0 for logits. "auto": the float type's epsilon."""
    logits: bool
    """The values are logits: sigmoid for one column, softmax for several."""
    multilabel: bool
    """Each column is its own yes/no outcome; a row's loss is the mean over its columns."""
    renormalize: bool
    """Divide each row by its sum before clipping."""
    ignore: Hashable
    """A label whose rows are left out, such as -100."""
    like: str | None
    """Reproduce another tool's number, with its clip and its other conventions."""
    class_weight: Any
    """A weight for each class, as a mapping or in the columns' order. "balanced" makes the classes weigh the same."""
    count: Any
    """For each row, the number of identical rows that it stands for."""
    trials: Any
    """For each row, the number of rows among which the truth counts the positives, as impressions are to clicks."""
    mask: Any
    """For each row, whether it counts. The others are left out, whatever they hold."""


class Options(OwnOptions, total=False):
    """Keyword arguments that say how to read and score the input."""

    sample_weight: Any
    """Finite weights, one per row. Negative ones are allowed; a mean needs a positive total."""
    labels: Any
    """scikit-learn's argument: every class, in sorted order."""


# These options hold something for each row, so they belong to a batch and never to a `Spec`.
PER_ROW = ("sample_weight", "count", "trials", "mask")
PerRow: TypeAlias = Mapping[str, Any]
BALANCED = "balanced"

_NAMES = Options.__optional_keys__
_LABELS = ("pos_label", "ignore")  # False is a label here, not "off"
_CONFLICTS = (
    ("classes", "labels", "both list the classes"),
    ("multilabel", "renormalize", "the columns of a multilabel row need not sum to 1"),
    ("multilabel", "pos_label", "1 is the positive label of each multilabel column"),
    ("multilabel", "class_weight", "a multilabel row has no one class"),
    ("multilabel", "trials", "the truth counts the positives of one outcome"),
    ("like", "renormalize", "the other tool decides whether rows are rescaled"),
)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse misspelt, senseless or contradictory options, before any data is read."""
    for name in options.keys() - _NAMES:
        hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, _NAMES, 1))
        raise TypeError(f"Unexpected keyword argument {name!r}.{hint}")
    given = {name for name, value in options.items() if value is not None and (value is not False or name in _LABELS)}
    for first, second, reason in _CONFLICTS:
        if first in given and second in given:
            raise InputError(
                f"Two options conflict: {reason}.", Fix("Pass only one of {} and {}.", Option(first), Option(second))
            )
    for name in given.intersection(_LABELS):
        label = options[name]
        if (hasattr(label, "__len__") and not isinstance(label, str | bytes)) or type(label).__name__ == "NAType":
            raise InputError(f"{label!r:.60} is not one plain label.", Fix("Give {} a number or a text.", Option(name)))
    if isinstance(options.get("classes"), set | frozenset):
        raise InputError("A set has no order.", Fix("Give {classes=} a list, in the columns' order."))
    eps = options.get("eps")
    if eps is not None and not (eps == "auto" if isinstance(eps, str) else 0 <= eps <= 0.5):
        raise InputError(
            f"A clip of {eps!r} makes no sense.", Fix('Set {eps=} to a number from 0 to 0.5, or to "auto".')
        )
    if "like" in given and not convention_named(options["like"]).takes_logits and "logits" in given:
        raise InputError(
            f"{options['like']} scores only probabilities.", Fix("Pass only one of {like=} and {logits=True}.")
        )


def labels_in(options: Mapping[str, Any], *names: str) -> list[Any]:
    """The labels that these options name, whether each takes one or a list."""
    values = (options[name] for name in names if options.get(name) is not None)
    return [label for value in values for label in (value if isinstance(value, list) else [value])]
