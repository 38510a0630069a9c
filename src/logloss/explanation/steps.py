"""The working of a log loss, on the user's own rows."""

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np

from logloss.core.phrases import count, label, number, percent
from logloss.core.records import Record
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.explanation.subject import Subject
from logloss.scoring.losses import probabilities_of
from logloss.stats.costliest import costliest, row_costs, row_details
from logloss.stats.summary import Summary

_WHOLE_UP_TO, _FEW_ROWS, _FEW_COLUMNS = 12, 5, 6


@dataclasses.dataclass(frozen=True, repr=False)
class Step(Record):
    """One step of the working, with a small table if `rows` has any."""

    title: str
    text: str
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()


def steps_of(subject: Subject, summary: Summary, name_of: Callable[[int], str]) -> Iterator[Step]:
    """`name_of` says what each row that counts is called."""
    predictions, losses = subject.predictions, subject.own_losses
    whole = len(predictions) <= _WHOLE_UP_TO
    first = np.arange(len(predictions) if whole else _FEW_ROWS)
    shown = predictions.part(first)
    which = "" if whole else f" These are the first {len(first)} of {len(predictions):,} rows."

    def matrix(title: str, text: str, values: Array) -> Step:
        cut = ("…",) * (values.shape[1] > _FEW_COLUMNS)
        rows = (
            (label(name_of(row)), *(f"{value:.6g}" for value in values[row, :_FEW_COLUMNS].tolist()), *cut)
            for row in first.tolist()
        )
        return Step(title, text, ("row", *map(label, predictions.classes.names[:_FEW_COLUMNS]), *cut), tuple(rows))

    if rows_text := _rows_text(subject):
        yield Step("Rows", rows_text)
    if subject.batch.has_truth:
        yield _classes(predictions)
        yield matrix("Truth", _truth_text(predictions) + which, shown.shares().astype(np.float64))
        chances = probabilities_of(shown).astype(np.float64)
        chances = np.column_stack([1 - chances, chances]) if predictions.width == 1 else chances
        yield matrix("Probabilities", _values_text(predictions), chances)
    else:
        yield Step("Probabilities", "Each value is the natural logarithm of the probability of what happened." + which)
    yield Step("Clip", _clip_text(predictions, summary))
    yield _losses("Loss of each row", _loss_text(predictions), predictions, first, losses, name_of)
    costs = row_costs(losses, None if predictions.weights is None else predictions.weights[:])
    if not whole:
        worst = costliest(costs, _FEW_ROWS)
        with np.errstate(all="ignore"):
            text = f"These {len(worst)} rows make up {percent(costs[worst].sum() / costs.sum())} of the loss."
        yield _losses("Costliest rows", text, predictions, worst, losses, name_of)
    yield _mean(subject, summary)


def _rows_text(subject: Subject) -> str:
    """How the rows that count come from those that were given, if they are not simply the same."""
    shape, sentences = subject.shape, []
    if len(shape) > 1:
        axis = "" if subject.class_axis is None else f", with the classes on axis {subject.class_axis} of the values"
        sentences.append(f"The rows have the shape {shape}{axis}.")
    if subject.batch.shifted:
        sentences.append("The values at each position are scored against the truth at the next, which names the row.")
    if subject.has_trials:
        sentences.append("Each row is scored twice, for its positives and for its negatives, with their counts.")
    elif left_out := math.prod(shape) - len(subject.predictions):
        sentences.append(
            f"Of {count(math.prod(shape), 'row')}, {left_out:,} {'is' if left_out == 1 else 'are'} left out."
        )
    if subject.predictions.counts is not None:
        sentences.append(f"The rows stand for {subject.counted_rows:,}, and each one's weight includes its count.")
    return " ".join(sentences)


def _classes(predictions: Predictions) -> Step:
    names, headers = predictions.classes.names, predictions.classes.headers
    if predictions.width == 1:
        text = (
            f"There are two classes. The single column is the probability of {names[1]!r:.40}, not of {names[0]!r:.40}"
        )
        return Step("Classes", f"{text}, going by {predictions.classes.reason.value}.")
    rows = tuple((label(headers[c] if headers else c), label(names[c])) for c in range(min(len(names), _WHOLE_UP_TO)))
    text = f"There are {len(names):,} classes. Each has a column, going by {predictions.classes.reason.value}."
    return Step("Classes", text, ("column", "class"), rows + (("…", "…"),) * (len(names) > len(rows)))


def _truth_text(predictions: Predictions) -> str:
    if predictions.form == "multilabel":
        return "Each column is its own outcome: 1 for yes, 0 for no."
    if predictions.soft or predictions.form == "distribution":
        return "Each row gives each class's share of the truth."
    return "As one-hot rows, the truth has a 1 under each row's class."


def _values_text(predictions: Predictions) -> str:
    squash = "softmax" if predictions.form in ("labelled", "distribution") else "sigmoid"
    source = {
        "probabilities": "The probabilities are used as given.",
        "scores": "Each row is divided by its sum.",
        "log_proba": "The values are the natural logarithms of these probabilities, and are used as given.",
        "logits": f"The {squash} of the logits gives "
        "these probabilities. The loss is computed from the logits themselves, which is more exact.",
    }[predictions.scale]
    widened = "The single column p is widened to two: 1 - p and p."
    return (
        source if predictions.width > 1 else widened if predictions.scale == "probabilities" else f"{source} {widened}"
    )


def _clip_text(predictions: Predictions, summary: Summary) -> str:
    like = (
        f"This follows {predictions.convention.stands_for}: {predictions.convention.description}. "
        if predictions.convention
        else ""
    )
    if predictions.eps == 0:
        return f"{like}Nothing is clipped, so a true class with probability 0 makes the loss infinite."
    effect = f"That raised it in {count(summary.clipped, 'row')}." if summary.clipped else "None was that low."
    return (
        f"{like}The true class's probability is kept at least {predictions.eps:.3g} away from 0 and 1, "
        f"so that no loss is infinite. {effect}"
    )


def _loss_text(predictions: Predictions) -> str:
    if predictions.form == "multilabel":
        return "A column costs -ln p for a yes and -ln(1 - p) for a no. A row's loss is the mean of its columns."
    if predictions.soft or predictions.form == "distribution":
        return "A row's loss is the sum over its classes of share times -ln p."
    return "Only the probability p of the true class counts. The loss is -ln p, with the natural logarithm."


def _losses(
    title: str, text: str, predictions: Predictions, rows: Array, losses: Array, name_of: Callable[[int], str]
) -> Step:
    columns = {"row": [label(name_of(row)) for row in rows], **row_details(predictions.part(rows), losses[rows])}
    return Step(title, text, tuple(columns), tuple(zip(*columns.values(), strict=True)))


def _mean(subject: Subject, summary: Summary) -> Step:
    predictions, divisor = subject.predictions, subject.divisor()
    what = "The losses" if predictions.weights is None else "The losses times their weights"
    if predictions.lengths is not None:
        by = f"the total length of {divisor:,.10g}"
    else:
        by = count(divisor, "row") if divisor == subject.counted_rows else f"the total weight of {divisor:.6g}"
    total = number(summary.log_loss * divisor)
    return Step("Mean", f"{what} add up to {total}. Divided by {by}, that is {summary.log_loss!r}.")
