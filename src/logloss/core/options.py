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
    """Clip probabilities to [eps, 1 - eps]. By default 2**-52, or 0 for logarithms. "auto": the dtype's epsilon."""
    logits: bool
    """The values are logits: sigmoid for one column, softmax for several."""
    log_proba: bool
    """The values are natural logarithms of probabilities, taken as given. With `y_true=None`, of what happened."""
    axis: int | None
    """The class axis. By default the last or axis 1, whichever makes the truth's shape fit."""
    shift: bool
    """The values at position t predict the truth at t + 1, as a causal language model's do."""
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
    length: Any
    """For each row or sequence, a size in bytes or words. The loss is then the total loss over the total length."""


class Options(OwnOptions, total=False):
    """Keyword arguments that say how to read and score the input."""

    sample_weight: Any
    """Finite weights, one per row. Negative ones are allowed; a mean needs a positive total."""
    labels: Any
    """scikit-learn's argument: every class, in sorted order."""


# These options hold something for each row, so they belong to a batch and never to a `Spec`.
PER_ROW = ("sample_weight", "count", "trials", "mask", "length")
PerRow: TypeAlias = Mapping[str, Any]
BALANCED = "balanced"

_NAMES = Options.__optional_keys__
_LABELS = ("pos_label", "ignore")  # False is a label here, not "off"
_CONFLICTS = (
    ("classes", "labels", "both list the classes"),
    ("multilabel", "renormalize", "the columns of a multilabel row need not sum to 1"),
    ("multilabel", "pos_label", "1 is the positive label of each multilabel column"),
    ("multilabel", "trials", "the truth counts the positives of one outcome"),
    ("like", "renormalize", "the other tool decides whether rows are rescaled"),
    ("logits", "log_proba", "logits go through softmax, while log-probabilities are taken as given"),
    ("renormalize", "log_proba", "log-probabilities that are to be rescaled are logits"),
    ("length", "trials", "a row of trials has no one length"),
)
# PyTorch's weights reach the same number here only with its way of averaging.
_POSITIVE_WEIGHT = Fix(
    "For PyTorch's positive weight w on one column, pass {} with {like='torch'}, which divides by the rows as PyTorch "
    "does. For multilabel truth y, pass y[..., None], the values likewise, {sample_weight=}1 + (w - 1) * y and "
    "{like='torch'}.",
    Fix("{class_weight=}[1, w]"),
)
_OTHER_TOOLS = {
    "weight": "Pass class_weight= for a weight for each class, as in PyTorch's cross_entropy, or sample_weight= for "
    "one for each row. PyTorch's binary losses divide by the rows, not by the weights: for those, add like='torch'.",
    "pos_weight": _POSITIVE_WEIGHT,
    "ignore_index": "Pass ignore=.",
    "attention_mask": "Pass mask=.",
    "dim": "Pass axis=.",
    "from_logits": "Pass logits=.",
    "reduction": "For the sum, pass normalize=False to log_loss, and for each row's loss call row_losses.",
}


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse misspelt, senseless or contradictory options, before any data is read."""
    for name in options.keys() - _NAMES:
        hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, _NAMES, 1))
        hint = f" {_OTHER_TOOLS[name]}" if name in _OTHER_TOOLS else hint
        raise TypeError(f"Unexpected keyword argument {name!r}.{hint}")
    given = {name for name, value in options.items() if value is not None and (value is not False or name in _LABELS)}
    for first, second, reason in _CONFLICTS:
        if first in given and second in given:
            raise InputError(
                f"Two options conflict: {reason}.", Fix("Pass only one of {} and {}.", Option(first), Option(second))
            )
    if {"multilabel", "class_weight"} <= given:
        raise InputError("A multilabel row has no one class, so it takes no class weights.", _POSITIVE_WEIGHT)
    if "axis" in given and (isinstance(options["axis"], bool) or not hasattr(options["axis"], "__index__")):
        raise InputError(f"{options['axis']!r:.60} is not an axis.", Fix("Give {axis=} a whole number."))
    if "shift" in given and options["shift"] not in (0, 1):
        raise InputError(f"A shift of {options['shift']!r:.60} is not offered.", Fix("Pass {shift=True} for one step."))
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
    if "like" in given and not convention_named(options["like"]).takes_logits:
        for name in given & {"logits", "log_proba"}:
            fix = Fix("Pass only one of {like=} and {}.", Option(name, True))
            raise InputError(f"{options['like']} scores only probabilities.", fix)


def labels_in(options: Mapping[str, Any], *names: str) -> list[Any]:
    """The labels that these options name, whether each takes one or a list."""
    values = (options[name] for name in names if options.get(name) is not None)
    return [label for value in values for label in (value if isinstance(value, list) else [value])]
