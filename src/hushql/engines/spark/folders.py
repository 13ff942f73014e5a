"""Partitioned folders on Spark, with the columns that `engines/files/partitions.py` describes.

Left to itself, Spark takes a column's type from the folders that exist, and fails on one that lies deeper than the
others. So it is given only files that are laid out alike, and is told that their keys are text.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from os.path import basename, dirname
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from pyspark.sql.types import StringType, StructField, StructType

from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.ranges import Range
from hushql.algebra.types import DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, Type
from hushql.engines.files.delta_log import LOG
from hushql.engines.files.locate import FileKind, Files, refuse_versioned, root_of
from hushql.engines.files.partitions import spelt_in
from hushql.engines.remote.scalars import RemoteScalars
from hushql.engines.remote.tables import RemoteTable
from hushql.engines.spark.dialect import SparkDialect, stored_collation, stored_type
from hushql.errors import DataError, PolicyError
from hushql.policy import ColumnPolicy, Table
from hushql.policy.catalog import Field

_DIALECT = SparkDialect()
_PLAIN_FOLDER = re.compile(r"(\w+)=(?:[^%]|%[0-7][0-9A-Fa-f])+")
"""Spark fails on an empty value, and takes each escaped byte for a character."""
_SPELLINGS = {INTEGER: "[+-]?[0-9]+", DATE: "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"}
_ENDS = {INTEGER: "(?:[.]0*)? *", DATE: "(?:[ T].*)?"}


def reader(session: Any) -> Any:
    """A reader that goes into every folder, and makes no columns of their names."""
    return session.read.option("recursiveFileLookup", True)


def files_at(session: Any, path: str) -> Files:
    """Lists a folder or a glob, as URIs that are not escaped. Spark knows `**` only as one folder."""
    folder, is_deep, name = path.rpartition("/**/") if "/**/" in path else (path, "", "*")
    if is_deep and "/" in name:
        raise PolicyError(f"On Spark, only the files' name may follow ** in a path, and {path} has more.")
    found = reader(session).option("pathGlobFilter", name).schema("x INT").parquet(folder).inputFiles()
    paths = tuple(sorted(each for each in map(unquote, found) if basename(each)[0] not in "._"))
    if _has_log(session, folder):
        raise DataError(f"{path} is in a Delta table. On Spark, give that table's `name` in place of a `path`.")
    refuse_versioned(path, [each.removeprefix("file://") for each in paths if each.startswith("file:///")])
    return Files(FileKind.PARQUET, paths, depth=len(root_of(path).parts))


def _has_log(session: Any, path: str) -> bool:
    root = re.sub(r"(/[^/=]*=[^/]*)*(/[^/]*[*?{].*)?$", "", path.rstrip("/"), count=1)
    with suppress(Exception):
        return bool(session.read.text(f"{root}/{LOG}/*.json").inputFiles())
    return False


def read_with_keys(session: Any, files: Files, paths: Sequence[str], schema: StructType, keys: Sequence[str]) -> Any:
    """Reads files of one schema, with a column of text for each key. A filter on one skips the other folders."""
    if not keys:
        return reader(session).schema(schema).parquet(*map(escaped, paths))
    alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for path in paths:
        alike.setdefault(_layout(path, files.depth, schema.names), []).append(path)
    frames = []
    for (base, found), own in alike.items():
        above = {key.lower(): value for key, value in spelt_in(files, own[0]).items()}
        values = {key: "NULL" if value is None else _DIALECT.text(value) for key, value in above.items()}
        values |= {key.lower(): _DIALECT.quoted(key) for key in found}
        items = (f"CAST({values.get(key.lower(), 'NULL')} AS STRING) AS {_DIALECT.quoted(key)}" for key in keys)
        wider = StructType([*schema, *(StructField(key, StringType()) for key in found)])
        frame = session.read.option("basePath", base).schema(wider).parquet(*map(escaped, own))
        frames.append(frame.selectExpr(*map(_DIALECT.quoted, schema.names), *items))
    return united(frames)


def _layout(path: str, depth: int, stored: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Splits a file's folders into a base, and the keys below it that Spark reads as hushql does."""
    base, found = dirname(path), list[str]()
    while len(PurePath(base).parts) > depth and (step := _PLAIN_FOLDER.fullmatch(basename(base))):
        if step[1].lower() in map(str.lower, (*stored, *found)):
            break
        base, found = dirname(base), [step[1], *found]
    return base, tuple(found)


