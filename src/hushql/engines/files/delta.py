"""A Delta table's rows as one DuckDB relation. Its log alone gives the columns and their types.

Each file is read as any Parquet file is, and converted to those types by itself. So no file affects another's rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hushql.engines.files.delta_log import Snapshot
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.parquet import leaves_of, read_parquet, saved_column, scans_of
from hushql.engines.files.source import FileRows, described
from hushql.engines.files.stored_types import as_text, converted, type_of
from hushql.engines.files.structs import typed_by
from hushql.engines.files.values import quoted
from hushql.policy import Table


def open_delta(
    connection: duckdb.DuckDBPyConnection, files: Files, snapshot: Snapshot, table: Table | None, scratch: Path
) -> FileRows:
    """Opens the files of the snapshot, with any copies in `scratch`. `table` is None if there is no policy yet."""
    empty = str(scratch / "columns.parquet")
    pq.write_table(snapshot.schema.empty_table(), empty)
    [columns] = scans_of(connection, Files(FileKind.PARQUET, (empty,)), (), table, scratch)
    names, declared = _stored_names(snapshot), typed_by(table) if table else set()
    read = {
        name: kind
        for name, kind in columns.rows.stored.items()
        if name.lower() in declared or not isinstance(type_of(kind), str)
    }
    as_stored = table and replace(table, columns={names.get(name, name): each for name, each in table.columns.items()})
    selects = []
    for rows in _kept_rows(connection, files, snapshot, as_stored, scratch):
        own = rows.by_name
        items = (f"{_value(own.get(names[name.lower()]), kind)} AS {quoted(name)}" for name, kind in read.items())
        selects.append(f"SELECT {', '.join(items) or 'TRUE'} FROM {rows.sql}")
    items = (f"{_value((quoted(name), kind), kind)} AS {quoted(name)}" for name, kind in read.items())
    no_rows = f"SELECT {', '.join(items) or 'TRUE'} FROM {columns.rows.sql}"
    source = described(connection, f"({' UNION ALL '.join([no_rows, *selects])})")
    return FileRows(source.sql, {name: source.stored.get(name, kind) for name, kind in columns.rows.stored.items()})


def _stored_names(snapshot: Snapshot) -> dict[str, str]:
    """The files' name for each column and each part of a struct, all in lower case."""
    names = dict[str, str]()
    for own, stored in zip(snapshot.schema, snapshot.stored, strict=True):
        for (part, _), (stored_part, _) in zip(
            leaves_of(own.name, own.type), leaves_of(stored.name, stored.type), strict=True
        ):
            if part and stored_part:
                names.setdefault(part.lower(), stored_part.lower())
        names[own.name.lower()] = stored.name.lower()
    return names


def _kept_rows(
    connection: duckdb.DuckDBPyConnection, files: Files, snapshot: Snapshot, table: Table | None, scratch: Path
) -> Iterator[FileRows]:
    """Scans the files, without the rows that their deletion vectors remove."""
    masks = snapshot.kept_rows()
    whole = replace(files, paths=tuple(path for path in files.paths if path not in masks))
    yield from (scan.rows for scan in scans_of(connection, whole, snapshot.keys, table, scratch))
    for path, mask in masks.items():
        [scan] = scans_of(connection, replace(files, paths=(path,)), snapshot.keys, table, scratch)
        kept = read_parquet([saved_column(iter([mask.cast(pa.bool_())]), scratch)])
        sql = f"(SELECT t.* FROM {scan.rows.sql} AS t POSITIONAL JOIN {kept} AS kept WHERE kept.value IS NOT FALSE)"
        yield replace(scan.rows, sql=sql)


def _value(stored: tuple[str, str] | None, target: str) -> str:
    """Gives a file's column in the table's type. It may be a partition's text, narrower, or newer than the file."""
    if stored is None:
        return "NULL"
    (sql, own), kind = stored, type_of(target)
    if isinstance(kind, str):
        return as_text(sql, own)
    if type_of(own) == kind:
        return converted(sql, own, kind)
    return converted(as_text(sql, own), "VARCHAR", kind)
