"""A table's Parquet files on Spark, with their types settled from every footer.

Spark takes one file's schema for all, and fails on a file that differs, but only once it reads that file's values. It
also fails on a timestamp in milliseconds that has no place in microseconds. Such tables, and partitioned folders, are
read through a temporary view, which reads each file in its own types.
"""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import isfile
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import LongType, StructField, StructType

from hushql.algebra.types import FLOAT, INTEGER, TEXT, TIMESTAMP, UNTYPED, Type
from hushql.engines.files.columns import Settled, settle
from hushql.engines.files.locate import Files, NoFile
from hushql.engines.files.parquet import durations, footer, is_in_milliseconds, signature
from hushql.engines.files.partitions import keys_of
from hushql.engines.files.structs import struct_parts
from hushql.engines.remote.calendar import FIRST, LAST
from hushql.engines.spark.dialect import SparkDialect, stored_type
from hushql.engines.spark.folders import as_listed, escaped, files_at, read_with_keys, reader, united, with_typed_keys
from hushql.policy import Table

_DIALECT = SparkDialect()
_MILLISECONDS = "milliseconds"
"""Stands for the type of a timestamp that is read as the number that is stored."""
_DURATION = "duration in parts of a second: "


@dataclass(frozen=True)
class _Part:
    """Files that have the same schema."""

    files: list[str]
    names: Mapping[str, str]
    """Spark's name for the type of each column, or `_MILLISECONDS`."""
    schema: StructType
    """The types to read them in."""
    zoned: tuple[str, ...]
    """In lower case, the columns that have a time zone."""
    nested: tuple[str, ...]
    """The columns that are parts of structs."""
    unsafe: tuple[str, ...]
    """The nested columns that hold a timestamp in milliseconds, and so must not be read whole."""
    keys: tuple[str, ...] = ()
    """The columns that come from folders' names. `schema` does not have them."""

    def with_keys(self, keys: Sequence[str]) -> "_Part":
        added = tuple(key for key in keys if key.lower() not in map(str.lower, self.names))
        return replace(self, names={**self.names, **dict.fromkeys(added, "string")}, keys=added)

    def column(self, name: str) -> tuple[str, str]:
        """Gives the SQL for a column or a part, and the name of its type. It is NULL if the files lack it."""
        own = next((each for each in self.names if each.lower() == name.lower()), None)
        if own is None:
            return "NULL", "void"
        return ".".join(map(_DIALECT.quoted, own.split(".") if own in self.nested else [own])), self.names[own]


_NO_FILES = _Part([], {}, StructType(), (), (), ())


def names_of(frame: Any) -> dict[str, str]:
    """Spark's name for the type of each of a DataFrame's columns."""
    return {
        each.name: each.metadata.get("__CHAR_VARCHAR_TYPE_STRING") or each.dataType.simpleString()
        for each in frame.schema
    }


def parts_of(frame: Any, table: Table) -> dict[str, str]:
    """Spark's name for the type of each part of a DataFrame's structs."""
    parts = struct_parts(dict(_fields(frame.schema) or ()), _fields, table)
    return {name: kind.simpleString() for name, kind in parts.items()}


def _fields(kind: Any) -> list[tuple[str, Any]] | None:
    return [(each.name, each.dataType) for each in kind] if isinstance(kind, StructType) else None


