"""What sets two models' losses on a row against each other."""

from logloss.backends.formulas.primitives import Vector


def pair_terms(ours: Vector, theirs: Vector, scale: Vector) -> tuple[Vector, Vector, Vector]:
    """The difference, the gap, and the swing: the gap of two equally good models, had the outcome gone the other way.

    If the outcome has the chance q and the gaps cancel on average, that is gap * q / (1 - q), and the row's variance
    is the product of the two gaps. We take q = exp(-m) for the mean loss m, and 1 / q - 1 to second order in m.
    """
    difference, both = ours - theirs, ours + theirs
    gap = abs(difference)
    return difference, gap, gap / ((both + 4.0) * both) * (8.0 * scale)
