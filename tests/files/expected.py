"""What the tests of files have in common."""

import pytest

from logloss import InputError, evaluate_table


def loss(source, **keywords):
    return evaluate_table(source, **keywords).log_loss


def refusal(source, **keywords):
    with pytest.raises(InputError) as caught:
        evaluate_table(source, **keywords)
    return str(caught.value)
