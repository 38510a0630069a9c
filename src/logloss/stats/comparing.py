"""The accumulator behind every comparison, and the findings that would spoil one."""

import copy
import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.phrases import labels
from logloss.core.records import Finding
from logloss.core.spec import Spec
from logloss.data.blocks import Array, Blocks
from logloss.data.grouping import Grouping
from logloss.scoring.accumulator import Accumulator, Block, Groupings
from logloss.scoring.total import Total
from logloss.stats.comparison import Comparison
from logloss.stats.contrasts import Contrasts
from logloss.stats.differences import ROUNDING, differences_of
from logloss.stats.divergences import DivergenceSums
from logloss.stats.evaluation import Evaluation
from logloss.stats.paired_sums import OTHER_CLIPS, Pair, PairedSums
from logloss.stats.summary import Summary

MOST_MODELS = 50  # The work grows with the number of pairs.
_UNFAIR = ("swapped_columns", "double_softmax", "hard_labels")  # These findings would spoil a comparison.


def check_model_count(count: int, fix: str = "") -> None:
    if not 2 <= count <= MOST_MODELS:
        raise InputError(f"A comparison takes from 2 to {MOST_MODELS} models, not {count:,}.", fix if count < 2 else "")


def check_reference(reference: Hashable, models: Sequence[Hashable], divergence: bool = False) -> None:
    if reference is None and divergence:
        raise InputError("A divergence is measured from one of the models.", Fix("Name it with {reference=}."))
    if reference is not None and len(models) == 1:
        raise InputError("One model has none to be set against.", Fix("Give several, or leave out {reference=}."))
    if reference is not None and reference not in models:
        choices = [Option("reference", name) for name in models]
        raise InputError(f"No model is called {reference!r:.60}.", choose_one(choices))


class Compared(NamedTuple):
    """Each model's summary and, if there are several models, their comparison."""

    summaries: list[Summary]
    comparison: Comparison | None


class Comparing(Accumulator):
    """Each model's evaluation, and the differences of each pair or, given a reference, of each model from that one.

    Without `summaries`, only the comparison will be read, and the summaries lack what it does not need.
    """

    def __init__(
        self, spec: Spec, reference: Hashable = None, summaries: bool = True, divergence: bool = False
    ) -> None:
        if len(spec.models) > 1:
            check_model_count(len(spec.models))
        check_reference(reference, spec.models, divergence)
        self._reference = None if reference is None else spec.models.index(reference)
        self._each = Evaluation(spec, rates=summaries)
        self._pairs = PairedSums.empty(len(spec.models), self._reference)
        self._eventful: frozenset[Pair] = frozenset()  # This only spares work, so it is not stored.
        self._divergences: DivergenceSums | None = None
        if divergence and self._reference is not None:
            self.diverges_from = self._reference
            self._divergences = DivergenceSums.empty(len(spec.models), self._reference)

    def update(self, block: Block) -> None:
        if len(block.models) > 1:
            block = _with_shared_cells(block)
            self._eventful = self._pairs.update(block, self._eventful)
        if self._divergences:
            self._divergences.update(block)
        self._each.update(block)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._each, merged._pairs = self._each.merge(other._each), self._pairs.merge(other._pairs)
        if self._divergences and other._divergences:
            merged._divergences = self._divergences.merge(other._divergences)
        return merged

    def sums(self) -> dict[str, Any]:
        """All that is held but the sample of rows, by the names under which it is stored."""
        return {"losses": dict(enumerate(self._each.sums)), "pairs": self._pairs, "divergences": self._divergences}

    def detached(self) -> Self:
        new = copy.copy(self)
        new._each = self._each.detached()
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> Compared:
        if len({total.divides_by_rows for total in totals}) > 1:
            problem = "That tool averages a single column and several columns differently."
            raise InputError(problem, Fix("Leave out {like=}."))
        summaries = self._each.result(spec, totals)
        return Compared(summaries, self._comparison(spec.models, summaries, totals[0]) if len(totals) > 1 else None)

    def _comparison(self, names: tuple[Hashable, ...], summaries: Sequence[Summary], total: Total) -> Comparison:
        sums, by_rows, for_margins = self._each.sums, total.divides_by_rows, self._reference is not None
        whole = differences_of(sums, self._pairs, by_rows, grouped=False, for_margins=for_margins)
        grouped = None
        if sums[0].by:
            grouped = differences_of(sums, self._pairs, by_rows, grouped=True, for_margins=for_margins)
        if self._divergences:
            whole = dataclasses.replace(whole, divergences=self._divergences.result(sums[0], whole.keys))
            if grouped:
                grouped = dataclasses.replace(grouped, divergences=self._divergences.result(sums[0], grouped.keys))
        clip_note = _clip_note(labels(names), whole.loss[:, 0], self._pairs.clip_effects / total.divisor)
        caveats = ("But the clip decides the winner.",) if clip_note else ()
        contrasts = Contrasts(names, self._reference, whole, grouped, sums[0].by, caveats)
        notes = (*filter(None, [clip_note, _rescale_note(contrasts)]), *_notes_on_models(labels(names), summaries))
        return contrasts.comparison(notes)


