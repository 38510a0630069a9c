"""How a tally settles its classes from one update to the next. The rules themselves are in `tests/contract`."""

import pandas as pd
import pytest
from oracle import nats

from logloss import InputError, Tally


def test_a_tally_waits_for_a_label_and_heeds_later_names():
    proba = pd.DataFrame({"p_1": [0.9, 0.2], "p_0": [0.1, 0.8]})
    assert Tally(ignore=9).update([9, 9], proba).update([1, 0], proba).summary().log_loss == nats(0.9, 0.8)
    with pytest.raises(InputError, match="earlier ones"):
        Tally().update([1, 0], proba.to_numpy()).update([1, 0], proba)
