"""What a policy says. Table and column names are in lower case, and paths are absolute."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from hushql.algebra.types import Type, Value
from hushql.policy.periods import Period


@dataclass(frozen=True)
class Key:
    """A column of a table in the policy."""

    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"


@dataclass(frozen=True)
class TableKey:
    """One or more columns of a table, whose values together name a row or a person."""

    table: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.table}({', '.join(self.columns)})" if len(self.columns) > 1 else f"{self.table}.{self.columns[0]}"
        )


@dataclass(frozen=True)
class Link:
    """A foreign key. Each of `columns` refers to the target's column in the same position."""

    columns: tuple[str, ...]
    target: TableKey

    @property
    def pairs(self) -> dict[str, Key]:
        """Each of the columns, with the column that it refers to."""
        referred = (Key(self.target.table, name) for name in self.target.columns)
        return dict(zip(self.columns, referred, strict=True))


@dataclass(frozen=True)
class FileAsRead:
    path: Path
    content: bytes = field(repr=False)

    def is_unchanged(self) -> bool:
        try:
            return self.path.read_bytes() == self.content
        except OSError:
            return False


@dataclass(frozen=True)
class ColumnPolicy:
    """Public facts about a column. Values are as TOML gave them, not yet in the column's type."""

    type: Type | None = None
    values: tuple[Value, ...] | Key | None = None
    min: Value = None
    max: Value = None
    max_frequency: int | None = None
    format: str | None = None
    values_file: FileAsRead | None = None
    """The file that `values` came from. Such a list is in no meaningful order, and may hold None for NULL."""
    name: str = field(default="", compare=False)
    """The column's name as the policy spells it."""


@dataclass(frozen=True)
class Layout:
    """How a table's files are laid out. Only `partitions` applies to Parquet."""

    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip: int = 0
    header: bool = True
    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    footer: tuple[str, ...] = ()
    multiline: bool | None = None
    """Whether a CSV record may span lines. A policy that does not say allows it, as version 0.1.0 did."""
    partitions: tuple[str, ...] | None = None
    """The columns that are spelt in folders' names. If this is given, the table has only the policy's columns."""
    units: tuple[tuple[str, str], ...] = ()
    """The filled cells of a row that gives the columns' units, each after its column's name."""


@dataclass(frozen=True)
class Table:
    """Where a table is, and whose its rows are.

    Exactly one of `unit`, `link`, `row_level` and `public` is set. With neither `path` (a file, a
    folder or a glob) nor `source_name` (its name in the database), the data has to come from a frame.
    """

    name: str
    path: str | None = None
    source_name: str | None = None
    unit: tuple[str, ...] = ()
    link: Link | None = None
    row_level: bool = False
    public: bool = False
    unique: tuple[tuple[str, ...], ...] = ()
    missing_unit: Literal["drop", "row"] = "drop"
    columns: Mapping[str, ColumnPolicy] = field(default_factory=dict)
    layout: Layout = Layout()
    one_person_per: tuple[tuple[str, ...], ...] = ()
    """Keys whose rows are said to have one owner. Only the planner believes it: the core never reads it."""

    @property
    def source_path(self) -> list[str]:
        """The parts of the table's name in the database. A part in double quotes may hold a dot."""
        parts = re.findall(r'"((?:[^"]|"")*)"|([^.]+)', self.source_name or self.name)
        return [plain or inside.replace('""', '"') for inside, plain in parts] or [self.name]

    @property
    def ties(self) -> tuple[str, ...]:
        """The columns that lead to a row's owner: those of the unit, or of the link."""
        return self.link.columns if self.link else self.unit

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The columns whose values name a person, a row or a thing of one person's, and so must be read exactly."""
        return (*self.ties, *(name for key in (*self.unique, *self.one_person_per) for name in key))

    @property
    def mentioned(self) -> tuple[str, ...]:
        """The columns of this table that its section of the policy names."""
        keys = (name.lower() for name in self.layout.partitions or ())
        return tuple(dict.fromkeys([*self.columns, *self.identifiers, *keys]))

    @property
    def listed(self) -> tuple[str, ...]:
        """The same columns, as the policy spells them."""
        spelt = [*(self.layout.partitions or ()), *(column.name for column in self.columns.values())]
        spellings = {name.lower(): name for name in spelt}
        return tuple(spellings.get(name, name) for name in self.mentioned)


@dataclass(frozen=True)
class Source:
    engine: Literal["duckdb", "postgres", "spark"] = "duckdb"
    url: str = field(default="", repr=False)
    """The URL may hold a password, so it is left out of the repr."""
    file: Path | None = None
    timeout: float | None = None
    memory: int | None = None
    """The memory limit, in bytes, of the DuckDB in this process."""
    time_zone: str = "UTC"
    """The zone in whose days and hours moments are read, by its name in the time zone database."""

    @property
    def is_sqlite(self) -> bool:
        """Whether `file` is SQLite's, and not DuckDB's own. DuckDB is the engine for both."""
        return self.url.lower().startswith("sqlite:")

    def hidden(self, message: str) -> str:
        """Replaces the URL's password or token with *** wherever the message has it."""
        for found in re.finditer(r"://[^:/@]*:(.+)@|(?:password|token)=([^&;]+)", self.url):
            secret = found[1] or found[2]
            message = message.replace(secret, "***").replace(unquote(secret), "***")
        return message


@dataclass(frozen=True)
class Policy:
    """The tables that can be queried, and the data set's budget."""

    tables: Mapping[str, Table]
    source: Source
    epsilon: Decimal
    delta: Decimal
    ledger: Path
    renews: Period = Period.NEVER
    lifetime: Decimal | None = None

    @property
    def values_files(self) -> list[FileAsRead]:
        columns = (column for table in self.tables.values() for column in table.columns.values())
        return [column.values_file for column in columns if column.values_file]

    def declared(self, key: Key) -> ColumnPolicy:
        return self.tables[key.table].columns.get(key.column, ColumnPolicy())
