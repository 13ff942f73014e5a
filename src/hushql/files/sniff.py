"""A file opened with no policy: its layout and types are found from its rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa

from hushql.algebra.types import TEXT
from hushql.errors import DataError
from hushql.files.headers import find
from hushql.files.locate import Files, Kind, locate
from hushql.files.reader import Source, loaded, open_cells, open_files, workspace
from hushql.files.sniff_layout import Hints, sniff_footer, sniff_layout
from hushql.files.sniff_types import Typed, sniff_types
from hushql.files.values import quoted, tidied
from hushql.policy import Layout


@dataclass(frozen=True)
class Sniffed:
    layout: Layout
    source: Source
    columns: dict[str, Typed]
    """Empty for a file with types of its own."""
    notes: list[str]


def sniff(
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    files: Files,
    hints: Hints,
    needed: Collection[str] | None = None,
) -> Sniffed:
    """What it finds can be read until the connection sniffs another file.

    If only some columns are `needed`, no value may be lost: a column with one that does not parse is text.
    """
    found = sniff_layout(files, hints)
    layout, notes = replace(found.layout, missing=hints.missing or ()), found.notes
    try:
        if files.kind is Kind.PARQUET:
            return Sniffed(layout, open_files(connection, files, layout, scratch), {}, notes)
        cells = loaded(connection, open_cells(files, layout, scratch))
        layout = replace(layout, footer=() if files.kind is Kind.JSON else sniff_footer(connection, cells))
        notes += [f"Rows that start with {start!r} are taken for a footer, and left out." for start in layout.footer]
        source = cells.source(layout)
        if files.kind is not Kind.DELIMITED and not hints.decimal:
            hints = replace(hints, prefers_point=True)
        names = None if needed is None else [find(each, source.stored) or each for each in needed]
        types = sniff_types(connection, source, hints, names, lenient=needed is None)
        if (lost := cells.cut).count:
            notes.append(f"{lost.count:,} malformed row(s), such as {lost.example!r}, are left out.")
    except duckdb.Error as error:
        reason = str(error).split("\n")[0]
        raise DataError(f"{files.paths[0]} cannot be read as {files.kind.value} ({reason}). Export it again.") from None
    except DataError as error:
        raise DataError(str(error) if files.paths[0] in str(error) else f"{files.paths[0]}: {error}") from None
    layout = replace(layout, missing=layout.missing or types.missing)
    return Sniffed(layout, cells.source(layout), types.columns, notes + types.notes)


def typed_rows(connection: duckdb.DuckDBPyConnection, found: Sniffed) -> pa.Table:
    items = [
        f"{(tidied if typed.type == TEXT else typed.sql)(quoted(name))} AS {quoted(name)}"
        for name, typed in found.columns.items()
    ]
    return connection.sql(f"SELECT {', '.join(items) or '*'} FROM {found.source.sql}").to_arrow_table()


def read_table(path: str, hints: Hints, needed: Collection[str]) -> tuple[pa.Table, list[str]]:
    """All its rows, and what the owner should know of how they were read."""
    with workspace() as (connection, scratch):
        found = sniff(connection, scratch, locate(path), hints, needed)
        try:
            return typed_rows(connection, found), found.notes
        except duckdb.Error as error:
            raise DataError(f"{path} cannot be read ({str(error).splitlines()[0]}). Export it again.") from None
