"""The one path from a source's rows to results: settle the classes, score each batch, and merge what it adds."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Protocol

from logloss.core.class_rules import Evidence, Policy
from logloss.core.errors import Fix, InputError, about_model
from logloss.core.options import Options
from logloss.core.spec import Spec
from logloss.data.batch import Batch
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.scoring.batches import score_batch


class Source(Protocol):
    """Where rows come from. It gives evidence about the classes, and then maps work over its batches.

    Attributes:
        models: The name of each model that its batches hold.
        policy: How far its labels can be trusted to tell the columns' order.
    """

    models: tuple[Hashable, ...]
    policy: Policy

    def evidence(self) -> Iterator[Sequence[Evidence]]:
        """Each model's evidence. A cheap peek may come first; the driver asks for more only if that fails."""

    def reduce(self, work: Callable[[Batch], State]) -> State:
        """`work` of each batch, merged in order. `work` can be pickled, and may be repeated."""

    def locate(self, error: InputError) -> None:
        """Give an error the place that a person would look in."""


def run(source: Source, options: Options, *accumulators: AccumulatorType) -> State:
    """Accumulate a whole data set, and make the checks that only the whole allows."""
    state = accumulate(source, options, *accumulators)
    with _located(source):
        state.check()
        for model in range(len(state.totals)):
            with about_model(model):
                _confirm_positive(source, state, model)
    return state


def accumulate(source: Source, options: Options | Spec, *accumulators: AccumulatorType) -> State:
    """Accumulate rows that may be a part of more. Given a spec from earlier rows, the classes stay as they are."""
    with _located(source):
        if isinstance(options, Spec):
            return source.reduce(functools.partial(score_batch, options, accumulators))
        tried, refusal = None, InputError("There are no rows to score.")
        for evidence in source.evidence():
            try:
                spec = Spec.resolve(options, source.models, evidence, source.policy)
            except InputError as error:
                tried, refusal = None, error
                continue
            if tried is None or spec.classes != tried.classes:
                try:
                    return source.reduce(functools.partial(score_batch, spec, accumulators))
                except InputError as error:  # The labels that have not been seen may yet settle other classes.
                    tried, refusal = spec, error
        raise refusal


@contextlib.contextmanager
def _located(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        source.locate(error)
        raise


def _confirm_positive(source: Source, state: State, model: int) -> None:
    """Where it is in doubt which class a single column refers to, the other must not fit better."""
    classes, totals = state.spec.classes[model], state.totals[model].sums
    if not (classes.doubtful and totals.weight > 0 and totals.loss / totals.weight > math.log(2)):
        return  # The two readings' losses add up to at least twice that of a coin.
    swapped = list(state.spec.classes)
    swapped[model] = dataclasses.replace(classes, labels=classes.labels[::-1])
    other = accumulate(source, state.spec.with_classes(swapped)).totals[model].sums.loss
    if other < totals.loss * (1 - 1e-12):
        negative, positive = classes.names
        raise InputError(
            f"The loss is {totals.loss / totals.weight:.4g} if the column refers to {positive!r}, "
            f"but {other / totals.weight:.4g} if it refers to {negative!r}.",
            Fix("Pass {pos_label=} with the class that it refers to."),
        )
