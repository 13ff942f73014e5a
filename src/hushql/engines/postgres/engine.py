"""A connection for each snapshot, which is a read-only transaction. Nothing is created in the database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.errors import InsufficientPrivilege, ObjectNotInPrerequisiteState

from hushql.algebra.relations import Relation, Scan, walk
from hushql.deadline import seconds_left
from hushql.engines.engine import Finding
from hushql.engines.files.source import LeftOut
from hushql.engines.postgres.catalogue import described, row_security
from hushql.engines.postgres.connection import Connection, connected
from hushql.engines.postgres.dialect import PostgresDialect
from hushql.engines.remote.engine import Remote
from hushql.engines.remote.tables import RemoteTable
from hushql.errors import DataError, PolicyError
from hushql.policy import Policy

_BEGIN = """BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 1; SET LOCAL jit = off;
SET LOCAL join_collapse_limit = 12; SET LOCAL from_collapse_limit = 12; SET LOCAL row_security = on;
SET LOCAL IntervalStyle = 'postgres'"""
_OWN_TIMEOUT = "SELECT (extract(epoch FROM current_setting('statement_timeout')::interval) * 1000)::int"
_LONGEST_TIMEOUT = 2**31 - 1


@dataclass
class _Transaction:
    connection: Connection
    longest: int = _LONGEST_TIMEOUT
    """The role's own statement_timeout in milliseconds, which hushql may lower but never raises."""
    readable: set[str] = field(default_factory=set)
    """The tables that have been found readable. Their locks keep them so until the transaction ends."""


class Postgres(Remote):
    dialect = PostgresDialect

    def __init__(self, policy: Policy) -> None:
        self._transaction: ContextVar[_Transaction] = ContextVar("transaction")
        if filed := [name for name, table in policy.tables.items() if table.path]:
            raise PolicyError(f"Table {filed[0]} has a `path`, but the source is PostgreSQL. Load it there.")
        super().__init__(policy)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._transaction.get(None):
            yield
            return
        with closing(connected(self._policy.source)) as connection:
            token = self._transaction.set(transaction := _Transaction(connection))
            try:
                self._rows(_BEGIN)
                transaction.longest = self._rows(_OWN_TIMEOUT)[0][0] or _LONGEST_TIMEOUT
                yield
            finally:
                self._transaction.reset(token)
                # A pooler such as pgbouncer drops its own connection if a client leaves inside a transaction.
                with suppress(psycopg.Error):
                    connection.rollback()

    def _rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        try:
            cursor = self._transaction.get().connection.execute(sql.encode(), parameters or None, prepare=False)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            self._log.write(f"{self._policy.source.hidden(str(error))}\n{sql}")
        raise self._log.failure()

    def _fetch(self, sql: str, parameters: Sequence[object]) -> list[pa.Array | pa.ChunkedArray]:
        with self.snapshot():
            self._limit_time()
            rows = self._rows(sql, *parameters)
        return [pa.array(column) for column in zip(*rows, strict=True)]

    def _limit_time(self) -> None:
        if (seconds := seconds_left(self._policy.source.timeout)) is not None:
            milliseconds = min(max(1, round(seconds * 1000)), self._transaction.get().longest)
            self._rows(f"SET LOCAL statement_timeout = {milliseconds}")

    def _describe(self) -> Mapping[str, RemoteTable]:
        with self.snapshot():
            return {name: described(self._rows, table) for name, table in self._policy.tables.items()}

    def check_ready(self) -> None:
        if self._describe() != self._tables.stored:
            raise PolicyError("A table's columns have changed since this connection was opened. Connect again.")

    def check(self, relation: Relation) -> None:
        """Also fails if the role cannot see all the rows of a table. That rests on the catalogue, never on a row."""
        super().check(relation)
        for table in sorted({node.table for node in walk(relation) if isinstance(node, Scan)}):
            with self.snapshot():
                if table not in self._transaction.get().readable and (found := self.advice(table)):
                    raise DataError(f"Table {table} cannot be queried: {found[0].problem}. {found[0].fix}")
                self._transaction.get().readable.add(table)

    def advice(self, table: str) -> list[Finding]:
        with self.snapshot():
            self._open(table)
            secured = row_security(self._rows, self._tables.stored[table])
            if not secured:
                # The catalogue does not say what a view's SQL functions read, but the planner sees it.
                self._rows("SET LOCAL row_security = off")
                self._open(table)
                self._rows("SET LOCAL row_security = on")
        return [
            Finding(
                table,
                None,
                f"row-level security on {name} may hide rows from {role}",
                0,
                None,
                f"To use every row, run CREATE POLICY hushql ON {name} FOR SELECT TO {role} USING (true) and exempt "
                f"{role} from restrictive policies, or give it BYPASSRLS. To use only some, name a view of them whose "
                "owner sees every row.",
            )
            for name, role, is_open in secured
            if not is_open
        ]

    def unread(self, table: str, column: str | None) -> LeftOut:
        """With no column, it also fails for a table that cannot be read. `hushql check` makes that call first."""
        with self.snapshot():
            if column is None:
                self._open(table)
            return super().unread(table, column)

    def _open(self, table: str) -> None:
        """Fails if the table cannot be selected from. No row is read, so PostgreSQL's reason can be shown."""
        sql = f"SELECT FROM {self._tables.stored[table].sql} LIMIT 0"
        self._limit_time()
        try:
            self._transaction.get().connection.execute(sql.encode(), prepare=False)
            return
        except ObjectNotInPrerequisiteState as error:
            reason = f"{error.diag.message_primary}. Run REFRESH MATERIALIZED VIEW, or take the table out of the policy"
        except InsufficientPrivilege as error:
            reason = f"{error.diag.message_primary}. Let the role, or the view's owner, read all of that table"
        except psycopg.Error as error:
            self._log.write(f"{self._policy.source.hidden(str(error))}\n{sql}")
            reason = None
        raise DataError(f"Table {table} cannot be read: {reason}.") if reason else self._log.failure()