def _with_shared_cells(block: Block) -> Block:
    """The block, with each row's cell worked out once for all the models and pairs."""

    def held(grouping: Grouping) -> Grouping:
        cells = grouping.cells(block.rows)
        return grouping._replace(codes=Blocks((len(block.batch),), np.intp, lambda _: cells))

    (groups, clusters, classes), first = block.groupings, block.models[0]
    shared = held(classes[0])
    classes = tuple(
        shared if model.truth is first.truth and model.classes == first.classes else own
        for model, own in zip(block.models, classes, strict=True)
    )
    return dataclasses.replace(block, groupings=Groupings(held(groups), clusters and held(clusters), classes))


@np.errstate(invalid="ignore")
def _clip_note(names: Sequence[str], losses: Array, effects: Array) -> Finding | None:
    best = losses.argmin()
    for eps, other in zip(OTHER_CLIPS, losses + effects, strict=True):
        if other.min() < other[best] * (1 - ROUNDING):
            order = ", ".join(names[model] for model in np.argsort(other, kind="stable"))
            return Finding(
                "clip_decides",
                f"Clipping decides the winner: with a clip of {eps:.1g}, the ranking is {order}. A few rows whose true "
                "class got next to no probability outweigh the rest.",
                Fix("Look at those rows, or set {eps=} to the least probability that you would believe."),
            )
    return None


def _rescale_note(contrasts: Contrasts) -> Finding | None:
    """Rows that sum to more than 1 lower a loss for nothing, as a bookmaker's margin does."""
    for found in filter(None, (contrasts.whole, contrasts.grouped)):
        for model in contrasts.rivals:
            difference = found.between(model, contrasts.anchor)
            if (difference.call_as_given != difference.call_rescaled).any():
                effects = contrasts.whole.rescale_effect[:, 0].tolist()
                moves = [f"{contrasts.labels[own]} by {effects[own]:+.3g}" for own in sorted((model, contrasts.anchor))]
                return Finding(
                    "rescaling_decides",
                    "The rows do not sum to 1, and that decides a difference"
                    f"{'' if found is contrasts.whole else ' in a group'}: rescaling them would move the loss of "
                    f"{' and of '.join(moves)}.",
                    Fix("To compare the models fairly, pass {renormalize=True}."),
                )
    return None


def _notes_on_models(names: Sequence[str], summaries: Sequence[Summary]) -> Iterator[Finding]:
    named = list(zip(names, summaries, strict=True))
    for name, summary in named:
        yield from (dataclasses.replace(n, message=f"{name}: {n.message}") for n in summary.notes if n.code in _UNFAIR)
    yield from (note for note in summaries[0].notes if note.code in ("whole_weights", "padding"))
    if counts := [f"{summary.clipped:,} for {name}" for name, summary in named if summary.clipped]:
        yield Finding("clipped", f"Rows in which the true class's probability was clipped: {', '.join(counts)}.")
