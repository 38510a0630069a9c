"""The races on streams of small batches."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

import logloss
from bench.race import Race, Rivals

random = np.random.default_rng()


def small_updates():
    logits = random.standard_normal((1000, 64, 10), np.float32)
    batches = list(zip((logits + random.gumbel(size=logits.shape)).argmax(-1), logits, strict=True))
    tensors = [(torch.from_numpy(y), torch.from_numpy(z)) for y, z in batches]

    def ours():
        tally = logloss.Tally(logits=True)
        for y, z in batches:
            tally.update(y, z)
        return tally.log_loss()

    def theirs():
        return sum(cross_entropy(z, y).item() for y, z in tensors) / len(tensors)

    return Race(ours, [Rivals({"PyTorch": theirs}, 2, 1e-5)])


def new_keys():
    truth, proba = random.integers(2, size=8), random.random(8)
    keys = [[f"user {update}-{row // 2}" for row in range(8)] for update in range(10_000)]

    def updates(count):
        tally = logloss.Tally()
        for own in keys[:count]:
            tally.update(truth, proba, by=own)
        return tally.summary().log_loss

    return Race(lambda: updates(10_000), [Rivals({"1,000 of them": lambda: updates(1000)}, 1 / 12)])


CASES = {
    "1,000 updates of 64 x 10 logits": small_updates,
    "10,000 updates with new text keys": new_keys,
}
