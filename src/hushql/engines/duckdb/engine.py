"""Runs statements in this process, on a locked-down DuckDB over the policy's data as it is when a request starts."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType
from uuid import uuid4
from weakref import WeakKeyDictionary

import duckdb
import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Call, Expression, Literal, calls_in
from hushql.algebra.relations import Relation, Scan, Values, walk
from hushql.algebra.types import TEXT, TIMESTAMP
from hushql.deadline import stopping
from hushql.engines.duckdb.advice import file_advice
from hushql.engines.duckdb.database import Database
from hushql.engines.duckdb.latest import Latest, being_written
from hushql.engines.duckdb.owned_scans import with_owned_scans
from hushql.engines.duckdb.scalars import DuckDBScalars
from hushql.engines.duckdb.sharing import SharedReads
from hushql.engines.duckdb.sources import DuckDBTable
from hushql.engines.duckdb.statement import render
from hushql.engines.engine import Finding, Log, Statement, unknown_zone
from hushql.engines.files.reader import left_out
from hushql.engines.files.source import LeftOut
from hushql.engines.files.values import IN_ZONE
from hushql.errors import QueryRefused
from hushql.policy import Policy
from hushql.policy.catalog import Catalog

# The route that this warning recommends binds each statement twice, which costs more than the copy that it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)


@dataclass
class _Kept:
    name: str = field(default_factory=lambda: f"kept.t{uuid4().hex}")
    is_made: bool = False


_kept: ContextVar[Mapping[Relation, _Kept]] = ContextVar("kept", default=MappingProxyType({}))
_shared: ContextVar[SharedReads | None] = ContextVar("shared", default=None)


class DuckDB:
    def __init__(self, policy: Policy, frames: Mapping[str, pa.Table] = MappingProxyType({})) -> None:
        self._log, self._timeout = Log.beside(policy.ledger), policy.source.timeout
        self._latest = Latest(policy, frames)
        self._in_snapshot: ContextVar[Database | None] = ContextVar("database", default=None)
        self._versions = WeakKeyDictionary[Database, object]()

    @property
    def catalog(self) -> Catalog:
        return (self._in_snapshot.get() or self._latest.database).catalog

    @property
    def version(self) -> Hashable:
        return self._versions.setdefault(self._in_snapshot.get() or self._latest.database, object())

    def close(self) -> None:
        self._latest.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Takes up any change to the files. Inside the block, this thread keeps to those files and their catalog."""
        with self._database(refresh=True):
            yield

    @property
    def has_copies(self) -> bool:
        with self._database() as database:
            return bool(database.listing.prepared)

    def opened(self) -> AbstractContextManager[Database]:
        """Takes a snapshot, and gives its database. Only for the owner."""
        return self._database(refresh=True)

    @contextmanager
    def unprepared(self) -> Iterator[Database]:
        """Inside the block, this thread reads the tables' own files, not their prepared copies. Only for the owner."""
        with self.opened() as database, self._latest.unprepared(database) as original:
            token = self._in_snapshot.set(original)
            try:
                yield original
            finally:
                self._in_snapshot.reset(token)

    @contextmanager
    def _database(self, refresh: bool = False) -> Iterator[Database]:
        """Holds open the database of this thread's snapshot, or the newest if the thread is in none."""
        if database := self._in_snapshot.get():
            yield database
            return
        with self._latest.held(refresh) as database:
            token = self._in_snapshot.set(database)
            try:
                yield database
            finally:
                self._in_snapshot.reset(token)

    @contextmanager
    def keeping(self, relation: Relation) -> Iterator[None]:
        """Keeps the relation's rows in a table of this process. The first statement that needs them makes it."""
        with self._database() as database:
            kept = _Kept()
            token = _kept.set({**_kept.get(), relation: kept})
            try:
                yield
            finally:
                _kept.reset(token)
                with suppress(duckdb.Error), database.connection.cursor() as cursor:
                    cursor.execute(f"DROP TABLE IF EXISTS {kept.name}")

    @contextmanager
    def sharing(self, relations: Sequence[Relation]) -> Iterator[None]:
        with self._database() as database, ExitStack() as stack:
            shared = SharedReads(relations, database.catalog, database.text_tables, database.with_owners)
            for each in shared.relations:
                stack.enter_context(self.keeping(each))
            stack.callback(_shared.reset, _shared.set(shared))
            yield

    def render(self, relation: Relation) -> Statement:
        return render(relation)

    def _statement(
        self, database: Database, relation: Relation, released: Sequence[pa.Table], order: tuple[SortKey, ...] = ()
    ) -> Statement:
        """Gives the quickest statement for the relation's rows, having made the kept tables that it reads."""
        kept = {node: each for node, each in _kept.get().items() if node is not relation}
        if not ((shared := _shared.get()) and relation in shared.relations):
            relation = with_owned_scans(relation, database.catalog, database.with_owners, kept)
            relation = shared.applied(relation, kept) if shared else relation
        for node in walk(relation, leaves=kept) if kept else ():
            if node in kept and not kept[node].is_made:
                rows = self._statement(database, node, released)
                self._execute(database, replace(rows, sql=f"CREATE TABLE {kept[node].name} AS {rows.sql}"), released)
                kept[node].is_made = True
        return render(relation, order, {node: each.name for node, each in kept.items()})

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        with self._database() as database:
            table = self._execute(database, self._statement(database, relation, released, order), released)
            # The statement may have read parts of two files, or rows that were never checked.
            if path := database.overwritten({node.table for node in walk(relation) if isinstance(node, Scan)}):
                self._log.write(str(being_written(path)))
                raise self._log.failure()
        return table if relation.columns else table.select([])

    def _execute(self, database: Database, statement: Statement, released: Sequence[pa.Table]) -> pa.Table:
        try:
            with database.connection.cursor() as cursor, stopping(cursor.interrupt, self._timeout):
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
        with self._database(refresh=True) as database:
            if path := database.overwritten(database.stored):
                raise being_written(path)
            try:
                with database.connection.cursor() as cursor:
                    cursor.execute("SELECT 1")
                return
            except duckdb.Error as error:
                self._log.write(str(error))
        raise self._log.failure()

    def advice(self, table: str) -> list[Finding]:
        with self._database() as database:
            files = database.listing.files.get(table)
            return file_advice(database.stored[table], files) if files else []

    def unread(self, table: str, column: str | None) -> LeftOut:
        try:
            with self._database() as database, database.connection.cursor() as cursor:
                stored = database.stored[table]
                assert isinstance(stored, DuckDBTable), "only a table's own files have unread values"
                if column is None:
                    return left_out(cursor, stored.source)
                if (read := database.catalog.fields[table][column]).type == TEXT:
                    return LeftOut()
                [(count, example)] = cursor.execute(stored.misfits(read)).fetchall()
            return LeftOut(count, example or "")
        except duckdb.Error as error:
            self._log.write(str(error))
        raise self._log.failure()

    def check(self, relation: Relation) -> None:
        calls = {each for node in walk(relation) for read in node.reads for each in calls_in(read)}
        for each in calls:
            for probe in _probes(each):
                sql = DuckDBScalars()
                try:
                    with self._database() as database, database.connection.cursor() as cursor:
                        cursor.execute(f"SELECT {sql(probe)}", list(sql.parameters)).fetchall()
                except duckdb.Error as error:
                    if each.operator in IN_ZONE:
                        raise unknown_zone("DuckDB", str(getattr(each.arguments[1], "value", ""))) from None
                    why = str(error).partition(": ")[2].split("\n")[0]
                    raise QueryRefused(
                        f"the pattern given to {each.operator} is not valid ({why}).", "Correct the pattern."
                    ) from None


def _supply(cursor: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    """Copies the rows in. Scanning them in place would hand Arrow filters made from private values."""
    cursor.register("incoming", table.rename_columns([f"c{i}" for i in range(table.num_columns)]))
    cursor.execute(f"CREATE TEMP TABLE {name} AS FROM incoming")


def _probes(use: Call) -> list[Expression]:
    """Gives calls that fail if the pattern or zone is invalid. One is sure to match, which alone shows a bad group."""
    if use.operator in ("strftime", *IN_ZONE):
        return [call(use.operator, cast(datetime.min, TIMESTAMP), use.arguments[1])]
    if not use.operator.startswith("regexp_"):
        return []
    _, pattern, *rest = use.arguments
    assert isinstance(pattern, Literal)
    return [call(use.operator, "a", each, *rest) for each in (pattern, f"|{pattern.value}")]
