"""What all results share: they become strict JSON, and print well in a terminal and a notebook."""

import dataclasses
import datetime
import importlib
import math
from collections.abc import Mapping
from typing import Any


class Serializable:
    """A dataclass that can become JSON."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values for strict JSON: undefined is None, and infinity is "inf"."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: plain(getattr(self, field.name)) for field in fields if field.name[0] != "_"}


class Record(Serializable):
    """A result that also prints well. Its layout is in `render.text`, which is loaded when one is first printed."""

    def __rich__(self) -> Any:
        return _text().layout(self)

    def __repr__(self) -> str:
        return str(_text().as_text(self))

    def _repr_html_(self) -> str:
        return str(_text().as_html(self))


def _text() -> Any:
    return importlib.import_module("logloss.render.text")


@dataclasses.dataclass(frozen=True)
class Finding(Serializable):
    """Something about the predictions that a reader should know.

    Attributes:
        code: The kind of finding, for programs to go by.
        message: What was found.
        fix: What to do about it, if anything.
    """

    code: str
    message: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".rstrip()


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return str(value) if isinstance(value, str) else value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | int) else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return None if isinstance(value, tuple) and items == [None, None] else items  # An interval is undefined.
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
