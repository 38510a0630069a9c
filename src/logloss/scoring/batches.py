"""Score one batch, a block at a time on all cores, and hand each block to the accumulators."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow, Totals
from logloss.backends.threads import in_parallel
from logloss.core.errors import InputError, about_model
from logloss.core.spec import Spec
from logloss.data.axes import two_axes
from logloss.data.batch import Batch, swapped_arguments
from logloss.data.blocks import BLOCK_CELLS, Array
from logloss.data.counts import mean_of_trials, split_trials
from logloss.data.faults import describe
from logloss.data.predictions import Predictions, predictions_of
from logloss.data.shift import move_down
from logloss.scoring.accumulator import Accumulator, AccumulatorType, Block, Groupings, Scores, State
from logloss.scoring.divergence import each_divergence, score_together
from logloss.scoring.losses import blocks_of, most_threads, score_block, total
from logloss.scoring.total import Total

_TASK_CELLS, _MOST_TASKS = 2**19, 64
_WIDE_ROWS, _WIDE_CELLS = 2**14, 2**22

# glibc hands freed memory back to the system, so each block would fault in its temporary arrays anew. Once it has seen
# an allocation this large freed, it keeps that much. The pages are never touched.
np.empty(2**24, np.uint8)


class _Refused(Exception):
    """A model's row that a back end would not score."""

    def __init__(self, model: int, row: int) -> None:
        self.model, self.row = model, row


def score_batch(spec: Spec, accumulators: Sequence[AccumulatorType], batch: Batch) -> State:
    """The state of one batch's rows. Errors and each row's loss are placed where the row's truth is."""
    if batch.doubtful_shape and (accumulators or batch.out is not None):
        raise two_axes(batch.doubtful_shape)
    try:
        state = (_score_rows if batch.trials is None else _score_trials)(spec, accumulators, batch)
    except InputError as error:
        error.row, error.item_shape = None if error.row is None else error.row + batch.shifted, batch.shape[1:]
        raise
    if batch.shifted and batch.out is not None:
        move_down(batch.out)
    return state


def _score_rows(spec: Spec, accumulators: Sequence[AccumulatorType], batch: Batch) -> State:
    """The truth is first taken on trust, and read in full only if a row is refused."""
    backends.expect(len(batch), sum(math.prod(model.shape) for model in batch.models))
    for trusting in (True, False):
        models = tuple(_predictions(batch, model, spec, trusting) for model in range(len(batch.models)))
        try:
            sums, filled = _score(batch, models, [functools.partial(kind, spec) for kind in accumulators])
        except _Refused as refused:
            model, row = refused.model, refused.row
        else:
            seen = spec.with_classes([model.classes for model in models])
            totals = (own._replace(doubtful_shape=batch.doubtful_shape) for own in map(Total.of, models, sums))
            return State(seen, tuple(totals), filled)
    with about_model(model):
        raise describe(batch, models[model], row)


def _score_trials(spec: Spec, accumulators: Sequence[AccumulatorType], batch: Batch) -> State:
    split = split_trials(batch, spec.options, spec.classes[0])
    try:
        state = _score_rows(dataclasses.replace(spec, options={**spec.options, "ignore": None}), accumulators, split)
    except InputError as error:
        error.row = None if error.row is None else error.row // 2
        raise
    if batch.out is not None:
        batch.out[:] = mean_of_trials(split)
    return state._replace(spec=spec.with_classes(state.spec.classes))


def _predictions(batch: Batch, model: int, spec: Spec, trusting: bool) -> Predictions:
    with about_model(model):
        predictions = predictions_of(batch, model, spec, trusting=trusting)
        if predictions.values.dtype.kind != "f" and predictions.are_certain() and predictions.has_soft_truth():
            raise swapped_arguments()
        return predictions


