"""Summaries and comparisons of rows that come a batch at a time."""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self, Unpack

from logloss import backends
from logloss.api.lists import one_off_for_lists
from logloss.core.class_rules import STREAM
from logloss.core.errors import Fix, InputError
from logloss.core.options import BALANCED, Options
from logloss.core.phrases import listed
from logloss.data.blocks import Array
from logloss.data.truth import read_options
from logloss.scoring.accumulator import State
from logloss.scoring.driver import accumulate
from logloss.sources.arrays import ONE_MODEL, ArraySource
from logloss.stats.comparing import Compared, Comparing, check_model_count
from logloss.stats.comparison import Comparison
from logloss.stats.summary import Summary


class Tally:
    """Exact sums of the rows seen so far. The loss does not depend on how they were batched or merged.

    The first update fixes the classes: integer labels are column numbers, and text needs `classes`, `pos_label`,
    `labels` or column names. Use one tally for each thread or process, and add them. A tally also keeps a bounded
    sample of its rows, for the findings. A pickled one is for transport between equal versions of logloss only.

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
        self._state: State | None = None

    @property
    def classes(self) -> Sequence[Hashable] | None:
        """The class of each column or, for a single column, the negative class and then the positive."""
        return self._state.spec.classes[0].names if self._state and self._rows else None

    @property
    def _rows(self) -> int:
        return 0 if self._state is None else self._state.totals[0].sums.rows

    @one_off_for_lists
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
        state = self._state if self._rows else None  # If every label was ignored, nothing has settled the classes.
        models = y_proba if isinstance(y_proba, Mapping) else {ONE_MODEL: y_proba}
        if state is not None and tuple(models) != state.spec.models:
            if set(models) != set(state.spec.models):
                raise InputError(f"This batch has the models {listed(models)}, not {listed(state.spec.models)}.")
            models = {name: models[name] for name in state.spec.models}
        if len(models) != 1:
            check_model_count(len(models))
        per_row = {"sample_weight": sample_weight, "count": count, "trials": trials, "mask": mask, "length": length}
        source = ArraySource(y_true, models, self._options, per_row, by, cluster, STREAM)
        if source.batch is None:
            return self
        if out is not None:
            source.write_losses_to(out)
        comparing = functools.partial(Comparing, reference=self._reference, divergence=self._divergence)
        if state is not None:
            self._state = state.merge(accumulate(source, state.spec, comparing))
        else:
            self._state = accumulate(source, self._options, comparing).detached()
        return self

    def summary(self, model: Hashable = ONE_MODEL) -> Summary:
        """The summary of the rows so far. If there are several models, name one."""
        summaries, models = self._result().summaries, self._checked().spec.models
        if model not in models and (model != ONE_MODEL or len(models) > 1):
            raise InputError(f"The models are {listed(models)}.", "Name one of them.")
        return summaries[models.index(model) if model in models else 0]

    def comparison(self) -> Comparison:
        """The comparison of the models that `update` was given as a dict."""
        if (comparison := self._result().comparison) is None:
            raise InputError("There is only one model.", "Give update() a dict of several models' predictions.")
        return comparison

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
            merged._state = self._state.merge(theirs) if self._state and self._rows else theirs
        return merged

    def __radd__(self, other: int) -> Self:
        """So that `sum(tallies)` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Tally of {self._rows:,} rows>"
