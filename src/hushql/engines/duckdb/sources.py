"""The policy's tables as DuckDB views, in which every value is tame and of the catalog's type."""

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, Type, decimal
from hushql.catalog import Field, Schema
from hushql.engines.duckdb.scalars import FINITE, Scalars, type_name
from hushql.engines.duckdb.statement import quoted
from hushql.files.locate import Csv, Parquet
from hushql.files.quoting import well_quoted
from hushql.policy import Table

_STORED = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"), INTEGER),
    **dict.fromkeys(
        ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE"), TIMESTAMP
    ),
    **dict.fromkeys(("VARCHAR", "UUID", "ENUM", "JSON"), TEXT),
    **dict.fromkeys(("FLOAT", "DOUBLE"), FLOAT),
    "UBIGINT": decimal(20, 0),
    "HUGEINT": decimal(38, 0),
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
}
_CALENDAR = {DATE: ("0001-01-01", "9999-12-31"), TIMESTAMP: ("0001-01-01", "9999-12-31 23:59:59.999999")}


@dataclass(frozen=True)
class Source:
    sql: str
    stored: Mapping[str, str]
    """DuckDB's name for the type of each column."""
    schema: Schema


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def open_source(connection: DuckDBPyConnection, table: Table, files: Parquet | Csv | None) -> Source:
    def describe(sql: str) -> dict[str, str]:
        return {row[0]: row[1] for row in connection.execute(f"DESCRIBE SELECT * FROM {sql}").fetchall()}

    if files is None:
        sql = ".".join(["source", *map(quoted, (table.source_name or table.name).split("."))])
    elif isinstance(files, Parquet):
        sql = f"read_parquet({_listed(files.paths)})"
    else:
        layout = _layout(connection, files)
        columns = ", ".join(f"{text(name)}: 'VARCHAR'" for name in files.columns)
        lenient = "ignore_errors = true, strict_mode = false"
        sql = f"read_csv({layout}, auto_detect = false, columns = {{{columns}}}, {lenient})"
    stored = describe(sql)
    schema = {name: _type(kind) for name, kind in stored.items()}
    if isinstance(files, Csv) and table.public:
        guessed = describe(f"read_csv({layout}, sample_size = -1, dateformat = '%Y-%m-%d', {lenient})").values()
        schema.update(
            (name, kind) for name, kind in zip(stored, map(_type, guessed), strict=False) if isinstance(kind, Type)
        )
    return Source(sql, stored, schema)


def _listed(paths: Iterable[str]) -> str:
    return f"[{', '.join(text(glob.escape(path)) for path in paths)}], hive_partitioning = false"


def _layout(connection: DuckDBPyConnection, files: Csv) -> str:
    """A mended copy goes in the engine's own temporary folder, which it may read and which it removes."""
    ((folder,),) = connection.execute("SELECT current_setting('temp_directory')").fetchall()
    paths, several = zip(*(well_quoted(path, files.delimiter, Path(folder)) for path in files.paths), strict=True)
    # A thread that starts in the middle of a field would take the lines of that field for rows.
    threads = f"parallel = {not any(several)}"
    return f"{_listed(paths)}, header = true, delim = {text(files.delimiter)}, quote = '\"', escape = '\"', {threads}"


def view(table: Table, source: Source, fields: Mapping[str, Field]) -> str:
    items = [f"{_column(each, source.stored[each.name])} AS {quoted(name)}" for name, each in fields.items()]
    role = table.link[0] if table.link else table.unit
    kept = f" WHERE {_readable(fields[role], source)}" if role and table.missing_unit == "row" else ""
    return (
        f"CREATE VIEW policy.{quoted(table.name)} AS SELECT {', '.join(items) or 'TRUE'} FROM {source.sql} AS t{kept}"
    )


def _readable(field: Field, source: Source) -> str:
    """An identifier that does not fit its type still names one person, so it must not pass for a missing one."""
    spelled = f"coalesce(lower(trim(TRY_CAST(t.{quoted(field.name)} AS VARCHAR))), '')"
    return f"({_column(field, source.stored[field.name])}) IS NOT NULL OR {spelled} IN ('', 'nan', '-nan')"


def _type(stored: str) -> Type | str:
    if digits := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", stored):
        return decimal(int(digits[1]), int(digits[2]))
    return stored if stored.endswith("]") else _STORED.get(re.sub(r"\(.*| COLLATE .*", "", stored, flags=re.S), stored)


def _column(field: Field, stored: str) -> str:
    sql, kind = f"t.{quoted(field.name)}", _type(stored)
    if kind != field.type:
        return _parsed(f"TRY_CAST({sql} AS VARCHAR)", field.type)
    if stored == "FLOAT":
        # By way of text, so that a 32-bit 0.1 still equals the 0.1 in a query.
        sql += "::VARCHAR"
    if stored != type_name(kind):
        sql = f"{'CAST' if kind == INTEGER else 'TRY_CAST'}({sql} AS {type_name(kind)})"
    if kind.temporal:
        low, high = (f"{type_name(kind)} '{end}'" for end in _CALENDAR[kind])
        return f"CASE WHEN {sql} < {low} THEN {low} WHEN {sql} > {high} THEN {high} ELSE {sql} END"
    return FINITE.format(sql) if kind == FLOAT else _parsed(sql, kind) if kind == TEXT else sql


def _parsed(sql: str, kind: Type) -> str:
    if kind == TEXT:
        # Under any other collation a group's key would be one member's spelling of it.
        return f"({sql} COLLATE C)"
    if kind == INTEGER:
        sql = rf"CASE WHEN regexp_full_match({sql}, '\s*[+-]?\d+(\.0*)?\s*') THEN {sql} END"
    return Scalars().cast(sql, TEXT, kind)
