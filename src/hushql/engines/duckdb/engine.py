"""A locked-down DuckDB that can read the policy's tables and nothing else."""

import glob
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from types import MappingProxyType
from uuid import uuid4

import duckdb
import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Call, Expression, Literal, calls_in
from hushql.algebra.relations import Relation, Values, walk
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import TEXT, TIMESTAMP
from hushql.catalog import build_catalog
from hushql.deadline import stopping
from hushql.engines.duckdb import collations
from hushql.engines.duckdb.scalars import Scalars
from hushql.engines.duckdb.sources import Stored, from_files
from hushql.engines.duckdb.statement import render
from hushql.engines.engine import Advice, Log, Statement
from hushql.errors import DataError, QueryRefused
from hushql.files.locate import Files, Kind, locate
from hushql.files.reader import OFFLINE, LeftOut, described, left_out
from hushql.files.values import quoted, text
from hushql.policy import Policy, Table

_SETTINGS = {
    **OFFLINE,
    # Without it, a sorted result of several thousand rows reaches Arrow with its chunks shuffled.
    "preserve_insertion_order": True,
    "max_expression_depth": 10_000,
}
_START = """SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true;
CREATE SCHEMA policy; CREATE SCHEMA frames; CREATE SCHEMA kept"""

# The route that this warning recommends binds each statement twice, which costs more than the copy that it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)


@dataclass
class _Kept:
    relation: Relation
    name: str = field(default_factory=lambda: f"kept.t{uuid4().hex}")
    is_made: bool = False


_kept: ContextVar[_Kept | None] = ContextVar("kept", default=None)


