"""The policy's tables as DuckDB views, in which every value is of the catalog's type, and tame but for its date."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from hushql.algebra.types import FLOAT, TEXT
from hushql.engines.duckdb.collations import canonical, of_parquet
from hushql.engines.duckdb.scalars import FINITE
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.parquet import arrow_schemas
from hushql.engines.files.reader import open_files
from hushql.engines.files.source import FileRows
from hushql.engines.files.stored_types import LOCAL_TIMES, as_text, converted, type_of
from hushql.engines.files.values import NO_VALUE, Typed, parsed, quoted, text, tidied
from hushql.policy import Table
from hushql.policy.catalog import Field, Schema
from hushql.policy.collation import Collation
from hushql.sniffing.public import json_keys, undeclared_types


@dataclass(frozen=True)
class DuckDBTable:
    table: Table
    source: FileRows
    sniffed: Mapping[str, Typed] = field(default_factory=dict)
    """The undeclared columns of text that are read as another type. Rows may decide that only in a public table."""
    collations: Mapping[str, Collation] = field(default_factory=dict)
    zoned: frozenset[str] = frozenset()
    """In lower case, the columns that some Parquet file stores with a time zone."""

    @property
    def local_times(self) -> set[str]:
        """The columns that are stored as timestamps without a time zone."""
        stored = self.source.stored.items()
        return {name for name, kind in stored if kind in LOCAL_TIMES and name.lower() not in self.zoned}

    @property
    def schema(self) -> Schema:
        return {
            name: self.sniffed[name].type if name in self.sniffed else type_of(kind)
            for name, kind in self.source.stored.items()
        }

    def view(self, fields: Mapping[str, Field]) -> str:
        table = self.table
        items = ", ".join(f"{self._column(each)} AS {quoted(name)}" for name, each in fields.items()) or "TRUE"
        tests = [f"({self._readable(fields[name])})" for name in table.ties if table.missing_unit == "row"]
        kept = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"CREATE VIEW policy.{quoted(table.name)} AS SELECT {items} FROM {self.source.sql} AS t{kept}"

    def misfits(self, column: Field) -> str:
        """How many values become NULL without standing for a missing one, and one of them."""
        spelled = f"trim({self._text(column)})"
        lost = f"({self._column(column)}) IS NULL AND NOT regexp_full_match({spelled}, {text(NO_VALUE + '|')})"
        return f"SELECT count(*), min({spelled}) FROM {self.source.sql} AS t WHERE {lost}"

    def _readable(self, column: Field) -> str:
        """An identifier that does not fit its type still names one person, so it must not pass for a missing one."""
        spelled = f"coalesce(lower(trim({self._text(column)})), '')"
        return f"({self._column(column)}) IS NOT NULL OR {spelled} IN ('', 'nan', '-nan')"

    def _text(self, column: Field) -> str:
        return as_text(f"t.{quoted(column.name)}", self.source.stored[column.name])

    def _column(self, column: Field) -> str:
        sql, stored, kind = f"t.{quoted(column.name)}", self.source.stored[column.name], column.type
        if kind == TEXT:
            # Under any other collation a group's key would be one member's spelling of it.
            spelt = tidied(sql) if self.source.is_text else self._text(column)
            return f"({canonical(spelt, column.collation)} COLLATE C)"
        if stored == "BOOLEAN" and kind.numeric:
            return parsed(f"{sql}::INTEGER::VARCHAR", kind, None)
        if kind != type_of(stored):
            declared, sniffed = self.table.columns.get(column.name.lower()), self.sniffed.get(column.name)
            guessed = sniffed.format if sniffed and sniffed.type.numeric == kind.numeric else None
            return parsed(self._text(column), kind, (declared and declared.format) or guessed)
        sql = converted(sql, stored, kind)
        return FINITE.format(sql) if kind == FLOAT else sql


def from_files(connection: DuckDBPyConnection, table: Table, files: Files, scratch: Path) -> DuckDBTable:
    """Opens a table's files. Only a public table's rows may decide its columns or their types."""
    layout = table.layout
    if files.kind is FileKind.JSON and not layout.names:
        layout = replace(layout, names=json_keys(table, files) if table.public else table.mentioned)
    source = open_files(connection, files, layout, scratch, table)
    if files.kind is not FileKind.PARQUET:
        return DuckDBTable(table, source, undeclared_types(connection, table, source) if table.public else {})
    types, schemas = {name: Typed(kind) for name, kind in source.through_text.items()}, arrow_schemas(files.paths)
    zoned = {each.name.lower() for schema in schemas for each in schema if getattr(each.type, "tz", None)}
    return DuckDBTable(table, source, types, of_parquet(table, schemas, source.stored), frozenset(zoned))
