"""A table's Parquet files as one DuckDB relation, in which no value can raise and no file is cast to another's types.

Every footer is read first, so a half-written file is found before a charge. Files with the same schema share a scan.
"""

import json
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hushql.algebra.types import UNTYPED, Type
from hushql.engines.files.columns import settle
from hushql.engines.files.extremes import PER_SECOND, mended_batches, needs_mending
from hushql.engines.files.locate import Files
from hushql.engines.files.partitions import with_keys
from hushql.engines.files.source import FileRows, described, listed
from hushql.engines.files.stored_types import as_text, converted, type_of
from hushql.engines.files.structs import is_part_name, typed_by, with_parts
from hushql.engines.files.values import quoted
from hushql.errors import DataError
from hushql.policy import Table

ALL_NULL = '"NULL"'
_COPIED_EXACTLY = ("NONE", "STRING", "INT", "DECIMAL", "DATE", "TIME", "TIMESTAMP")


@dataclass(frozen=True)
class Scan:
    path: str
    """Of its first file, for messages."""
    rows: FileRows


def scans_of(
    connection: duckdb.DuckDBPyConnection, files: Files, keys: Sequence[str], table: Table | None, scratch: Path
) -> list[Scan]:
    """Opens the files, and copies columns that need mending into `scratch`. `table` is None if there is no policy.

    Each of the `keys` is taken from the folders of the files that do not store it.
    """
    return [scan for some in by_schema(files) for scan in scans_alike(connection, some, keys, table, scratch)]


def by_schema(files: Files) -> list[Files]:
    alike: dict[object, list[str]] = {}
    for path in files.paths:
        with footer(path) as file:
            alike.setdefault(signature(file), []).append(path)
    return [replace(files, paths=tuple(paths)) for paths in alike.values()]


def scans_alike(
    connection: duckdb.DuckDBPyConnection, files: Files, keys: Sequence[str], table: Table | None, scratch: Path
) -> list[Scan]:
    """Does as `scans_of`, for files that have one schema."""
    paths = files.paths
    first = _scanned(connection, read_parquet([files.alias(paths[0])]), paths[0], table)
    copies = {path: _mended_columns(connection, path, first.stored, scratch) for path in paths}
    taken = {name.lower() for name in first.stored}
    added, unsafe = {key: key for key in keys if key.lower() not in taken}, _unsafe(paths[0], first.stored, table)
    # DuckDB decodes the statistics of every column that a SELECT names, even if nothing uses it.
    columns = {name: first.parts.get(name, quoted(name)) for name in first.stored if name not in unsafe}
    readings = []
    if sound := {path: files.alias(path) for path in paths if not copies[path]}:
        items = _items(columns) if unsafe or first.parts else "*"
        readings.append(with_keys(files, sound, added, partial(_read, files), items))
    for path in (path for path in paths if copies[path]):
        read = partial(_with_copies, files, copies[path], columns, first.stored)
        readings.append(with_keys(files, {path: files.alias(path)}, added, read))
    is_listed = table is not None and table.layout.partitions is not None
    stored = {name: kind for name, kind in first.stored.items() if name in columns or not is_listed}
    stored |= dict.fromkeys(added, "VARCHAR")
    each_rows = (FileRows(sql, stored, keys=tuple(added)) for sql in readings)
    return [Scan(paths[0], _as_meant(rows, paths[0], table) if table else rows) for rows in each_rows]


