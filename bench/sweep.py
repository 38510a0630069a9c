"""Every function and container at three sizes, each against the few lines that a user would write instead."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from scipy import special, stats
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import logloss
from bench import peers
from bench.arrays import binary, classes, random
from bench.race import Race, Rivals

SIZES = {"100": 100, "100k": 100_000, "10M": 10_000_000}
SECONDS = 0.15  # for each contestant
EPS = 2.0**-52


def losses(y, p):
    y, p = np.asarray(y), np.asarray(p)
    chances = y * p + (1 - y) * (1 - p) if p.ndim == 1 else p[np.arange(len(p)), y]
    return -np.log(np.maximum(chances, EPS, dtype=np.float64))


def by_hand(ours, theirs, tolerance=1e-9, bare_read=None, name="by hand"):
    return Race(ours, [Rivals({name: theirs}, 1, tolerance)], bare_read)


def mean_loss(y, p, tolerance=1e-9, bare_read=None):
    return by_hand(partial(logloss.log_loss, y, p), lambda: losses(y, p).mean(), tolerance, bare_read)


def labelled(rows, count=None):
    """Integer labels, as most users have them."""
    truth, proba = classes(rows, count) if count else binary(rows)
    if count:  # a model with some skill
        proba[np.arange(rows), truth] += random.random(rows)
        proba /= proba.sum(axis=1, keepdims=True)
    return truth.astype(np.int64), proba


def many_classes(count, rows, order="C"):
    truth, proba = labelled(rows, count)
    return mean_loss(
        truth, np.asarray(proba, order=order), bare_read=peers.bare_read(truth, proba) if rows > 100 else None
    )


def rare_positives(rows):
    proba = special.expit(random.normal(-7, 1, rows))
    return mean_loss((random.random(rows) < proba).astype(np.int8), proba)


def many_clipped(rows):
    truth, proba = labelled(rows)
    return mean_loss(truth, np.where(random.random(rows) < 0.5, proba.round(), proba))


def in_chunks(column):
    return pa.chunked_array([column[start : start + 8192] for start in range(0, len(column), 8192)])


def contained(make, rows, count=None):
    truth, proba = labelled(rows, count)
    return mean_loss(make(truth), make(proba))


def in_float16(rows):
    truth, proba = labelled(rows)
    return mean_loss(truth.astype(np.int8), proba.astype(np.float16), 1e-3)


def frame_of(library, rows):
    """Text labels, and a column named for each of three classes."""
    (truth, proba), names = labelled(rows, 3), ["dog", "cat", "bird"]
    y, p = library.Series(np.take(names, truth)), library.DataFrame(dict(zip(names, proba.T.copy(), strict=True)))

    def theirs():
        columns = p.columns.get_indexer(y) if library is pd else y.cast(pl.Enum(names)).to_physical()
        return losses(columns, p.to_numpy()).mean()

    return by_hand(partial(logloss.log_loss, y, p), theirs)


def torch_logits(dtype, rows):
    y, z = torch.randint(17, (rows,)), torch.randn(rows, 17).to(dtype)
    ours = partial(logloss.log_loss, y, z, logits=True)
    return by_hand(ours, lambda: torch.nn.functional.cross_entropy(z.float(), y).item(), 1e-3)


def one_hot(rows):
    truth, proba = labelled(rows, 3)
    shares = np.eye(3)[truth]
    return by_hand(partial(logloss.log_loss, shares, proba), lambda: -(shares * np.log(proba.clip(EPS))).sum() / rows)


def each_row(rows):
    data = labelled(rows)
    return by_hand(lambda: logloss.row_losses(*data)[0], lambda: losses(*data)[0])


def baseline(y):
    return special.entr(np.bincount(y) / len(y)).sum()


def skill(rows):
    y, p = labelled(rows)
    return by_hand(partial(logloss.d2_log_loss_score, y, p), lambda: 1 - losses(y, p).mean() / baseline(y))


def summary_by_hand(y, loss):
    """The loss with its interval, the baseline, and the loss by class."""
    mean = loss.mean()
    interval = stats.t.interval(0.95, len(y) - 1, mean, loss.std(ddof=1) / len(y) ** 0.5)
    return mean, interval, baseline(y), np.bincount(y, loss) / np.bincount(y)


def summary(count, rows):
    y, p = labelled(rows, count)
    return by_hand(lambda: logloss.evaluate(y, p).log_loss, lambda: summary_by_hand(y, losses(y, p))[0])


def keyed(option, make_keys, rows):
    (y, p), keys = labelled(rows), make_keys(rows)

    def theirs():
        loss = losses(y, p)
        pd.Series(loss).groupby(keys).agg(["mean", "sem", "size"] if option == "by" else ["sum", "size"])
        return summary_by_hand(y, loss)[0]

    return by_hand(lambda: logloss.evaluate(y, p, **{option: keys}).log_loss, theirs)


def text_keys(rows):
    return pd.Series(np.take([f"site {n}" for n in range(50)], random.integers(50, size=rows)))


def long_ids(rows):
    return random.choice(random.integers(2**62, size=rows // 10), rows)


def small_updates(rows):
    """1,000 batches of logits."""
    batches = [(torch.randint(17, (rows,)), torch.randn(rows, 17)) for _ in range(1000)]

    def ours():
        tally = logloss.Tally(logits=True)
        for batch in batches:
            tally.update(*batch)
        return tally.summary().log_loss

    def theirs():
        loss = torch.cat([torch.nn.functional.cross_entropy(z, y, reduction="none") for y, z in batches])
        return summary_by_hand(torch.cat([y for y, _ in batches]).numpy(), loss.numpy())[0]

    return by_hand(ours, theirs, 1e-4)


def comparison(rows):
    y, p = labelled(rows)
    models = {"a": p, "b": p**1.5}

    def theirs():
        a, b = (losses(y, proba) for proba in models.values())
        return min(a.mean(), b.mean()), stats.ttest_rel(a, b).confidence_interval()

    return by_hand(lambda: logloss.compare(y, models).models[0].log_loss, lambda: theirs()[0])


def calibration(rows):
    y, p = labelled(rows)

    def theirs():
        return losses(y, p).mean() - metrics.log_loss(y, IsotonicRegression().fit_transform(p, y))

    return by_hand(lambda: logloss.calibration(y, p).miscalibration, theirs, 1e-6)


def explanation(rows):
    y, p = labelled(rows, 3)
    return by_hand(lambda: logloss.explain(y, p).log_loss, partial(metrics.log_loss, y, p), name="scikit-learn")


class Fitted:
    def __init__(self, proba):
        self.classes_, self.predict_proba = np.arange(proba.shape[1]), lambda _: proba


def scoring(rows):
    y, p = labelled(rows, 3)
    return by_hand(partial(logloss.scorer, Fitted(p), None, y), lambda: -metrics.log_loss(y, p), name="scikit-learn")


def table(make, rows):
    frame = make(dict(zip(("label", "prob"), labelled(rows), strict=True)))

    def theirs():
        y = np.asarray(frame["label"])
        return summary_by_hand(y, losses(y, frame["prob"]))[0]

    return by_hand(lambda: logloss.evaluate_table(frame).log_loss, theirs)


KINDS = {
    "log_loss, 2 classes": partial(many_classes, 2),
    "log_loss, 3 classes": partial(many_classes, 3),
    "log_loss, 17 classes": partial(many_classes, 17),
    "log_loss, 17 classes, Fortran order": partial(many_classes, 17, order="F"),
    "log_loss, one-hot": one_hot,
    "log_loss, rare positives": rare_positives,
    "log_loss, many clipped": many_clipped,
    "log_loss, float16": in_float16,
    "log_loss, lists": partial(contained, np.ndarray.tolist),
    "log_loss, lists, 3 classes": partial(contained, np.ndarray.tolist, count=3),
    "log_loss, pandas": partial(contained, pd.Series),
    "log_loss, pandas nullable": partial(contained, pd.array),
    "log_loss, pandas text and names": partial(frame_of, pd),
    "log_loss, Polars": partial(contained, pl.Series),
    "log_loss, Polars text and names": partial(frame_of, pl),
    "log_loss, Arrow chunks": partial(contained, in_chunks),
    "log_loss, JAX": partial(contained, jnp.asarray),
    "log_loss, PyTorch logits": partial(torch_logits, torch.float32),
    "log_loss, PyTorch bfloat16 logits": partial(torch_logits, torch.bfloat16),
    "row_losses": each_row,
    "d2_log_loss_score": skill,
    "scorer": scoring,
    "evaluate": partial(summary, None),
    "evaluate, 17 classes": partial(summary, 17),
    "evaluate, 50 text groups": partial(keyed, "by", text_keys),
    "evaluate, a group for each 10 rows": partial(keyed, "by", long_ids),
    "evaluate, a cluster for each 10 rows": partial(keyed, "cluster", long_ids),
    "evaluate_table, pandas": partial(table, pd.DataFrame),
    "evaluate_table, Polars": partial(table, pl.DataFrame),
    "evaluate_table, Arrow": partial(table, pa.table),
    "compare": comparison,
    "calibration": calibration,
    "explain": explanation,
}
CASES = {f"{kind}, {size}": partial(prepare, rows) for kind, prepare in KINDS.items() for size, rows in SIZES.items()}
CASES |= {
    "log_loss, 5,000 classes, 100": partial(many_classes, 5000, 100),
    "log_loss, 5,000 classes, 20k": partial(many_classes, 5000, 20_000),
    "Tally, 1,000 updates of 32 rows": partial(small_updates, 32),
    "Tally, 1,000 updates of 1,024 rows": partial(small_updates, 1024),
}
