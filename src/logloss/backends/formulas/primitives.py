"""What the formulas ask of a back end: arithmetic on vectors, and a walk over a matrix.

On the portable back end a vector is an array, and a formula computes as it runs. On the compiled one it stands for a
SIMD register, and running the formula once writes the kernel. A formula therefore never branches in Python on a
vector, and what it carries from one column to the next goes through a `Reduction`.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal, Protocol, TypeAlias

# Python's operators work on these item by item, and a plain number stands for itself in every item.
Vector: TypeAlias = Any
Mask: TypeAlias = Any
# An input or output in the back end's own form, which only its cursor can read or write.
Operand: TypeAlias = Any

ReductionKind = Literal["sum", "exact_sum", "min", "max", "any"]


class Ops(Protocol):
    """Elementwise arithmetic."""

    # A sum of many exponentials of this is still within reach of the logarithm.
    largest_exponent: float

    def full(self, value: float | bool) -> Vector: ...
    def where(self, condition: Mask, chosen: Vector, otherwise: Vector) -> Vector: ...
    def rint(self, x: Vector) -> Vector: ...

    def minimum(self, a: Vector, b: Vector) -> Vector:
        """Either operand, if one is NaN. The same holds for `maximum`."""

    def maximum(self, a: Vector, b: Vector) -> Vector: ...

    def fmin(self, a: Vector, b: Vector) -> Vector:
        """The minimum, which is `b` if `a` is NaN."""

    def exp(self, x: Vector) -> Vector:
        """e**x, for x up to `largest_exponent`."""

    def expm1(self, x: Vector) -> Vector:
        """e**x - 1, with all its digits near 0."""

    def log1p(self, x: Vector) -> Vector:
        """ln(1 + x), for a finite x that is not negative."""

    def log_odds(self, likely: Vector, unlikely: Vector, normal: bool) -> Vector:
        """ln(likely / unlikely), where the first is the larger. `normal` is as in `neg_log`."""

    def neg_log(self, x: Vector, error: Vector | None = None, normal: bool = False) -> Vector:
        """-ln(x) - error, which is infinite unless x is positive. `normal` promises an x far from underflow.

        Near 1, where it matters, that is -ln(x + error): passing what `1 - p` lost to rounding gives log1p's accuracy.
        """

    def if_any(
        self, condition: Mask, compute: Callable[[], tuple[Vector, ...]], otherwise: tuple[Vector, ...]
    ) -> tuple[Vector, ...]:
        """Skip work that few rows need. Where the condition is false, `compute` must agree with `otherwise`."""


class Reduction(Protocol):
    """Folds each row's cells into one value. The terms of an exact sum must not be negative."""

    def add(self, cells: Vector) -> None: ...
    def result(self) -> Vector: ...


class Step(Protocol):
    """One step along the rows at a cursor, over as many columns as the back end likes."""

    @property
    def column(self) -> Vector:
        """Each cell's column number."""

    def load(self, matrix: Operand, padding: float) -> Vector:
        """The cells. A step may reach past the last column, and reads `padding` there."""

    def store(self, matrix: Operand, cells: Vector) -> None: ...


class Cursor(Protocol):
    """The rows that are being scored together."""

    @property
    def ops(self) -> Ops: ...

    @property
    def width(self) -> Vector:
        """The number of columns."""

    @property
    def pools_cells(self) -> bool:
        """Whether only the sum of the rows' losses is wanted, and `pooled_sum` is the quicker way to it."""

    def pooled_sum(self, term: Callable[[Step], Vector]) -> Vector:
        """The rows' sums of terms that are not negative, except that a cell may count for any of the rows."""

    def load(self, array: Operand) -> Vector:
        """Each row's item of a one-dimensional array."""

    def pick(self, matrix: Operand, column: Vector) -> Vector:
        """Each row's cell in the given column, which must exist."""

    def steps(self) -> Iterator[Step]: ...
    def reduction(self, kind: ReductionKind) -> Reduction: ...

    def sums_except(self, column: Vector, terms: Callable[[Step], list[Vector]], count: int) -> list[Vector]:
        """Each row's sums of `count` terms, less the given column's, to a few units in the last place.

        A lone term must not be negative.
        """

    def sum_and_screen(self, matrix: Operand) -> tuple[Vector, Mask]:
        """Each row's plain sum, and a mask that is true somewhere if a cell is negative or clearly above 1."""

    def argmax(self, matrix: Operand) -> tuple[Vector, Vector]:
        """Each row's highest value, and a column that holds it."""
