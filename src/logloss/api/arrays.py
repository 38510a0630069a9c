"""Summarize, compare, explain and check the calibration of arrays."""

import dataclasses
import functools
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from logloss import backends
from logloss.api.lists import one_off_for_lists
from logloss.core.errors import InputError
from logloss.core.options import Options
from logloss.data.containers import frame_columns, is_frame
from logloss.data.truth import read_options
from logloss.scoring.driver import run
from logloss.sources.arrays import ONE_MODEL, ArraySource, array_source
from logloss.stats.calibration import Calibration, calibration_of
from logloss.stats.comparing import Comparing, check_model_count
from logloss.stats.comparison import Comparison
from logloss.stats.evaluation import Evaluation
from logloss.stats.summary import Summary

if TYPE_CHECKING:
    from logloss.explanation.explanation import Explanation


@one_off_for_lists
def evaluate(y_true: Any, y_proba: Any, *, by: Any = None, cluster: Any = None, **options: Unpack[Options]) -> Summary:
    """The log loss with its baseline, skill, interval, loss by class and findings.

    Args:
        y_true, y_proba: As in `log_loss`.
        by: A key for each row, or several (a list of arrays, a dict or a data frame), to summarize each group too.
        cluster: Keys of rows that are not independent, such as one user's. The interval then allows for that.
            By default each text or image on the first axis is a cluster; False turns that off.
        options: See `Options`.

    Examples:
        >>> summary = logloss.evaluate([1, 0, 0, 1], [0.9, 0.2, 0.4, 0.7], by=["web", "web", "app", "app"])
        >>> round(summary.skill, 3), round(summary.groups["web"].log_loss, 4)
        (0.569, 0.1643)
    """
    options, per_row = read_options(options)
    source = array_source(y_true, {ONE_MODEL: y_proba}, options, per_row, by, cluster)
    summary: Summary = run(source, options, Evaluation).results()[0][0]
    return summary


@one_off_for_lists
def compare(
    y_true: Any,
    models: Mapping[str, Any],
    *,
    reference: Hashable = None,
    divergence: bool = False,
    by: Any = None,
    cluster: Any = None,
    **options: Unpack[Options],
) -> Comparison:
    """Rank models on the same rows, and say whether their differences could be noise.

    Args:
        y_true: As in `log_loss`.
        models: Each model's name and predictions. A data frame with a column for each model also serves.
        reference: The name of the model to set the others against, such as the one in use. By default, the best.
        divergence: Also give each model's mean Kullback-Leibler divergence from the reference.
        by, cluster: As in `evaluate`. The models are compared in each group too.
        options: See `Options`. They apply to every model.

    Examples:
        >>> logloss.compare([1, 0] * 20, {"old": [0.6, 0.4] * 20, "new": [0.9, 0.2] * 20}).models[0].name
        'new'
    """
    named = _named_models(models)
    check_model_count(len(named))
    options, per_row = read_options(options)
    source = array_source(y_true, named, options, per_row, by, cluster)
    state = run(
        source, options, functools.partial(Comparing, reference=reference, summaries=False, divergence=divergence)
    )
    comparison: Comparison = state.results()[0].comparison
    return comparison


def _named_models(models: Any) -> dict[Hashable, Any]:
    if isinstance(models, Mapping):
        return dict(models)
    if not is_frame(models):
        raise TypeError('Give the models by name, as in compare(y_true, {"old": old_proba, "new": new_proba}).')
    named: dict[Hashable, Any] = {}
    for name, column in frame_columns(models):
        if named.setdefault(name, column) is not column:
            raise InputError(f"Two models are called {name!r}.")
    return named


@backends.one_off()
def explain(y_true: Any, y_proba: Any, *, expected: Any = None, **options: Unpack[Options]) -> "Explanation":
    """Show the working of the log loss, what looks wrong, and why another number differs.

    Args:
        y_true, y_proba: As in `log_loss`.
        expected: The other number. Give it as text to keep trailing zeros, which count as digits.
        options: See `Options`.

    Examples:
        >>> logloss.explain([1, 0], [0.9, 0.2], expected=0.328504067).matches[0].causes
        ('sum',)
    """
    from logloss.explanation.explanation import explain_rows
    from logloss.explanation.subject import AllRows, Arguments

    options, per_row = read_options(options)
    source = ArraySource(y_true, {ONE_MODEL: y_proba}, options, per_row)
    (summary,), rows = run(source, options, Evaluation, AllRows).results()
    rows = dataclasses.replace(rows, arguments=Arguments(y_true, y_proba, per_row), has_trials="trials" in per_row)
    return explain_rows(rows, summary, expected)


@backends.one_off()
def calibration(y_true: Any, y_proba: Any, *, cluster: Any = None, **options: Unpack[Options]) -> Calibration:
    """Split the loss into miscalibration, discrimination and uncertainty, and fit a correction.

    Two classes are recalibrated by isotonic regression, and more by a temperature and a bias for each class.

    Args:
        y_true, y_proba: As in `log_loss`.
        cluster: Keys of rows that are not independent, such as one user's. The noise floor then allows for that.
        options: See `Options`.

    Examples:
        >>> parts = logloss.calibration([0, 0, 0, 1, 1, 1], [0.4, 0.3, 0.2, 0.1, 0.5, 0.9])
        >>> round(parts.miscalibration, 4), round(parts.discrimination, 4)
        (0.3237, 0.3183)
        >>> logloss.calibration([10, 40], [0.028, 0.112], trials=1000).direction
        ('predicts 2.8 times the observed rate',)
    """
    options, per_row = read_options(options)
    return calibration_of(array_source(y_true, {ONE_MODEL: y_proba}, options, per_row, None, cluster), options)[0]
