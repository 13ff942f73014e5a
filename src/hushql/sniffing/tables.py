"""Opens a file that has no policy, by guessing its layout and types from its rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa

from hushql.algebra.types import DURATION, ROUGH_DURATION, TEXT
from hushql.engines.files.headers import Names, find
from hushql.engines.files.locate import FileKind, Files, locate
from hushql.engines.files.multiline import Spanning, find_spanning
from hushql.engines.files.parquet import ALL_NULL, arrow_schemas, durations, scans_of, united
from hushql.engines.files.partitions import keys_of, oddities
from hushql.engines.files.reader import TextRows, loaded, open_cells, open_files, workspace
from hushql.engines.files.source import FileRows
from hushql.engines.files.stored_types import as_text, type_of
from hushql.engines.files.values import MONTHS, Typed, quoted, text, tidied
from hushql.errors import DataError
from hushql.policy import Layout, Table
from hushql.sniffing.layout import Hints, sniff_footer, sniff_layout, sniff_units
from hushql.sniffing.types import Types, sniff_types


@dataclass(frozen=True)
class Sniffed:
    layout: Layout
    source: FileRows
    columns: dict[str, Typed]
    """The guessed types. For Parquet it has only those that the files do not settle, unless there are partitions."""
    notes: list[str]


def sniff(
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    files: Files,
    hints: Hints,
    needed: Collection[str] | None = None,
) -> Sniffed:
    """Guesses the files' layout and types. Their rows can be read until the connection sniffs another file.

    If `needed` names some columns, no value may be lost, so a column with a value that does not parse is text.
    """
    if not files.paths:
        return Sniffed(Layout(), open_files(connection, files, Layout(), scratch), {}, [])
    found = sniff_layout(files, replace(hints, with_parts=needed is None))
    layout, notes = replace(found.layout, missing=hints.missing or ()), found.notes
    if keys := () if files.delta else keys_of(files, None):
        layout = replace(layout, partitions=keys)
    notes += [f"There are {problem}, such as {example}. {fix}" for problem, example, fix in oddities(files, keys)]
    try:
        if files.kind is FileKind.PARQUET:
            source, columns = _parquet(connection, scratch, files, keys, needed)
            guessed = _key_types(connection, source, hints)
            return Sniffed(layout, source, columns | guessed.columns, [*notes, *source.notes, *guessed.notes])
        if files.kind is FileKind.DELIMITED:
            layout, cells = _with_line_breaks(files, layout, scratch, notes)
        else:
            cells = open_cells(files, layout, scratch)
        cells = loaded(connection, cells)
        layout = replace(layout, footer=() if files.kind is FileKind.JSON else sniff_footer(connection, cells))
        notes += [f"Rows that start with {start!r} are taken for a footer, and left out." for start in layout.footer]
        if files.kind is not FileKind.JSON and (units := sniff_units(connection, cells)):
            row = ",".join(units.values())
            notes.append(f"The row under the header, {row!r}, is taken to give units, and is left out.")
            layout = replace(layout, units=tuple((name, unit) for name, unit in units.items() if unit))
        source = cells.source(layout)
        if files.kind is not FileKind.DELIMITED and not hints.decimal:
            hints = replace(hints, prefers_point=True)
        names = None if needed is None else [find(each, source.stored) or each for each in needed]
        own = replace(source, stored={name: kind for name, kind in source.stored.items() if name not in source.keys})
        types = sniff_types(connection, own, hints, names, lenient=needed is None)
        guessed = _key_types(connection, source, hints)
        if (lost := cells.cut).count:
            notes.append(f"{lost.count:,} malformed row(s), such as {lost.example!r}, are left out.")
    except duckdb.Error as error:
        reason = str(error).split("\n")[0]
        raise DataError(f"{files.paths[0]} cannot be read as {files.kind.value} ({reason}). Export it again.") from None
    except DataError as error:
        raise DataError(str(error) if files.paths[0] in str(error) else f"{files.paths[0]}: {error}") from None
    layout = replace(layout, missing=layout.missing or types.missing)
    return Sniffed(layout, cells.source(layout), types.columns | guessed.columns, notes + types.notes + guessed.notes)


def _parquet(
    connection: duckdb.DuckDBPyConnection, scratch: Path, files: Files, keys: Names, needed: Collection[str] | None
) -> tuple[FileRows, dict[str, Typed]]:
    """Opens Parquet files, and gives the types that are not simply the stored ones.

    A policy for partitions lists every column, the parts of structs included, so that no later file can change them.
    """
    if keys and needed is None:
        source = united(connection, scans_of(connection, files, keys, Table(""), scratch), None)
        kinds = {name: TEXT if each == ALL_NULL else type_of(each) for name, each in source.stored.items()}
    else:
        source = open_files(connection, files, Layout(), scratch)
        named = (find(name, source.stored) for name in needed or ())
        kinds = {name: TEXT for name in named if name and source.stored[name] == "BLOB"}
        kinds |= source.through_text
    if needed is None:
        kinds |= {name: DURATION for schema in arrow_schemas(files.paths) for name in durations(schema)}
        for name in (name for name, kind in source.stored.items() if kind == "INTERVAL"):
            months = f"regexp_matches({quoted(name)}::VARCHAR, {text(MONTHS)})"
            if connection.execute(f"SELECT 1 FROM {source.sql} WHERE {months} LIMIT 1").fetchall():
                kinds[name] = ROUGH_DURATION
    return source, {name: Typed(kind) for name, kind in kinds.items() if not isinstance(kind, str)}


def _key_types(connection: duckdb.DuckDBPyConnection, source: FileRows, hints: Hints) -> Types:
    """Guesses the types of the columns that come from folders' names. A program wrote those, whatever the hints say."""
    return sniff_types(connection, source.of_keys, Hints(missing=(), decimal=".", dates=hints.dates), (), True)


