"""The races for `explain` on a large vocabulary."""

import torch

import logloss
from bench.race import Race, Rivals


def no_cause(padded):
    """A number that nothing fits, so that every cause is tried."""
    logits = 2 * torch.randn(4, 128, 50_000)
    tokens, options = torch.distributions.Categorical(logits=logits).sample(), {"logits": True}
    if padded:
        tokens = tokens.roll(1, 1).masked_fill(torch.arange(128) >= torch.tensor([[128], [120], [100], [90]]), -100)
        options |= {"shift": True, "ignore": -100}
    else:
        tokens, logits = tokens.reshape(512), logits.reshape(512, -1)
    expected = 1.2345678 * logloss.log_loss(tokens, logits, **options)
    calls = {"40 calls of `log_loss`": lambda: [logloss.log_loss(tokens, logits, **options) for _ in range(40)][-1]}
    return Race(lambda: logloss.explain(tokens, logits, expected=expected, **options).log_loss, [Rivals(calls, 1)])


CASES = {
    "explain, 512 x 50,000 logits": lambda: no_cause(padded=False),
    "explain, the same as 4 padded texts": lambda: no_cause(padded=True),
}
