"""The names of a part's columns, and how one is looked up."""

import functools
import unicodedata


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class Names(tuple[str, ...]):
    """The names of some columns, which need not differ and may be empty."""

    def positions(self, name: str) -> list[int]:
        """The columns with exactly this name or, if there are none, with it in another case or spacing."""
        exact, loose = self._indexes
        return exact.get(name.strip()) or loose.get(folded(name), [])

    @functools.cached_property
    def _indexes(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for index, name in enumerate(self):
            if name:
                exact.setdefault(name, []).append(index)
                loose.setdefault(folded(name), []).append(index)
        return exact, loose