def _as_meant(rows: FileRows, path: str, table: Table) -> FileRows:
    """Reads bytes as text, since some writers do not mark their strings, and declared durations as intervals."""
    changed = {name: (as_text(quoted(name), kind), "VARCHAR") for name, kind in rows.stored.items() if kind == "BLOB"}
    for name, size in durations(arrow_schemas([path])[0], table).items():
        if rows.stored.get(name) == "BIGINT":
            micros = f"TRY_CAST({quoted(name)}::HUGEINT * 1000000 // {size} AS BIGINT)"
            changed[name] = f"to_microseconds({micros})", "INTERVAL"
    if not changed:
        return rows
    sql = f"(SELECT * REPLACE ({_items({name: sql for name, (sql, _) in changed.items()})}) FROM {rows.sql})"
    return replace(rows, sql=sql, stored={**rows.stored, **{name: kind for name, (_, kind) in changed.items()}})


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
    leaves = (
        (leaf.path, leaf.name, leaf.physical_type, leaf.logical_type.to_json(), leaf.max_repetition_level)
        for leaf in file.schema
    )
    return (*leaves, *durations(file.schema_arrow).items())


def durations(schema: pa.Schema, table: Table | None = None) -> dict[str, int]:
    """Arrow's durations, each with its units in a second. Parquet itself, and so an engine, has them as integers.

    If a table is given, it gives only those that the policy declares as intervals. The others stay integers.
    """
    leaves = (leaf for each in schema for leaf in leaves_of(each.name, each.type))
    found = {name: PER_SECOND[kind.unit] for name, kind in leaves if name and pa.types.is_duration(kind)}
    if table is None:
        return found
    declared = {name for name, each in table.columns.items() if each.type and each.type.is_duration}
    return {name: size for name, size in found.items() if name.lower() in declared}


def is_in_milliseconds(leaf: Any) -> bool:
    logical = json.loads(leaf.logical_type.to_json())
    return bool(logical["Type"] == "Timestamp" and logical["timeUnit"] == "milliseconds")


def read_parquet(paths: Iterable[str], options: str = "") -> str:
    return f"read_parquet({listed(paths)}, utf8_validation = 'replace'{options})"


def _read(files: Files, paths: Sequence[str], options: str) -> str:
    return read_parquet(map(files.alias, paths), options)


def _scanned(connection: duckdb.DuckDBPyConnection, sql: str, path: str, table: Table | None) -> FileRows:
    """Describes a reading of files like the one at `path`. It has the parts of structs that can be mended by name."""
    rows = described(connection, sql)
    if table is None:
        return rows
    with footer(path) as file:
        named = {part for _, part, _ in _leaves(file, rows.stored)}
    return with_parts(connection, rows, table, lambda part: part in named)


