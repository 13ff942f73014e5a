"""What every engine does."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Relation, Released, Values
from hushql.engines.files.source import LeftOut
from hushql.errors import EngineError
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
class Advice:
    """Something about how a table is stored that its owner should mend. It may quote private values."""

    column: str | None
    problem: str
    count: int
    """Of rows, or 0 if the problem is not one of particular rows."""
    example: str | None
    fix: str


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


class Engine(Protocol):
    @property
    def catalog(self) -> Catalog: ...

    def close(self) -> None: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """Meanwhile, this thread's statements all see the data as it was at the first, if the engine can do that."""

    def keeping(self, relation: Relation) -> AbstractContextManager[None]:
        """Meanwhile, this thread's statements may share one computation of the relation, inside the engine."""

    def render(self, relation: Relation) -> Statement: ...

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        """The relation's rows. `released` holds the tables that its `Released` nodes stand for."""

    def check_ready(self) -> None:
        """Fail now, rather than after a charge, if the data has gone or the engine has stopped working."""

    def check(self, relation: Relation) -> None:
        """Refuse what the engine would reject, which it might otherwise do only when a row reaches it."""

    def unread(self, table: str, column: str | None) -> LeftOut:
        """The column's values that do not parse, or with no column the table's malformed rows. For the owner alone."""

    def advice(self, table: str) -> list[Advice]:
        """What `hushql check` should say about how the table is stored. For the owner alone."""


@dataclass(frozen=True)
class Log:
    """An engine's own words may quote private values, so they go to a file for the owner."""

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
        """To be raised outside the `except`, so that the engine's error is not its context."""
        if not os.access(self.path, os.W_OK):
            return EngineError(f"The engine failed or timed out. The reason could not be written to {self.path.name}.")
        return EngineError(
            f"The engine failed or timed out. The data's owner can read why in {self.path.name}, beside the ledger."
        )