def with_typed_keys(frame: Any, files: Files, keys: Collection[str], table: Table) -> Any:
    """Casts the keys that are integers or dates. A scan would parse them with RLIKE, and Spark then skips no folder.

    The policy gives the type, or the folders do if the table is public. A unit or a link is left for the scan, which
    tells one that does not fit from one that is missing.
    """
    items = {name: _DIALECT.quoted(name) for name in frame.columns}
    for key in (name for name in items if name.lower() in map(str.lower, keys) and name.lower() not in table.ties):
        kind = table.columns.get(key.lower(), ColumnPolicy()).type
        if kind is None and table.public and table.layout.partitions is None:
            values = [value for path in files.paths if (value := spelt_in(files, path).get(key))]
            kind = next((each for each in _SPELLINGS if all(re.fullmatch(_SPELLINGS[each], x) for x in values)), None)
        if kind in _SPELLINGS:
            pattern = _DIALECT.text(f"^ *({_SPELLINGS[kind]}){_ENDS[kind]}$")
            items[key] = f"{_DIALECT.cast(f'regexp_extract({items[key]}, {pattern}, 1)', kind)} AS {items[key]}"
    return frame.selectExpr(*items.values())


def united(frames: Sequence[Any]) -> Any:
    half = len(frames) // 2
    return united(frames[:half]).union(united(frames[half:])) if half else frames[0]


def escaped(file: str) -> str:
    """Escapes a file's name, since Spark reads every path as a pattern."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", file)


def as_listed(frame: Any, names: Mapping[str, str], zoned: Collection[str], table: Table, zone: str) -> Any:
    """Converts files of one schema to the types that the policy lists, so that no other file has a say.

    The frame has the policy's columns, and `names` has Spark's names for their types. Keys stay text.
    """
    scalars, keys = RemoteScalars(_DIALECT), {key.lower() for key in table.layout.partitions or ()}
    local = {name for name, kind in names.items() if kind == "timestamp_ntz" and name.lower() not in zoned}
    stored = RemoteTable(table, {name: stored_type(kind) for name, kind in names.items()}, {}, local, "", names, ())
    items, fields = [], {}
    for name, own in stored.schema.items():
        kind = TEXT if name.lower() in keys else _plain(table.columns.get(name.lower(), ColumnPolicy()).type)
        collation = stored_collation(names[name]) if name.lower() in table.identifiers else None
        field = fields[name.lower()] = Field(name, kind, None, Range(), collation, time_zone=zone)
        value = stored.column(scalars, field) if stored.can_read(field) else "NULL"
        if own == kind == TIMESTAMP and name in local and zone != "UTC":
            with scalars.naming({(time := Column(TIMESTAMP)): value}):
                value = scalars(call("from_local", time, zone))
        value = _DIALECT.cast(value, kind)
        items.append(f"{f'timestamp_micros({value})' if kind == TIMESTAMP else value} AS {_DIALECT.quoted(name)}")
    is_possible = table.missing_unit != "row" or all(stored.can_read(fields[name]) for name in table.ties)
    tests = stored.identifier_tests(scalars, fields) if is_possible else ["false"]
    return frame.alias("t").where(" AND ".join(["true", *tests])).selectExpr(*items)


def _plain(kind: Type | None) -> Type:
    """The type in which Spark holds a declared one."""
    return TEXT if kind is None or kind.is_time else FLOAT if kind.is_duration else kind
