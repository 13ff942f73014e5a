"""Keeps an open data set in step with its policy file."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import pyarrow as pa

from hushql.core.ledger import Ledger
from hushql.engines import Engine
from hushql.engines.opening import open_engine
from hushql.errors import Error, PolicyError
from hushql.planner.memory import Memory
from hushql.policy import Policy, load

_T = TypeVar("_T")
Version = tuple[Path, int, bytes]


class PolicyChanged(PolicyError):
    """A query was about to be charged under a policy that the owner has since replaced."""


def _version_of(path: Path) -> Version | None:
    """Where a policy file really is, when it was written, and its contents. None if it is not a readable file."""
    try:
        return (path.resolve(), path.stat().st_mtime_ns, path.read_bytes()) if path.is_file() else None
    except OSError:
        return None


@dataclass(frozen=True)
class FollowedFile:
    """The file that a policy was read from, and what else is needed to open its data again."""

    path: Path
    version: Version | None
    frames: Mapping[str, pa.Table] = field(default_factory=dict)
    spark: Any = None


def followed(path: Path) -> FollowedFile | None:
    """Records the policy file's present version. Call it before loading the policy, so that no change is missed.

    Gives None if the file cannot be read twice, as with a pipe.
    """
    return FollowedFile(path.absolute(), version) if (version := _version_of(path)) else None


@dataclass(frozen=True)
class Opened:
    """One policy, with its engine and ledger. The engine stays open for as long as somebody holds this object."""

    policy: Policy
    engine: Engine
    ledger: Ledger
    file: FollowedFile | None = None
    """None for a policy that cannot change, such as one that was given as a mapping."""
    frames: frozenset[str] = frozenset()
    """The tables that were given as data frames."""
    memory: Memory = field(default_factory=Memory, init=False, compare=False)
    """The plans that were made under this policy."""

    def is_current(self) -> bool:
        if self.file is None:
            return True
        is_same = self.file.version is not None and self.file.version == _version_of(self.file.path)
        return is_same and all(each.is_unchanged() for each in self.policy.values_files)

    def check_current(self) -> None:
        if not self.is_current():
            raise PolicyChanged("The policy changed while the query was planned. Ask again. No budget was spent.")


class Dataset:
    """Gives each request the policy that is in force. Any number of threads may share it."""

    def __init__(self, opened: Opened) -> None:
        self.latest, self.is_closed = opened, False
        self._lock = Lock()
        self._ledgers = {opened.ledger.path: opened.ledger}
        self._close_earlier: list[Callable[[], object]] = []

    def current(self) -> Opened:
        """Gives the open data, reopened if the policy file has changed. Raises while that is missing or invalid."""
        with self._lock:
            if self.is_closed:
                raise Error("This connection is closed. Call hushql.connect again.")
            if (earlier := self.latest).file and not earlier.is_current():
                self.latest = self._open(earlier.file)
                # Queries may still be running on the earlier engine, so it is closed when the last one lets go.
                self._close_earlier.append(weakref.finalize(earlier, earlier.engine.close))
            return self.latest

    def run(self, work: Callable[[Opened], _T]) -> _T:
        """Do the work under the current policy, and start it once more if it raises `PolicyChanged`."""
        try:
            return work(self.current())
        except PolicyChanged:
            return work(self.current())

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            for close in (*self._close_earlier, self.latest.engine.close):
                close()

    def _open(self, file: FollowedFile) -> Opened:
        # The version is taken first, so that a change during the loading is noticed next time.
        file = replace(file, version=_version_of(file.path))
        policy = load(file.path, file.spark is not None)
        frames = {name: frame for name, frame in file.frames.items() if name in policy.tables}
        # A ledger remembers that its file has existed, so a change of policy cannot start a deleted one afresh.
        known = self._ledgers.setdefault(policy.ledger, Ledger.for_policy(policy))
        ledger = known.under(policy)
        return Opened(policy, open_engine(policy, frames, file.spark), ledger, file, frozenset(frames))