class DuckDB:
    def __init__(self, policy: Policy, frames: Mapping[str, pa.Table] = MappingProxyType({})) -> None:
        self._log, self._timeout = Log.beside(policy.ledger), policy.source.timeout
        files = {name: locate(each.path) for name, each in policy.tables.items() if each.path and name not in frames}
        # A Parquet file is read afresh by each query. Any other is checked, or copied, once.
        self._paths = {
            path: None if each.kind is Kind.PARQUET else _version(path)
            for each in files.values()
            for path in each.paths
        }
        self._spill = tempfile.TemporaryDirectory(prefix="hushql-")
        memory = {"memory_limit": f"{policy.source.memory}B"} if policy.source.memory else {}
        self._connection = duckdb.connect(config={**_SETTINGS, **memory, "temp_directory": self._spill.name})
        try:
            self._connection.execute(_START)
            self._attach(policy.source.file)
            self._stored = {
                name: self._copy(table, frames[name]) if name in frames else self._open(table, files.get(name))
                for name, table in policy.tables.items()
            }
            self._paths |= {path: _version(path) for each in self._stored.values() for path in each.source.copied}
            self.catalog = build_catalog(
                policy,
                {name: each.schema for name, each in self._stored.items()},
                {name: each.collations for name, each in self._stored.items()},
            )
            for name, each in self._stored.items():
                self._connection.execute(each.view(self.catalog.fields[name]))
            self._lock()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()

    def snapshot(self) -> AbstractContextManager[None]:
        """Files have none."""
        return nullcontext()

    @contextmanager
    def keeping(self, relation: Relation) -> Iterator[None]:
        """In a table of this process, which the first statement that needs it makes."""
        token = _kept.set(kept := _Kept(relation))
        try:
            yield
        finally:
            _kept.reset(token)
            with suppress(duckdb.Error), self._connection.cursor() as cursor:
                cursor.execute(f"DROP TABLE IF EXISTS {kept.name}")

    def render(self, relation: Relation) -> Statement:
        return render(relation)

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        kept = _kept.get()
        if kept and not kept.is_made and kept.relation in walk(relation):
            rows = render(kept.relation)
            self._execute(replace(rows, sql=f"CREATE TABLE {kept.name} AS {rows.sql}"), released)
            kept.is_made = True
        statement = render(relation, order, {kept.relation: kept.name} if kept else {})
        table = self._execute(statement, released)
        return table if relation.columns else table.select([])

    def _execute(self, statement: Statement, released: Sequence[pa.Table]) -> pa.Table:
        try:
            with self._connection.cursor() as cursor, stopping(cursor.interrupt, self._timeout):
                for name, node in statement.supplied.items():
                    _supply(cursor, name, node.rows if isinstance(node, Values) else released[node.index])
                table: pa.Table = cursor.execute(statement.sql, statement.parameters).to_arrow_table()
                return table
        except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            self._log.write(f"{error}\n{statement.sql}")
        raise self._log.failure()

    def check_ready(self) -> None:
        for path, version in self._paths.items():
            if not Path(path).is_file():
                raise DataError(f"{path} is no longer there. Put it back, or correct the policy and connect again.")
            if version and version != _version(path):
                raise DataError(f"{path} has changed since it was opened. Connect again, or restart the server.")
        self.run(ONE_ROW)

    def advice(self, table: str) -> list[Advice]:
        return []

    def unread(self, table: str, column: str | None) -> LeftOut:
        stored = self._stored[table]
        try:
            if column is None:
                return left_out(self._connection, stored.source)
            if (read := self.catalog.fields[table][column]).type == TEXT:
                return LeftOut()
            with self._connection.cursor() as cursor:
                [(count, example)] = cursor.execute(stored.misfits(read)).fetchall()
            return LeftOut(count, example or "")
        except duckdb.Error as error:
            self._log.write(str(error))
        raise self._log.failure()

    def check(self, relation: Relation) -> None:
        calls = {each for node in walk(relation) for read in node.reads for each in calls_in(read)}
        for each in calls:
            for probe in _probes(each):
                sql = Scalars()
                try:
                    with self._connection.cursor() as cursor:
                        cursor.execute(f"SELECT {sql(probe)}", list(sql.parameters)).fetchall()
                except duckdb.Error as error:
                    why = str(error).partition(": ")[2].split("\n")[0]
                    raise QueryRefused(
                        f"the pattern given to {each.operator} is not valid ({why}).", "Correct the pattern."
                    ) from None

    def _attach(self, database: Path | None) -> None:
        if database is None:
            return
        if not database.is_file():
            raise DataError(f"The database {database} does not exist. Check the url under [source].")
        try:
            self._connection.execute(f"ATTACH {text(str(database))} AS source (TYPE duckdb, READ_ONLY)")
        except duckdb.Error as error:
            self._log.write(str(error))
            raise DataError(
                f"{database} cannot be opened. It must be a DuckDB file that no other program is writing."
            ) from None

    def _open(self, table: Table, files: Files | None) -> Stored:
        if files is None and table.source_name is None:
            raise DataError(f"Table {table.name} has no data. Give it a path or a frame, or the policy a [source].")
        try:
            if files:
                return from_files(self._connection, table, files, Path(self._spill.name))
            name = ".".join(["source", *map(quoted, table.source_path)])
            source = described(self._connection, name)
            return Stored(table, source, collations=collations.of_table(self._connection, table, name))
        except duckdb.Error as error:
            self._log.write(str(error))
        if files is None:
            raise DataError(
                f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].'
            )
        raise DataError(
            f"{table.path} cannot be read as {files.kind.value}. The reason is in {self._log.path.name}, "
            "beside the ledger."
        )

    def _copy(self, table: Table, frame: pa.Table) -> Stored:
        """Later changes to the frame are not seen, and Arrow never evaluates a filter."""
        name = f"frames.{quoted(table.name)}"
        try:
            with self._connection.cursor() as cursor:
                cursor.register("incoming", frame)
                cursor.execute(f"CREATE TABLE {name} AS FROM incoming")
            return Stored(table, described(self._connection, name), collations=collations.of_frame(table, frame))
        except (duckdb.Error, pa.ArrowException) as error:
            self._log.write(str(error))
        raise DataError(f"The frame for {table.name} cannot be read. The reason is in {self._log.path.name}.")

    def _lock(self) -> None:
        """A path is read as a pattern, so it must be allowed in its escaped spelling too."""
        paths = sorted({*self._paths, *map(glob.escape, self._paths)})
        self._connection.execute(
            f"SET allowed_paths = [{', '.join(map(text, paths))}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )


def _version(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


def _supply(cursor: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    """Copies the rows in. Scanning them in place would hand Arrow filters made from private values."""
    cursor.register("incoming", table.rename_columns([f"c{i}" for i in range(table.num_columns)]))
    cursor.execute(f"CREATE TEMP TABLE {name} AS FROM incoming")


def _probes(use: Call) -> list[Expression]:
    """The call on a made-up row, and on one that its pattern matches, where a bad group shows."""
    if use.operator == "strftime":
        return [call("strftime", cast(datetime.min, TIMESTAMP), use.arguments[1])]
    if not use.operator.startswith("regexp_"):
        return []
    _, pattern, *rest = use.arguments
    assert isinstance(pattern, Literal)
    return [call(use.operator, "a", each, *rest) for each in (pattern, f"|{pattern.value}")]
