"""Each peer in its best form: its own array type ready-made, all cores, and no checks or clip."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numba
import numpy as np
import polars as pl
import torch
from sklearn import metrics
from torch.nn import functional

from logloss.backends.threads import thread_count

jax.config.update("jax_enable_x64", True)


def jitted(formula, *arrays, widen=False):
    """With `widen`, JAX reads the arrays as they are but computes in float64."""
    held = [jnp.asarray(array) for array in arrays]
    compiled = jax.jit(lambda *xs: formula(jnp, *(x.astype(float) if widen and x.dtype.kind == "f" else x for x in xs)))
    return lambda: float(compiled(*held))


def in_numpy(formula, *arrays):
    return lambda: float(formula(np, *arrays))


def in_torch(function, *arrays):
    held = [torch.from_numpy(array) for array in arrays]
    return lambda: function(*held).item()


def in_polars(expression, **columns):
    frame = pl.DataFrame(columns).lazy().select(expression)
    return lambda: frame.collect().item()


def hard(xp, y, p):
    return -xp.log(y * p + (1 - y) * (1 - p)).sum() / y.size


def hard_by_where(xp, y, p):
    return -xp.log(xp.where(y, p, 1 - p)).sum() / y.size


def soft(xp, y, p):
    return -(y * xp.log(p) + (1 - y) * xp.log(1 - p)).sum() / y.size


def weighted(xp, y, p, w):
    return -(w * xp.log(y * p + (1 - y) * (1 - p))).sum() / w.sum()


def sigmoid(xp, y, z):
    return (xp.maximum(z, 0) - y * z + xp.log1p(xp.exp(-abs(z)))).sum() / y.size


def gather(xp, y, p):
    return -xp.log(xp.take_along_axis(p, y[:, None], 1)).sum() / y.size


def shares(xp, y, p):
    return -(y * xp.log(p)).sum() / len(y)


def softmax(xp, y, z):
    top = z.max(axis=1, keepdims=True)
    return (xp.log(xp.exp(z - top).sum(axis=1, keepdims=True)) + top - xp.take_along_axis(z, y[:, None], 1)).mean()


def divergence(xp, a, b):
    log_p, log_q = jax.nn.log_softmax(a), jax.nn.log_softmax(b)
    return (xp.exp(log_p) * (log_p - log_q)).sum(axis=1).mean()


def divergence_in_two_passes(xp, a, b):
    """It forms no log-probabilities."""
    a, b = a - a.max(axis=1, keepdims=True), b - b.max(axis=1, keepdims=True)
    first, second = xp.exp(a).sum(axis=1), xp.exp(b).sum(axis=1)
    return ((xp.exp(a) * (a - b)).sum(axis=1) / first + xp.log(second / first)).mean()


def torch_divergence(a, b):
    return functional.kl_div(b.log_softmax(1), a.log_softmax(1), log_target=True, reduction="batchmean")


TORCH = {
    hard: lambda y, p: functional.binary_cross_entropy(p, y),
    soft: lambda y, p: functional.binary_cross_entropy(p, y),
    weighted: lambda y, p, w: functional.binary_cross_entropy(p, y, w, reduction="sum") / w.sum(),
    sigmoid: lambda y, z: functional.binary_cross_entropy_with_logits(z, y),
    gather: lambda y, p: -p.gather(1, y[:, None]).log().mean(),
    shares: lambda y, p: -(y * p.log()).sum() / len(y),
    softmax: lambda y, z: functional.cross_entropy(z, y),
}
Y, P = pl.col("y"), pl.col("p")
POLARS_LOSS = -(Y * P + (1 - Y) * (1 - P)).log()


def everyone(formula, *arrays):
    peers = {
        "NumPy": in_numpy(formula, *arrays),
        "PyTorch": in_torch(TORCH[formula], *arrays),
        "JAX": jitted(formula, *arrays, widen=True),
    }
    if formula is hard and arrays[0].ndim == 1:
        peers["NumPy with where"] = in_numpy(hard_by_where, *arrays)
        peers["Polars"] = in_polars(POLARS_LOSS.mean(), y=arrays[0], p=arrays[1])
    if formula in (hard, gather) and arrays[0].ndim == 1:
        peers["scikit-learn"] = lambda: metrics.log_loss(*arrays)
    return peers


@numba.njit(nogil=True, fastmath=True)
def _sum(words):
    total = 0
    for index in range(len(words)):
        total += words[index]
    return total


_THREADS = ThreadPoolExecutor(thread_count())


def bare_read(*arrays):
    """A threaded loop that only sums the inputs' bytes, as 64-bit words."""
    parts = list(
        zip(*(np.array_split(array.reshape(-1).view(np.int64), thread_count()) for array in arrays), strict=True)
    )

    def read(pieces):
        return sum(map(_sum, pieces))

    def read_all():
        others = [_THREADS.submit(read, pieces) for pieces in parts[1:]]
        return read(parts[0]) + sum(other.result() for other in others)

    return read_all
