"""From a ledger to its summary, with the notes that sums alone can support."""

import dataclasses
from collections.abc import Iterator

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import count
from logloss.data.truth import swapped_arguments
from logloss.summary.display import number, percent
from logloss.summary.figures import Figures, figures_of
from logloss.summary.records import Finding, Groups, Summary, summary_at
from logloss.tally.intake import mean_of
from logloss.tally.ledger import Ledger

_NOTABLE_GAP = 5e-4
_FALSE_ALARMS = 0.002


def summarize(ledger: Ledger | None) -> Summary:
    if ledger is None or not ledger.moments.parts:
        raise InputError("There are no rows to score" + ("." if ledger is None else ": all are ignored."))
    if ledger.soft and ledger.certain:
        raise swapped_arguments()
    ledger = ledger.settled()
    figures = figures_of(ledger, grouped=False)
    whole = summary_at(figures, 0, ledger.classes.names)
    mean_of(whole.log_loss, whole.weight, whole.rows, ledger.layout.divides_by_rows)  # raises if there is none
    groups = Groups(figures_of(ledger, grouped=True), ledger.classes.names) if ledger.layout.by else {}
    return dataclasses.replace(whole, groups=groups, by=ledger.layout.by, notes=tuple(_notes(whole, figures, ledger)))


def _notes(summary: Summary, figures: Figures, ledger: Ledger) -> Iterator[Finding]:
    if ledger.certain and summary.clipped:
        yield Finding(
            "hard_labels",
            "Every prediction is 0 or 1, so the loss only counts mistakes, each at the price that the clip sets.",
            "Score probabilities, such as those of predict_proba(), in place of predicted labels.",
        )
    if summary.clipped:
        share = float(figures.clipped_loss[0]) / summary.log_loss if summary.log_loss else 0.0
        yield Finding(
            "clipped",
            f"In {count(summary.clipped, 'row')} the true class got less than {ledger.eps:.3g} and was clipped. "
            f"That is {percent(share)} of the loss, so tools with another clip give another number.",
        )
    if ledger.gap > _NOTABLE_GAP:
        yield Finding(
            "row_sums",
            f"Rows sum to as much as {ledger.gap:.2g} away from 1, and were scored as given.",
            Fix("To divide each row by its sum, pass {renormalize=True}."),
        )
    freedom = 1 if ledger.layout.multilabel else len(ledger.classes.labels) - 1
    if summary.skill < 0 and figures.spread.units[0] * (summary.log_loss - summary.baseline) > _luck(freedom):
        yield Finding(
            "worse_than_baseline",
            f"The loss, {number(summary.log_loss, 4)}, is worse than the {number(summary.baseline, 4)} "
            "of always predicting the class frequencies.",
        )


def _luck(freedom: int) -> float:
    """The most nats by which the baseline, fitted to these very rows, beats true probabilities by chance.

    Twice that lead is a G statistic. Where classes have about one row each, it runs a sixth above chi-squared.
    """
    from scipy.special import chdtri

    return 0.6 * float(chdtri(freedom, _FALSE_ALARMS))
