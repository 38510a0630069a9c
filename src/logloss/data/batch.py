"""Some rows of the truth and of each model's predictions, in whatever containers they came."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from logloss.core.errors import InputError
from logloss.core.names import as_number
from logloss.core.options import Options
from logloss.data.arrays import Data
from logloss.data.blocks import Array, Rows, take
from logloss.data.codes import Coded, as_objects, encode, with_rows
from logloss.data.keys import NO_KEYS, Keys
from logloss.data.lengths import Lengths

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
        copies: If the counts are of whole texts or images, the count of each of those.
        trials: If the truth counts positives, among how many.
        lengths: What the loss is divided by, if not by the rows.
        filler: The number that stands in the truth of rows that are left out by a mask, a count of 0 or a shift.
        by, cluster: Each row's keys.
        positions: Each row's position in its source, which skips rows that were left out before scoring.
        ids: The columns that identify each row, as Arrow arrays.
        other_labels: A table's other columns of labels, which may show that the wrong ones are being scored.
        out: An array that receives each row's loss under the first model.
        has_truth: If false, the values are log-probabilities of what happened, and the truth is a stand-in of ones.
        shifted: Whether all but the values have moved one row up, so that a row's position is that of its truth.
        masks_entries: Whether a mask leaves out single entries of multilabel rows.
        doubtful_shape: The values' shape, if their class axis is in doubt in a way that cannot change the mean loss.
        class_axes: What this batch settles about each model's class axis.
    """

    truth: Data
    models: tuple[Data, ...]
    shape: tuple[int, ...]
    weights: Rows | None = None
    counts: Rows | None = None
    copies: Rows | None = None
    trials: Rows | None = None
    lengths: Lengths | None = None
    filler: float | None = None
    by: Keys = NO_KEYS
    cluster: Keys = NO_KEYS
    positions: range | Rows | None = None
    ids: Sequence[Any] = ()
    other_labels: Sequence[Coded] = ()
    out: Array | None = None
    has_truth: bool = True
    shifted: bool = False
    masks_entries: bool = False
    doubtful_shape: tuple[int, ...] | None = None
    class_axes: tuple[int | None, ...] = ()

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def has_labels(self) -> bool:
        """Whether the truth is one column."""
        return len(self.truth.shape) == 1

    @property
    def in_sequences(self) -> bool:
        """Whether the rows are tokens, or stand for texts, rather than pixels or plain rows."""
        return len(self.shape) == 2 or self.shifted or not self.has_truth

    @functools.cached_property
    def labels(self) -> Labels:
        coded = encode(self.truth.rows)
        used = coded.present()
        return Labels(coded, used, list(map(whole_as_int, as_objects(coded.levels[used]))))

    def map_rows(self, change: Callable[[Rows], Rows], **fields: Any) -> "Batch":
        """With all that goes with the truth's rows moved or repeated by `change`, but for these new fields."""
        moved = {
            name: with_rows(getattr(self, name), change) for name in {"weights", "counts", "trials"} - fields.keys()
        }
        moved |= {"by": self.by.map_rows(change), "cluster": self.cluster.map_rows(change)}
        if self.lengths is not None and not self.lengths.per_sequence:
            moved["lengths"] = Lengths(change(self.lengths.sizes))
        return dataclasses.replace(self, **(moved | fields))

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
