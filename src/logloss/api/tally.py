"""Summaries and comparisons of rows that come a batch at a time."""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self, Unpack

from logloss import backends
from logloss.api.lists import in_lists
from logloss.core.class_rules import STREAM
from logloss.core.errors import InputError
from logloss.core.options import BALANCED, Options, PerRow
from logloss.core.phrases import listed
from logloss.core.spec import Spec
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.class_axis import ClassAxes, first_settled
from logloss.data.truth import read_options
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.scoring.backlog import Backlog
from logloss.scoring.driver import accumulate
from logloss.scoring.total import Total
from logloss.sources.arrays import ONE_MODEL, ArraySource
from logloss.stats import stored
from logloss.stats.balancing import Balancing
from logloss.stats.clusters import close_clusters
from logloss.stats.comparing import Compared, Comparing, check_model_count
from logloss.stats.comparison import Comparison
from logloss.stats.reordered import reordered
from logloss.stats.summary import Summary

# These only say where the classes lie and what they are called, and merging checks the classes that came of them.
_MAY_DIFFER = {"axis", "classes", "labels", "pos_label"}


class Tally:
    """Exact sums of the rows seen so far. The loss does not depend on how they were batched or merged.

    The first update fixes the classes and their axis: integer labels are column numbers, and text needs `classes`,
    `pos_label`, `labels` or column names. Use one tally for each thread or process, and add them. It keeps a bounded
    sample of its rows, for the findings. Store one with `state_dict`: a pickle suits only equal versions of logloss.

    Args:
        reference: Where `update` gets several models, the name of the one to set the others against.
        divergence: Also give each model's mean Kullback-Leibler divergence from the reference.
        options: See `Options`. Those that hold something for each row go to `update`.

    Examples:
        >>> tally = logloss.Tally().update([1, 0], [0.9, 0.2]).update([1], [0.6])
        >>> round(tally.summary().log_loss, 4)
        0.2798
    """

    def __init__(self, *, reference: Hashable = None, divergence: bool = False, **options: Unpack[Options]) -> None:
        self._reference, self._divergence = reference, bool(divergence)
        self._options, per_row = read_options(options)
        for name in per_row:
            raise TypeError(f"That belongs to the rows: pass {name}= to update().")
        self._is_balanced = self._options.get("class_weight") == BALANCED
        self.reset()

    def reset(self) -> Self:
        """Forget all rows, and the classes that they settled. The options stay."""
        self._entered: State | None = None
        self._backlog: Backlog | None = None
        self._inherited: Spec | None = None
        self._axes: ClassAxes = ()
        return self

    def _successor(self) -> Self:
        """An empty tally that reads batches as this one has come to."""
        new = copy.copy(self).reset()
        new._inherited, new._axes = self._settled_spec(), self._axes
        return new

    def _flush(self) -> State | None:
        """Enter any backlog, and give the state of all rows so far."""
        if self._backlog and self._entered:
            truth, values, weights = self._backlog.joined()
            source = ArraySource(truth, {ONE_MODEL: values}, self._scoring, {"sample_weight": weights}, policy=STREAM)
            with backends.use("compiled"):  # The call that happens to need these rows must not change their bits.
                self._entered = self._entered.merge(accumulate(source, self._entered.spec, self._accumulator))
            self._backlog.clear()
        return self._entered

    def _with_rows(self) -> State | None:
        """None if no row counts. Ignored labels settle nothing."""
        state = self._flush()
        return state if state and state.totals[0].sums.rows else None

    def _settled_spec(self) -> Spec | None:
        return state.spec if (state := self._with_rows()) else self._inherited

    @property
    def _scoring(self) -> Options:
        """Balanced weights depend on rows that are yet to come, so they are applied to the sums."""
        return {**self._options, "class_weight": None} if self._is_balanced else self._options

    @property
    def _accumulator(self) -> AccumulatorType:
        kind = Balancing if self._is_balanced else Comparing
        return functools.partial(kind, reference=self._reference, divergence=self._divergence)

    @property
    def classes(self) -> Sequence[Hashable] | None:
        """The class of each column or, for a single column, the negative class and then the positive.

        None until a row counts, and where there is no truth.
        """
        state = self._with_rows()
        return state.spec.classes[0].names if state and state.spec.classes[0].are_known else None

    def update(
        self,
        y_true: Any,
        y_proba: Any,
        sample_weight: Any = None,
        *,
        count: Any = None,
        trials: Any = None,
        mask: Any = None,
        length: Any = None,
        by: Any = None,
        cluster: Any = None,
        out: Array | None = None,
    ) -> Self:
        """Add a batch, or raise and leave the tally as it was.

        Args:
            y_true: As in `log_loss`.
            y_proba: One model's predictions, or a dict of several models' by name.
            sample_weight, count, trials, mask, length, by, cluster: As in `evaluate`.
            out: A float64 array that receives each row's loss, under the first model if there are several.

        Examples:
            >>> tally = logloss.Tally().update([1, 0, 1], [0.9, 0.2, 0.1], mask=[True, True, False])
            >>> round(tally.log_loss(), 4)
            0.1643
        """
        is_plain = count is trials is mask is length is by is cluster is out is None
        if is_plain and self._backlog is not None and self._backlog.add(y_true, y_proba, sample_weight):
            return self
        per_row = {"sample_weight": sample_weight, "count": count, "trials": trials, "mask": mask, "length": length}
        with backends.one_off(in_lists(y_proba)):
            batch = self._enter(y_true, y_proba, per_row, by, cluster, out)
        if is_plain and batch is not None and self._entered and self._with_rows():
            self._backlog = Backlog.after(batch, self._entered.spec, y_true, y_proba, sample_weight)
        return self

    def _enter(self, y_true: Any, y_proba: Any, per_row: PerRow, by: Any, cluster: Any, out: Any) -> Batch | None:
        state, spec = self._with_rows(), self._settled_spec()
        models = y_proba if isinstance(y_proba, Mapping) else {ONE_MODEL: y_proba}
        if spec is not None and tuple(models) != spec.models:
            if set(models) != set(spec.models):
                raise InputError(f"This batch has the models {listed(models)}, not {listed(spec.models)}.")
            models = {name: models[name] for name in spec.models}
        if len(models) != 1:
            check_model_count(len(models))
        axes = self._axes if spec else ()
        source = ArraySource(y_true, models, self._scoring, per_row, by, cluster, STREAM, axes)
        if source.batch is None:
            return None
        if out is not None:
            source.write_losses_to(out)
        new = accumulate(source, spec or self._scoring, self._accumulator)
        if state is None:  # Left open, this batch's texts would join their own twins if the tally were added to itself.
            close_clusters(stored.sums_of(new))
        self._entered = new.detached() if state is None else state.merge(new)
        self._axes = first_settled(axes, source.batch.class_axes)
        return source.batch

    def log_loss(self, model: Hashable = ONE_MODEL) -> float:
        """The loss so far, which is much quicker to get than the summary. If there are several models, name one."""
        return self._total(self._checked(), model).mean()

    def _total(self, state: State, model: Hashable = ONE_MODEL) -> Total:
        total, accumulator = state.totals[self._position(state, model)], state.accumulators[0]
        return accumulator.total(total) if isinstance(accumulator, Balancing) else total

    def summary(self, model: Hashable = ONE_MODEL) -> Summary:
        """The summary of the rows so far.

        Args:
            model: If there are several models, the name of one.

        Examples:
            >>> tally = logloss.Tally().update([1, 0], {"old": [0.6, 0.4], "new": [0.9, 0.2]})
            >>> round(tally.summary("new").skill, 3)
            0.763
        """
        return self._summary(self._checked(), model)

    def _summary(self, state: State, model: Hashable = ONE_MODEL) -> Summary:
        position = self._position(state, model)
        return self._result(state).summaries[position]

    def _position(self, state: State, model: Hashable) -> int:
        models = state.spec.models
        if model not in models and (model != ONE_MODEL or len(models) > 1):
            raise InputError(f"The models are {listed(models)}.", "Name one of them.")
        return models.index(model) if model in models else 0

    def comparison(self) -> Comparison:
        """The comparison of the models that `update` was given as a dict.

        Examples:
            >>> tally = logloss.Tally().update([1, 0] * 20, {"old": [0.6, 0.4] * 20, "new": [0.9, 0.2] * 20})
            >>> tally.comparison().models[0].name
            'new'
        """
        if (comparison := self._result(self._checked()).comparison) is None:
            raise InputError("There is only one model.", "Give update() a dict of several models' predictions.")
        return comparison

    def state_dict(self) -> dict[str, Any]:
        """The options and the sums, but no rows, as versioned plain data that JSON and `torch.save` can hold."""
        settings = {"reference": self._reference, "divergence": self._divergence, **self._options}
        with backends.one_off():
            return stored.store(settings, self._flush(), self._axes)

    def load_state_dict(self, state: Mapping[str, Any]) -> Self:
        """Become the tally that gave this state, options included, or raise and stay as it was.

        Args:
            state: What `state_dict` gave, in this release or an earlier one.
        """
        restored = Tally(**stored.read_settings(state))
        restored._entered, restored._axes = stored.read_state(state, restored._scoring, restored._accumulator)
        vars(self).update(vars(restored))
        return self

    def _checked(self) -> State:
        if (state := self._flush()) is None:
            raise InputError("There are no rows to score.")
        state.check()
        return state

    @backends.one_off()
    def _result(self, state: State) -> Compared:
        compared: Compared = state.results()[0]
        return compared

    @backends.one_off()
    def __add__(self, other: "Tally") -> Self:
        if not isinstance(other, Tally):
            return NotImplemented
        for name in sorted((self._options.keys() | other._options.keys()) - _MAY_DIFFER):
            first, second = self._options.get(name), other._options.get(name)
            if _meaning(name, first) != _meaning(name, second):
                problem = f"One tally has {name}={first!r} and the other {name}={second!r}, so they cannot be added."
                raise InputError(problem, "Make both with the same options.")
        if self._reference != other._reference:
            raise InputError(f"One tally has the reference {self._reference!r} and the other {other._reference!r}.")
        if self._divergence != other._divergence:
            raise InputError("Only one of the tallies measures the divergence, so they cannot be added.")
        merged = copy.copy(self)
        ours = self._with_rows()
        if (theirs := other._with_rows() if ours else other._flush()) is None:
            return merged
        axes = dict(zip(theirs.spec.models, other._axes, strict=True))
        theirs = theirs._replace(spec=dataclasses.replace(theirs.spec, options=self._scoring))
        if ours and ours.spec.models != theirs.spec.models and set(ours.spec.models) == axes.keys():
            theirs = reordered(theirs, ours.spec.models, self._accumulator)
        merged._entered = ours.merge(theirs) if ours else theirs
        merged._axes = first_settled(self._axes if ours else (), [axes[name] for name in theirs.spec.models])
        return merged

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles share no backlog with the original."""
        return vars(self) | {"_entered": self._flush(), "_backlog": None}

    def __radd__(self, other: int) -> Self:
        """So that `sum(tallies)` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    def __repr__(self) -> str:
        state = self._flush()
        return f"<Tally of {state.totals[0].sums.rows if state else 0:,} rows>"


def _meaning(name: str, value: Any) -> Any:
    """An option, such that equal ones mean the same. False is off, except where it is a label or a number."""
    if name in ("ignore", "eps"):
        return "nan" if value != value else value
    return value or None
