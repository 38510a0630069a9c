"""Dask arrays and Series, read by the rules for a whole data set."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logloss.api.distributed.labels import Seen, classes_from, labels_seen, seen_together
from logloss.backends.interface import Totals
from logloss.core.errors import Fix, InputError, Option
from logloss.core.options import Options, check_options
from logloss.data.batch import Batch
from logloss.data.classes import Classes
from logloss.data.faults import has_only_certainties, has_soft_truth
from logloss.data.order import Reading
from logloss.data.truth import swapped_arguments
from logloss.scoring.losses import total
from logloss.sources.engines.dask_chunks import Chunks
from logloss.summary.records import Summary
from logloss.summary.summarize import summarize
from logloss.tally.intake import check_positive, defined, mean_of, on_part
from logloss.tally.ledger import Ledger, enter

Part = Mapping[Hashable, Any]


@dataclasses.dataclass(frozen=True)
class _Total:
    """What the bare loss needs of a ledger."""

    totals: Totals
    classes: Classes
    divides_by_rows: bool
    soft: bool
    certain: bool

    def __add__(self, other: "_Total") -> "_Total":
        totals, classes = Totals.of([self.totals, other.totals]), self.classes.joined(other.classes)
        return _Total(totals, classes, self.divides_by_rows, self.soft or other.soft, self.certain and other.certain)


Sums = TypeVar("Sums", _Total, Ledger)


def log_loss_of_chunks(y_true: Any, y_proba: Any, normalize: bool, options: Options) -> float:
    data = _Lazy(y_true, y_proba, options)
    whole = data.sums(_total)
    if whole.soft and whole.certain:
        raise swapped_arguments()
    totals = whole.totals
    data.check_positive(whole.classes, totals.loss, totals.weight)
    if normalize or totals.rows == 0:
        return mean_of(totals.loss, totals.weight, totals.rows, whole.divides_by_rows)
    return defined(totals.loss)


def evaluate_chunks(y_true: Any, y_proba: Any, by: Any, cluster: Any, options: Options) -> Summary:
    data = _Lazy(y_true, y_proba, options, by=by, cluster=cluster)
    ledger = data.sums(functools.partial(_ledger, data.keys["by"], data.keys["cluster"]))
    summary = summarize(ledger)
    loss = summary.log_loss * (summary.rows if ledger.layout.divides_by_rows else summary.weight)
    data.check_positive(ledger.classes, loss, summary.weight)
    return summary


class _Keys(NamedTuple):
    """How `by=` or `cluster=` was given, so that a chunk of it can be given in the same way."""

    option: str
    names: tuple[Hashable, ...]
    kind: type | None  # dict or list; None for one argument

    def of(self, part: Part) -> Any:
        columns = {name: part[self.option, name] for name in self.names}
        return columns if self.kind is dict else [*columns.values()] if self.kind else columns.get(0)


def _split(option: str, given: Any) -> tuple[_Keys, dict[Hashable, Any]]:
    kind: type | None
    if isinstance(given, Mapping):
        kind, columns = dict, dict(given)
    elif isinstance(given, list | tuple) and given and (isinstance(given[0], list) or getattr(given[0], "shape", ())):
        kind, columns = list, dict(enumerate(given))
    else:
        kind, columns = None, {} if given is None else {0: given}
    if name := next((column for column in columns.values() if isinstance(column, str)), None):
        raise InputError(
            f"Expected a key for each row, not the name {name!r}.", Fix("Give {} the column itself.", Option(option))
        )
    return _Keys(option, tuple(columns), kind), {(option, name): column for name, column in columns.items()}


class _Lazy:
    def __init__(self, y_true: Any, y_proba: Any, options: Options, **keys: Any) -> None:
        check_options(options)
        self._options: Options = {**options}
        self.keys: dict[str, _Keys] = {}
        arguments: dict[Hashable, Any] = {"y_true": y_true, "y_proba": y_proba}
        if hasattr(options.get("sample_weight"), "__len__"):
            arguments["sample_weight"] = self._options.pop("sample_weight")
        for option, given in keys.items():
            self.keys[option], columns = _split(option, given)
            arguments |= columns
        self._chunks = Chunks(arguments, _rows_of)

    def sums(self, job: Callable[[Part, Batch], Sums]) -> Sums:
        """The first labels usually settle the classes. Only if a row is then refused are all of them read first."""
        try:
            if (glimpse := self._seen(only_first=True)) and glimpse.present:
                return self._with_classes(job, classes_from(glimpse, self._options))
        except InputError:
            pass
        seen = self._seen(only_first=False)
        return self._with_classes(job, seen and classes_from(seen, self._options))

    def _seen(self, *, only_first: bool) -> Seen | None:
        work = functools.partial(_labels, self._options, only_first)
        return self._chunks.reduce(work, seen_together, only_first=only_first)

    def _with_classes(self, job: Callable[[Part, Batch], Sums], classes: Classes | None) -> Sums:
        work = functools.partial(_scored, job, self._options, classes)
        sums: Sums | None = self._chunks.reduce(work, operator.add)
        if sums is None:
            raise InputError("There are no rows to score.")
        return sums

    def check_positive(self, classes: Classes, loss: float, weight: float) -> None:
        def other_loss() -> float:
            return self._with_classes(_total, dataclasses.replace(classes, labels=classes.labels[::-1])).totals.loss

        check_positive(classes, loss, weight, other_loss)


def _rows_of(part: Part) -> int:
    shape = np.shape(part["y_proba"])
    return math.prod(shape[:-1] or shape)


def _labels(options: Options, only_first: bool, part: Part) -> Seen | None:
    return labels_seen(part["y_true"], part["y_proba"], options, only_first)


def _scored(job: Callable[[Part, Batch], Sums], options: Options, classes: Classes | None, part: Part) -> Sums | None:
    _check_indexes(part["y_true"], part["y_proba"])
    if "sample_weight" in part:
        options = {**options, "sample_weight": part["sample_weight"]}
    done = on_part(functools.partial(job, part), part["y_true"], part["y_proba"], options, Reading.WHOLE, classes)
    return done and done[1]


def _check_indexes(y_true: Any, y_proba: Any) -> None:
    """One chunk cannot tell whether the keys are the same in another order, so any two sets of keys are refused."""
    if hasattr(y_true, "iloc") and hasattr(y_proba, "iloc") and not y_true.index.equals(keys := y_proba.index):
        only_counts = keys.dtype.kind == "i" and (np.diff(keys) == 1).all()
        if not only_counts:
            problem = "The truth and the predictions have different indexes."
            raise InputError(problem, "Join them into one frame, or pair them by position with .values.")


def _total(part: Part, batch: Batch) -> _Total:
    totals, certain = total(batch), batch.scale == "probabilities" and has_only_certainties(batch)
    return _Total(totals, batch.classes, batch.divides_by_rows, certain and has_soft_truth(batch), certain)


def _ledger(by: _Keys, cluster: _Keys, part: Part, batch: Batch) -> Ledger:
    return enter(batch, by.of(part), cluster.of(part))
