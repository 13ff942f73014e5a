"""One locked-down DuckDB, over the policy's data as it was at one moment. It can read those files and no others."""

import glob
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from uuid import uuid4

import duckdb
import pyarrow as pa

from hushql.engines.duckdb import collations, copies
from hushql.engines.duckdb.copies import PreparedTable
from hushql.engines.duckdb.from_sqlite import SQLiteTables
from hushql.engines.duckdb.sources import DuckDBTable, from_files
from hushql.engines.engine import Log, catalog_of
from hushql.engines.files import sqlite
from hushql.engines.files.extremes import mended
from hushql.engines.files.frames import as_declared, object_columns
from hushql.engines.files.locate import FileKind, Files, locate
from hushql.engines.files.reader import OFFLINE
from hushql.engines.files.source import described
from hushql.engines.files.structs import with_parts, with_public_parts
from hushql.engines.files.values import quoted, text
from hushql.engines.files.versions import ALIASES, HeldFile, Version, versions_of
from hushql.errors import DataError
from hushql.policy import Policy, Source, Table

_SETTINGS: dict[str, str | int] = {
    **OFFLINE,
    # Without it, a sorted result of several thousand rows reaches Arrow with its chunks shuffled.
    "preserve_insertion_order": True,
    "max_expression_depth": 10_000,
    # In DuckDB 2.0.1 it can take two like joins for one, although they are read for different columns.
    "disabled_optimizers": "common_subplan",
}
_START = """SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true;
CREATE SCHEMA policy; CREATE SCHEMA owned; CREATE SCHEMA frames; CREATE SCHEMA kept"""


@dataclass(frozen=True)
class Listing:
    """A policy's files at one moment. Two listings are equal only if no file came, went or changed between them."""

    files: Mapping[str, Files]
    """By table."""
    versions: Mapping[str, Version | None]
    """By path, those of the database file included."""
    prepared: frozenset[str] = frozenset()
    """The names of the prepared copies, whether or not they are up to date."""
    of_sqlite: Mapping[str, Version | None] = field(default_factory=dict)
    """Those of a SQLite file. It has snapshots of its own, so it may change while it is opened."""

    @classmethod
    def take(cls, tables: Iterable[Table], source: Source) -> "Listing":
        files = {each.name: locate(each.path, each.layout.partitions is not None) for each in tables if each.path}
        paths = [path for each in files.values() for path in each.watched]
        if source.file and source.is_sqlite:
            return cls(files, versions_of(paths), of_sqlite=sqlite.versions(source.file))
        return cls(files, versions_of([*paths, *([str(source.file), f"{source.file}.wal"] if source.file else [])]))

    def changed(self) -> str | None:
        """Gives one of these files that has changed since the listing was taken, or None."""
        return next((path for path, now in versions_of(self.versions).items() if now != self.versions[path]), None)

    def of_table(self, name: str) -> dict[str, Version | None]:
        return {path: self.versions[path] for path in self.files[name].watched}


@dataclass
class _FileTable:
    """A table's files, opened. Databases share it for as long as those files stay as they are."""

    stored: DuckDBTable | PreparedTable
    held: list[HeldFile]
    resources: ExitStack
    """Closes the held files, and removes the copies."""
    users: int = 0


