"""The policy's tables as DuckDB views, in the catalog's types. Values are sanitized, except that scans clamp dates."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from hushql.algebra.types import FLOAT, TEXT, TIMESTAMP, Meaning, Type
from hushql.engines.duckdb.collations import canonical, of_parquet, of_types
from hushql.engines.duckdb.scalars import FINITE
from hushql.engines.engine import StoredTable
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.parquet import arrow_schemas, leaves_of
from hushql.engines.files.partitions import keys_of
from hushql.engines.files.reader import open_apart, open_files
from hushql.engines.files.source import FileRows, total
from hushql.engines.files.stored_types import LOCAL_TIMES, as_text, converted, type_of
from hushql.engines.files.values import (
    FIRST_TIME,
    IN_ZONE,
    LAST_TIME,
    MONTHS,
    NO_VALUE,
    Typed,
    in_seconds,
    parsed,
    quoted,
    text,
    tidied,
)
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
        return f"CREATE VIEW policy.{quoted(self.table.name)} AS {self.select(fields)}"

    def select(self, fields: Mapping[str, Field]) -> str:
        table = self.table
        items = ", ".join(f"{self._column(each)} AS {quoted(name)}" for name, each in fields.items()) or "TRUE"
        tests = [f"({self._readable(fields[name])})" for name in table.ties if table.missing_unit == "row"]
        kept = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"SELECT {items} FROM {self.source.sql} AS t{kept}"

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
            spelling, is_key = (declared and declared.format) or guessed, column.name in self.source.keys
            return parsed(self._text(column), kind, spelling, column.time_zone, is_key)
        sql = converted(sql, stored, kind)
        return FINITE.format(sql) if kind == FLOAT else sql


@dataclass(frozen=True)
class _Piece(DuckDBTable):
    """Files of a `ListedTable` that have the same columns."""

    def _column(self, column: Field) -> str:
        stored = self.source.stored[column.name]
        if column.type == TIMESTAMP and stored in LOCAL_TIMES and column.time_zone != "UTC":
            time = super()._column(column)
            moment = IN_ZONE["from_local"].format(
                f"least(greatest({time}, {FIRST_TIME}), {LAST_TIME})", text(column.time_zone)
            )
            return f"CASE WHEN {time} IS NOT NULL THEN {moment} END"
        own = of_types(self.source.stored).get(column.name)
        if own and column.type == TEXT and column.name.lower() in self.table.identifiers:
            # Otherwise a file that has 7.0 where the others have 7 would make two people of one.
            return f"({canonical(canonical(self._text(column), own), column.collation)} COLLATE C)"
        return super()._column(column)


@dataclass(frozen=True)
class ListedTable(DuckDBTable):
    """A table whose policy has `layout.partitions`, and so lists its columns.

    The catalog is told that those columns are there and hold text, whatever the files are, so the policy alone gives
    their names, order and types. Each file's values are converted from its own types, and are NULL where they do not
    fit or it lacks the column. So a file or a folder adds its own rows, and changes nothing else.
    """

    pieces: Sequence[_Piece]
    found: Sequence[FileRows]
    """The files with their own columns. Only the owner is told of those."""
    unusable: Mapping[str, str]
    """By path, why a file is left out. Only the owner is told."""

    @classmethod
    def of_files(cls, table: Table, found: Sequence[FileRows], unusable: Mapping[str, str]) -> "ListedTable":
        pieces = [_as_listed(table, rows) for rows in found or [FileRows("range(0)", {})]]
        strict = " UNION ALL BY NAME ".join(f"FROM ({rows.strict})" for rows in found if rows.strict)
        source = replace(pieces[0].source, cut=total(rows.cut for rows in found), strict=strict or None)
        return cls(table, dict.fromkeys(table.listed, TEXT), {}, set(), source, {}, pieces, found, unusable)

    def select(self, fields: Mapping[str, Field]) -> str:
        return " UNION ALL ".join(each.select(fields) for each in self.pieces)

    def misfits(self, column: Field) -> str:
        counts = " UNION ALL ".join(each.misfits(column) for each in self.pieces)
        return f"SELECT sum(n), min(example) FROM ({counts}) AS t(n, example)"


def _as_listed(table: Table, rows: FileRows) -> _Piece:
    """Gives the rows just the policy's columns. A file without the unit or the link makes no unit of each row."""
    own = rows.by_name
    columns = {name: own.get(name.lower(), ("NULL::VARCHAR", "VARCHAR")) for name in table.listed}
    items = (f"{sql} AS {quoted(name)}" for name, (sql, _) in columns.items())
    kept = table.missing_unit != "row" or all(name in own for name in table.ties)
    sql = f"(SELECT {', '.join(items) or 'TRUE'} FROM {rows.sql} WHERE {kept})"
    stored = {name: kind for name, (_, kind) in columns.items()}
    keys = tuple(name for name in table.listed if name.lower() in map(str.lower, rows.keys))
    return _Piece(table, {}, {}, set(), FileRows(sql, stored, rows.is_text, keys=keys), {})


def from_files(connection: DuckDBPyConnection, table: Table, files: Files, scratch: Path) -> DuckDBTable:
    """Opens a table's files. Only a public table's rows may decide its columns or their types."""
    layout = table.layout
    if files.kind is FileKind.JSON:
        keys = {key.lower() for key in keys_of(files, table)}
        own = tuple(name for name in table.mentioned if name not in keys)
        names = layout.names or (json_keys(table, files) if table.public else own)
        listed = {name.lower() for name in names}
        parts = [name for name in own if "." in name and name not in listed]
        layout = replace(layout, names=(*names, *parts))
    if layout.partitions is not None and not files.delta:
        return ListedTable.of_files(table, *open_apart(connection, files, layout, scratch, table))
    source = open_files(connection, files, layout, scratch, table)
    if files.kind is not FileKind.PARQUET:
        return DuckDBTable.of(table, source, {}, undeclared_types(connection, table, source) if table.public else {})
    types = {name: Typed(kind) for name, kind in source.through_text.items()}
    if table.public:
        types |= undeclared_types(connection, table, source.of_keys)
    schemas = [files.delta.schema] if files.delta else arrow_schemas(files.paths)
    leaves = (leaf for schema in schemas for each in schema for leaf in leaves_of(each.name, each.type))
    zoned = {name.lower() for name, kind in leaves if name and getattr(kind, "tz", None)}
    return DuckDBTable.of(table, source, of_parquet(table, schemas, source.stored), types, zoned)
