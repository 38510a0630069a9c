"""The kernel that sets one model's rows against another's."""

import functools
import math
from typing import Any

import numpy as np

from logloss.backends import portable
from logloss.backends.compiled.cursor import LaneCursor, Walk
from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.compile import Kernel, kernel, trace
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import LANES, Value
from logloss.backends.compiled.score import choose_walk, readable
from logloss.backends.formulas.divergence import contrast_logits, diverge_rows
from logloss.backends.formulas.forms import Rules
from logloss.backends.formulas.losses import make_clip
from logloss.backends.interface import Array, Form, Formula, Scale


def diverge(formula: Formula, truth: Array, reference: Array, values: Array, with_losses: bool = False) -> Array:
    if not isinstance(values, np.ndarray):
        return portable.diverge(formula, truth, reference, values, with_losses)
    run = _divergence_kernel(formula.form, formula.scale, choose_walk(values, formula.scale), with_losses)
    results = np.full((3 if with_losses else 1, len(values)), np.nan)
    ignore = math.nan if formula.ignore is None else float(formula.ignore)
    run(formula.eps, ignore, readable(truth), readable(reference), readable(values), results)
    return results


@functools.cache
def _divergence_kernel(form: Form, scale: Scale, walk: Walk, with_losses: bool) -> Kernel:
    formula = contrast_logits if with_losses else diverge_rows

    def write(
        code: VectorCode, eps: Value, ignore: Value, truth: Buffer, reference: Buffer, values: Buffer, results: Buffer
    ) -> None:
        rules = Rules(form, scale, False, make_clip(code, code.full(eps), False), math.inf, code.full(ignore))
        count, across = values.shape[0], walk == "across"
        for row in code.range(0, count, 1 if across else LANES):
            at = LaneCursor(code, walk, row, 1 if across else count - row, values.shape[-1])
            wanted = at.load(truth) != rules.ignore if form == "labelled" else code.full(True)
            with code.when(wanted.any()):
                for index, result in enumerate(formula(at, rules, truth, reference, values)):
                    results.run((index, row), 1, at.rows).store(result)

    body = trace(write)

    def diverge(eps: Any, ignore: Any, truth: Any, reference: Any, values: Any, results: Any) -> None:
        body((eps, ignore, truth, reference, values, results))

    return kernel(diverge, form, scale, walk, *["with_losses"] * with_losses)
