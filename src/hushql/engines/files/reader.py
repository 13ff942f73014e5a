"""A table's files as one DuckDB relation."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hushql.engines.files.columns import lacking_note
from hushql.engines.files.delimited import Delimited, open_delimited
from hushql.engines.files.delta import open_delta
from hushql.engines.files.headers import Names, names_of
from hushql.engines.files.jsonlines import records_in
from hushql.engines.files.locate import KINDS, FileKind, Files, suffix
from hushql.engines.files.parquet import by_schema, read_parquet, scans_alike, scans_of, united
from hushql.engines.files.partitions import keys_of, with_keys
from hushql.engines.files.sheets import sheet_rows
from hushql.engines.files.source import FileRows, LeftOut, NoTable, listed, total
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
    keys: Names = ()
    """The columns that come from folders' names. They are k0, k1 and so on, and the layout does not apply to them."""

    @property
    def first(self) -> str:
        """A row's first cell that is not empty."""
        return f"coalesce({', '.join(tidied(f'c{i}') for i in range(len(self.names)))})"

    @property
    def cells(self) -> dict[str, str]:
        """The column in `rows` for each name, which is in lower case."""
        own = {name.lower(): f"c{i}" for i, name in enumerate(self.names) if name}
        return own | {key.lower(): f"k{i}" for i, key in enumerate(self.keys)}

    def source(self, layout: Layout) -> FileRows:
        """Applies the layout's missing values, footers and units. What becomes of a row depends on that row alone."""
        items, missing = [], ", ".join(map(text, layout.missing))
        for i, name in enumerate(self.names):
            value = f"CASE WHEN trim(c{i}) NOT IN ({missing}) THEN c{i} END" if missing else f"c{i}"
            items += [f"{value} AS {quoted(name)}"] if name else []
        items += [f"k{i} AS {quoted(key)}" for i, key in enumerate(self.keys)]
        tests = [f"NOT starts_with(lower({self.first}), {text(start.lower())})" for start in layout.footer]
        tests += [f"{self.first} IS NOT NULL"] * self.has_blanks
        if units := {name.lower(): unit for name, unit in layout.units}:
            own = [(units.get(name.lower(), ""), tidied(f"c{i}")) for i, name in enumerate(self.names) if name]
            differs = (f"WHEN coalesce({cell}, '') <> {text(unit)} THEN true" for unit, cell in sorted(own)[::-1])
            tests += [f"CASE {' '.join(differs)} ELSE false END"] * any(unit for unit, _ in own)
        sql = f"(SELECT {', '.join(items)} FROM ({self.rows}) WHERE {' AND '.join(tests) or 'true'})"
        stored = dict.fromkeys(filter(None, (*self.names, *self.keys)), "VARCHAR")
        return FileRows(sql, stored, True, self.cut, self.strict, keys=self.keys)


def open_files(
    connection: duckdb.DuckDBPyConnection, files: Files, layout: Layout, scratch: Path, table: Table | None = None
) -> FileRows:
    """Opens a table's files, with any copies in `scratch`. `table` is None if there is no policy yet."""
    if files.delta:
        return open_delta(connection, files, files.delta, table, scratch)
    if files.kind is FileKind.PARQUET:
        return united(connection, scans_of(connection, files, keys_of(files, table), table, scratch), table)
    return open_cells(files, layout, scratch, table).source(layout)


def open_apart(
    connection: duckdb.DuckDBPyConnection, files: Files, layout: Layout, scratch: Path, table: Table
) -> tuple[list[FileRows], dict[str, str]]:
    """Opens together only the files that have the same columns, so that no file bears on how another is read.

    One person may have chosen a file's header or columns. If those are unusable the file is left out, since an error
    would reveal it. The second result says why, by path. A file that is damaged or out of reach is still an error.
    """
    keys, found, unusable = keys_of(files, table), list[FileRows](), dict[str, str]()
    if files.kind is FileKind.PARQUET:
        waiting = by_schema(files)
        while waiting:
            some = waiting.pop(0)
            try:
                scans = scans_alike(connection, some, keys, table, scratch)
                for scan in scans:
                    connection.execute(f"DESCRIBE FROM {scan.rows.sql}").fetchall()
                found += [scan.rows for scan in scans]
            except (duckdb.ProgrammingError, duckdb.NotSupportedError) as error:
                if len(some.paths) > 1:
                    waiting += [replace(some, paths=(path,)) for path in some.paths]
                else:
                    unusable[some.paths[0]] = f"{some.paths[0]} cannot be read ({str(error).splitlines()[0]})."
        return found, unusable
    parts = {}
    for path in files.paths:
        try:
            parts[path] = _part(files, path, layout, scratch)
        except NoTable as error:
            unusable[path] = str(error)
    return [cells.source(layout) for cells in _by_header(files, parts, keys).values()], unusable