class ParquetPaths:
    def __init__(self, session: Any, zone: str) -> None:
        self._session, self._zone, self._prefix = session, zone, f"hushql_{secrets.token_hex(8)}"
        self._views: set[str] = set()
        self._known: dict[tuple[str, object], _Part] = {}
        """By table and signature, since each look at a schema is a job for Spark."""

    def close(self) -> None:
        """Drops the temporary views, unless the session has gone and taken them with it."""
        while self._views:
            view = self._views.pop()
            with suppress(Exception):
                self._session.catalog.dropTempView(view)

    def find(self, table: Table, path: str) -> tuple[str, dict[str, str], set[str], dict[str, str]]:
        """Gives the name for a FROM clause, Spark's name for each column's type, the zoned columns, and `parts_of`.

        A view gives every timestamp as one without a zone, so only then are the zoned ones named. It has the parts of
        structs as plain columns. No row is read.
        """
        files = files_at(self._session, path)
        keys, is_listed = keys_of(files, table), table.layout.partitions is not None
        if not (files.paths or is_listed):
            raise NoFile(path)
        parts = [part.with_keys(keys) for part in self._parts(table, list(files.paths), keys)]
        if is_listed:
            rows = united([self._listed(files, part, table) for part in parts or [_NO_FILES]])
            rows = with_typed_keys(rows, files, keys, table)
            return self._view(rows, table, parts), names_of(rows), set(), {}
        is_flat = "**" not in path and all(len(PurePath(each).parts) <= files.depth + 1 for each in files.paths)
        if is_flat and len(parts) == 1 and not any(map(_is_converted, parts[0].names.values())):
            whole = self._session.sql(f"SELECT * FROM {(sql := f'parquet.{_DIALECT.quoted(path)}')}")
            return sql, names_of(whole), set(), parts_of(whole, table)
        schemas = {part.files[0]: {name: _type(kind) for name, kind in part.names.items()} for part in parts}
        settled = settle(schemas, table)
        # Only its parts are read, and a struct's stored types may differ between files though Spark's names do not.
        structs = {name.lower().partition(".")[0] for part in parts for name in part.nested}
        settled.types.update({name: "struct" for name in settled.types if name.lower() in structs})
        rows = united([self._read(files, part, table, settled) for part in parts])
        rows = with_typed_keys(rows, files, [key for key in keys if all(key in part.keys for part in parts)], table)
        unreadable = {name: why for name, why in settled.types.items() if isinstance(why, str)}
        zoned = {name for part in parts for name in part.zoned}
        return self._view(rows, table, parts), names_of(rows) | unreadable, zoned, {}

    def _view(self, rows: Any, table: Table, parts: list[_Part]) -> str:
        """Other files get another view, so that a query which is running keeps its own."""
        view = f"{self._prefix}_{hashlib.sha256(repr((table.name, parts)).encode()).hexdigest()[:16]}"
        rows.createOrReplaceTempView(view)
        self._views.add(view)
        return view

    def _parts(self, table: Table, files: list[str], keys: Sequence[str]) -> list[_Part]:
        """Groups the files by schema.

        The footers of files on this machine are read here. Spark reads the others, all at once if they agree.
        """
        local = {file: file[len("file://") :] for file in files if urlsplit(file)[:2] == ("file", "")}
        if len(local) < len(files) or not all(map(isfile, local.values())):
            with suppress(Exception):
                merged = reader(self._session).option("mergeSchema", True).parquet(*map(escaped, files))
                part = self._part(table, files, {})
                # A merged schema would hide that a file lacks the unit, or has a key only in its folder's name.
                has_key = len(part.with_keys(keys).keys) < len(keys)
                if merged.schema == part.schema and table.missing_unit != "row" and not has_key:
                    return [part]
            return [self._part(table, [file], {}) for file in files]
        alike: dict[object, tuple[list[str], dict[str, str]]] = {}
        for file in files:
            with footer(local[file]) as opened:
                alike.setdefault(signature(opened), ([], _hidden_types(opened, table)))[0].append(file)
        for key, each in alike.items():
            if (table.name, key) not in self._known:
                self._known[table.name, key] = self._part(table, *each)
        return [replace(self._known[table.name, key], files=own) for key, (own, _) in alike.items()]

    def _part(self, table: Table, files: list[str], hidden: Mapping[str, str]) -> _Part:
        frame = reader(self._session).parquet(escaped(files[0]))
        nested = {name: kind for name, kind in parts_of(frame, table).items() if isinstance(_type(kind), Type)}
        shown = names_of(frame) | nested
        names = {name: hidden.get(name, kind) for name, kind in shown.items()}
        zoned = tuple(name.lower() for name, kind in shown.items() if kind == "timestamp")
        unsafe = tuple(name for name in names if any(leaf.startswith(f"{name}.") for leaf in hidden))
        return _Part(files, names, _as_stored(frame.schema, names), zoned, tuple(nested), unsafe)

    def _read(self, files: Files, part: _Part, table: Table, settled: Settled) -> Any:
        """Reads the part's rows in the settled types."""
        frame, items = read_with_keys(self._session, files, part.files, part.schema, part.keys), []
        for name, kind in settled.types.items():
            if isinstance(kind, str):
                continue
            source, own = part.column(name)
            value = _converted(source, own, settled.through_text.get(name) or kind or _type(own))
            items.append(f"{value} AS {_DIALECT.quoted(name)}")
            if name in settled.through_text and name.lower() in table.ties:
                # An identifier that is no integer still names one person, so it must not pass for a missing one.
                frame = frame.where(f"{value} IS NOT NULL OR {source} IS NULL OR isnan({source})")
        return frame.selectExpr(*items)

    def _listed(self, files: Files, part: _Part, table: Table) -> Any:
        """Reads the part's rows with just the policy's columns, in the policy's types."""
        items = []
        for name in table.listed:
            source, own = part.column(name)
            is_there = own != "void" and name.lower() not in map(str.lower, part.unsafe)
            value = _converted(source, own, _type(own)) if is_there else "CAST(NULL AS STRING)"
            items.append(f"{value} AS {_DIALECT.quoted(name)}")
        if not part.files:
            frame = self._session.range(0).selectExpr(*items)
        else:
            has_unit = {*table.ties} <= {*map(str.lower, part.names)}
            frame = read_with_keys(self._session, files, part.files, part.schema, part.keys)
            frame = frame.where(str(has_unit)).selectExpr(*items)
        return as_listed(frame, names_of(frame), part.zoned, table, self._zone)


