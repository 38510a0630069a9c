"""How often `explain` names a cause for a number that has none: `python -m bench.false_matches`."""

import sys

import numpy as np
from scipy import special

import logloss

DIGITS = (2, 3, 4, 6, 17)


def clicks(random):
    proba = special.expit(random.normal(-1, 1.5, random.integers(200, 1500)))
    return (random.random(len(proba)) < proba) * 1, proba, {}


def weighted_classes(random):
    logits = 2 * random.normal(size=(random.integers(200, 1500), 5))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return truth, special.softmax(logits, axis=1), {"sample_weight": random.uniform(0.2, 2, len(truth))}


def padded_texts(random):
    logits = 2 * random.normal(size=(random.integers(8, 40), 32, 100)).astype(np.float32)
    tokens = np.roll((logits + random.gumbel(size=logits.shape)).argmax(axis=-1), 1, axis=1)
    tokens[np.arange(32) >= random.integers(8, 33, (len(tokens), 1))] = -100
    return tokens, logits, {"logits": True, "shift": True, "ignore": -100}


SETTINGS = {"Two classes": clicks, "5 classes, weighted": weighted_classes, "Padded texts, float32": padded_texts}
# These are the spreads of the other number's logarithm about that of ours: any number, and one as from another seed.
SPREADS = {"any": 1.0, "near ours": 0.03}


def false_matches(draw, spread, digits, trials):
    random, named = np.random.default_rng(digits), 0
    for _ in range(trials):
        truth, values, options = draw(random)
        other = logloss.log_loss(truth, values, **options) * random.lognormal(0, spread)
        matches = logloss.explain(truth, values, expected=f"{other:#.{digits}g}", **options).matches
        named += bool(matches and matches[0].causes)
    return named / trials


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 100
    print("| Rows | Other number |", " | ".join(f"{digits} digits" for digits in DIGITS), "|")
    print("|---" * (len(DIGITS) + 2) + "|")
    for name, draw in SETTINGS.items():
        for kind, spread in SPREADS.items():
            shares = (false_matches(draw, spread, digits, trials) for digits in DIGITS)
            print(f"| {name} | {kind} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
