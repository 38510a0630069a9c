"""The divergence of a model from a reference, for a block of rows."""

from dataclasses import replace

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow
from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.data.blocks import Array, in_place
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Scores
from logloss.scoring.losses import class_losses


def score_together(reference: Predictions, model: Predictions, rows: slice) -> tuple[Scores, Scores, Array] | None:
    """Both models' scores and the divergence, from one pass over labelled logits. None if some row needs more care."""
    if (model.form, model.scale, model.eps) != ("labelled", "logits", 0) or not _have_same_columns(reference, model):
        return None
    backend, truth = backends.current(), model.truth[rows]
    operands = in_place(reference.values, rows), in_place(model.values, rows)
    divergences, *losses = backend.diverge(model, truth, *operands, with_losses=True)
    ignored = truth == model.ignore
    if np.isnan(divergences[~ignored]).any():
        return None
    divergences[ignored] = np.nan
    # A loss is the negated log-probability of what happened, so scoring that weighs and sums the losses.
    happened = replace(model, form="binary", scale="log_proba", ignore=0.0)
    weights, clipped = None if model.weights is None else model.weights[rows], np.empty(len(truth), np.bool_)
    try:
        totals = [backend.score(happened, ~ignored, -own, weights, own, clipped) for own in losses]
    except InvalidRow:
        return None
    return Scores(losses[0], clipped, None, totals[0]), Scores(losses[1], clipped, None, totals[1]), divergences


def each_divergence(reference: Predictions, model: Predictions, rows: slice, losses: Array) -> Array:
    """Of rows that have been checked. It is NaN where the losses are, which is where a row is ignored."""
    if not model.classes.are_known:
        raise InputError(
            "A divergence needs the probability of every class, not only that of what happened.",
            Fix("Give the truth with each model's logits, or leave out {divergence=True}."),
        )
    diverge, truth, values = backends.current().diverge, in_place(model.truth, rows), in_place(model.values, rows)
    if _have_same_columns(reference, model):
        found = diverge(model, truth, in_place(reference.values, rows), values)
    elif reference.width == model.width > 1:
        found = diverge(model, truth, reference.values[rows][:, _columns_in(reference, model)], values)
    else:  # A single column stands beside two, or beside the other class's.
        first, second = -class_losses(reference.part(rows)), -class_losses(model.part(rows))
        as_given = replace(model, form="labelled", scale="log_proba", eps=0.0, ignore=None)
        found = diverge(as_given, np.zeros(len(losses)), first[:, _columns_in(reference, model)], second)
    return np.where(np.isnan(losses), np.nan, found[0])


def _have_same_columns(reference: Predictions, model: Predictions) -> bool:
    return reference.width == model.width and reference.classes.labels == model.classes.labels


def _columns_in(reference: Predictions, model: Predictions) -> Array:
    """The reference's column for each of the model's classes."""
    columns = [reference.classes.column_of(name) for name in model.classes.names]
    spare = set(range(len(reference.classes.labels))).difference(columns)
    if len(columns) != len(reference.classes.labels) or len(spare) > (len(columns) == 2):  # Of two, one may be unnamed.
        ours, theirs = listed(reference.classes.names), listed(model.classes.names)
        raise InputError(f"A divergence needs the same classes, but the reference has {ours} and the model {theirs}.")
    return np.array([spare.pop() if column is None else column for column in columns])
