"""The policy's tables as DuckDB views, in the catalog's types. Values are sanitized, except that scans clamp dates."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from hushql.algebra.types import FLOAT, TEXT, Meaning, Type
from hushql.engines.duckdb.collations import canonical, of_parquet
from hushql.engines.duckdb.scalars import FINITE
from hushql.engines.engine import StoredTable
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.parquet import arrow_schemas, leaves_of
from hushql.engines.files.reader import open_files
from hushql.engines.files.source import FileRows
from hushql.engines.files.stored_types import LOCAL_TIMES, as_text, converted, type_of
from hushql.engines.files.values import MONTHS, NO_VALUE, Typed, in_seconds, parsed, quoted, text, tidied
from hushql.policy import Table
from hushql.policy.catalog import Field
from hushql.policy.collation import Collation
from hushql.sniffing.public import json_keys, undeclared_types


@dataclass(frozen=True)
class DuckDBTable(StoredTable):
    source: FileRows
    sniffed: Mapping[str, Typed]
    """The undeclared columns of text that are read as another type. Rows may decide that only in a public table."""

    @classmethod
    def of(
        cls,
        table: Table,
        source: FileRows,
        collations: Mapping[str, Collation],
        sniffed: Mapping[str, Typed] = {},
        zoned: Container[str] = (),
    ) -> "DuckDBTable":
        """`zoned` has, in lower case, the columns that some Parquet file stores with a time zone."""
        stored = source.stored.items()
        schema = {name: sniffed[name].type if name in sniffed else type_of(kind) for name, kind in stored}
        local_times = {name for name, kind in stored if kind in LOCAL_TIMES and name.lower() not in zoned}
        return cls(table, schema, collations, local_times, source, sniffed)

    def view(self, fields: Mapping[str, Field]) -> str:
        table = self.table
        items = ", ".join(f"{self._column(each)} AS {quoted(name)}" for name, each in fields.items()) or "TRUE"
        tests = [f"({self._readable(fields[name])})" for name in table.ties if table.missing_unit == "row"]
        kept = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"CREATE VIEW policy.{quoted(table.name)} AS SELECT {items} FROM {self.source.sql} AS t{kept}"

    def misfits(self, column: Field) -> str:
        """Gives SQL that counts the values which do not fit the column's type, and finds one as an example."""
        spelled = f"trim({self._text(column)})"
        lost = f"({self._column(column)}) IS NULL AND NOT regexp_full_match({spelled}, {text(NO_VALUE + '|')})"
        if column.type.meaning is Meaning.DURATION:
            lost = f"({lost}) OR regexp_matches({spelled}, {text(MONTHS)})"
        return f"SELECT count(*), min({spelled}) FROM {self.source.sql} AS t WHERE {lost}"

    def _readable(self, column: Field) -> str:
        """Tests that an identifier fits its type or is missing. Any other names a person, so its row is left out."""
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
        if isinstance(own := type_of(stored), Type) and own.is_duration and kind == FLOAT:
            return in_seconds(converted(sql, stored, own), own)
        if stored == "BOOLEAN" and kind.numeric:
            return parsed(f"{sql}::INTEGER::VARCHAR", kind, None)
        if kind != own or kind.is_duration:
            declared, sniffed = self.table.columns.get(column.name.lower()), self.sniffed.get(column.name)
            guessed = sniffed.format if sniffed and sniffed.type.numeric == kind.numeric else None
            return parsed(self._text(column), kind, (declared and declared.format) or guessed, column.time_zone)
        sql = converted(sql, stored, kind)
        return FINITE.format(sql) if kind == FLOAT else sql


def from_files(connection: DuckDBPyConnection, table: Table, files: Files, scratch: Path) -> DuckDBTable:
    """Opens a table's files. Only a public table's rows may decide its columns or their types."""
    layout = table.layout
    if files.kind is FileKind.JSON:
        names = layout.names or (json_keys(table, files) if table.public else table.mentioned)
        listed = {name.lower() for name in names}
        parts = [name for name in table.mentioned if "." in name and name not in listed]
        layout = replace(layout, names=(*names, *parts))
    source = open_files(connection, files, layout, scratch, table)
    if files.kind is not FileKind.PARQUET:
        return DuckDBTable.of(table, source, {}, undeclared_types(connection, table, source) if table.public else {})
    types, schemas = {name: Typed(kind) for name, kind in source.through_text.items()}, arrow_schemas(files.paths)
    leaves = (leaf for schema in schemas for each in schema for leaf in leaves_of(each.name, each.type))
    zoned = {name.lower() for name, kind in leaves if name and getattr(kind, "tz", None)}
    return DuckDBTable.of(table, source, of_parquet(table, schemas, source.stored), types, zoned)
