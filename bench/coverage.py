"""How often intervals cover and comparisons err, by seeded simulation: `python -m bench.coverage`."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

import logloss


class Setting(NamedTuple):
    rows: int
    classes: int = 2
    rate: float = 0.5  # of positives, with two classes
    weighted: bool = False
    clusters: int = 0


SETTINGS = {
    "balanced, 10 rows": Setting(10),
    "balanced, 30 rows": Setting(30),
    "balanced, 200 rows": Setting(200),
    "1% positives, 500 rows": Setting(500, rate=0.01),
    "1% positives, 5,000 rows": Setting(5000, rate=0.01),
    "10 classes, 200 rows": Setting(200, classes=10),
    "weighted, 500 rows": Setting(500, weighted=True),
    "5 unequal clusters": Setting(1000, clusters=5),
    "10 unequal clusters": Setting(1000, clusters=10),
    "30 unequal clusters": Setting(1500, clusters=30),
}


class Sample(NamedTuple):
    truth: np.ndarray
    models: list[np.ndarray]  # two models' logits, equally good
    weights: np.ndarray | None
    clusters: np.ndarray | None


def draw(setting, random):
    rows, classes = setting.rows, setting.classes
    clusters = None
    if setting.clusters:
        sizes = random.lognormal(0, 0.7, setting.clusters)
        clusters = random.choice(setting.clusters, rows, p=sizes / sizes.sum())

    def noise():
        """Half of its variance is shared within a cluster."""
        own = random.normal(size=(rows, classes))
        return own if clusters is None else (own + random.normal(size=(setting.clusters, classes))[clusters]) / 2**0.5

    logits = noise()
    logits[:, 1] += special.logit(setting.rate) - (setting.rate < 0.5)
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    weights = random.lognormal(0, 0.8, rows) if setting.weighted else None
    return Sample(truth, [logits + 0.4 * noise(), logits + 0.4 * noise()], weights, clusters)


def covered(setting, trials, plain=False):
    """With `plain`, for a t interval that knows nothing of skew, weights or clusters."""
    random = np.random.default_rng(0)
    population = draw(setting._replace(rows=2_000_000 // setting.classes, clusters=0), random)
    true_loss = logloss.log_loss(population.truth, population.models[0], logits=True)
    hits = 0
    for _ in range(trials):
        truth, (model, _), weights, clusters = draw(setting, random)
        if plain:
            losses = logloss.row_losses(truth, model, logits=True)
            low, high = stats.t.interval(0.95, len(losses) - 1, np.average(losses, weights=weights), stats.sem(losses))
        else:
            low, high = logloss.evaluate(truth, model, logits=True, sample_weight=weights, cluster=clusters).interval
        hits += low <= true_loss <= high
    return hits / trials


def false_positives(setting, trials, plain=False):
    random, errors = np.random.default_rng(1), 0
    for _ in range(trials):
        truth, models, weights, clusters = draw(setting, random)
        if plain:
            gaps = np.subtract(*(logloss.row_losses(truth, model, logits=True) for model in models))
            errors += abs(np.average(gaps, weights=weights)) > stats.sem(gaps) * stats.t.ppf(0.975, len(gaps) - 1)
        else:
            named = dict(zip("ab", models, strict=True))
            comparison = logloss.compare(truth, named, logits=True, sample_weight=weights, cluster=clusters)
            errors += comparison.models[1].p_value < 0.05
    return errors / trials


def false_alarms(trials):
    """The share of sound data sets, over many shapes, for which `evaluate` has any note."""
    random, alarms = np.random.default_rng(2), 0
    for _ in range(trials):
        rows, classes = int(10 ** random.uniform(0.7, 3.5)), random.choice([2, 2, 3, 10, 100])
        proba = random.dirichlet(np.full(classes, 10 ** random.uniform(-1, 3)), rows)
        truth = (proba.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
        weights = random.lognormal(0, 0.8, rows) if random.random() < 0.3 else None
        alarms += bool(logloss.evaluate(truth, proba, classes=range(classes), sample_weight=weights).notes)
    return alarms / trials


if __name__ == "__main__":
    print("| Setting | Coverage | Plain t | False positives | Plain t |\n|---|---|---|---|---|")
    for name, setting in SETTINGS.items():
        shares = (measure(setting, 4000, plain) for measure in (covered, false_positives) for plain in (False, True))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    print(f"\nSound data sets with a finding: {false_alarms(10_000):.2%}")
