"""Rows that DuckDB can read, whatever kind of file they come from."""

import glob
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import duckdb

from hushql.algebra.types import Type
from hushql.engines.files.values import quoted, text
from hushql.errors import DataError

_EXAMPLE = 200


class NoTable(DataError):
    """A file can be read, but what it holds is not laid out as a table."""


@dataclass
class LeftOut:
    """Malformed rows. They are private, so only the owner's tools may speak of them."""

    count: int = 0
    example: str = ""

    def add(self, row: str, count: int = 1) -> None:
        self.count, self.example = self.count + count, self.example or row.strip()[:_EXAMPLE]


def total(counts: Iterable[LeftOut]) -> LeftOut:
    found = LeftOut()
    for each in counts:
        found.add(each.example, each.count)
    return found


@dataclass(frozen=True)
class FileRows:
    sql: str
    """For a FROM clause."""
    stored: Mapping[str, str]
    """DuckDB's name for the type of each column."""
    is_text: bool = False
    """Whether the file has no types of its own. Its values are then tidied, and a policy may have them parsed."""
    cut: LeftOut = field(default_factory=LeftOut)
    strict: str | None = None
    """A reading that records the rows that DuckDB itself leaves out."""
    notes: tuple[str, ...] = ()
    """What the owner should know of how the files differ."""
    through_text: Mapping[str, Type] = field(default_factory=dict)
    """The undeclared columns that are text because their files' types differ, with the type to read each as."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """By name, the SQL that takes each part out of its struct."""
    keys: tuple[str, ...] = ()
    """The columns that are the text of folders' names."""

    @property
    def by_name(self) -> dict[str, tuple[str, str]]:
        """By its name in lower case, each column's SQL and type. DuckDB itself ignores only the case of A to Z."""
        return {name.lower(): (quoted(name), kind) for name, kind in self.stored.items()}

    @property
    def of_keys(self) -> "FileRows":
        """The same rows, with only the columns that are the text of folders' names."""
        return FileRows(self.sql, {key: "VARCHAR" for key in self.keys if self.stored[key] == "VARCHAR"})


def described(connection: duckdb.DuckDBPyConnection, sql: str) -> FileRows:
    return FileRows(sql, {row[0]: row[1] for row in connection.execute(f"DESCRIBE SELECT * FROM {sql}").fetchall()})


def listed(paths: Iterable[str]) -> str:
    """The arguments that make one of DuckDB's readers read just these files."""
    return f"[{', '.join(text(glob.escape(path)) for path in paths)}], hive_partitioning = false"