def _score(
    batch: Batch, models: tuple[Predictions, ...], fresh: Sequence[Callable[[], Accumulator]]
) -> tuple[Sequence[Totals], tuple[Accumulator, ...]]:
    if not fresh and batch.out is None:  # No row's own loss is needed, so rows can share their logarithms.
        return [_scoring(model, total, own) for model, own in enumerate(models)], ()
    groupings = Groupings.of(batch, models)

    def task(blocks: list[slice]) -> tuple[list[list[Totals]], list[Accumulator]]:
        sums, own = [], [make() for make in fresh]
        reference = next((each.diverges_from for each in own if each.diverges_from is not None), None)
        for rows in blocks:
            scores, divergences = _score_models(models, rows, batch.out, reference)
            columns = (models[0].weights, models[0].counts, models[0].lengths)
            weights, counts, lengths = (None if each is None else each[rows] for each in columns)
            block = Block(batch, models, groupings, rows, weights, counts, scores, lengths, divergences)
            sums.append([score.totals for score in scores])
            for accumulator in own:
                accumulator.update(block)
        return sums, own

    sums, parts = zip(*in_parallel(task, _tasks(models, groupings), min(map(most_threads, models))), strict=True)
    merged = (functools.reduce(lambda first, second: first.merge(second), own) for own in zip(*parts, strict=True))
    return list(map(Totals.of, zip(*itertools.chain(*sums), strict=True))), tuple(merged)


def _score_models(
    models: Sequence[Predictions], rows: slice, out: Any, reference: int | None
) -> tuple[list[Scores], dict[int, Array]]:
    """Each model's scores and, with a reference, each other's divergence from it, if possible in one pass."""
    if reference is None:
        return [_scoring(model, _scores, each, rows, None if model else out) for model, each in enumerate(models)], {}
    rivals, scored, divergences = [model for model in range(len(models)) if model != reference], {}, {}
    for model in rivals:
        if together := score_together(models[reference], models[model], rows):
            scored[reference], scored[model], divergences[model] = together
    scores = [scored.get(model) or _scoring(model, _scores, each, rows, None) for model, each in enumerate(models)]
    for model in set(rivals).difference(divergences):
        divergences[model] = each_divergence(models[reference], models[model], rows, scores[model].losses)
    if out is not None:
        out[rows] = scores[0].losses
    return scores, divergences


def _scoring(model: int, work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except InvalidRow as invalid:
        raise _Refused(model, invalid.row) from None


def _scores(predictions: Predictions, rows: slice, out: Any) -> Scores:
    count = rows.stop - rows.start
    losses, clipped = np.empty(count) if out is None else out[rows], np.empty(count, np.bool_)
    parts = np.empty((count, predictions.width)) if predictions.form == "distribution" else None
    return Scores(losses, clipped, parts, score_block(predictions, rows, losses, clipped, parts))


def _tasks(models: tuple[Predictions, ...], groupings: Groupings) -> list[list[slice]]:
    """Runs of blocks, which depend only on the input. Each fills tables of its own, so large tables make fewer."""
    widest = max(models, key=lambda model: model.width)
    rows, values = len(widest), len(widest) * widest.width
    if values <= BLOCK_CELLS:
        return [[slice(0, rows)]]
    cells = groupings.classes[0].grid.size * (1 if widest.has_labels else widest.width)
    cells = max(cells, (groupings.clusters or groupings.groups).grid.size)
    # With labels, accumulators read only what belongs to a row, so wide rows need not keep a block small.
    roomy = min(values // 16, widest.width * _WIDE_ROWS, _WIDE_CELLS) if widest.has_labels else 0
    blocks = max((blocks_of(model, max(BLOCK_CELLS, roomy)) for model in models), key=len)
    affordable = max(BLOCK_CELLS // cells, 2 if rows > 4 * cells else 1)
    count = max(1, min(values // _TASK_CELLS, _MOST_TASKS, affordable, len(blocks)))
    bounds = [len(blocks) * task // count for task in range(count + 1)]
    return [blocks[start:stop] for start, stop in itertools.pairwise(bounds)]