def _with_line_breaks(files: Files, layout: Layout, scratch: Path, notes: list[str]) -> tuple[Layout, TextRows]:
    """Sets the layout's `multiline` to whether any record spans lines. Gives that layout, and the cells under it."""
    layout = replace(layout, multiline=False)
    cells = open_cells(files, layout, scratch)
    found = find_spanning(files, layout, scratch) if cells.cut.count else Spanning()
    if found.real.count:
        notes.append(
            f"{found.real.count:,} record(s), such as {found.real.example!r}, span lines, so `layout.multiline` is "
            "true. A quote that one row never closes can then swallow the rows after it."
        )
        layout = replace(layout, multiline=True)
        cells = open_cells(files, layout, scratch)
    if found.swallowed.count:
        fate = "are lost in its field. Mend it" if layout.multiline else "are read as rows"
        notes.append(
            f"The quote in {found.swallowed.example!r} is not closed on its line. The {found.swallowed.count:,} "
            f"line(s) between such quotes and the next {fate}."
        )
    return layout, cells


def typed_rows(connection: duckdb.DuckDBPyConnection, found: Sniffed) -> pa.Table:
    source, items = found.source, []
    for name, typed in found.columns.items():
        spelt = as_text(quoted(name), source.stored[name])
        is_text = source.is_text and (typed.type == TEXT or typed.type.is_duration)
        items.append(f"{(tidied if is_text else typed.sql)(spelt)} AS {quoted(name)}")
    selected = f"* REPLACE ({', '.join(items)})" if items else "*"
    return connection.sql(f"SELECT {selected} FROM {found.source.sql}").to_arrow_table()


def read_table(path: str, hints: Hints, needed: Collection[str]) -> tuple[pa.Table, list[str]]:
    """Reads a whole file. Gives its rows, and notes for the owner on how they were read."""
    with workspace() as (connection, scratch):
        found = sniff(connection, scratch, locate(path), hints, needed)
        try:
            return typed_rows(connection, found), found.notes
        except duckdb.Error as error:
            raise DataError(f"{path} cannot be read ({str(error).splitlines()[0]}). Export it again.") from None
