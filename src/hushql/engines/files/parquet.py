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
from hushql.engines.files.structs import is_part_name, typed_by, with_parts
from hushql.engines.files.values import quoted
from hushql.errors import DataError
from hushql.policy import Table

_ALL_NULL = '"NULL"'
_COPIED_EXACTLY = ("NONE", "STRING", "INT", "DECIMAL", "DATE", "TIME", "TIMESTAMP")


@dataclass(frozen=True)
class _Scan:
    path: str
    """Of its first file, for messages."""
    source: FileRows


def open_parquet(connection: duckdb.DuckDBPyConnection, files: Files, table: Table | None, scratch: Path) -> FileRows:
    """Opens the files, and copies columns that need mending into `scratch`. `table` is None if there is no policy."""
    alike: dict[object, list[str]] = {}
    scans: list[_Scan] = []
    declared = typed_by(table) if table else set()
    for path in files.paths:
        with footer(path) as file:
            alike.setdefault(signature(file), []).append(path)
    for paths in alike.values():
        first = _scanned(connection, _read([files.alias(paths[0])]), paths[0], table)
        copies = {path: _mended_columns(connection, path, first.stored, declared, scratch) for path in paths}
        if sound := [files.alias(path) for path in paths if not copies[path]]:
            scans.append(_Scan(paths[0], FileRows(first.selecting(_read(sound)), first.stored)))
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


def _scanned(connection: duckdb.DuckDBPyConnection, sql: str, path: str, table: Table | None) -> FileRows:
    """Describes a reading of files like the one at `path`. It has the parts of structs that can be mended by name."""
    rows = described(connection, sql)
    if table is None:
        return rows
    with footer(path) as file:
        named = {part for _, part, _ in _leaves(file, rows.stored)}
    return with_parts(connection, rows, table, lambda part: part in named)


def _mended_columns(
    connection: duckdb.DuckDBPyConnection, path: str, names: Collection[str], declared: Collection[str], scratch: Path
) -> dict[str, str]:
    """Writes a mended copy of each column with a value that DuckDB would raise on, and gives the copies' paths.

    DuckDB may decode a whole struct to read one part. So if any of its leaves is in doubt, all its parts are copied.
    """
    places, doubted = dict[str, int](), set[str]()
    with footer(path) as file:
        leaves = _leaves(file, names)
        # A copy of these may not read just as they do, so no row may decide whether it is made.
        pairs = zip(file.schema, leaves, strict=True)
        unusual = {name for leaf, (name, _, _) in pairs if leaf.logical_type.type not in _COPIED_EXACTLY}
        for place, (leaf, (name, part, stored)) in enumerate(zip(file.schema, leaves, strict=True)):
            kind, is_nested = leaf.logical_type.type, leaf.path != leaf.name or leaf.max_repetition_level
            if not (kind in ("TIME", "JSON", "DECIMAL") or leaf.physical_type == "INT96" or is_in_milliseconds(leaf)):
                continue
            if is_nested:
                _refuse_nested(path, name, leaf.path, declared)
                if part is None or name in unusual or needs_mending(path, file, place, stored):
                    doubted.add(name)
            elif _has_bad_json(connection, path, name) if kind == "JSON" else needs_mending(path, file, place, stored):
                places[name] = place
        whole = {name for name, _, _ in leaves}
        for place, (name, part, _) in enumerate(leaves):
            if name in doubted and part and part in names and part not in whole:
                places.setdefault(part, place)
        batches = {name: mended_batches(path, file, place) for name, place in places.items()}
        return {name: _saved(each, scratch) for name, each in batches.items()} if file.metadata.num_rows else {}


def _leaves(file: pq.ParquetFile, names: Iterable[str]) -> list[tuple[str, str | None, pa.DataType]]:
    """Gives each leaf's column, and what `leaves_of` says of it.

    `names` start with DuckDB's for the file's columns. They are matched by position, since it renames duplicates.
    """
    columns = zip(names, file.schema_arrow.types, strict=False)
    return [(name, *leaf) for name, kind in columns for leaf in leaves_of(name, kind)]


def leaves_of(name: str | None, kind: pa.DataType) -> list[tuple[str | None, pa.DataType]]:
    """Gives the leaves that store a column, in order: each one's name as a column or a part if it has one, and type."""
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    leaves = []
    for field in (kind.field(i) for i in range(kind.num_fields)):
        is_part = name and pa.types.is_struct(kind) and is_part_name(field.name)
        leaves += leaves_of(f"{name}.{field.name}" if is_part else None, field.type)
    return leaves or [(name, kind)]


def _refuse_nested(path: str, name: str, leaf: str, declared: Collection[str]) -> None:
    """Refuses a nested column whose type the policy declares, since it would be read whole, and not mended."""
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
    return f"(SELECT {', '.join(items)} FROM {source.selecting(_read([path]))} AS t{joins})"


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
