"""Object stores through fsspec, with whatever credentials its file systems find for themselves."""

import contextlib
import io
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from logloss.core.errors import Fix, InputError
from logloss.core.extras import MissingExtra, require
from logloss.sources.files.addresses import is_web, redacted, scheme_of, scrubbed
from logloss.sources.files.database import reason
from logloss.sources.files.stores import Listing

_FROM_FIRST_PATTERN = re.compile(r"/[^/]*[*?[].*", re.DOTALL)


@contextlib.contextmanager
def _translating_errors(address: str) -> Iterator[None]:
    """Each store's library has errors of its own, and few of them are an `OSError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = "it does not exist" if isinstance(error, FileNotFoundError) else reason(error) or type(error).__name__
        raise InputError(f"Cannot be read: {scrubbed(cause, address)}.", place=redacted(address)) from None


def _locate(address: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    require("remote")
    import fsspec

    if (scheme := scheme_of(address) or "").rpartition("::")[2] not in fsspec.available_protocols():
        fix = Fix("For a database, give a DuckDB or SQLite file or a postgresql:// address, with {query=}.")
        raise InputError(f"Addresses that start with {scheme}:// are not read.", fix)
    with _translating_errors(address):
        try:
            system, path = fsspec.core.url_to_fs(address)
        except ImportError as error:
            raise MissingExtra(f"{scheme}:// needs another package: {reason(error)}.") from None
    return system, path


class ObjectStore:
    def __init__(self, address: str) -> None:
        self._system = _locate(address)[0]

    def forget_listings(self) -> None:
        self._system.invalidate_cache()

    def is_folder(self, name: str) -> bool:
        with _translating_errors(name), contextlib.suppress(FileNotFoundError):
            return bool(self._system.info(_locate(name)[1])["type"] == "directory")
        return False

    def exists(self, name: str) -> bool:
        with _translating_errors(name), contextlib.suppress(PermissionError):  # Access may end above the table.
            return bool(self._system.exists(_locate(name)[1]))
        return False

    def matching(self, pattern: str) -> Listing:
        with _translating_errors(pattern):
            found = self._system.glob(_locate(pattern)[1], detail=True)
        return _listing(_FROM_FIRST_PATTERN.sub("", pattern), found)

    def below(self, folder: str) -> Listing:
        with _translating_errors(folder):
            return _listing(folder, self._system.find(_locate(folder)[1], withdirs=True, detail=True))

    def names_in(self, folder: str) -> list[str]:
        with _translating_errors(folder), contextlib.suppress(PermissionError, FileNotFoundError):
            return [posixpath.basename(path.rstrip("/")) for path in self._system.ls(_locate(folder)[1], detail=False)]
        return []

    def folders_above(self, name: str) -> list[str]:
        scheme, _, path = name.partition("://")
        steps = [] if is_web(name) else path.split("/")
        return [f"{scheme}://{'/'.join(steps[:end])}" for end in range(len(steps) - 1, 0, -1) if steps[end - 1]]


def _listing(root: str, found: Mapping[str, Any]) -> Listing:
    """Addresses that start as `root` does, since a path alone may have lost the account or the host."""
    start = len(_locate(root)[1].rstrip("/"))
    return {
        root.rstrip("/") + path[start:]: None if details["type"] == "directory" else details["size"]
        for path, details in found.items()
        # Consoles and Hadoop write empty objects that stand for folders.
        if path[start:] and "/." not in path[start:] and not path.endswith(("/", "_$folder$"))
    }


class RemoteFile:
    """One object. A store that has versions refuses to go on if the object is replaced while it is read."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._system, self._path = _locate(address)
        with _translating_errors(address):
            # A web server need not send ranges, or know the size.
            self.size: int = 0 if is_web(address) else self._system.size(self._path)

    def download(self, path: str) -> None:
        with _translating_errors(self._address), open(path, "wb") as copy:
            if is_web(self._address):
                self._system.get_file(self._path, copy)
            else:
                with self.open(1 << 16) as stream:
                    while chunk := stream.read(8 << 20):
                        copy.write(chunk)

    def open(self, buffer_size: int) -> io.BufferedReader:
        with _translating_errors(self._address):
            stream = self._system.open(self._path, "rb", cache_type="none")
        return io.BufferedReader(_Ranges(self._address, stream, self.size), buffer_size)


class _Ranges(io.RawIOBase):
    """Each read is one request, which must bring all the bytes that it asks for."""

    def __init__(self, address: str, stream: Any, size: int) -> None:
        self._address, self._stream, self._size, self._position = address, stream, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (wanted := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        with _translating_errors(self._address):
            self._stream.seek(self._position)
            if len(data := self._stream.read(wanted)) != wanted:
                raise OSError("the store sent fewer bytes than the object has")
        buffer[:wanted] = data
        self._position += wanted
        return wanted
