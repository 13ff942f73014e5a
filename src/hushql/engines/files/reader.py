"""A table's files as one DuckDB relation."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hushql.engines.files.delimited import open_delimited
from hushql.engines.files.headers import Names, names_of
from hushql.engines.files.jsonlines import records_in
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.parquet import open_parquet
from hushql.engines.files.sheets import sheet_rows
from hushql.engines.files.source import FileRows, LeftOut, listed
from hushql.engines.files.values import quoted, text, tidied
from hushql.errors import DataError
from hushql.policy import Layout, Table

OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_BATCH = 20_000


@contextmanager
def workspace() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """Opens a DuckDB connection and a private folder, for the owner's tools."""
    with (
        tempfile.TemporaryDirectory(prefix="hushql-") as scratch,
        duckdb.connect(config={**OFFLINE, "temp_directory": scratch}) as connection,
    ):
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield connection, Path(scratch)


@dataclass(frozen=True)
class TextRows:
    """The rows of a text file or a spreadsheet, in columns c0, c1 and so on."""

    rows: str
    names: Names
    cut: LeftOut
    has_blanks: bool = True
    strict: str | None = None

    @property
    def first(self) -> str:
        """A row's first cell that is not empty."""
        return f"coalesce({', '.join(tidied(f'c{i}') for i in range(len(self.names)))})"

    def source(self, layout: Layout) -> FileRows:
        """Applies the layout's missing values and footers. What becomes of a row depends on that row alone."""
        items, missing = [], ", ".join(map(text, layout.missing))
        for i, name in enumerate(self.names):
            value = f"CASE WHEN trim(c{i}) NOT IN ({missing}) THEN c{i} END" if missing else f"c{i}"
            items += [f"{value} AS {quoted(name)}"] if name else []
        tests = [f"NOT starts_with(lower({self.first}), {text(start.lower())})" for start in layout.footer]
        tests += [f"{self.first} IS NOT NULL"] * self.has_blanks
        sql = f"(SELECT {', '.join(items)} FROM ({self.rows}) WHERE {' AND '.join(tests) or 'true'})"
        return FileRows(sql, dict.fromkeys(filter(None, self.names), "VARCHAR"), True, self.cut, self.strict)


def open_files(
    connection: duckdb.DuckDBPyConnection, files: Files, layout: Layout, scratch: Path, table: Table | None = None
) -> FileRows:
    """Opens a table's files, with any copies in `scratch`. `table` is None if there is no policy yet."""
    if files.kind is FileKind.PARQUET:
        return open_parquet(connection, files, table, scratch)
    return open_cells(files, layout, scratch).source(layout)


def open_cells(files: Files, layout: Layout, scratch: Path) -> TextRows:
    """Opens files as text cells, with any copies in `scratch`. For JSON, the layout must name the columns."""
    cut = LeftOut()
    if files.kind is not FileKind.DELIMITED:
        tables = [(_sheet if files.kind is FileKind.SHEET else _json)(path, layout, cut) for path in files.paths]
        names = _shared_names(files, [names for names, _ in tables])
        return TextRows(
            f"FROM read_parquet({listed(_saved(body, len(names), scratch) for _, body in tables)})", names, cut
        )
    parts = [open_delimited(path, layout, scratch) for path in files.paths]
    names = _shared_names(files, [part.names for part in parts])
    columns, readings = ", ".join(f"'c{i}': 'VARCHAR'" for i in range(len(names))), []
    for has_header, delimiter in dict.fromkeys((part.body.has_header, part.delimiter) for part in parts):
        bodies = [part.body for part in parts if (part.body.has_header, part.delimiter) == (has_header, delimiter)]
        paths = listed(files.alias(body.path) for body in bodies)
        # A thread that starts in the middle of a field would take the lines of that field for rows.
        readings.append(
            f"FROM read_csv({paths}, header = {has_header}, delim = {text(delimiter)}, "
            f"quote = '\"', escape = '\"', auto_detect = false, columns = {{{columns}}}, compression = 'none', "
            f"parallel = {not any(body.several_lines for body in bodies)}, ignore_errors = true, strict_mode = false"
        )
    rows, strict = (" UNION ALL ".join(each + end for each in readings) for end in (")", ", store_rejects = true)"))
    for row in (row for part in parts for row in part.body.cut):
        cut.add(row.decode(errors="replace"))
    return TextRows(rows, names, cut, any(part.body.has_blanks for part in parts), strict)


def loaded(connection: duckdb.DuckDBPyConnection, cells: TextRows) -> TextRows:
    """Loads the cells into a temporary table, and counts the rows that DuckDB leaves out among those cut."""
    connection.execute(f"CREATE OR REPLACE TEMP TABLE cells AS {cells.strict or cells.rows}")
    cut = _with_rejects(connection, cells.cut) if cells.strict else cells.cut
    return replace(cells, rows="FROM cells", cut=cut, strict=None)


def left_out(connection: duckdb.DuckDBPyConnection, source: FileRows) -> LeftOut:
    if source.strict is None:
        return source.cut
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(COLUMNS(*)) FROM ({source.strict})").fetchall()
        return _with_rejects(cursor, source.cut)


def _with_rejects(connection: duckdb.DuckDBPyConnection, cut: LeftOut) -> LeftOut:
    rows = r"SELECT DISTINCT file_id, line, csv_line FROM reject_errors WHERE regexp_matches(csv_line, '[^\s,;|]')"
    [(count, example)] = connection.execute(f"SELECT count(*), arg_min(csv_line, line) FROM ({rows})").fetchall()
    connection.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
    found = replace(cut)
    found.add(example or "", count)
    return found


def _shared_names(files: Files, headers: Sequence[Names]) -> Names:
    for path, names in zip(files.paths, headers, strict=True):
        if [name.lower() for name in names] != [name.lower() for name in headers[0]]:
            raise DataError(f"{files.paths[0]} and {path} are parts of one table, but their headers differ.")
    return headers[0]


def _sheet(path: str, layout: Layout, cut: LeftOut) -> tuple[Names, Iterator[list[str]]]:
    rows = islice(sheet_rows(path, layout.sheet, cut), layout.skip, None)
    return names_of(next(rows, []) if layout.header else [], layout, path), rows


def _json(path: str, layout: Layout, cut: LeftOut) -> tuple[Names, Iterator[list[str]]]:
    keys = [name.lower() for name in layout.names]

    def rows() -> Iterator[list[str]]:
        for record in records_in(path, layout.encoding, any("." in key for key in keys)):
            if isinstance(record, str):
                cut.add(record)
            else:
                lowered = {key.lower(): value for key, value in record.items()}
                yield [lowered.get(key, "") for key in keys]

    if not keys:
        raise DataError(f"{path} has no header, so the policy must list its columns. `hushql init` does that.")
    return layout.names, rows()


def _saved(rows: Iterator[list[str]], width: int, scratch: Path) -> str:
    schema = pa.schema([(f"c{i}", pa.string()) for i in range(width)])
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy, pq.ParquetWriter(copy, schema) as writer:
        while batch := [row + [""] * (width - len(row)) for row in islice(rows, _BATCH)]:
            writer.write_table(pa.table([[row[i] or None for row in batch] for i in range(width)], schema=schema))
    return copy.name
