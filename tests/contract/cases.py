"""A case is some input and the one outcome that it has by every way in."""

import dataclasses
import re
from typing import Any

import pytest
from contract.ways import Can, Kind
from oracle import nats

from logloss import InputError


class Scored:
    """The loss is that of rows whose true classes got these probabilities."""

    def __init__(self, *chances):
        self.chances = chances

    def check(self, way, call):
        assert call().log_loss == nats(*self.chances)


@dataclasses.dataclass(frozen=True)
class Refused:
    """The error's message matches the pattern `words`, its fix holds the text `fix`, and it names `row`."""

    words: str = ""
    fix: str = ""
    row: int | None = None

    def check(self, way, call):
        assert self.words or self.fix, "Not just any refusal will do."
        with pytest.raises(InputError) as caught:
            call()
        error = caught.value
        assert re.search(self.words, f"{error.problem} {error.fix}"), error
        assert way.spell(self.fix) in error.fix, error
        assert error.row == self.row, error
        if self.row is not None and way.kind is not Kind.TABLE:  # A table names a place in its own terms.
            assert str(error).startswith(f"Row {self.row}: ")


@dataclasses.dataclass(frozen=True)
class Case:
    truth: Any
    proba: Any
    options: dict
    outcome: Any
    needs: Can = Can.ANY_WAY

    def check(self, way):
        self.outcome.check(way, lambda: way.evaluate(self.truth, self.proba, **self.options))
