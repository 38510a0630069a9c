"""The races on arrays: one table of cases."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import torch
from scipy import special, stats
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from torch.nn import functional

import logloss
from bench import peers
from bench.race import Race, Rivals

M = 1_000_000
random = np.random.default_rng()  # unseeded, so that nothing is tuned to one input


def binary(shape, dtype=np.float64):
    """Float labels, which are the peers' fastest."""
    proba = random.uniform(0.001, 0.999, shape)
    return (random.random(shape) < proba).astype(dtype), proba.astype(dtype)


def classes(rows, count):
    proba = random.random((rows, count)) + 0.01
    return random.permutation(rows) % count, proba / proba.sum(axis=1, keepdims=True)


def against_all(formula, arrays, float32_target=1, **options):
    single = arrays[1].dtype == np.float32
    rivals = [Rivals(peers.everyone(formula, *arrays), 2, 1e-3 if single else 1e-9)]
    if single:
        rivals.append(Rivals({"JAX in float32": peers.jitted(formula, *arrays)}, float32_target, 1e-3))
    truth, values, *weights = arrays
    if weights:
        options["sample_weight"] = weights[0]
    return Race(
        partial(logloss.log_loss, truth, values, **options),
        rivals,
        peers.bare_read(*arrays) if values.size > M else None,
    )


def against_sklearn(truth, proba, target, bare_read=None):
    rivals = Rivals({"scikit-learn": lambda: metrics.log_loss(truth, proba)}, target)
    return Race(lambda: logloss.log_loss(truth, proba), [rivals], bare_read)


def binary_logits(dtype):
    truth, proba = binary(10 * M, dtype)
    return against_all(peers.sigmoid, (truth, special.logit(proba)), 1.5, logits=True)


def class_logits(rows, count, float32_target=1):
    return against_all(
        peers.softmax,
        (random.integers(count, size=rows), 3 * random.standard_normal((rows, count), np.float32)),
        float32_target,
        logits=True,
    )


def tokens():
    """A language model's labels and logits for 4 texts of 128 tokens."""
    logits = torch.from_numpy(3 * random.standard_normal((512, 128_256), np.float32))
    return torch.from_numpy(random.integers(128_256, size=512)), logits


def narrow_logits():
    truth, logits = tokens()
    logits = logits.bfloat16()
    rivals = Rivals({"PyTorch in bfloat16": lambda: functional.cross_entropy(logits, truth).item()}, 3, 2e-2)
    return Race(partial(logloss.log_loss, truth, logits, logits=True), [rivals])


def evaluate_tokens():
    truth, logits = tokens()
    arrays = truth.reshape(4, 128), logits.bfloat16().reshape(4, 128, -1)
    rivals = Rivals({"`log_loss`": partial(logloss.log_loss, *arrays, logits=True)}, 1 / 1.2)
    return Race(lambda: logloss.evaluate(*arrays, logits=True).log_loss, [rivals])


def images():
    truth, logits = random.integers(19, size=(8, 512, 512)), 3 * random.standard_normal((8, 19, 512, 512), np.float32)
    rivals = Rivals({"PyTorch": peers.in_torch(peers.TORCH[peers.softmax], truth, logits)}, 2, 1e-3)
    return Race(partial(logloss.log_loss, truth, logits, logits=True), [rivals])


def divergence():
    """The peers give the divergence alone, with neither loss and no interval."""
    truth, full = (tensor.numpy() for tensor in tokens())
    rough = full + random.standard_normal(full.shape, np.float32) / 4

    def ours():
        found = logloss.compare(truth, {"full": full, "rough": rough}, reference="full", divergence=True, logits=True)
        return found.pairs[0].divergence

    forms = {"JAX in float32": peers.divergence, "JAX in float32, by hand": peers.divergence_in_two_passes}
    rivals = {name: peers.jitted(form, full, rough) for name, form in forms.items()}
    return Race(ours, [Rivals(rivals | {"PyTorch": peers.in_torch(peers.torch_divergence, full, rough)}, 4, 1e-2)])


def wide():
    arrays = classes(50_000, 1_000)
    return against_sklearn(*arrays, 30, peers.bare_read(*arrays))


def text_labels(container):
    truth, proba = binary(M)
    return against_sklearn(container(np.array(["ham", "spam"])[truth.astype(int)]), proba, 10)


