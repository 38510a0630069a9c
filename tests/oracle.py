"""The definition of the loss in 60-digit arithmetic, and data to try it on. Shares no code with the product."""

import math

import numpy as np
import pytest
from mpmath import mp, mpf

mp.dps = 60


def close(value, rel=1e-14, nan_ok=False):
    """A relative tolerance and no other. `pytest.approx(rel=)` alone also allows an absolute error of 1e-12."""
    return pytest.approx(value, rel=rel, abs=0, nan_ok=nan_ok)


def nats(*chances, weights=None):
    """The mean loss of rows whose true classes got these probabilities."""
    weights = weights or [1] * len(chances)
    total = math.fsum(-weight * math.log(chance) for chance, weight in zip(chances, weights, strict=True))
    return close(total / math.fsum(weights), rel=1e-13)


def _clipped(loss, eps):
    return loss if not eps else min(max(loss, -mp.log1p(-mpf(eps))), -mp.log(mpf(eps)))


def _neg_log1mexp(x):
    return -mp.log(-mp.expm1(x)) if x > -1 else -mp.log1p(-mp.exp(x))


def _class_losses(row, logits, renormalize, log_proba=False):
    if log_proba:
        return [-mpf(float(x)) for x in row] if np.ndim(row) else [_neg_log1mexp(mpf(float(row))), -mpf(float(row))]
    if np.ndim(row) == 0:
        x = mpf(float(row))
        return [mp.log1p(mp.exp(x)), mp.log1p(mp.exp(-x))] if logits else [-mp.log1p(-x), -mp.log(x)]
    values = [mpf(float(x)) for x in row]
    if not (logits or renormalize):
        return [-mp.log(x) for x in values]
    values = [mp.exp(x) for x in values] if logits else values
    top = values.index(max(values))
    others = mp.fsum(values[:top] + values[top + 1 :])
    return [
        mp.log1p(others / x) if k == top else mp.log(others + values[top]) - mp.log(x) for k, x in enumerate(values)
    ]


def exact_row(truth, row, *, eps=None, logits=False, renormalize=False, multilabel=False, log_proba=False):
    if multilabel:
        entries = zip(truth, row, strict=True)
        return mp.fsum(exact_row(y, x, eps=eps, logits=logits, log_proba=log_proba) for y, x in entries) / len(row)
    eps = (0 if logits or log_proba else 2.0**-52) if eps is None else eps
    losses = _class_losses(row, logits, renormalize, log_proba)
    if np.ndim(truth):
        shares = [mpf(float(share)) for share in truth]
    else:
        shares = [1 - mpf(float(truth)), mpf(float(truth))] if len(losses) == 2 else np.arange(len(losses)) == truth
    return mp.fsum(
        mpf(1) * (share if isinstance(share, mpf) else 1) * _clipped(loss, eps)
        for share, loss in zip(shares, losses, strict=True)
        if share
    )


def exact(truth, values, sample_weight=None, **options):
    weights = [mpf(1)] * len(truth) if sample_weight is None else [mpf(float(w)) for w in sample_weight]
    rows = (exact_row(y, row, **options) * w for y, row, w in zip(truth, values, weights, strict=True) if w)
    return float(mp.fsum(rows) / mp.fsum(weights))


def sound(rows, classes=None, seed=0, concentration=0.7):
    """Labels drawn from the predictions themselves. Without `classes`, a single column."""
    random = np.random.default_rng(seed)
    proba = random.dirichlet([concentration] * (classes or 2), rows)
    truth = (proba.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    return truth, proba if classes else proba[:, 1].copy()
