"""Where files lie: the local disk, or an object store. Paths and addresses keep the form that the user gave them."""

import glob
import os
from pathlib import Path
from typing import Protocol

from logloss.sources.files.addresses import scheme_of

Listing = dict[str, int | None]  # Each name has the size of its file, or None if it is a folder.


class Store(Protocol):
    """Names that start with a dot are hidden from listings, as they are from a shell's patterns."""

    def forget_listings(self) -> None:
        """Those that are kept from an earlier call would miss new files."""

    def is_folder(self, name: str) -> bool: ...

    def exists(self, name: str) -> bool: ...

    def matching(self, pattern: str) -> Listing: ...

    def below(self, folder: str) -> Listing:
        """All that a folder holds, at any depth."""

    def names_in(self, folder: str) -> list[str]:
        """The last part of the name of each thing in a folder, if it is one and may be listed."""

    def folders_above(self, name: str) -> list[str]:
        """The nearest comes first."""


def store_of(name: str) -> Store:
    if scheme_of(name) is None:
        return Disk()
    from logloss.sources.files.remote import ObjectStore

    return ObjectStore(name)


class Disk:
    def forget_listings(self) -> None:
        """It keeps none."""

    def is_folder(self, name: str) -> bool:
        return os.path.isdir(name)

    def exists(self, name: str) -> bool:
        return os.path.exists(name)

    def matching(self, pattern: str) -> Listing:
        return {name: None if os.path.isdir(name) else _size(name) for name in glob.glob(pattern, recursive=True)}

    def below(self, folder: str) -> Listing:
        # Unlike a pattern, which passes over a folder that cannot be listed, this raises an error.
        listing: Listing = {}
        for entry in list(os.scandir(folder)):
            if not entry.name.startswith("."):
                listing |= (
                    {entry.path: None, **self.below(entry.path)} if entry.is_dir() else {entry.path: _size(entry.path)}
                )
        return listing

    def names_in(self, folder: str) -> list[str]:
        return glob.glob("*", root_dir=folder)

    def folders_above(self, name: str) -> list[str]:
        return list(map(str, Path(os.path.abspath(name)).parents))


def _size(name: str) -> int:
    """A broken link is not empty: it is refused when it is opened."""
    return os.path.getsize(name) if os.path.isfile(name) else 1
