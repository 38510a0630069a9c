"""The noise floor's false alarms and power, and the grid's error: `python -m bench.calibration`."""

import functools
import sys
from typing import NamedTuple

import numpy as np
from scipy import special

import logloss
from logloss.stats.calibration import accumulator


class Sample(NamedTuple):
    """Outcomes, the logits that they were drawn from, and keywords for `calibration`."""

    truth: np.ndarray
    logits: np.ndarray
    keywords: dict


def drawn(logits, uniform):
    """Each row's outcome follows its own probabilities, however the uniform numbers depend on each other."""
    if logits.ndim == 1:
        return (uniform < special.expit(logits)) * 1
    return (special.softmax(logits, axis=1).cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1)


def independent(random, rows, classes=2, shift=0.0, spread=1.5, weighted=False):
    logits = shift + spread * random.normal(size=rows if classes == 2 else (rows, classes))
    weights = {"sample_weight": random.lognormal(0, 0.8, rows)} if weighted else {}
    return Sample(drawn(logits, random.random(rows)), logits, weights)


def repeated(random, clusters, times, **shape):
    """`times` is how often each row comes, or None for anything from once to hundreds of times."""
    truth, logits, _ = independent(random, clusters, **shape)
    keys = np.arange(clusters).repeat(times or np.ceil(random.lognormal(2, 1.2, clusters)).astype(int))
    return Sample(truth[keys], logits[keys], {"cluster": keys})


def correlated(random, clusters, size, correlation, **shape):
    """A share of each outcome's luck is its cluster's, as with a user who clicks more than the model knows."""
    keys = np.arange(clusters).repeat(size)
    logits = independent(random, len(keys), **shape).logits
    luck = correlation**0.5 * random.normal(size=clusters)[keys] + (1 - correlation) ** 0.5 * random.normal(
        size=len(keys)
    )
    return Sample(drawn(logits, special.ndtr(luck)), logits, {"cluster": keys})


def live_forecasts(random, matches, moments):
    """The chance of a win at each moment of a match whose score is a random walk."""
    scores = random.normal(size=(matches, moments + 1)).cumsum(axis=1)
    deviates = scores[:, :-1] / np.sqrt(np.arange(moments, 0, -1))
    logits = special.log_ndtr(deviates) - special.log_ndtr(-deviates)
    return Sample((scores[:, -1] > 0).repeat(moments), logits.ravel(), {"cluster": np.arange(matches).repeat(moments)})


def both_sides(random, matches):
    truth, logits, _ = independent(random, matches)
    return Sample(np.r_[truth, 1 - truth], np.r_[logits, -logits], {"cluster": np.tile(np.arange(matches), 2)})


def setting(draw, *arguments, **keywords):
    return lambda random: draw(random, *arguments, **keywords)


SETTINGS = {
    "30 rows": setting(independent, 30),
    "2,000 rows": setting(independent, 2000),
    "100,000 rows": setting(independent, 100_000),
    "5,000 rows, 1% positives": setting(independent, 5000, shift=-5.0, spread=1.0),
    "2,000 weighted rows": setting(independent, 2000, weighted=True),
    "52 rows, each 100 times": setting(repeated, 52, 100),
    "300 rows, each 1 to 300 times": setting(repeated, 300, None),
    "500 rows, each 10 times, 1% positives": setting(repeated, 500, 10, shift=-5.0, spread=1.0),
    "10 clusters of 200, correlation 0.3": setting(correlated, 10, 200, 0.3),
    "100 clusters of 50, correlation 0.1": setting(correlated, 100, 50, 0.1),
    "100 clusters of 50, correlation 0.9": setting(correlated, 100, 50, 0.9),
    "100 clusters of 50, independent": setting(correlated, 100, 50, 0.0),
    "100 matches, 50 live forecasts of each": setting(live_forecasts, 100, 50),
    "1,000 matches, a row for each side": setting(both_sides, 1000),
    "3 classes, 30 rows": setting(independent, 30, classes=3),
    "10 classes, 2,000 rows": setting(independent, 2000, classes=10),
    "10 classes, 2,000 weighted rows": setting(independent, 2000, classes=10, weighted=True),
    "10 classes, 500 rows, 97% right": setting(independent, 500, classes=10, spread=30.0),
    "200 classes, 500 rows": setting(independent, 500, classes=200),
    "5 classes, 52 rows, each 100 times": setting(repeated, 52, 100, classes=5),
    "5 classes, 10 clusters of 200, correlation 0.3": setting(correlated, 10, 200, 0.3, classes=5),
    "5 classes, 100 clusters of 50, correlation 0.3": setting(correlated, 100, 50, 0.3, classes=5),
}


def alarms(draw, trials, slope=1.0, clusters=True):
    """How often miscalibration passes the floor, with the logits multiplied by `slope`."""
    random, found = np.random.default_rng(0), 0
    for _ in range(trials):
        truth, logits, keywords = draw(random)
        if not clusters and keywords.pop("cluster", None) is None:
            return None
        found += logloss.calibration(truth, slope * logits, logits=True, **keywords).finding is not None
    return found / trials


def grid_error(rows, shift):
    """The bound that the grid gives, and how far it is from sorting."""
    truth, logits, _ = independent(np.random.default_rng(0), rows, shift=shift)
    calibrate = functools.partial(logloss.calibration, truth, special.expit(1.2 * logits))
    exact, limit, accumulator.MOST_ROWS = calibrate(), accumulator.MOST_ROWS, 0
    gridded, accumulator.MOST_ROWS = calibrate(), limit
    return gridded.error, exact.miscalibration - gridded.miscalibration, exact.noise_floor


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Setting | False alarms | Without `cluster` | Found, with logits 1.5 times too large |\n|---|---|---|---|")
    for name, draw in SETTINGS.items():
        shares = alarms(draw, trials), alarms(draw, trials // 5, clusters=False), alarms(draw, trials // 5, slope=1.5)
        print(f"| {name} | {' | '.join('' if share is None else f'{share:.1%}' for share in shares)} |", flush=True)
    print("\n| Rows | `error` | True shortfall | Noise floor |\n|---|---|---|---|")
    for rows, shift in ((200_000, 0.0), (10_000_000, 0.0), (10_000_000, -6.0)):
        name = f"{rows:,}" + ", 1% positives" * (shift < 0)
        print(f"| {name} | {' | '.join(f'{figure:.1e}' for figure in grid_error(rows, shift))} |")
