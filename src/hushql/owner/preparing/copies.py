"""Writes and removes the prepared copies. `engines/duckdb/copies.py` says what one holds, and when it is used."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import duckdb

from hushql.display.progress import progress
from hushql.display.writing import replacing
from hushql.engines.duckdb import DuckDB
from hushql.engines.duckdb.copies import ENDING, copying, folder_of, prefix_of
from hushql.engines.duckdb.database import Database
from hushql.engines.duckdb.latest import being_written
from hushql.engines.duckdb.owned_scans import links_up
from hushql.engines.engine import Finding, Log
from hushql.engines.files import sqlite
from hushql.engines.files.locate import FileKind
from hushql.errors import Error
from hushql.policy import Policy, Table

_LARGE_TEXT, _LARGE = 5_000_000, 20_000_000
"""In bytes. Smaller files take a few hundredths of a second to parse, or to join to their parents."""
_UP_TO_DATE, _MADE = "is up to date", "was prepared"


def make_copies(policy: Policy, engine: DuckDB) -> Iterator[tuple[str, str]]:
    """Yields each table with what was done about it. A copy appears whole or not at all, so a kill loses only one."""
    with engine.opened() as database:
        skipped = {table.name: why for table in policy.tables.values() if (why := _needs_none(database, table))}
        current = database.prepared.keys() - skipped.keys()
        names = {name: database.copy_name(name) for name in policy.tables if name not in skipped}
        remove_copies(policy, but={str(names[name]) for name in current})
        yield from ({name: _UP_TO_DATE for name in policy.tables if name in current} | skipped).items()
        if not (missing := [name for name in names if name not in current]):
            return
        try:
            folder_of(policy).mkdir(mode=0o700, exist_ok=True)
            folder_of(policy).chmod(0o700)
        except OSError as error:
            raise Error(f"Cannot make the folder {folder_of(policy)}: {error.strerror}.") from None
        with progress("Opening the data"), engine.unprepared() as original:
            for number, name in enumerate(missing, 1):
                with progress(f"Preparing {name}, table {number} of {len(missing)}"):
                    _write(policy, original, name, folder_of(policy) / str(names[name]))
                yield name, _MADE


def remove_copies(policy: Policy, but: set[str] | frozenset[str] = frozenset()) -> int:
    """Deletes the copies, and what a killed run left unfinished. Gives the number of files."""
    found = [path for each in (f"*{ENDING}", ".*.partial") for path in folder_of(policy).glob(each)]
    unwanted = [path for path in found if path.name not in but]
    try:
        for path in unwanted:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"Cannot delete {error.filename}: {error.strerror}.") from None
    with suppress(OSError):
        folder_of(policy).rmdir()
    return len(unwanted)


def advice(policy: Policy, engine: DuckDB) -> list[Finding]:
    found = []
    with engine.opened() as database:
        for name, table in policy.tables.items():
            if name in database.prepared:
                continue
            if any(each.startswith(prefix_of(name)) for each in database.listing.prepared):
                problem = "its prepared copy is out of date, and is not used"
                fix = "Run `hushql prepare`. Until then queries are slower, and the copy keeps rows that have gone."
            elif not _needs_none(database, table) and _is_slow(database, table):
                problem, fix = "it is large, and is not prepared", "Run `hushql prepare`, which makes queries quicker."
            else:
                continue
            found.append(Finding(name, None, problem, 0, None, fix, is_warning=True))
    return found


def _needs_none(database: Database, table: Table) -> str:
    """Says why the table gets no copy, or gives an empty text if it does."""
    tables = database.catalog.tables
    sources = [table, *(tables[link.target.table] for link in links_up(tables, table.name))]
    if database.copy_name(table.name) is None:
        return "is read from a frame, or belongs to a table that is"
    if not all(each.name in database.listing.files or _is_stored(database, each) for each in sources):
        return "is read through a view, whose rows can change with the clock"
    if not database.catalog.fields[table.name]:
        return "has no column that can be read"
    is_grouped = table.ties and table.ties not in table.unique and table.name in database.listing.files
    return "" if sources[1:] or is_grouped or _is_text(database, table) else "is quick as it is"


def _is_stored(database: Database, table: Table) -> bool:
    """Whether a table of the database file is no view. In doubt, a view of that name in any schema counts."""
    if (source := database.catalog.source).file and source.is_sqlite:
        with sqlite.reading(source.file) as connection:
            views = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND lower(name) = lower(?)"
            return not connection.execute(views, [table.source_path[-1]]).fetchall()
    views = "SELECT 1 FROM duckdb_views() WHERE database_name = 'source' AND lower(view_name) = lower(?)"
    with database.connection.cursor() as cursor:
        return not cursor.execute(views, [table.source_path[-1]]).fetchall()


def _is_text(database: Database, table: Table) -> bool:
    files = database.listing.files.get(table.name)
    return files.kind is not FileKind.PARQUET if files else database.catalog.source.is_sqlite


def _is_slow(database: Database, table: Table) -> bool:
    listing = database.listing
    versions = listing.of_table(table.name) if table.name in listing.files else listing.of_sqlite or listing.versions
    size = sum(each.size for each in versions.values() if each)
    if _is_text(database, table):
        return size >= _LARGE_TEXT
    return size >= _LARGE and bool(links_up(database.catalog.tables, table.name))


def _write(policy: Policy, original: Database, name: str, path: Path) -> None:
    with replacing(path, mode=0o600) as unfinished:
        statement = copying(original.catalog, original.stored[name], unfinished)
        try:
            with original.connection.cursor() as cursor:
                cursor.execute(statement.sql, statement.parameters)
        except (duckdb.Error, RuntimeError) as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            (log := Log.beside(policy.ledger)).write(f"{error}\n{statement.sql}")
            raise log.unreadable(f"Table {name} could not be prepared. See that the disk has room.") from None
        if changed := original.listing.changed():
            raise being_written(changed)
