"""What the tests of files have in common."""

import math

import pytest

from logloss import InputError, evaluate_table


def nats(*true_class_probabilities, weights=None):
    """The mean loss of rows whose true classes got these probabilities."""
    weights = weights or [1] * len(true_class_probabilities)
    total = math.fsum(-weight * math.log(p) for p, weight in zip(true_class_probabilities, weights, strict=True))
    return pytest.approx(total / math.fsum(weights), rel=1e-13)


def loss(source, **keywords):
    return evaluate_table(source, **keywords).log_loss


def refusal(source, **keywords):
    with pytest.raises(InputError) as caught:
        evaluate_table(source, **keywords)
    return str(caught.value)
