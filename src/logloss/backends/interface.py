"""What a back end does. It sees only numeric arrays and integer codes, never labels, names or files."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The truth of a row is a yes or no, one of those for each column, a column number, or a share for each column.
Form = Literal["binary", "multilabel", "labelled", "distribution"]
# Scores are probabilities up to a factor, and are divided by their row's sum. Log-probabilities are taken as given,
# and may leave some of a row's probability out.
Scale = Literal["probabilities", "scores", "logits", "log_proba"]


class Formula(Protocol):
    """Which loss to compute, and which rows are valid."""

    @property
    def form(self) -> Form: ...
    @property
    def scale(self) -> Scale: ...
    @property
    def soft(self) -> bool:
        """Whether yes-or-no truth may hold fractions."""

    @property
    def eps(self) -> float:
        """Probabilities are clipped to [eps, 1 - eps]."""

    @property
    def slack(self) -> float:
        """How far from 1 a row may sum. From log-probabilities, only an excess counts."""

    @property
    def ignore(self) -> float | None:
        """The number in the truth that marks what is left out, whatever its values and weight hold."""


class InvalidRow(Exception):
    """The first row that cannot be scored. The layers above work out what is wrong with it."""

    def __init__(self, row: int) -> None:
        self.row = row


class Totals(NamedTuple):
    """The weighted loss and the weight of some rows. Each sum is held as terms, so that it is rounded only once."""

    loss_terms: Sequence[float]
    weight_terms: Sequence[float]
    rows: int  # Ignored rows do not count.
    gap: float  # This is the farthest that a row's probabilities are from summing to 1.

    @property
    def loss(self) -> float:
        return _exact_sum(self.loss_terms)

    @property
    def weight(self) -> float:
        return _exact_sum(self.weight_terms)

    @staticmethod
    def of(parts: Iterable["Totals"]) -> "Totals":
        losses, weights, rows, gaps = zip(*parts, strict=True)
        return Totals([x for each in losses for x in each], [x for each in weights for x in each], sum(rows), max(gaps))


def _exact_sum(terms: Sequence[float]) -> float:
    plain = sum(terms)
    return math.fsum(terms) if math.isfinite(plain) else plain


# A table of sums is shaped (cell, 2, field): each sum, and then what rounding took from it. With w a row's weight and
# u = w * loss, the fields of a table of moments are the sums of these products. Intervals need all ten.
ROWS, W, U, WW, WU, UU, WWW, WWU, WUU, UUU = range(10)
POWER_OF_W = (0, 1, 0, 2, 1, 0, 3, 2, 1, 0)
# Without weights only the powers of u differ, so a table then has one field for each of those.
POWER_OF_U = (0, 0, 1, 0, 1, 2, 0, 1, 2, 3)


class Backend(Protocol):
    """The arithmetic. Every call runs on the calling thread, and the same call always gives the same bits."""

    def score(
        self,
        formula: Formula,
        truth: Array,
        values: Array,
        weights: Array | None,
        losses: Array | None = None,
        clipped: Array | None = None,
        parts: Array | None = None,
    ) -> Totals:
        """Check, score and sum a block of rows, or raise `InvalidRow`.

        `losses` receives each row's unweighted loss, NaN where it is ignored, and `clipped` whether it was clipped;
        they come together. With them, `parts` may receive each column's part of the loss of a distribution.

        The three inputs may be arrays of any array API library, each on any device. The rows are then scored where
        the values are, by the portable back end. NumPy's may hold the 16-bit floats of `halves`. The
        outputs are always NumPy's.
        """

    def mean(
        self, form: Form, logits: bool, truth: Array, values: Array, weights: Array | None, losses: Array | None
    ) -> float | None:
        """`score` with the default options and the least overhead. None if a row is invalid or there is no mean."""

    def diverge(
        self, formula: Formula, truth: Array, reference: Array, values: Array, with_losses: bool = False
    ) -> Array:
        """KL(reference, model) of rows that `score` takes, as a matrix of one row. Ignored rows get anything.

        `with_losses` is for labelled logits without a clip, which need not have been checked. The same pass then adds
        a row of the reference's losses and one of the model's, and the divergence is NaN wherever it cannot serve.
        """

    def pair(self, ours: Array, theirs: Array, scale: float) -> tuple[Array, Array, Array]:
        """From two models' losses: each row's difference, its size, and `scale` times that under the other outcome."""

    def least_rows(self, values: Array, scale: Scale) -> int:
        """How many rows of values that lie like these a block needs to be scored at full speed."""

    def add_moments(
        self, table: Array, cells: Array, losses: Array, weights: Array | None, counts: Array | None = None
    ) -> None:
        """Add each row to its cell, `counts` times, unless its loss is NaN. A weight of 0 cancels an infinite loss.

        The table has 4 fields without weights and 10 with, or else only those up to U, which are 2 and 3.
        """

    def add_terms(self, table: Array, cells: Array, losses: Array, terms: Array) -> None:
        """Count each row in its cell's first field and add its terms to the rest, unless its loss is NaN."""

    def add_tables(self, table: Array, cells: Array, other: Array) -> None:
        """Add each row of another table of sums to its cell."""

    def factorize(self, items: Array) -> tuple[Array, Array]:
        """Each item's code, and the distinct items as they first appear. NaN is one item, and so is zero."""

    def mark(self, codes: Array, seen: Array) -> None:
        """Set `seen` at each code."""

    def extremes(self, numbers: Array) -> tuple[int, int]:
        """The least and the greatest of some integers."""

    def combine(self, outer: Array | None, width: int, inner: Array) -> Array:
        """`outer * width + inner`. `inner` may be floats, and counts as 0 wherever it is not in [0, width)."""
