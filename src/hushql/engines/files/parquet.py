"""A table's Parquet files as one DuckDB relation, in which no value can raise and no file is cast to another's types.

Every footer is read first, so a half-written file is found before a charge. Files with the same schema share a scan.
"""

import json
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hushql.algebra.types import UNTYPED, Type
from hushql.engines.files.columns import settle
from hushql.engines.files.extremes import mended_batches, needs_mending
from hushql.engines.files.locate import Files
from hushql.engines.files.source import FileRows, described, listed
from hushql.engines.files.stored_types import converted, type_of
from hushql.engines.files.values import quoted
from hushql.errors import DataError
from hushql.policy import Table

_ALL_NULL = '"NULL"'


@dataclass(frozen=True)
class _Scan:
    path: str
    """Of its first file, for messages."""
    source: FileRows


def open_parquet(connection: duckdb.DuckDBPyConnection, files: Files, table: Table | None, scratch: Path) -> FileRows:
    """Opens the files, and copies columns that need mending into `scratch`. `table` is None if there is no policy."""
    alike: dict[object, list[str]] = {}
    scans: list[_Scan] = []
    declared = {name for name, column in table.columns.items() if column.type} if table else set()
    for path in files.paths:
        with footer(path) as file:
            alike.setdefault(signature(file), []).append(path)
    for paths in alike.values():
        first = described(connection, _read([files.alias(paths[0])]))
        copies = {path: _mended_columns(connection, path, first.stored, declared, scratch) for path in paths}
        if sound := [files.alias(path) for path in paths if not copies[path]]:
            scans.append(_Scan(paths[0], FileRows(_read(sound), first.stored)))
        for path in (path for path in paths if copies[path]):
            scans.append(_Scan(paths[0], FileRows(_with_copies(files.alias(path), copies[path], first), first.stored)))
    return _united(connection, scans, table)


@contextmanager
def footer(path: str) -> Iterator[pq.ParquetFile]:
    """Opens a Parquet file. An error has none of the library's own words, which could quote a value."""
    try:
        with pq.ParquetFile(path) as file:
            yield file
            return
    except (pa.ArrowException, OSError):
        pass
    raise DataError(
        f"{path} cannot be read as Parquet: it is half written, damaged, or another kind of file. Wait until it is "
        "complete, or export it again."
    )


def arrow_schemas(paths: Iterable[str]) -> list[pa.Schema]:
    """Each file's columns, with what Arrow knows of their types and DuckDB does not show."""
    schemas = []
    for path in paths:
        with footer(path) as file:
            schemas.append(file.schema_arrow)
    return schemas


def signature(file: pq.ParquetFile) -> tuple[object, ...]:
    """Gives a value that two files share only if their columns have the same names, order and types."""
    return tuple(
        (leaf.path, leaf.name, leaf.physical_type, leaf.logical_type.to_json(), leaf.max_repetition_level)
        for leaf in file.schema
    )


def is_in_milliseconds(leaf: Any) -> bool:
    logical = json.loads(leaf.logical_type.to_json())
    return bool(logical["Type"] == "Timestamp" and logical["timeUnit"] == "milliseconds")


def _read(paths: list[str]) -> str:
    return f"read_parquet({listed(paths)}, utf8_validation = 'replace')"


def _mended_columns(
    connection: duckdb.DuckDBPyConnection, path: str, names: Iterable[str], declared: Collection[str], scratch: Path
) -> dict[str, str]:
    """Writes a mended copy of each column with a value that DuckDB would raise on, and gives the copies' paths.

    `names` are DuckDB's for the file's columns, in order. They are matched by position, since it renames duplicates.
    """
    copies = {}
    with footer(path) as file:
        fields = zip(names, file.schema_arrow.types, strict=True)
        leaves = [(name, each) for name, whole in fields for each in _leaf_types(whole)]
        for place, (leaf, (name, stored)) in enumerate(zip(file.schema, leaves, strict=True)):
            kind = leaf.logical_type.type
            if not (kind in ("TIME", "JSON", "DECIMAL") or leaf.physical_type == "INT96" or is_in_milliseconds(leaf)):
                continue
            if leaf.path != leaf.name or leaf.max_repetition_level:
                _refuse_nested(path, name, leaf.path, declared)
            elif _has_bad_json(connection, path, name) if kind == "JSON" else needs_mending(path, file, place, stored):
                copies[name] = _saved(mended_batches(path, file, place), scratch)
    return copies


