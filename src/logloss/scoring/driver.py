"""The one path from a source's rows to results: settle the classes, score each batch, and merge what it adds."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from logloss.core.class_rules import Evidence, Policy
from logloss.core.errors import InputError
from logloss.core.options import BALANCED, Options
from logloss.core.spec import Spec
from logloss.data.batch import Batch
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.scoring.balance import Balance
from logloss.scoring.batches import score_batch


class Check(NamedTuple):
    """Something that only all of a source's rows can show. `judge` gets the accumulator's result, and may refuse."""

    accumulator: AccumulatorType
    judge: Callable[[Any], None]


class Source(Protocol):
    """Where rows come from. It gives evidence about the classes, and then maps work over its batches.

    Attributes:
        models: The name of each model that its batches hold.
        policy: How far its labels can be trusted to tell the columns' order.
        checks: What its rows must confirm.
    """

    models: tuple[Hashable, ...]
    policy: Policy
    checks: Sequence[Check]

    def evidence(self) -> Iterator[Sequence[Evidence]]:
        """Each model's evidence. A cheap peek may come first; the driver asks for more only if that fails."""

    def reduce(self, work: Callable[[Batch], State]) -> State:
        """`work` of each batch, merged in order. `work` can be pickled, and may be repeated."""

    def locate(self, error: InputError) -> None:
        """Give an error the place that a person would look in."""


def run(source: Source, options: Options, *accumulators: AccumulatorType) -> State:
    """Accumulate a whole data set, and make the checks that only the whole allows."""
    spec: Options | Spec = options
    if options.get("class_weight") == BALANCED:  # The weights depend on all the rows, so they take a pass of their own.
        first = accumulate(source, {**options, "class_weight": None}, Balance)
        spec = dataclasses.replace(first.spec, options={**options, "class_weight": first.results()[0]})
    state = accumulate(source, spec, *accumulators, *(check.accumulator for check in source.checks))
    with _located(source):
        state.check()
        for check, accumulator in zip(source.checks, state.accumulators[len(accumulators) :], strict=True):
            check.judge(accumulator.result(state.spec, state.totals))
    return state._replace(accumulators=state.accumulators[: len(accumulators)])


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
