"""How much rounding is forgiven. Kernels compile these in, so an edit here empties their cache."""

DEFAULT_EPS = 2.0**-52
RANGE_SLACK = 1e-6  # Rounding may put a probability this far outside [0, 1].
SUM_SLACK = 0.02 + RANGE_SLACK  # Rounding may put a row's sum this far from 1.
