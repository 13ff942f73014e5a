"""Tells when files have changed, and holds on to those that queries are reading."""

import os
import sys
from collections.abc import Iterable
from typing import NamedTuple

from hushql.errors import DataError

ALIASES = "/proc/self/fd"
"""The folder in which Linux names a process's open files."""


class Version(NamedTuple):
    """What differs once a file has been written to or replaced. It is private, so it goes into no message."""

    inode: int
    size: int
    modified: int
    changed: int
    """Unlike `modified`, a program that copies a file cannot set this time back."""


def version_of(path: str) -> Version | None:
    """Gives the file's version, or None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Version(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def versions_of(paths: Iterable[str]) -> dict[str, Version | None]:
    return {path: version_of(path) for path in paths}


class HeldFile:
    """A file that is kept open, so that a query can finish on it after another has taken its name.

    Only Linux gives an open file a name that DuckDB can read. Elsewhere, and once the process has half as many files
    open as it may, the file is read by its path.
    """

    def __init__(self, path: str) -> None:
        self.path, self._descriptor = path, _open(path)
        self.alias = path if self._descriptor is None else f"{ALIASES}/{self._descriptor}"
        real = os.path.realpath(path)
        self.real_paths = (real, f"{real} (deleted)")
        """Where `alias` may lead. Linux uses the second once the file has been replaced or deleted."""
        self._content = self._current_content()

    def is_intact(self) -> bool:
        """Whether `alias` still gives the bytes that it gave at first."""
        follow = os.path.realpath if self._descriptor is None else os.readlink
        return self._current_content() == self._content and follow(self.alias) in self.real_paths

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _current_content(self) -> tuple[int, int, int] | None:
        """Gives the version without `changed`, which moves when a file merely loses its name."""
        version = version_of(self.alias)
        return version and (version.inode, version.size, version.modified)


def _open(path: str) -> int | None:
    if sys.platform != "linux":
        return None
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}. Check the file, or export it again.") from None
    # A new descriptor has the lowest number that is free.
    if descriptor < os.sysconf("SC_OPEN_MAX") // 2:
        return descriptor
    os.close(descriptor)
    return None
