"""Set one model's rows against another's where they live, a chunk at a time."""

from typing import Any

import numpy as np

from logloss.backends import devices
from logloss.backends.formulas.divergence import contrast_logits, diverge_rows
from logloss.backends.interface import Array, Formula
from logloss.backends.portable.score import chunks_of, is_padding


@np.errstate(all="ignore")
def diverge(formula: Formula, truth: Any, reference: Any, values: Any, with_losses: bool = False) -> Array:
    results = np.full((3 if with_losses else 1, values.shape[0]), np.nan)
    compute = contrast_logits if with_losses else diverge_rows
    for at, rules, rows in chunks_of(formula, values):
        if not is_padding(at, rules, labels := at.convert(truth[rows, ...])):
            found = compute(at, rules, labels, at.convert(reference[rows, ...]), at.convert(values[rows, ...]))
            results[:, rows] = list(map(devices.to_host, found))
    return results
