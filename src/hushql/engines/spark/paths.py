"""A table's Parquet files on Spark, with their types settled from every footer.

Spark takes one file's schema for all, and fails on a file that differs, but only once it reads that file's values. It
also fails on a timestamp in milliseconds that has no place in microseconds. Such tables are read through a temporary
view, which reads each file in its own types.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from os.path import isfile
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import LongType, StructField, StructType

from hushql.algebra.types import FLOAT, INTEGER, TIMESTAMP, UNTYPED, Type
from hushql.engines.files.columns import Settled, settle
from hushql.engines.files.parquet import footer, is_in_milliseconds, signature
from hushql.engines.files.structs import is_part_name, typed_by
from hushql.engines.remote.calendar import FIRST, LAST
from hushql.engines.spark.dialect import SparkDialect, stored_type
from hushql.policy import Table

_DIALECT = SparkDialect()
_MILLISECONDS = "milliseconds"
"""Stands for the type of a timestamp that is read as the number that is stored."""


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


def names_of(frame: Any) -> dict[str, str]:
    """Spark's name for the type of each of a DataFrame's columns."""
    return {
        each.name: each.metadata.get("__CHAR_VARCHAR_TYPE_STRING") or each.dataType.simpleString()
        for each in frame.schema
    }


def parts_of(frame: Any, table: Table) -> dict[str, str]:
    """Spark's name for the type of each part of a DataFrame's structs. A stored column keeps its name."""
    taken, parts = {each.name.lower() for each in frame.schema}, {}

    def add(prefix: str, fields: Iterable[StructField]) -> None:
        for each in (each for each in fields if is_part_name(each.name)):
            name = prefix + each.name
            if isinstance(each.dataType, StructType):
                add(f"{name}.", each.dataType)
            elif name.lower() not in taken:
                taken.add(name.lower())
                parts[name] = each.dataType.simpleString()

    add("", (each for each in frame.schema if each.name.lower() not in typed_by(table)))
    return parts


class ParquetPaths:
    def __init__(self, session: Any) -> None:
        self._session, self._prefix = session, f"hushql_{secrets.token_hex(8)}"
        self._views: set[str] = set()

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
        sql = f"parquet.{_DIALECT.quoted(path)}"
        whole = self._session.sql(f"SELECT * FROM {sql}")
        parts = self._parts(table, path, sorted(map(unquote, whole.inputFiles())), names_of(whole))
        if not parts:
            return sql, names_of(whole), set(), parts_of(whole, table)
        schemas = {part.files[0]: {name: _type(kind) for name, kind in part.names.items()} for part in parts}
        settled = settle(schemas, table)
        # Only its parts are read, and a struct's stored types may differ between files though Spark's names do not.
        structs = {name.lower().partition(".")[0] for part in parts for name in part.nested}
        settled.types.update({name: "struct" for name in settled.types if name.lower() in structs})
        in_files = {name.lower() for name in settled.types}
        folders = [each for each in whole.schema if each.name.lower() not in in_files]
        frames = [self._read(part, table, settled, path, folders) for part in parts]
        united = reduce(lambda a, b: a.union(b), frames)
        # Other files get another view, so that a query which is running keeps its own.
        view = f"{self._prefix}_{hashlib.sha256(repr((table.name, parts)).encode()).hexdigest()[:16]}"
        united.createOrReplaceTempView(view)
        self._views.add(view)
        unreadable = {name: why for name, why in settled.types.items() if isinstance(why, str)}
        return view, names_of(united) | unreadable, {name for part in parts for name in part.zoned}, {}

    def _parts(self, table: Table, path: str, files: list[str], names: Mapping[str, str]) -> list[_Part]:
        """Groups the files by schema. It gives no group if Spark can read them as they are, with the types in `names`.

        The footers of files on this machine are read here. Spark reads the others, all at once if they agree.
        """
        local = {file: file[len("file://") :] for file in files if urlsplit(file)[:2] == ("file", "")}
        if len(local) < len(files) or not all(map(isfile, local.values())):
            with suppress(Exception):
                if names_of(self._session.read.option("mergeSchema", True).parquet(path)) == names:
                    return []
            return [self._part(table, [file], {}) for file in files]
        alike: dict[object, tuple[list[str], dict[str, str]]] = {}
        for file in files:
            with footer(local[file]) as opened:
                alike.setdefault(signature(opened), ([], _hidden_types(opened)))[0].append(file)
        if len(alike) <= 1 and not any(_MILLISECONDS in hidden.values() for _, hidden in alike.values()):
            return []
        return [self._part(table, *each) for each in alike.values()]

    def _part(self, table: Table, files: list[str], hidden: Mapping[str, str]) -> _Part:
        frame = self._session.read.parquet(_escaped(files[0]))
        nested = {name: kind for name, kind in parts_of(frame, table).items() if isinstance(_type(kind), Type)}
        shown = names_of(frame) | nested
        names = {name: hidden.get(name, kind) for name, kind in shown.items()}
        zoned = tuple(name.lower() for name, kind in shown.items() if kind == "timestamp")
        return _Part(files, names, _as_stored(frame.schema, names), zoned, tuple(nested))

    def _read(self, part: _Part, table: Table, settled: Settled, path: str, folders: list[StructField]) -> Any:
        """Reads the part's rows in the settled types. `folders` has the columns that are spelt in folders' names."""
        reader = self._session.read.option("basePath", path) if folders else self._session.read
        frame = reader.schema(StructType([*part.schema, *folders])).parquet(*map(_escaped, part.files))
        stored, items = {name.lower(): kind for name, kind in part.names.items()}, []
        for name, kind in settled.types.items():
            if isinstance(kind, str):
                continue
            column, own = _DIALECT.quoted(name), stored[name.lower()]
            is_nested = name.lower() in map(str.lower, part.nested)
            source = ".".join(map(_DIALECT.quoted, name.split("."))) if is_nested else column
            value = _converted(source, own, settled.through_text.get(name) or kind or _type(own))
            items.append(f"{value} AS {column}")
            if name in settled.through_text and name.lower() in table.ties:
                # An identifier that is no integer still names one person, so it must not pass for a missing one.
                frame = frame.where(f"{value} IS NOT NULL OR {source} IS NULL OR isnan({source})")
        return frame.selectExpr(*items, *(_DIALECT.quoted(each.name) for each in folders))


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


def _hidden_types(file: pq.ParquetFile) -> dict[str, str]:
    """Finds the types that Spark's schema does not show: a column of only NULLs, and timestamps in milliseconds."""
    nulls = {each.name: "void" for each in file.schema_arrow if pa.types.is_null(each.type)}
    return nulls | {leaf.path: _MILLISECONDS for leaf in file.schema if is_in_milliseconds(leaf)}


def _type(stored: str) -> Type | str:
    return {_MILLISECONDS: TIMESTAMP, "void": UNTYPED}.get(stored) or stored_type(stored)


def _converted(sql: str, stored: str, kind: Type | str) -> str:
    """Converts the value to the settled type. It cannot raise, and does not depend on the session's time zone."""
    if isinstance(kind, str) or kind == UNTYPED:
        return sql
    if _type(stored) == UNTYPED:
        return "NULL"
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


def _escaped(file: str) -> str:
    """Escapes a file's name, since Spark reads every path as a pattern."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", file)
