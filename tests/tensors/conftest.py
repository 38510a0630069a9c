from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import log_softmax


@pytest.fixture
def texts():
    """A causal model's output for padded texts. `losses` follows the truth, and is NaN where nothing is scored."""
    rng = np.random.default_rng(0)
    count, positions, vocabulary = 8, 12, 30
    tokens = rng.integers(1, vocabulary, (count, positions))
    logits = rng.normal(size=(count, positions, vocabulary))
    logits[:, :-1] += 3 * np.eye(vocabulary)[tokens[:, 1:]]
    mask = np.arange(positions) < np.array([12, 10, 7, 12, 4, 9, 2, 11])[:, None]

    def losses_of(logits):
        losses = np.full(tokens.shape, np.nan)
        losses[:, 1:] = -np.take_along_axis(log_softmax(logits[:, :-1], -1), tokens[:, 1:, None], -1)[..., 0]
        return np.where(mask, losses, np.nan)

    rough = logits + 0.5 * rng.normal(size=logits.shape)
    return SimpleNamespace(
        tokens=tokens,
        logits=logits,
        rough=rough,
        mask=mask,
        labels=np.where(mask, tokens, -100),
        losses=losses_of(logits),
        rough_losses=losses_of(rough),
        options={"logits": True, "shift": True, "ignore": -100},
    )
