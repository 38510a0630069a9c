"""Arrays, tensors and columns in memory as a source."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from logloss.core.class_rules import ARRAYS, Evidence, Policy
from logloss.core.errors import Fix, InputError
from logloss.core.extras import engine_of
from logloss.core.options import Options, PerRow
from logloss.data.arguments import read_batch
from logloss.data.batch import Batch
from logloss.data.class_axis import ClassAxes
from logloss.data.codes import Coded
from logloss.data.truth import evidence_of
from logloss.scoring.accumulator import State
from logloss.scoring.driver import Check, Source

ONE_MODEL = "model"  # This names predictions that were given without a name.


class ArraySource:
    """Arguments in memory, which make a single batch. `batch` is None if they have no rows."""

    checks: Sequence[Check] = ()

    def __init__(
        self,
        y_true: Any,
        models: Mapping[Hashable, Any],
        options: Options,
        per_row: PerRow,
        by: Any = None,
        cluster: Any = None,
        policy: Policy = ARRAYS,
        settled: ClassAxes = (),
    ) -> None:
        self.models, self.policy, self._options = tuple(models), policy, options
        try:
            self.batch = read_batch(y_true, list(models.values()), options, per_row, by, cluster, settled)
        except InputError as error:
            self.locate(error)
            raise

    def write_losses_to(self, out: Any) -> None:
        """Have a run put each row's loss in `out`."""
        if self.batch is None:
            return
        if isinstance(out, np.ndarray) and out.shape == self.batch.shape and out.flags.c_contiguous:
            out = out.reshape(-1)
        if not (
            isinstance(out, np.ndarray)
            and (out.shape, out.dtype) == ((len(self.batch),), float)
            and out.flags.writeable
        ):
            fix = Fix("Give {out=} a writable float64 array with one item per row.")
            raise InputError(f"Expected room for {len(self.batch):,} losses.", fix)
        self.batch.out = out

    def evidence(self) -> Iterator[Sequence[Evidence]]:
        if self.batch is None:
            return
        # A pass over numeric labels takes as long as scoring them, and the first rows nearly always settle the classes.
        if self.batch.has_labels and not isinstance(self.batch.truth.rows, Coded):
            first_rows = evidence_of(self.batch, self._options, peek=True)
            if first_rows[0].labels:
                yield first_rows
        yield evidence_of(self.batch, self._options, peek=False)

    def reduce(self, work: Callable[[Batch], State]) -> State:
        assert self.batch is not None
        return work(self.batch)

    def locate(self, error: InputError) -> None:
        name_model(error, self.models)


def name_model(error: InputError, models: Sequence[Hashable]) -> None:
    """Say which model an error is about, if there are several."""
    if len(models) > 1 and error.model is not None and error.place is None:
        error.place = f"Model {models[error.model]!r}" + ("" if error.row is None else f", row {error.index}")


def array_source(
    y_true: Any, models: Mapping[Hashable, Any], options: Options, per_row: PerRow, by: Any = None, cluster: Any = None
) -> Source:
    """The source for these arguments, which is on Dask if the truth or any predictions are."""
    if not any(engine_of(argument) == "dask" for argument in (y_true, *models.values())):
        return ArraySource(y_true, models, options, per_row, by, cluster)
    from logloss.sources.engines.array_source import DaskArraySource

    return DaskArraySource(y_true, models, options, per_row, by, cluster)
