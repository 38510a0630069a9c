"""How often the gate stops an equally good model, and a worse one, by seeded simulation: `python -m bench.gate`."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

import logloss

TRIALS = 2000
GROUPS = (1, 10, 100, 1000)
HARM = 0.7  # The worse model's logits are this much too high, in one group.


class Setting(NamedTuple):
    """The true logits are normal. The two models err in opposite ways, or else by independent noise."""

    rows: int  # in each group
    center: float = 0.0
    spread: float = 1.0
    errs_by: str = "noise"
    clusters: int = 0  # in each group
    weighted: bool = False


RARE = special.logit(0.01) - 0.5  # With a spread of 1, about 1% of the rows are then positive.
SETTINGS = {
    "20, balanced": Setting(20),
    "300, balanced": Setting(300),
    "300, weighted": Setting(300, weighted=True),
    "300, in 20 unequal clusters": Setting(300, clusters=20),
    "300, 1% positives": Setting(300, RARE),
    "300, 1% positives, one model high and one low": Setting(300, RARE, errs_by="bias"),
    "2,000, 1% positives, one model high and one low": Setting(2000, RARE, errs_by="bias"),
    "100, 97% accurate, one model timid and one bold": Setting(100, spread=20, errs_by="scale"),
}
HARMED = {
    "300, balanced": Setting(300),
    "1,000, balanced": Setting(1000),
    "1,000, in 50 unequal clusters": Setting(1000, clusters=50),
    "10,000, 1% positives": Setting(10_000, RARE),
}


def erring(logits, errs_by, size):
    return logits + size if errs_by == "bias" else logits * np.exp(size)


@functools.cache
def matching_size(setting, size):
    """The error in the other direction that costs as much as this one."""
    logits = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000, setting.center, setting.spread)

    def cost(size):
        return logloss.log_loss(special.expit(logits), erring(logits, setting.errs_by, size), logits=True)

    return optimize.brentq(lambda other: cost(other) - cost(size), 0, -5 * size)


def draw(setting, groups, random):
    """The truth, two equally good models' logits, and the keywords."""
    rows = setting.rows * groups
    keywords = {"by": np.arange(rows) // setting.rows if groups > 1 else None}
    if setting.clusters:
        own = (setting.clusters * random.random(rows) ** 1.5).astype(int)  # Their sizes differ.
        keywords["cluster"] = np.arange(rows) // setting.rows * setting.clusters + own
    if setting.weighted:
        keywords["sample_weight"] = random.lognormal(0, 0.8, rows)

    def noise():
        """Half of its variance is shared within a cluster."""
        own = random.normal(size=rows)
        shared = random.normal(size=groups * setting.clusters)
        return (own + shared[keywords["cluster"]]) / 2**0.5 if setting.clusters else own

    logits = setting.center + setting.spread * noise()
    truth = random.random(rows) < special.expit(logits)
    if setting.errs_by == "noise":
        return truth, logits + 0.3 * noise(), logits + 0.3 * noise(), keywords
    # The new model is the one that loses on most rows, which is the hard way round.
    size = 0.3 if setting.errs_by == "bias" else -0.3
    old, new = (erring(logits, setting.errs_by, own) for own in (matching_size(setting, size), size))
    return truth, old, new, keywords


def plain_alarm(truth, old, new, keywords, groups):
    """A one-sided t test in each group, with Bonferroni's correction. It knows nothing of weights or clusters."""
    gaps = logloss.row_losses(truth, new, logits=True) - logloss.row_losses(truth, old, logits=True)
    return stats.ttest_1samp(gaps.reshape(groups, -1), 0, axis=1, alternative="greater").pvalue.min() < 0.05 / groups


def alarms(setting, groups, trials, harm=0.0):
    """The share of trials with any regression, and the same for plain t tests."""
    random, ours, plain = np.random.default_rng(0), 0, 0
    for _ in range(trials):
        truth, old, new, keywords = draw(setting, groups, random)
        new[: setting.rows] += harm
        comparison = logloss.compare(truth, {"old": old, "new": new}, logits=True, reference="old", **keywords)
        ours += bool(comparison.regressions())
        plain += not harm and plain_alarm(truth, old, new, keywords, groups)
    return ours / trials, plain / trials


def false_alarms(setting, groups):
    return "{:.1%} ({:.0%})".format(*alarms(setting, groups, TRIALS if groups < 1000 else TRIALS // 4))


def power(setting, groups):
    return f"{alarms(setting, groups, TRIALS // 10, HARM)[0]:.0%}"


def cost_of_harm(setting):
    """By how much the harm raises the loss of its group."""
    truth, old, new, _ = draw(setting._replace(rows=2_000_000, clusters=0), 1, np.random.default_rng(0))
    return logloss.log_loss(truth, new + HARM, logits=True) / logloss.log_loss(truth, old, logits=True) - 1


def print_table(settings, cell):
    print("| Rows in each group | 1 group | 10 | 100 | 1,000 |\n|---|---|---|---|---|")
    for name, setting in settings.items():
        cells = (cell(setting, groups) if setting.rows * groups <= 10**6 else "" for groups in GROUPS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()


if __name__ == "__main__":
    print_table(SETTINGS, false_alarms)
    print_table({f"{name} ({cost_of_harm(own):+.0%})": own for name, own in HARMED.items()}, power)
