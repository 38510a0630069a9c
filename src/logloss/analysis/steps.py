"""The working of a log loss, on the user's own rows."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from logloss.analysis.replay import probabilities_of
from logloss.analysis.sample import truth_shares
from logloss.core.phrases import count
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.scoring.losses import each_loss, total
from logloss.summary import display
from logloss.summary.display import label, number
from logloss.summary.records import Summary

if TYPE_CHECKING:
    from rich.console import RenderableType

_WHOLE_UP_TO, _FEW_ROWS, _FEW_COLUMNS = 12, 5, 6


@dataclasses.dataclass(frozen=True, repr=False)
class Step(display.Record):
    title: str
    text: str
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()

    def __rich__(self) -> "RenderableType":
        table = [display.indented(display.table(self.header, self.rows))] if self.rows else []
        return display.titled(self.title, display.indented(display.text(self.text)), *table)


def costliest(batch: Batch, losses: Array, most: int) -> Array:
    """The positions of the rows that add most to the loss, the worst first."""
    with np.errstate(invalid="ignore"):
        costs = np.nan_to_num(losses if batch.weights is None else losses * batch.weights[:], nan=0.0)
    top = np.argpartition(-costs, min(most, len(costs)) - 1)[:most]
    return top[np.lexsort((top, -costs[top]))]


def steps_of(batch: Batch, summary: Summary, name_of: Callable[[int], str]) -> Iterator[Step]:
    """`batch` has no wholly ignored rows, and `name_of` says what each of its rows is called."""
    whole = len(batch) <= _WHOLE_UP_TO
    first = np.arange(len(batch) if whole else _FEW_ROWS)
    shown = batch.part(first)
    which = "" if whole else f" These are the first {len(first)} of {len(batch):,} rows."

    def matrix(title: str, text: str, values: Array) -> Step:
        cut = ("…",) * (values.shape[1] > _FEW_COLUMNS)
        rows = (
            (label(name_of(row)), *(f"{value:.6g}" for value in values[row, :_FEW_COLUMNS].tolist()), *cut)
            for row in first.tolist()
        )
        return Step(title, text, ("row", *map(label, batch.classes.names[:_FEW_COLUMNS]), *cut), tuple(rows))

    yield _classes(batch)
    yield matrix("Truth", _truth_text(batch) + which, truth_shares(shown).astype(np.float64))
    chances = probabilities_of(shown).astype(np.float64)
    yield matrix(
        "Probabilities", _values_text(batch), np.column_stack([1 - chances, chances]) if batch.width == 1 else chances
    )
    yield Step("Clip", _clip_text(batch, summary))
    losses = each_loss(batch)
    yield _losses("Loss of each row", _loss_text(batch), batch, first, losses, name_of)
    if not whole:
        worst = costliest(batch, losses, _FEW_ROWS)
        part = total(batch.part(worst)).loss / (total(batch).loss or np.nan)
        text = f"These {len(worst)} rows make up {display.percent(part)} of the loss."
        yield _losses("Costliest rows", text, batch, worst, losses, name_of)
    yield _mean(batch, summary)


def _classes(batch: Batch) -> Step:
    names, headers = batch.classes.names, batch.classes.headers
    if batch.width == 1:
        text = (
            f"There are two classes. The single column is the probability of {names[1]!r:.40}, not of {names[0]!r:.40}"
        )
        return Step("Classes", f"{text}, going by {batch.classes.reason}.")
    rows = tuple((label(headers[c] if headers else c), label(names[c])) for c in range(min(len(names), _WHOLE_UP_TO)))
    text = f"There are {len(names):,} classes. Each has a column, going by {batch.classes.reason}."
    return Step("Classes", text, ("column", "class"), rows + (("…", "…"),) * (len(names) > len(rows)))


def _truth_text(batch: Batch) -> str:
    if batch.form == "multilabel":
        return "Each column is its own outcome: 1 for yes, 0 for no."
    if batch.soft or batch.form == "distribution":
        return "Each row gives each class's share of the truth."
    return "As one-hot rows, the truth has a 1 under each row's class."


def _values_text(batch: Batch) -> str:
    source = {
        "probabilities": "The probabilities are used as given.",
        "scores": "Each row is divided by its sum.",
        "logits": f"The {'softmax' if batch.form in ('labelled', 'distribution') else 'sigmoid'} of the logits gives "
        "these probabilities. The loss is computed from the logits themselves, which is more exact.",
    }[batch.scale]
    widened = "The single column p is widened to two: 1 - p and p."
    return source if batch.width > 1 else widened if batch.scale == "probabilities" else f"{source} {widened}"


def _clip_text(batch: Batch, summary: Summary) -> str:
    like = f"This follows {batch.convention.stands_for}: {batch.convention.habits}. " if batch.convention else ""
    if batch.eps == 0:
        return f"{like}Nothing is clipped, so a true class with probability 0 makes the loss infinite."
    effect = f"That raised it in {count(summary.clipped, 'row')}." if summary.clipped else "None was that low."
    return (
        f"{like}The true class's probability is kept at least {batch.eps:.3g} away from 0 and 1, "
        f"so that no loss is infinite. {effect}"
    )


def _loss_text(batch: Batch) -> str:
    if batch.form == "multilabel":
        return "A column costs -ln p for a yes and -ln(1 - p) for a no. A row's loss is the mean of its columns."
    if batch.soft or batch.form == "distribution":
        return "A row's loss is the sum over its classes of share times -ln p."
    return "Only the probability p of the true class counts. The loss is -ln p, with the natural logarithm."


def row_details(batch: Batch, rows: Array, losses: Array) -> dict[str, list[str]]:
    """Some rows as text, by column heading."""
    part, columns = batch.part(rows), {}
    truth = part.truth[:]
    if truth.ndim == 1 and not batch.soft:
        columns["true class"] = [label(batch.classes.names[int(column)]) for column in truth]
        columns["p"] = [f"{p:.6g}" for p in np.exp(-each_loss(replace(part, eps=0.0, convention=None)))]
    elif truth.ndim == 1:
        columns[f"share of {label(batch.classes.names[1])}"] = [f"{share:.6g}" for share in truth.tolist()]
        columns["p"] = [f"{p:.6g}" for p in probabilities_of(part).tolist()]
    columns["loss"] = [number(loss) for loss in losses[rows].tolist()]
    if part.weights is not None:
        columns["weight"] = [f"{weight:.6g}" for weight in part.weights[:].tolist()]
    return columns


def _losses(title: str, text: str, batch: Batch, rows: Array, losses: Array, name_of: Callable[[int], str]) -> Step:
    columns = {"row": [label(name_of(row)) for row in rows], **row_details(batch, rows, losses)}
    return Step(title, text, tuple(columns), tuple(zip(*columns.values(), strict=True)))


def _mean(batch: Batch, summary: Summary) -> Step:
    totals = total(batch)
    if batch.weights is None:
        what, divisor = "The losses", count(totals.rows, "row")
    else:
        what = "The losses times their weights"
        divisor = count(totals.rows, "row") if batch.divides_by_rows else f"the total weight of {totals.weight:.6g}"
    return Step("Mean", f"{what} add up to {number(totals.loss)}. Divided by {divisor}, that is {summary.log_loss!r}.")