def open_cells(files: Files, layout: Layout, scratch: Path, table: Table | None = None) -> TextRows:
    """Opens files as text cells, with any copies in `scratch`. For JSON, the layout must name the columns.

    Columns are matched by name, and are empty in a file that lacks them.
    """
    parts = {path: _part(files, path, layout, scratch) for path in files.paths}
    groups = _by_header(files, parts, keys_of(files, table))
    if len(groups) == 1:
        return groups.popitem()[1]
    names = _all_names({path: each.names for path, each in groups.items()}, table)
    keys = tuple(key for key in next(iter(groups.values())).keys if key.lower() not in map(str.lower, names))
    every = TextRows("", names, total(each.cut for each in groups.values()), keys=keys)
    rows, strict = [], []
    for each in groups.values():
        items = ", ".join(f"{each.cells.get(name, 'NULL::VARCHAR')} AS {cell}" for name, cell in every.cells.items())
        rows.append(f"SELECT {items} FROM ({each.rows})")
        strict += [f"SELECT {items} FROM ({each.strict})"] if each.strict else []
    return replace(every, rows=" UNION ALL ".join(rows), strict=" UNION ALL ".join(strict) or None)


def _part(files: Files, path: str, layout: Layout, scratch: Path) -> "Delimited | _Copy":
    return (open_delimited if files.kind is FileKind.DELIMITED else _copied)(path, layout, scratch)


def _by_header(files: Files, parts: Mapping[str, "Delimited | _Copy"], keys: Names) -> dict[str, TextRows]:
    """Gives the cells of the files that share a header, under the first one's path."""
    groups: dict[Names, dict[str, Delimited | _Copy]] = {}
    for path, part in parts.items():
        groups.setdefault(tuple(map(str.lower, part.names)), {})[path] = part
    return {next(iter(some)): _cells_of(files, some, keys) for some in groups.values()}


def _cells_of(files: Files, parts: Mapping[str, "Delimited | _Copy"], keys: Names) -> TextRows:
    names = next(iter(parts.values())).names
    keys = tuple(key for key in keys if key.lower() not in map(str.lower, names))
    added = {key: f"k{i}" for i, key in enumerate(keys)}
    if copies := {path: part for path, part in parts.items() if isinstance(part, _Copy)}:
        saved = {path: each.path for path, each in copies.items()}
        rows = with_keys(files, saved, added, lambda some, options: read_parquet(map(saved.__getitem__, some), options))
        return TextRows(f"FROM {rows}", names, total(each.cut for each in copies.values()), keys=keys)
    texts = {path: part for path, part in parts.items() if isinstance(part, Delimited)}
    alike, cut = dict[tuple[bool, str], dict[str, str]](), LeftOut()
    for path, part in texts.items():
        alike.setdefault((part.body.has_header, part.delimiter), {})[path] = files.alias(part.body.path)
        for row in part.body.cut:
            cut.add(row.decode(errors="replace"))
    rows, strict = (
        " UNION ALL ".join(f"FROM {with_keys(files, paths, added, read)}" for paths in alike.values())
        for read in (partial(_read_csv, files, texts, each) for each in ("", ", store_rejects = true"))
    )
    return TextRows(rows, names, cut, any(part.body.has_blanks for part in texts.values()), strict, keys)


def _read_csv(files: Files, parts: Mapping[str, Delimited], more: str, paths: Sequence[str], options: str) -> str:
    first, bodies = parts[paths[0]], [parts[path].body for path in paths]
    columns = ", ".join(f"'c{i}': 'VARCHAR'" for i in range(len(first.names)))
    # A thread that starts in the middle of a field would take the lines of that field for rows.
    return (
        f"read_csv({listed(files.alias(body.path) for body in bodies)}, header = {first.body.has_header}, "
        f"delim = {text(first.delimiter)}, quote = '\"', escape = '\"', auto_detect = false, columns = {{{columns}}}, "
        f"compression = 'none', parallel = {not any(body.several_lines for body in bodies)}, ignore_errors = true, "
        f"strict_mode = false{more}{options})"
    )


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


def _all_names(headers: Mapping[str, Names], table: Table | None) -> Names:
    """The columns of all the headers. One that has little in common with the widest may be someone's row."""
    own = {path: {name.lower() for name in names if name} for path, names in headers.items()}
    widest = max(own, key=lambda path: len(own[path]))
    for path, names in own.items():
        if 2 * len(names & own[widest]) <= len(names):
            raise DataError(f"{widest} and {path} are parts of one table, but their headers differ.")
    spellings: dict[str, str] = {}
    for path in (widest, *headers):
        for name in filter(None, headers[path]):
            spellings.setdefault(name.lower(), name)
            if lacking := next((other for other in own if name.lower() not in own[other]), None):
                lacking_note(name, path, lacking, table)
    return tuple(spellings.values())


@dataclass(frozen=True)
class _Copy:
    """The cells of a spreadsheet or of JSON, as Parquet."""

    path: str
    names: Names
    cut: LeftOut


def _copied(path: str, layout: Layout, scratch: Path) -> _Copy:
    cut = LeftOut()
    names, rows = (_sheet if KINDS[suffix(path)] is FileKind.SHEET else _json)(path, layout, cut)
    return _Copy(_saved(rows, len(names), scratch), names, cut)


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