class Database:
    """Opening and closing one is not thread-safe, since it shares unchanged tables with the database before it."""

    def __init__(
        self,
        policy: Policy,
        listing: Listing,
        scratch: Path,
        frames: Mapping[str, pa.Table],
        before: "Database | None",
        writable: Collection[Path] = (),
    ) -> None:
        """The frames, and the tables whose files have not changed, are taken from `before` if it is given."""
        self._policy = policy
        self.listing, self._scratch, self._log = listing, scratch, Log.beside(policy.ledger)
        self._file_tables: dict[str, _FileTable] = {}
        self._frame_names: frozenset[str] = before._frame_names if before else frozenset(frames)
        memory = {"memory_limit": f"{policy.source.memory}B"} if policy.source.memory else {}
        self.connection = duckdb.connect(config={**_SETTINGS, **memory, "temp_directory": str(scratch / uuid4().hex)})
        file, is_sqlite = policy.source.file, policy.source.is_sqlite
        self._sqlite = SQLiteTables(self.connection, file, self._log) if file and is_sqlite else None
        try:
            self.connection.execute(_START)
            self._attach(None if is_sqlite else file)
            self.stored: dict[str, DuckDBTable | PreparedTable] = {
                name: self._prepared(table) or self._open(table, frames, before)
                for name, table in policy.tables.items()
            }
            self.catalog = catalog_of(policy, self.stored)
            for name, each in self.prepared.items():
                if not each.is_read_as(self.catalog):
                    self._file_tables.pop(name).resources.close()
                    self.stored[name] = self._open(each.table, frames, before)
            self._finish(policy.source.time_zone, writable)
        except BaseException:
            self.close()
            raise
        finally:
            if self._sqlite:
                self._sqlite.close()

    def close(self) -> None:
        self.connection.close()
        while self._file_tables:
            _, table = self._file_tables.popitem()
            table.users -= 1
            if not table.users:
                table.resources.close()

    @property
    def prepared(self) -> dict[str, PreparedTable]:
        """The tables that are read from their prepared copies."""
        return {name: each for name, each in self.stored.items() if isinstance(each, PreparedTable)}

    @property
    def with_owners(self) -> list[str]:
        """The tables that an owned scan can read."""
        return [name for name, each in self.prepared.items() if each.has_parents]

    @property
    def text_tables(self) -> list[str]:
        """The tables whose values are parsed each time that they are read."""
        return [name for name, each in self.stored.items() if isinstance(each, DuckDBTable) and each.source.is_text]

    def copy_name(self, table: str) -> str | None:
        """The name that a prepared copy of the table has if it is up to date. A frame can have none."""
        file, listing = self._policy.source.file, self.listing
        of_database = listing.of_sqlite or {path: listing.versions[path] for path in (str(file), f"{file}.wal") if file}
        names = (name for name in self._policy.tables if name not in self._frame_names)
        versions = {name: listing.of_table(name) if name in listing.files else of_database for name in names}
        return copies.name_of(self._policy, table, versions)

    def _prepared(self, table: Table) -> PreparedTable | None:
        if not self.listing.prepared or (name := self.copy_name(table.name)) not in self.listing.prepared:
            return None
        with ExitStack() as resources, suppress(DataError):
            held = resources.enter_context(closing(HeldFile(str(copies.folder_of(self._policy) / str(name)))))
            if prepared := copies.opened(self.connection, self._policy, table, held.alias):
                self._file_tables[table.name] = _FileTable(prepared, [held], resources.pop_all(), users=1)
                return prepared
        return None

    def overwritten(self, tables: Collection[str]) -> str | None:
        """Gives a file of these tables that has been written to in place, or moved away, since it was opened.

        Files that are read from a copy are included, since whether a copy was made can depend on one row.
        """
        held = (each for name, table in self._file_tables.items() if name in tables for each in table.held)
        return next((each.path for each in held if not each.is_intact()), None)

    def _attach(self, database: Path | None) -> None:
        if database is None:
            return
        if not database.is_file():
            raise DataError(f"The database {database} does not exist. Check the url under [source].")
        try:
            self.connection.execute(f"ATTACH {text(str(database))} AS source (TYPE duckdb, READ_ONLY)")
        except duckdb.Error as error:
            self._log.write(str(error))
            raise DataError(
                f"{database} cannot be opened. It must be a DuckDB file that no other program is writing."
            ) from None

    def _open(
        self, table: Table, frames: Mapping[str, pa.Table], before: "Database | None"
    ) -> DuckDBTable | PreparedTable:
        name = table.name
        if name in self._frame_names:
            if before:
                return self._copy_from(before, table)
            return self._copy(table, as_declared(frames[name], table))
        if name not in self.listing.files:
            return self._find(table)
        is_same = before and before.listing.of_table(name) == self.listing.of_table(name)
        if before and is_same and name not in before.prepared and not before.overwritten([name]):
            opened = before._file_tables[name]
        else:
            opened = self._read(table, self.listing.files[name])
        opened.users += 1
        self._file_tables[name] = opened
        return opened.stored

    def _find(self, table: Table) -> DuckDBTable:
        if table.source_name is None:
            raise DataError(f"Table {table.name} has no data. Give it a path or a frame, or the policy a [source].")
        if self._sqlite:
            return self._sqlite.copy(table)
        try:
            name = ".".join(["source", *map(quoted, table.source_path)])
            source = with_parts(self.connection, described(self.connection, name), table)
            return DuckDBTable.of(table, source, collations.of_table(self.connection, table, source.sql))
        except duckdb.Error as error:
            self._log.write(str(error))
            is_missing = isinstance(error, duckdb.CatalogException | duckdb.BinderException)
        if not is_missing:
            raise self._log.unreadable(f"The table {table.source_name} cannot be read.")
        raise DataError(f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].')

    def _read(self, table: Table, files: Files) -> _FileTable:
        with ExitStack() as resources:
            resources.callback(rmtree, copies := mkdtemp(dir=self._scratch), ignore_errors=True)
            # The other kinds are always copied.
            in_place = files.paths if files.kind in (FileKind.PARQUET, FileKind.DELIMITED) else ()
            held = [resources.enter_context(closing(HeldFile(path))) for path in in_place]
            files = replace(files, aliases={each.path: each.alias for each in held})
            try:
                return _FileTable(from_files(self.connection, table, files, Path(copies)), held, resources.pop_all())
            except duckdb.Error as error:
                self._log.write(str(error))
        raise self._log.unreadable(f"{table.path} cannot be read as {files.kind.value}.")

    def _copy(self, table: Table, frame: pa.Table) -> DuckDBTable:
        """Copies a frame into DuckDB, so that later changes to it are not seen and Arrow never evaluates a filter."""
        name = f"frames.{quoted(table.name)}"
        try:
            columns = [pa.chunked_array(map(mended, each.chunks), each.type) for each in frame.columns]
            with self.connection.cursor() as cursor:
                cursor.register("incoming", pa.table(columns, schema=frame.schema))
                cursor.execute(f"CREATE TABLE {name} AS FROM incoming")
            source = with_public_parts(self.connection, described(self.connection, name), table, object_columns(frame))
            return DuckDBTable.of(table, source, collations.of_frame(table, frame))
        except (duckdb.Error, pa.ArrowException) as error:
            self._log.write(str(error))
        raise DataError(
            f"The frame for {table.name} cannot be read. The reason is in {self._log.path.name}.", cites_log=True
        )

    def _copy_from(self, before: "Database", table: Table) -> DuckDBTable | PreparedTable:
        """Copies a frame's rows from the earlier database, since the caller may have changed the frame itself."""
        with before.connection.cursor() as cursor:
            self._copy(table, cursor.execute(f"FROM frames.{quoted(table.name)}").to_arrow_table())
        return before.stored[table.name]

    def _finish(self, zone: str, writable: Collection[Path]) -> None:
        """Makes the views, and locks the settings. A path is read as a pattern, so its escaped spelling is allowed."""
        held = [path for table in self._file_tables.values() for each in table.held for path in each.real_paths]
        paths = sorted({*held, *(glob.escape(path) for path in held)})
        # DuckDB judges an alias by where it leads. It takes the alias itself only once the file's folder is deleted.
        folders = [str(each) for each in (self._scratch, *writable, ALIASES)]
        try:
            if zone != "UTC":
                # A view would look the zone up only when a row reached it.
                self.connection.execute(f"SELECT epoch(timezone({text(zone)}, TIMESTAMP '2000-01-01'))").fetchall()
            for name, each in self.stored.items():
                self.connection.execute(each.view(self.catalog.fields[name]))
            self.connection.execute(
                f"SET allowed_paths = [{', '.join(map(text, paths))}];"
                f"SET allowed_directories = [{', '.join(map(text, folders))}];"
                "SET enable_external_access = false; SET lock_configuration = true"
            )
            return
        except duckdb.Error as error:
            self._log.write(str(error))
        raise self._log.unreadable("The data cannot be opened.")