def _as_stored(schema: StructType, names: Mapping[str, str], prefix: str = "") -> StructType:
    """Gives the schema in which each timestamp in milliseconds is a number.

    A struct keeps only the fields that can be read, since Spark may decode all of it to read one part.
    """
    fields = []
    for each in schema:
        name = prefix + each.name
        if names.get(name) == _MILLISECONDS:
            fields.append(StructField(each.name, LongType()))
        elif isinstance(each.dataType, StructType) and any(other.startswith(f"{name}.") for other in names):
            inner = _as_stored(each.dataType, names, f"{name}.")
            fields += [StructField(each.name, inner)] if len(inner) else [] if prefix else [each]
        elif not prefix or name in names:
            fields.append(each)
    return StructType(fields)


def _hidden_types(file: pq.ParquetFile, table: Table) -> dict[str, str]:
    """Finds the types that Spark's schema does not show: only NULLs, timestamps in milliseconds, and durations."""
    nulls = {each.name: "void" for each in file.schema_arrow if pa.types.is_null(each.type)}
    lengths = {name: f"{_DURATION}{size}" for name, size in durations(file.schema_arrow, table).items()}
    return nulls | lengths | {leaf.path: _MILLISECONDS for leaf in file.schema if is_in_milliseconds(leaf)}


def _is_converted(stored: str) -> bool:
    return stored in (_MILLISECONDS, "binary") or stored.startswith(_DURATION)


def _type(stored: str) -> Type | str:
    if stored.startswith(_DURATION):
        return FLOAT
    return {_MILLISECONDS: TIMESTAMP, "void": UNTYPED, "binary": TEXT}.get(stored) or stored_type(stored)


def _converted(sql: str, stored: str, kind: Type | str) -> str:
    """Converts the value to the settled type. It cannot raise, and does not depend on the session's time zone."""
    if isinstance(kind, str) or kind == UNTYPED:
        return sql
    if _type(stored) == UNTYPED:
        return "NULL"
    if stored.startswith(_DURATION):
        sql = f"({sql} / {stored.removeprefix(_DURATION)}D)"
    if _type(stored) == TIMESTAMP or (stored == "date" and kind == TIMESTAMP):
        sql = f"(TIMESTAMP_NTZ '1970-01-01' + INTERVAL '0.000001' SECOND * {_microseconds(sql, stored)})"
    if kind == TIMESTAMP:
        return f"CAST({sql} AS TIMESTAMP_NTZ)"
    if kind == FLOAT and stored == "float":
        return _DIALECT.sanitized(sql, stored)
    value = _DIALECT.cast(sql, kind)
    return f"CASE WHEN {value} = {sql} THEN {value} END" if kind == INTEGER else value


def _microseconds(sql: str, stored: str) -> str:
    """Gives a date or time as microseconds since 1970. One outside the calendar counts as its end."""
    if stored not in (_MILLISECONDS, "date"):
        return _DIALECT.sanitized(sql, stored)
    number, size = (sql, 1000) if stored == _MILLISECONDS else (f"unix_date({sql})", 86_400_000_000)
    ends = f"WHEN {number} < {FIRST // size} THEN {FIRST} WHEN {number} > {LAST // size} THEN {LAST}"
    return f"(CASE {ends} ELSE {number} * {size}L END)"
