"""A `Tally` as a torchmetrics `Metric`. That is no dependency, so this is loaded only when it is asked for."""

import contextlib
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric

from logloss.api.tally import Tally
from logloss.core.errors import InputError
from logloss.core.options import PER_ROW
from logloss.scoring.accumulator import State
from logloss.stats.summary import Summary

_FROM_LOSS: dict[str, Any] = {"log_loss": float, "perplexity": np.exp, "bits": lambda loss: loss / math.log(2)}
_FIGURES = (*_FROM_LOSS, "skill", "normalized_entropy", "baseline", "stderr")
# All other keywords go to the tally, which knows what other tools call its options.
_OF_METRIC = {
    "compute_on_cpu",
    "compute_with_cache",
    "dist_sync_fn",
    "dist_sync_on_step",
    "distributed_available_fn",
    "process_group",
    "sync_on_compute",
}


class LogLossMetric(Metric):  # type: ignore[misc]
    """The exact loss of all batches and processes, for Lightning's `self.log` and for `MetricCollection`.

    As in all of torchmetrics, the predictions come first. The result is NaN while no row has any weight.

    Args:
        figure: Which number of the `Summary` is the result, such as "perplexity".
        keywords: The `Options` of a `Tally`, and the keywords of `Metric`, such as `process_group`.

    Examples:
        >>> import torch
        >>> metric = logloss.LogLossMetric("perplexity", logits=True)
        >>> metric.update(torch.zeros(2, 4), torch.tensor([0, 3]))
        >>> round(metric.compute().item(), 6)
        4.0
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, figure: str = "log_loss", **keywords: Any) -> None:
        if figure not in _FIGURES:
            raise InputError(f"{figure!r:.60} is no figure of a metric.", f"Choose one of {', '.join(_FIGURES)}.")
        options: Any = {name: keywords.pop(name) for name in keywords.keys() - _OF_METRIC}
        super().__init__(**keywords)
        self.figure, self.tally, self._options = figure, Tally(**options), options
        self.__dict__["higher_is_better"] = figure == "skill"  # Metric refuses to have it set.
        self.add_state("sums", [], dist_reduce_fx="cat")

    # torchmetrics gathers, merges and saves only tensors. So the state that it sees is the tally's, as a line of JSON,
    # and it is made only when it is asked for. Lines that have been joined are the sum of their tallies.
    @property
    def sums(self) -> list[torch.Tensor]:
        line = bytearray(json.dumps(self.tally.state_dict()).encode() + b"\n")
        return [torch.frombuffer(line, dtype=torch.uint8).to(self.device)]

    @sums.setter
    def sums(self, pieces: torch.Tensor | list[torch.Tensor]) -> None:
        pieces = [pieces] if isinstance(pieces, torch.Tensor) else pieces
        lines = b"".join(piece.to("cpu", torch.uint8).numpy().tobytes() for piece in pieces).splitlines()
        tallies = [Tally().load_state_dict(json.loads(line)) for line in lines]
        self.tally, self._computed = sum(tallies, Tally(**self._options)), None

    def update(self, preds: Any, target: Any, **per_row: Any) -> None:
        """Add a batch. `per_row` takes the keywords of `Tally.update`, such as `mask`."""
        self.tally.update(target, preds, **per_row)

    def forward(self, preds: Any, target: Any, **per_row: Any) -> torch.Tensor:
        """Add a batch, and return its own figure. Unlike torchmetrics' way, this never writes the earlier sums out."""
        earlier, self.tally = self.tally, self.tally._successor()
        try:
            self.update(preds, target, **per_row)
            earlier += self.tally
            with self.sync_context(self.dist_sync_fn, should_sync=self.dist_sync_on_step):
                figure = self._figure(is_whole=False)
        finally:
            self.tally = earlier
        self._forward_cache: Any = figure
        return figure

    def compute(self) -> torch.Tensor:
        return self._figure(is_whole=True)

    def _value(self, state: State) -> float:
        total = self.tally._total(state)
        if total.divisor == 0:
            return math.nan
        if self.figure in _FROM_LOSS:  # A step then spends nothing on the summary's findings.
            with np.errstate(over="ignore"):
                return float(_FROM_LOSS[self.figure](total.mean()))
        return float(getattr(self.tally._summary(state), self.figure))

    def _figure(self, is_whole: bool) -> torch.Tensor:
        """One batch cannot show a mistake in the whole data, so where it has no figure, that is NaN."""
        value = math.nan
        if state := self.tally._with_rows():
            with contextlib.nullcontext() if is_whole else contextlib.suppress(InputError):
                value = self._value(self.tally._checked() if is_whole else state)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64  # Apple's GPUs have no float64.
        return torch.tensor(value, dtype=dtype, device=self.device)

    def summary(self) -> Summary:
        """The whole summary, with its interval. Like `compute`, it must be called on every process."""
        with self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute):
            return self.tally.summary()

    @contextlib.contextmanager
    def sync_context(self, *arguments: Any, **keywords: Any) -> Iterator[None]:
        """A refusal must not leave the other processes' rows behind, to be counted twice."""
        with super().sync_context(*arguments, **keywords):
            try:
                yield
            except InputError:
                self.unsync(self._is_synced)
                raise

    def reset(self) -> None:
        self.tally = Tally(**self._options)
        super().reset()

    def _filter_kwargs(self, **keywords: Any) -> dict[str, Any]:
        """A collection passes each of its metrics only the keywords that this returns."""
        return {name: keywords[name] for name in keywords.keys() & {"preds", "target", "by", "cluster", *PER_ROW}}

    def __hash__(self) -> int:
        return id(self)  # Metric hashes its states, which here are new each time.