def _leaf_types(kind: pa.DataType) -> list[pa.DataType]:
    """Gives the types of the Parquet leaves that store a column, in order. One that is not nested has one leaf."""
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    return [each for i in range(kind.num_fields) for each in _leaf_types(kind.field(i).type)] or [kind]


def _refuse_nested(path: str, name: str, leaf: str, declared: Collection[str]) -> None:
    """Refuses a nested column whose type the policy declares. The others are never read, so need no mending."""
    if name.lower() in declared:
        raise DataError(
            f"The column {name} of {path} is nested, and one value of its part {leaf} could fail a query. Take its "
            "`type` out of the policy, or write the column as text."
        )


def _has_bad_json(connection: duckdb.DuckDBPyConnection, path: str, name: str) -> bool:
    try:
        connection.execute(f"SELECT max(strlen({quoted(name)})) FROM {_read([path])}").fetchall()
    except duckdb.InvalidInputException:
        return True
    return False


def _saved(batches: Iterator[pa.Array], scratch: Path) -> str:
    tables = (pa.table({"value": batch}) for batch in batches)
    first = next(tables)
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy, pq.ParquetWriter(copy, first.schema) as writer:
        for each in chain([first], tables):
            writer.write_table(each)
    return copy.name


def _with_copies(path: str, copies: Mapping[str, str], source: FileRows) -> str:
    """Reads the file with the mended columns in place of its own. Types stay, so nothing shows the mending."""
    aliases = {name: f"copy{i}" for i, name in enumerate(copies)}
    items = (
        f"TRY_CAST({aliases[name]}.value AS {kind}) AS {quoted(name)}" if name in copies else f"t.{quoted(name)}"
        for name, kind in source.stored.items()
    )
    joins = "".join(f" POSITIONAL JOIN {_read([copy])} AS {aliases[name]}" for name, copy in copies.items())
    return f"(SELECT {', '.join(items)} FROM {_read([path])} AS t{joins})"


def _united(connection: duckdb.DuckDBPyConnection, scans: list[_Scan], table: Table | None) -> FileRows:
    if len(scans) == 1:
        return scans[0].source
    schemas = {
        scan.path: {name: UNTYPED if kind == _ALL_NULL else type_of(kind) for name, kind in scan.source.stored.items()}
        for scan in scans
    }
    settled = settle(schemas, table)
    stored = [{name.lower(): kind for name, kind in scan.source.stored.items()} for scan in scans]
    columns = [
        _converted_in_each(name, [each[name.lower()] for each in stored], kind)
        for name, kind in settled.types.items()
        if not isinstance(kind, str)
    ]
    if not columns:
        raise DataError(f"{' and '.join(list(schemas)[:2])} are parts of one table, but have no column in common.")
    selects = (
        f"SELECT {', '.join(items)} FROM {scan.source.sql}" for scan, *items in zip(scans, *columns, strict=True)
    )
    source = described(connection, f"({' UNION ALL '.join(selects)})")
    kinds = {name: kind if isinstance(kind, str) else source.stored[name] for name, kind in settled.types.items()}
    return FileRows(source.sql, kinds, notes=tuple(settled.notes), through_text=settled.through_text)


def _converted_in_each(name: str, stored: list[str], kind: Type | None) -> list[str]:
    """Gives the column's item in each scan's SELECT. Files that agree on hushql's type may differ in DuckDB's."""
    column, target = quoted(name), kind or type_of(stored[0])
    if len(set(stored)) == 1 or isinstance(target, str):
        return [f"{column} AS {column}"] * len(stored)
    return [f"{converted(column, each, target)} AS {column}" for each in stored]
