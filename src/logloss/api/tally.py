"""Summaries and comparisons of rows that come a batch at a time."""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self, Unpack

from logloss import backends
from logloss.api.lists import in_lists
from logloss.core.class_rules import STREAM
from logloss.core.errors import Fix, InputError
from logloss.core.options import BALANCED, Options, PerRow
from logloss.core.phrases import listed
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.truth import read_options
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.scoring.backlog import Backlog
from logloss.scoring.driver import accumulate
from logloss.sources.arrays import ONE_MODEL, ArraySource
from logloss.stats import stored
from logloss.stats.comparing import Compared, Comparing, check_model_count
from logloss.stats.comparison import Comparison
from logloss.stats.summary import Summary


class Tally:
    """Exact sums of the rows seen so far. The loss does not depend on how they were batched or merged.

    The first update fixes the classes: integer labels are column numbers, and text needs `classes`, `pos_label`,
    `labels` or column names. Use one tally for each thread or process, and add them. A tally also keeps a bounded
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
        if self._options.get("class_weight") == BALANCED:
            fix = Fix("Give {class_weight=} the weights, or take the mean of the summary's by_class.")
            raise InputError("Balanced weights depend on rows that a stream has yet to bring.", fix)
        self.reset()

    def reset(self) -> Self:
        """Forget all rows, and the classes that they settled. The options stay."""
        self._entered: State | None = None
        self._backlog: Backlog | None = None
        return self

    @property
    def _state(self) -> State | None:
        """That of all rows so far, once any backlog has been entered."""
        if self._backlog and self._entered:
            truth, values, weights = self._backlog.joined()
            source = ArraySource(truth, {ONE_MODEL: values}, self._options, {"sample_weight": weights}, policy=STREAM)
            with backends.use("compiled"):  # The call that happens to need these rows must not change their bits.
                self._entered = self._entered.merge(accumulate(source, self._entered.spec, self._accumulator))
            self._backlog.clear()
        return self._entered

    @property
    def _accumulator(self) -> AccumulatorType:
        return functools.partial(Comparing, reference=self._reference, divergence=self._divergence)

    @property
    def classes(self) -> Sequence[Hashable] | None:
        """The class of each column or, for a single column, the negative class and then the positive."""
        return self._state.spec.classes[0].names if self._state and self._rows else None

    @property
    def _rows(self) -> int:
        return 0 if self._state is None else self._state.totals[0].sums.rows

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
        """
        is_plain = count is trials is mask is length is by is cluster is out is None
        if is_plain and self._backlog is not None and self._backlog.add(y_true, y_proba, sample_weight):
            return self
        per_row = {"sample_weight": sample_weight, "count": count, "trials": trials, "mask": mask, "length": length}
        with backends.one_off(in_lists(y_proba)):
            batch = self._enter(y_true, y_proba, per_row, by, cluster, out)
        if is_plain and batch is not None and self._entered and self._rows:
            self._backlog = Backlog.after(batch, self._entered.spec, y_true, y_proba, sample_weight)
        return self

    def _enter(self, y_true: Any, y_proba: Any, per_row: PerRow, by: Any, cluster: Any, out: Any) -> Batch | None:
        state = self._state if self._rows else None  # If every label was ignored, nothing has settled the classes.
        models = y_proba if isinstance(y_proba, Mapping) else {ONE_MODEL: y_proba}
        if state is not None and tuple(models) != state.spec.models:
            if set(models) != set(state.spec.models):
                raise InputError(f"This batch has the models {listed(models)}, not {listed(state.spec.models)}.")
            models = {name: models[name] for name in state.spec.models}
        if len(models) != 1:
            check_model_count(len(models))
        source = ArraySource(y_true, models, self._options, per_row, by, cluster, STREAM)
        if source.batch is None:
            return None
        if out is not None:
            source.write_losses_to(out)
        if state is not None:
            self._entered = state.merge(accumulate(source, state.spec, self._accumulator))
        else:
            self._entered = accumulate(source, self._options, self._accumulator).detached()
        return source.batch

    def log_loss(self, model: Hashable = ONE_MODEL) -> float:
        """The loss so far, which is much quicker to get than the summary. If there are several models, name one."""
        return self._checked().totals[self._position(model)].mean()

    def summary(self, model: Hashable = ONE_MODEL) -> Summary:
        """The summary of the rows so far. If there are several models, name one."""
        return self._result().summaries[self._position(model)]

    def _position(self, model: Hashable) -> int:
        models = self._checked().spec.models
        if model not in models and (model != ONE_MODEL or len(models) > 1):
            raise InputError(f"The models are {listed(models)}.", "Name one of them.")
        return models.index(model) if model in models else 0

    def comparison(self) -> Comparison:
        """The comparison of the models that `update` was given as a dict."""
        if (comparison := self._result().comparison) is None:
            raise InputError("There is only one model.", "Give update() a dict of several models' predictions.")
        return comparison

    def state_dict(self) -> dict[str, Any]:
        """The options and the sums, but no rows, as versioned plain data that JSON and `torch.save` can hold."""
        settings = {"reference": self._reference, "divergence": self._divergence, **self._options}
        with backends.one_off():
            return stored.store(settings, self._state)

    def load_state_dict(self, state: Mapping[str, Any]) -> Self:
        """Become the tally that gave this state, options included, or raise and stay as it was.

        Args:
            state: What `state_dict` gave, in this release or an earlier one.
        """
        restored = Tally(**stored.read_settings(state))
        restored._entered = stored.read_state(state, restored._options, restored._accumulator)
        vars(self).update(vars(restored))
        return self

    def _checked(self) -> State:
        if self._state is None:
            raise InputError("There are no rows to score.")
        self._state.check()
        return self._state

    @backends.one_off()
    def _result(self) -> Compared:
        compared: Compared = self._checked().results()[0]
        return compared

    @backends.one_off()
    def __add__(self, other: "Tally") -> Self:
        if not isinstance(other, Tally):
            return NotImplemented
        for name in ("eps", "logits", "log_proba", "multilabel", "renormalize", "like", "class_weight"):
            first, second = self._options.get(name), other._options.get(name)
            if first != second and (name == "eps" or first or second):
                problem = f"One tally has {name}={first!r} and the other {name}={second!r}, so they cannot be added."
                raise InputError(problem)
        if self._reference != other._reference:
            raise InputError(f"One tally has the reference {self._reference!r} and the other {other._reference!r}.")
        if self._divergence != other._divergence:
            raise InputError("Only one of the tallies measures the divergence, so they cannot be added.")
        merged = copy.copy(self)
        if other._state and (other._rows or not self._rows):
            theirs = other._state._replace(spec=dataclasses.replace(other._state.spec, options=self._options))
            merged._entered = self._state.merge(theirs) if self._state and self._rows else theirs
        return merged

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles share no backlog with the original."""
        return vars(self) | {"_entered": self._state, "_backlog": None}

    def __radd__(self, other: int) -> Self:
        """So that `sum(tallies)` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Tally of {self._rows:,} rows>"