def groups(count, target=2):
    truth, proba = binary(10 * M)
    keys, loss = random.integers(count, size=10 * M), pl.col("loss")
    frame = pl.DataFrame({"y": truth, "p": proba, "key": keys}).lazy().with_columns(loss=peers.POLARS_LOSS)
    query = frame.group_by("key").agg(loss.mean(), loss.std().alias("deviation"), pl.len())

    def in_polars(engine):
        table = query.collect(engine=engine)
        return (table["loss"] * table["len"]).sum() / len(keys)

    rivals = Rivals({f"Polars ({engine})": partial(in_polars, engine) for engine in ("streaming", "in-memory")}, target)
    return Race(lambda: logloss.evaluate(truth, proba, by=keys).log_loss, [rivals])


def comparison():
    truth, proba = binary(10 * M)
    models = {"a": proba, "b": proba**1.1}

    def by_hand():
        a, b = (-np.log(truth * p + (1 - truth) * (1 - p)) for p in models.values())
        return stats.ttest_rel(b, a).statistic

    def ours():
        other = logloss.compare(truth, models).models[1]
        return other.difference / other.stderr

    return Race(ours, [Rivals({"NumPy and SciPy": by_hand}, 3)])


def calibration():
    truth, proba = binary(5 * M)

    def by_hand():
        return metrics.log_loss(truth, IsotonicRegression().fit_transform(proba, truth))

    def ours():
        parts = logloss.calibration(truth, proba)
        return parts.uncertainty - parts.discrimination

    return Race(ours, [Rivals({"scikit-learn": by_hand}, 3)])


def explanation():
    """A number that nothing fits, so that every cause is tried."""
    truth, proba = classes(M, 10)
    rivals = Rivals({"ten scikit-learn calls": lambda: [metrics.log_loss(truth, proba) for _ in range(10)][0]}, 1)  # noqa: RUF015
    return Race(lambda: logloss.explain(truth, proba, expected=2.718281828).log_loss, [rivals])


CASES = {
    "Binary, 10M, float64": lambda: against_all(peers.hard, binary(10 * M)),
    "Binary, 10M, float32": lambda: against_all(peers.hard, binary(10 * M, np.float32)),
    "Binary, 100": lambda: against_all(peers.hard, binary(100)),
    "Binary, 10,000": lambda: against_all(peers.hard, binary(10_000)),
    "Weighted, 10M": lambda: against_all(peers.weighted, (*binary(10 * M), random.random(10 * M))),
    "Soft truth, 10M": lambda: against_all(peers.soft, (random.random(10 * M), binary(10 * M)[1])),
    "Soft truth, 1M x 10": lambda: against_all(peers.shares, (classes(M, 10)[1], classes(M, 10)[1])),
    "Multilabel, 1M x 10": lambda: against_all(peers.hard, binary((M, 10)), multilabel=True),
    "Multiclass, 1M x 10": lambda: against_all(peers.gather, classes(M, 10)),
    "Multiclass, 50,000 x 1,000": wide,
    "Binary logits, 10M, float64": partial(binary_logits, np.float64),
    "Binary logits, 10M, float32": partial(binary_logits, np.float32),
    "Logits, 1M x 10, float32": partial(class_logits, M, 10),
    "Logits, 50,000 x 1,000, float32": partial(class_logits, 50_000, 1_000),
    "Logits, 1,500 x 32,000, float32": partial(class_logits, 1_500, 32_000, float32_target=2),
    "Logits, 512 x 128,256, bfloat16": narrow_logits,
    "evaluate on the same, with clusters": evaluate_tokens,
    "Logits of images, 8 x 19 x 512 x 512": images,
    "Two losses and their divergence, 512 x 128,256": divergence,
    "Text labels, 1M, NumPy": partial(text_labels, np.asarray),
    "Text labels, 1M, NumPy objects": partial(text_labels, lambda labels: labels.astype(object)),
    "Text labels, 1M, pandas": partial(text_labels, pd.Series),
    "Text labels, 1M, Polars": partial(text_labels, pl.Series),
    "evaluate, 10M, 1,000 groups": partial(groups, 1_000),
    "evaluate, 10M, 1M groups": partial(groups, M, target=1.5),
    "compare, 10M, two models": comparison,
    "calibration, 5M": calibration,
    "explain, 1M x 10": explanation,
}
