"""Explain, compare and check calibration, on arrays."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from logloss.analysis.calibration import Calibration, calibrated, check_size
from logloss.analysis.comparison import Comparison, compared
from logloss.analysis.contest import check_model_count, contest_of
from logloss.analysis.explanation import Explanation, explained
from logloss.analysis.findings import with_findings
from logloss.core.errors import InputError
from logloss.core.options import Options
from logloss.data.batch import Batch, check_row_order
from logloss.data.containers import frame_columns, is_frame
from logloss.scoring.losses import total
from logloss.summary.summarize import summarize
from logloss.tally.intake import on_whole
from logloss.tally.ledger import Ledger, enter


def explain(y_true: Any, y_proba: Any, *, expected: Any = None, **options: Unpack[Options]) -> Explanation:
    """Show the working of the log loss, what looks wrong, and why another number differs.

    Args:
        expected: The other number. Give it as text to keep trailing zeros, which count as digits.
        options: See `Options`.
    """
    batch, ledger = on_whole(enter, y_true, y_proba, options)
    return explained(batch, with_findings(summarize(ledger), batch), expected, options)


def compare(y_true: Any, models: Mapping[str, Any], *, cluster: Any = None, **options: Unpack[Options]) -> Comparison:
    """Rank models on the same rows, and say whether their differences could be noise.

    Args:
        models: Each model's name and predictions. A data frame with a column for each model also serves.
        cluster: Keys of rows that are not independent, such as one user's.
        options: See `Options`. They apply to every model.
    """
    if not is_frame(models) and not isinstance(models, Mapping):
        raise TypeError('Give the models by name, as in compare(y_true, {"old": old_proba, "new": new_proba}).')
    named = frame_columns(models) if is_frame(models) else list(models.items())
    check_model_count(len(named))
    batches: dict[Any, Batch] = {}
    for name, y_proba in named:
        if name in batches:
            raise InputError(f"Two models are called {name!r}.")
        with naming_model(name):
            batches[name], _ = on_whole(total, y_true, y_proba, options)
            for other in batches.values():  # truth without an index has not vouched for the rows' order
                check_row_order(other.row_keys, batches[name].row_keys, "predictions")
                check_row_order(batches[name].row_keys, other.row_keys, "earlier model")
    return compared(contest_of(batches, cluster))


@contextlib.contextmanager
def naming_model(name: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.place = f"Model {name!r}" + (
            f", {error.place}" if error.place else "" if error.row is None else f", row {error.row}"
        )
        raise


def calibration(y_true: Any, y_proba: Any, **options: Unpack[Options]) -> Calibration:
    """Split the loss into miscalibration, discrimination and uncertainty, and give the reliability curve.

    Two classes are recalibrated by isotonic regression, and more by temperature scaling. Takes up to 50 million rows.
    """

    def sized(batch: Batch) -> Ledger:
        check_size(batch)
        return enter(batch)

    batch, ledger = on_whole(sized, y_true, y_proba, options)
    return calibrated(batch, summarize(ledger))
