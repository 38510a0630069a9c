"""What the tests of files have in common."""

import numpy as np
import pandas as pd
import pytest
from oracle import nats, sound

from logloss import InputError, evaluate_table


def loss(source, **keywords):
    return evaluate_table(source, **keywords).log_loss


def refusal(source, **keywords):
    with pytest.raises(InputError) as caught:
        evaluate_table(source, **keywords)
    return str(caught.value)


def predictions(rows):
    """A frame with `label` and `p`, the keys `day` and `shard`, and an `id`."""
    label, p = sound(rows)
    index = np.arange(rows)
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-10"])[index % 3]
    return pd.DataFrame({"id": index, "label": label, "p": p, "day": days, "shard": index % 4})


def loss_of(frame):
    return nats(*np.where(frame.label, frame.p, 1 - frame.p))
