"""A guess whose result is clearly worse than the baseline, or too good to be true, is refused.

A wrong guess spoils every row, so an even sample shows it, and the run pays for no second set of sums.
"""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from logloss.core.classes import Reason
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.phrases import listed, number
from logloss.core.spec import Spec, ignores_names
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.driver import Check
from logloss.scoring.losses import probabilities_of
from logloss.scoring.total import Total
from logloss.sources.tables import roles
from logloss.sources.tables.guess import truth_readings
from logloss.sources.tables.ids import is_named_as_id
from logloss.sources.tables.layout import Model
from logloss.sources.tables.other_labels import ODD_ROWS
from logloss.sources.tables.request import Request, spelled
from logloss.sources.tables.source import TableSource
from logloss.stats.figures import base_rate_loss
from logloss.stats.findings import better_order, effective_rows, lead_by_luck, mean_loss, truth_is_prediction
from logloss.stats.orders import MOST_CLASSES, option_for
from logloss.stats.sample import Sample

_BY_POSITION = (Reason.SORTED, Reason.NUMBERS, Reason.PAIR, Reason.TRUTH_COLUMNS)
_TELLING_ROWS = 10  # So few rows may all be right, or all descend, by chance.
_NAME_TRUTH = Fix("{truth=} or {truth_file=} with what happened")

Choice = Option | Fix


class Samples(Accumulator):
    """A sample of each model's rows. The result has the spec too."""

    def __init__(self, spec: Spec) -> None:
        self._samples = [Sample() for _ in spec.models]

    def update(self, block: Block) -> None:
        for sample, predictions in zip(self._samples, block.models, strict=True):
            sample.update(predictions)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._samples = list(map(Sample.merge, self._samples, other._samples))
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> tuple[list[Sample], Spec]:
        return self._samples, spec


def guess_check(source: TableSource, request: Request, models_named: bool) -> Check:
    def judge(result: tuple[list[Sample], Spec]) -> None:
        samples, spec = result
        for model, sample, classes in zip(source.layout.models, samples, spec.classes, strict=True):
            rows = sample.draw() if classes.are_known else None
            if rows is None or not (rows.weights is None or 0 <= rows.weights[:].min() <= rows.weights[:].max() > 0):
                continue
            rows = dataclasses.replace(rows, classes=classes, convention=None, eps=rows.eps or DEFAULT_EPS)
            guesses = _Guesses(source, request, spec, model, rows, models_named or bool(request.get("proba")))
            guesses.refuse_ranked_columns()
            guesses.refuse_predicted_truth(sample)
            guesses.refuse_column_of_no_class()
            guesses.refuse_worse_than_baseline()

    return Check(Samples, judge)


