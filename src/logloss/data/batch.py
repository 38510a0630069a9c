"""Some rows of the truth and of each model's predictions, in whatever containers they came."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError, about_model
from logloss.core.names import as_number
from logloss.core.options import Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.alignment import as_column, check_row_order, is_column, per_row
from logloss.data.arrays import Data
from logloss.data.blocks import Array, Rows, flattened, has_fraction, take
from logloss.data.codes import Coded, as_objects, encode
from logloss.data.containers import read
from logloss.data.keys import NO_KEYS, Keys, read_keys
from logloss.data.masks import LEFT_OUT, kept_rows, with_filler

SWAPPED = "The arguments look swapped: the truth comes first here, while PyTorch takes it second."


class Labels(NamedTuple):
    """A column of truth as codes. `present` holds the label of each code in `used`, with None for a missing one."""

    coded: Coded
    used: Array
    present: list[Any]


@dataclasses.dataclass(eq=False)
class Batch:
    """Rows to score, and nothing about how. The values are not checked until they are scored.

    Attributes:
        truth: One label or share for each row, or a matrix with a column for each class.
        models: Each model's numbers: one axis for a single column, and otherwise two.
        shape: The shape of the rows as given, such as (batch, sequence). All fields hold them flattened.
        weights: Each row's weight.
        counts: How many identical rows each stands for.
        trials: If the truth counts positives, among how many.
        filler: The number that stands in the truth of rows that are masked, or whose count is 0, if any are.
        by, cluster: Each row's keys.
        positions: Each row's position in its source, which skips rows that were left out before scoring.
        ids: The columns that identify each row, as Arrow arrays.
        witnesses: A table's other columns of labels, which may show that the wrong ones are being scored.
        out: An array that receives each row's loss under the first model.
    """

    truth: Data
    models: tuple[Data, ...]
    shape: tuple[int, ...]
    weights: Rows | None = None
    counts: Rows | None = None
    trials: Rows | None = None
    filler: float | None = None
    by: Keys = NO_KEYS
    cluster: Keys = NO_KEYS
    positions: range | Rows | None = None
    ids: Sequence[Any] = ()
    witnesses: Sequence[Coded] = ()
    out: Array | None = None

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def has_labels(self) -> bool:
        """Whether the truth is one column."""
        return len(self.truth.shape) == 1

    @functools.cached_property
    def labels(self) -> Labels:
        coded = encode(self.truth.rows)
        used = coded.present()
        return Labels(coded, used, list(map(whole_as_int, as_objects(coded.levels[used]))))

    def ignored_number(self, options: Options) -> float | None:
        """The number in the truth that marks what is left out."""
        return as_number(options.get("ignore")) if self.filler is None else float(self.filler)

    def positions_of(self, rows: Array) -> Array:
        if self.positions is None or isinstance(self.positions, range):
            return rows + (self.positions.start if self.positions else 0)
        return take(self.positions, rows)


def whole_as_int(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def swapped_arguments() -> InputError:
    return InputError("The truth looks like predictions, and the predictions look like labels.", SWAPPED)


def read_batch(
    y_true: Any, models: Sequence[Any], options: Options, given: PerRow, by: Any = None, cluster: Any = None
) -> Batch | None:
    """Read the arguments, and check that their rows line up. None if there are no rows."""
    truth, values = read(y_true), []
    indexes: list[Any] = []
    shape: tuple[int, ...] = ()
    for model, y_proba in enumerate(models):
        with about_model(model):
            data = read(y_proba)
            shape = row_shape(truth.shape, data.shape, options)
            if math.prod(shape) == 0:
                return None
            values.append(_as_numbers(data, truth))
            if data.row_index is not None and not ignores_names(options):
                check_row_order(truth.row_index, data.row_index, "predictions")
                for earlier in indexes:  # Truth without an index has not vouched for the rows' order.
                    check_row_order(earlier, data.row_index, "predictions")
                    check_row_order(data.row_index, earlier, "earlier model")
                indexes.append(data.row_index)
    index = values[0].row_index if truth.row_index is None else truth.row_index
    rows = math.prod(shape)
    if is_column(truth, shape):
        truth = Data(as_column(truth.rows), (rows,))
    truth = truth._replace(shape=(rows, *truth.shape[len(shape) :])) if len(truth.shape) > 2 else truth

    def numbers(option: str, what: str) -> Rows | None:
        return _read_numbers(given.get(option), what, shape, None if ignores_names(options) else index)

    weights, counts, trials = numbers("sample_weight", "weight"), numbers("count", "count"), numbers("trials", "trial")
    filler = None
    if (kept := kept_rows(numbers("mask", "mask value"), counts)) is not None:
        filler = LEFT_OUT if (ignore := as_number(options.get("ignore"))) is None else ignore
        truth = with_filler(truth, kept, filler)
    keys = read_keys(by, shape, index, "by"), read_keys(cluster, shape, index, "cluster")
    return Batch(truth, tuple(values), shape, weights, counts, trials, filler, *keys)


def row_shape(truth: tuple[int, ...], values: tuple[int, ...], options: Options) -> tuple[int, ...]:
    """The shape of the rows, from the shapes of the truth and of a model's values, if those fit each other."""
    shape = values[:-1] or values
    if len(shape) > 1 and not options.get("logits"):
        raise InputError(
            f"The predictions have shape {values}: too many axes for probabilities.",
            Fix(
                "Give one row for each outcome, or pass {logits=True} for a model's (batch, sequence, classes) output."
            ),
        )
    if truth[: len(shape)] != shape or len(truth) > len(shape) + 1:
        if len(shape) > 1 or len(truth) > 2:
            raise InputError(
                f"The truth has shape {truth}, which does not fit predictions of shape {values}.",
                "Put the classes on the last axis.",
            )
        transposed = values[1:] == truth[:1]
        raise InputError(
            f"The truth has {truth[0]:,} rows, but the predictions have {shape[0]:,}.",
            "The predictions look transposed: give each class a column." if transposed else "",
        )
    if values[-1] == 0 and all(shape):
        raise InputError("The predictions have no columns.")
    return shape


def _as_numbers(data: Data, truth: Data) -> Data:
    rows = data.numbers("The prediction")
    rows = flattened(rows) if rows.shape[1:] == (1,) else rows
    if rows.ndim == 1 and len(truth.shape) == 2 and truth.shape[1] > 2 and not has_fraction(rows, None):
        raise swapped_arguments()
    return Data(rows, rows.shape, data.names, data.row_index, data.epsilon)


def _read_numbers(given: Any, what: str, shape: tuple[int, ...], index: Any) -> Rows | None:
    if given is None:
        return None
    if isinstance(given, int | float | np.number | np.bool_):
        return np.broadcast_to(np.float64(given), math.prod(shape))
    data = read(given)
    rows: Rows = per_row(data._replace(rows=data.numbers(f"The {what}")), shape, index, f"{what}s")
    return rows
