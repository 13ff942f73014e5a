"""Copies the policy's tables from one snapshot of a SQLite file into DuckDB."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import duckdb
import pyarrow as pa

from hushql.algebra.types import FLOAT, TEXT, TIMESTAMP, WRITTEN, Type
from hushql.engines.duckdb.sources import DuckDBTable
from hushql.engines.engine import Log
from hushql.engines.files import sqlite
from hushql.engines.files.source import FileRows
from hushql.engines.files.values import Typed, quoted
from hushql.errors import DataError
from hushql.policy import ColumnPolicy, Table
from hushql.policy.catalog import Field
from hushql.policy.collation import IDENTIFIER_NUMBER
from hushql.policy.formats import MILLISECONDS

_BATCH_VALUES = 500_000


@dataclass(frozen=True)
class _ParsedTable(DuckDBTable):
    """Its text is parsed once, and not by each query. Only `hushql check` reads that text again."""

    def view(self, fields: Mapping[str, Field]) -> str:
        return f"CREATE TABLE policy.{quoted(self.table.name)} AS {self.select(fields)}"


class SQLiteTables:
    """The snapshot is taken when the first table is asked for, and `close` drops it."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, file: Path, log: Log) -> None:
        self._connection, self._file, self._log = connection, file, log
        self._resources = ExitStack()

    @cached_property
    def _snapshot(self) -> sqlite3.Connection:
        self._connection.execute("CREATE SCHEMA sqlite")
        return self._resources.enter_context(sqlite.snapshot(self._file))

    def close(self) -> None:
        self._resources.close()

    def copy(self, table: Table) -> DuckDBTable:
        try:
            return _copy(self._connection, self._snapshot, table)
        except (sqlite3.Error, duckdb.Error, pa.ArrowException) as error:
            self._log.write(str(error))
        raise self._log.unreadable(f"The table {table.source_name} cannot be read.")


def _copy(connection: duckdb.DuckDBPyConnection, snapshot: sqlite3.Connection, table: Table) -> DuckDBTable:
    name, target = table.source_path[-1], f"sqlite.{quoted(table.name)}"
    if not (columns := sqlite.columns_of(snapshot, name)):
        raise DataError(f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].')
    if len({each.name.lower() for each in columns}) < len(columns):
        raise DataError(f"Two columns of {table.source_name} differ only in case. Rename one in a view.")
    types = {each.name: _type(table, each) for each in columns}
    read = {column: kind for column, kind in types.items() if isinstance(kind, Type)}
    # A table of nothing but BLOBs still has rows to count.
    selected = list(map(quoted, read)) or ["NULL"]
    spellers = [_speller(table, *each) for each in read.items()] or [sqlite.spelt]
    names = [f"c{i}" for i in range(len(selected))]
    heading = list(map(quoted, read)) or names
    connection.execute(f"CREATE TABLE {target} ({', '.join(f'{each} VARCHAR' for each in heading)})")
    rows = snapshot.execute(f"SELECT {', '.join(selected)} FROM {quoted(name)}")
    with connection.cursor() as cursor:
        while batch := rows.fetchmany(_BATCH_VALUES // len(selected)):
            pairs = zip(spellers, zip(*batch, strict=True), strict=True)
            arrays = [pa.array(list(map(spell, values)), pa.large_string()) for spell, values in pairs]
            cursor.register("incoming", pa.table(arrays, names=names))
            cursor.execute(f"INSERT INTO {target} FROM incoming")
    source = FileRows(target, {column: "VARCHAR" if column in read else "BLOB" for column in types})
    texts = (column for column, kind in read.items() if kind == TEXT)
    collations = {column: found for column in texts if (found := sqlite.collation_of(snapshot, name, column))}
    sniffed = {column: Typed(kind) for column, kind in read.items()}
    return _ParsedTable.of(table, source, collations, sniffed)


def _speller(table: Table, column: str, kind: Type) -> Callable[[sqlite.Stored], str | None]:
    if table.columns.get(column.lower(), ColumnPolicy()).format == MILLISECONDS:
        return partial(sqlite.spelt_as_time, in_milliseconds=True)
    return sqlite.spelt_as_time if kind.temporal else sqlite.spelt


def _type(table: Table, column: sqlite.SQLiteColumn) -> Type | str:
    """The policy's type, or else the schema's. As floats, two long identifiers could become one."""
    name = column.name.lower()
    if declared := table.columns.get(name, ColumnPolicy()).type:
        return WRITTEN if declared == TIMESTAMP else declared
    return IDENTIFIER_NUMBER if column.type is FLOAT and name in table.identifiers else column.type