@dataclasses.dataclass(frozen=True)
class _Guesses:
    """What no flag and no name has decided about one model, with a sample of its rows."""

    source: TableSource
    request: Request
    spec: Spec
    model: Model
    rows: Predictions
    proba_is_named: bool

    @property
    def _truth(self) -> tuple[str, ...]:
        return self.source.layout.truth.names

    @property
    def _could_be_confidence(self) -> bool:
        is_lone = self.rows.width == 1 and self.rows.scale == "probabilities" and not self.model.predicted
        return is_lone and bool(np.mean(self.rows.values[:] < 0.5) <= ODD_ROWS)

    def _refusal(self, problem: str, *choices: Choice) -> InputError:
        fix = choose_one(choices) if len(choices) > 1 else Fix("{}", *choices)
        return InputError(problem, fix, place=self.source.tables[self.model.proba.table].name)

    def _other_truths(self) -> list[Choice]:
        table, layout = self.source.tables[0], self.source.layout
        probas = [name for model in layout.models for name in model.proba.names if model.proba.table == 0]
        readings = truth_readings(table, [*self._truth, *probas, *layout.columns_with_roles(0)], probas)
        return [spelled("truth", names) for names in readings if len(table.sample[names[0]].labels) > 1]

    def refuse_ranked_columns(self) -> None:
        """The top scores of each row, in falling order, are no class's own."""
        proba, table = self.model.proba, self.source.tables[self.model.proba.table]
        if self.rows.width == 1 or len(self.rows) < _TELLING_ROWS or (np.diff(self.rows.values[:]) > 0).any():
            return
        ranks = [
            name
            for name, column in table.sample.items()
            if proba.list_width and name not in (*proba.names, *self._truth) and roles.could_list_classes(name)
            if len(column.labels) > 1 and column.labels[0].startswith(("[", "("))
        ]
        if ranks or all(map(roles.says_rank, proba.names)):
            order = f", and {ranks[0]!r} gives each row an order of its own" if ranks else ""
            raise self._refusal(
                f"The values of {listed(proba.names)} fall along every row{order}: they go by rank, not by class.",
                Fix("Put every row's probabilities in one order of the classes."),
            )

    def refuse_predicted_truth(self, sample: Sample) -> None:
        if self.request.get("truth") or all(map(roles.says_truth, self._truth)):
            return
        if truth_is_prediction(sample):
            problem = "is the predicted class more often than any model is right"
        elif not (self.rows.has_labels and len(self.rows) >= _TELLING_ROWS and self._other_truths()):
            return
        elif np.ptp(self.rows.truth[:].astype(np.intp)) == 0:  # A rare event may never be predicted.
            if self.request.get("where") or self.spec.options.get("ignore") is not None:
                return
            problem = "has only one class, while another column could be the truth"
        else:
            chances = probabilities_of(self.rows)
            if ((chances > 0.5 if self.rows.width == 1 else chances.argmax(axis=1)) != self.rows.truth[:]).any():
                return
            problem = "is the predicted class in every row, while another column could be the truth"
        own = Fix("{}  # if it is the truth after all", spelled("truth", self._truth))
        raise self._refusal(f"{listed(self._truth)} {problem}.", *(self._other_truths() or [_NAME_TRUTH]), own)

    def refuse_column_of_no_class(self) -> None:
        """A lone column may be named for the true class or for the top one, which change from row to row."""
        name = self.model.proba.names[0]
        if self.proba_is_named or self.rows.width > 1 or self.model.predicted:
            return
        own = Fix("{proba=}  # if it is one class's after all", proba=name)
        if roles.says_true_class(name):
            logs = Fix("{loglik=} with a column of its logarithms")
            raise self._refusal(f"By its name, {name!r} is the probability of each row's true class.", logs, own)
        if roles.says_top_class(name) and self._could_be_confidence:
            problem = f"{name!r} never falls below 0.5, and by its name it is the confidence of a predicted label."
            raise self._refusal(problem, Fix("{predicted=} with the column of predicted labels"), own)

    def _truth_is_guessed(self) -> bool:
        """`label` is a guess beside what could be its confidence, and `class` beside another possible truth."""
        if self.request.get("truth") or all(map(roles.says_truth, self._truth)):
            return False
        if len(self.source.tables[0].names) == 1:  # There was nothing else to take.
            return False
        is_high_for_both = self._could_be_confidence and bool(
            np.count_nonzero((negative := self.rows.truth[:] == 0) & (self.rows.values[:] < 0.5))
            <= ODD_ROWS * negative.sum()
        )
        is_in_doubt = is_high_for_both or (roles.is_class(self._truth[0]) and bool(self._other_truths()))
        return is_in_doubt or not all(map(roles.suggests_truth, self._truth))

    def _column_is_guessed(self) -> bool:
        """Several columns that sum to 1 are probabilities, whatever they are called."""
        is_alone = len(self.source.tables[self.model.proba.table].names) == 1
        is_named = is_alone or self.proba_is_named or roles.settles_prediction(self.model.proba.names[0])
        return not (is_named or self.rows.width > 1 or self.rows.classes.reason is Reason.NAMES)

    def _pairing_is_guessed(self) -> bool:
        """A copy of the truth, or an id that the tables share, would vouch for the order of the rows."""
        first, own = self.source.tables[0], self.source.tables[self.model.proba.table]
        if own is first or self.source.layout.ids or self.request.get("id") is not None:
            return False
        has_copy = all(own.has(name) and name not in self.model.proba.names for name in self._truth)
        return not (has_copy or any(is_named_as_id(name) and own.has(name) for name in first.sample))

    def refuse_worse_than_baseline(self) -> None:
        rows, proba = self.rows, self.model.proba
        by_position = rows.classes.reason in _BY_POSITION and not ignores_names(self.spec.options)
        if rows.width == 1:  # Its name may have a word for the other class, as `prob_benign` has.
            by_position = by_position and not (self.proba_is_named or roles.is_plain_prediction(proba.names[0]))
        of_truth, of_column, of_rows = self._truth_is_guessed(), self._column_is_guessed(), self._pairing_is_guessed()
        if not (by_position or of_truth or of_column or of_rows) or (losses := _if_worse(rows, of_truth)) is None:
            return
        may_reorder = rows.width <= MOST_CLASSES and rows.form != "multilabel"
        better = better_order(rows, losses[1]) if may_reorder else None
        guesses: dict[str, Choice] = {}
        others: list[Choice] = [option_for(better[0], rows)] if better else []
        if of_truth:
            guesses[f"{listed(self._truth)} is the truth"] = spelled("truth", self._truth)
            others += self._other_truths() or [_NAME_TRUTH]
        if of_column:
            in_one_table = len(self.source.layout.models) > len(self.source.tables)
            named = Fix("{models=} for each model") if in_one_table else spelled("proba", proba.names)
            guesses[f"{listed(proba.names)} is the prediction"] = named
            others.append(Fix("{proba=} with the column of probabilities, from 0 to 1"))
        # A list or a lone column has no names to go by, so only a better order casts doubt on its classes.
        if by_position and (better or len(proba.names) > 1):
            classes = rows.classes.names[1:] if rows.width == 1 else rows.classes.names
            as_read = option_for(range(len(rows.classes.labels)), rows)
            guesses[f"the column{'s stand' if rows.width > 1 else ' stands'} for {listed(classes)}"] = as_read
        if of_rows:
            guesses["the rows pair by position"] = Option("id", "")
            others.append(Fix("{id=} with a column that pairs the rows, or the rows in one order"))
        if guesses:
            flags = " ".join(["{}"] * len(guesses))
            as_it_is = Fix(flags + "  # if the guess is right, and the model is that bad", *guesses.values())
            if better and len(self.source.layout.models) > 1:
                others[0] = Fix("Name this model's columns for their classes, as p_0 and p_1 are")
            raise self._refusal(
                f"If {', and '.join(guesses)}, the loss is about {number(losses[0], 3)}: clearly worse than the "
                f"{number(losses[1], 3)} of always predicting the class frequencies. That was only a guess.",
                *others or [Fix("{classes=} with the class of each column")],
                as_it_is,
            )


def _if_worse(rows: Predictions, may_have_one_class: bool) -> tuple[float, float] | None:
    """The loss and the baseline's, if the loss is the greater by more than luck.

    With one class, the baseline is 0 and beats any model. The loss must then be worse than a blind guess's.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights[:] / rows.weights[:].max()
    whole, count = weights.sum(), len(rows.classes.labels)
    if rows.form == "multilabel":
        yes = weights @ rows.truth[:].clip(0, 1)
        shares, count = np.concatenate([yes, whole - yes]), 2
    elif rows.has_labels:
        shares = np.bincount(rows.truth[:].astype(np.intp), weights)
    else:
        shares = weights @ rows.shares()
    with np.errstate(all="ignore"):
        baseline = float(base_rate_loss(shares, whole).sum() / shares.sum())
    if baseline == 0 and not may_have_one_class:
        return None
    loss = mean_loss(rows)
    lead = (loss - (baseline or math.log(count))) * effective_rows(rows)
    return (loss, baseline) if lead > 0 and lead > lead_by_luck(count - 1) else None
