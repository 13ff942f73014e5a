"""What every engine does."""

import os
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Relation, Released, Values
from hushql.engines.files.source import LeftOut
from hushql.errors import DataError, EngineError, QueryRefused
from hushql.policy import Policy, Table
from hushql.policy.catalog import Catalog, Schema, build_catalog
from hushql.policy.collation import Collation


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: tuple[str, ...]
    supplied: Mapping[str, Values | Released]
    """The in-memory tables that the statement reads, by the names that it gives them."""


@dataclass(frozen=True)
class Finding:
    """Something about a table that `hushql check` reports to its owner. It may quote private values."""

    table: str
    column: str | None
    problem: str
    count: int
    """The number of rows that have the problem, or 0 if it is not a problem of particular rows."""
    example: str | None
    fix: str
    is_warning: bool = False
    """A warning is something to know, which the owner may be unable to change. It is not counted as a problem."""


@dataclass(frozen=True)
class StoredTable:
    """A table of the policy, with what the engine says of its columns. No private row has a say in it."""

    table: Table
    schema: Schema
    collations: Mapping[str, Collation]
    """The columns that the engine does not compare byte by byte."""
    local_times: set[str]
    """The columns that are stored as timestamps without a time zone."""


def catalog_of(policy: Policy, stored: Mapping[str, StoredTable]) -> Catalog:
    return build_catalog(
        policy,
        {name: each.schema for name, each in stored.items()},
        {name: each.collations for name, each in stored.items()},
        {name: each.local_times for name, each in stored.items()},
    )


def unknown_zone(engine: str, zone: str) -> QueryRefused:
    return QueryRefused(f"{engine} does not know the time zone {zone}.", "Name another city that keeps the same time.")


class Engine(Protocol):
    @property
    def catalog(self) -> Catalog: ...

    @property
    def version(self) -> Hashable | None:
        """A value that is another whenever a table may have changed, or None if the engine cannot tell."""

    def close(self) -> None: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """Inside the block, this thread's statements all see one state of the data, if the engine can do that."""

    def keeping(self, relation: Relation) -> AbstractContextManager[None]:
        """Inside the block, this thread's statements may share one computation of the relation in the engine."""

    def sharing(self, relations: Sequence[Relation]) -> AbstractContextManager[None]:
        """Inside the block, this thread's statements over these relations may share one reading of a table."""

    def render(self, relation: Relation) -> Statement: ...

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        """Gives the relation's rows. `released` holds the tables that its `Released` nodes stand for."""

    def check_ready(self) -> None:
        """Raises if the data has gone or the engine has stopped working, so that this is known before a charge."""

    def check(self, relation: Relation) -> None:
        """Refuses a relation that the engine would reject. The engine itself might wait until a row reaches it."""

    def unread(self, table: str, column: str | None) -> LeftOut:
        """Counts a column's values that do not parse, or with no column the malformed rows. Only for the owner."""

    def advice(self, table: str) -> list[Finding]:
        """Gives what `hushql check` should say about how the table is stored. Only for the owner."""


@dataclass(frozen=True)
class Log:
    """The owner's file of the engine's messages. An analyst never sees them, since they may quote private values."""

    path: Path

    @classmethod
    def beside(cls, ledger: Path) -> "Log":
        return cls(Path(f"{ledger}.log"))

    def write(self, message: str) -> None:
        with suppress(OSError):
            self.path.touch(mode=0o600)
            with self.path.open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {message}\n\n")

    def failure(self) -> EngineError:
        """Gives the error for the analyst. Raise it outside `except`, or the engine's error becomes its context."""
        reason = f"The data's owner can read why in {self.path.name}, beside the ledger."
        if not os.access(self.path, os.W_OK):
            reason = f"The reason could not be written to {self.path.name}."
        return EngineError(f"The engine failed or timed out. {reason}", cites_log=True)

    def unreadable(self, problem: str) -> DataError:
        """Gives the error for data that cannot be opened, once the engine's reason has been written here."""
        return DataError(f"{problem} The reason is in {self.path.name}, beside the ledger.", cites_log=True)