def _mended_columns(
    connection: duckdb.DuckDBPyConnection, path: str, names: Collection[str], scratch: Path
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
            kind = leaf.logical_type.type
            if not _could_raise(leaf):
                continue
            if _is_nested(leaf):
                if part is None or name in unusual or needs_mending(path, file, place, stored):
                    doubted.add(name)
            elif _has_bad_json(connection, path, name) if kind == "JSON" else needs_mending(path, file, place, stored):
                places[name] = place
        whole = {name for name, _, _ in leaves}
        for place, (name, part, _) in enumerate(leaves):
            if name in doubted and part and part in names and part not in whole:
                places.setdefault(part, place)
        batches = {name: mended_batches(path, file, place) for name, place in places.items()}
        return {name: saved_column(each, scratch) for name, each in batches.items()} if file.metadata.num_rows else {}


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


def _could_raise(leaf: Any) -> bool:
    kind = leaf.logical_type.type
    return kind in ("TIME", "JSON", "DECIMAL") or leaf.physical_type == "INT96" or is_in_milliseconds(leaf)


def _is_nested(leaf: Any) -> bool:
    return bool(leaf.path != leaf.name or leaf.max_repetition_level)


def _unsafe(path: str, names: Iterable[str], table: Table | None) -> Collection[str]:
    """The nested columns that a query must not read whole, since only their parts are mended.

    A type for one is refused. But where the policy lists the columns no file may decide that, and it counts as missing.
    """
    if table is None:
        return ()
    with footer(path) as file:
        leaves = zip(file.schema, _leaves(file, names), strict=True)
        unsafe = {name: leaf.path for leaf, (name, _, _) in leaves if _could_raise(leaf) and _is_nested(leaf)}
    declared = typed_by(table) if table.layout.partitions is None else ()
    if name := next((name for name in unsafe if name.lower() in declared), None):
        raise DataError(
            f"The column {name} of {path} is nested, and one value of its part {unsafe[name]} could fail a query. "
            "Take its `type` out of the policy, or write the column as text."
        )
    return unsafe


def _has_bad_json(connection: duckdb.DuckDBPyConnection, path: str, name: str) -> bool:
    try:
        connection.execute(f"SELECT max(strlen({quoted(name)})) FROM {read_parquet([path])}").fetchall()
    except duckdb.InvalidInputException:
        return True
    return False


def saved_column(batches: Iterator[pa.Array], scratch: Path) -> str:
    tables = (pa.table({"value": batch}) for batch in batches)
    first = next(tables)
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy, pq.ParquetWriter(copy, first.schema) as writer:
        for each in chain([first], tables):
            writer.write_table(each)
    return copy.name


def _items(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {quoted(name)}" for name, sql in columns.items()) or "TRUE"


def _with_copies(
    files: Files,
    copies: Mapping[str, str],
    columns: Mapping[str, str],
    kinds: Mapping[str, str],
    paths: Sequence[str],
    options: str,
) -> str:
    """Reads one file with the mended columns in place of its own. Types stay, so nothing shows the mending."""
    own = _items({name: sql for name, sql in columns.items() if name not in copies})
    items, joins = {name: f"t.{quoted(name)}" for name in columns}, ""
    for i, (name, copy) in enumerate(copies.items()):
        items[name] = f"TRY_CAST(copy{i}.value AS {kinds[name]})"
        joins += f" POSITIONAL JOIN {read_parquet([copy])} AS copy{i}"
    return f"(SELECT {_items(items)} FROM (SELECT {own} FROM {_read(files, paths, options)}) AS t{joins})"


def united(connection: duckdb.DuckDBPyConnection, scans: list[Scan], table: Table | None) -> FileRows:
    """Gives the scans' rows in the types that their schemas settle on."""
    if len(scans) == 1:
        return scans[0].rows
    schemas = {
        scan.path: {name: UNTYPED if kind == ALL_NULL else type_of(kind) for name, kind in scan.rows.stored.items()}
        for scan in scans
    }
    settled = settle(schemas, table)
    stored = [scan.rows.by_name for scan in scans]
    for name, kind in settled.types.items():
        own = type_of(next(each[name.lower()][1] for each in stored if name.lower() in each))
        # A column that cannot be read may be one that no SELECT can name.
        if table and kind is None and isinstance(own, str) and name.lower() not in typed_by(table):
            settled.types[name] = own
    columns = [
        _converted_in_each(name, [each.get(name.lower()) for each in stored], kind)
        for name, kind in settled.types.items()
        if not isinstance(kind, str)
    ]
    if not columns:
        raise DataError(f"{' and '.join(list(schemas)[:2])} are parts of one table, but have no column in common.")
    selects = (f"SELECT {', '.join(items)} FROM {scan.rows.sql}" for scan, *items in zip(scans, *columns, strict=True))
    source = described(connection, f"({' UNION ALL '.join(selects)})")
    kinds = {name: kind if isinstance(kind, str) else source.stored[name] for name, kind in settled.types.items()}
    keys = tuple(name for name in kinds if any(name in scan.rows.keys for scan in scans))
    return FileRows(source.sql, kinds, notes=tuple(settled.notes), through_text=settled.through_text, keys=keys)


def _converted_in_each(name: str, stored: list[tuple[str, str] | None], kind: Type | None) -> list[str]:
    """Gives the column's item in each scan's SELECT. Files that agree on hushql's type may differ in DuckDB's."""
    present = [each[1] for each in stored if each]
    column, target = quoted(name), kind or type_of(present[0])
    if len(set(present)) == 1 or isinstance(target, str):
        return [f"{each[0] if each else 'NULL'} AS {column}" for each in stored]
    return [f"{converted(*each, target) if each else 'NULL'} AS {column}" for each in stored]
