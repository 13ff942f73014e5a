"""A connection for each snapshot, which is a read-only transaction. Nothing is created in the database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import psycopg
import pyarrow as pa
from psycopg.types.string import StrDumper

from hushql.deadline import seconds_left
from hushql.engines.postgres.dialect import PostgresDialect, stored_type
from hushql.engines.remote.engine import Remote
from hushql.engines.remote.tables import Stored
from hushql.errors import DataError, PolicyError
from hushql.policy import Policy, Source, Table

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_OLDEST = 15
_BEGIN = """BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 1; SET LOCAL jit = off;
SET LOCAL join_collapse_limit = 12; SET LOCAL from_collapse_limit = 12"""
_FAULTS = {
    "password": "the user or the password is wrong, or the password is missing",
    "pg_hba": "the server does not admit this user from here",
    "does not exist": "the database or the user does not exist",
    "permission denied": "the user may not connect to that database",
    "invalid": "the URL is malformed. Write postgresql://user:password@host:5432/database",
}
_TABLES = """SELECT c.oid, n.nspname, c.relname FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
AND lower(c.relname) = lower($1) AND (lower(n.nspname) = lower($2) OR $2 = '' AND pg_table_is_visible(c.oid))
ORDER BY c.relname <> $1, n.nspname <> $2"""
_COLUMNS = """SELECT a.attname, CASE WHEN t.typtype = 'e' THEN 'enum'
WHEN t.typtype = 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_class c ON c.oid = a.attrelid
WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped AND has_schema_privilege(c.relnamespace, 'USAGE')
AND has_column_privilege(a.attrelid, a.attnum, 'SELECT') ORDER BY a.attnum"""


def connected(source: Source) -> Connection:
    """No message quotes the URL or the driver, since either could hold the password."""
    try:
        given = psycopg.conninfo.conninfo_to_dict(source.url)
        settings: dict[str, Any] = {
            "connect_timeout": 10,
            "application_name": "hushql",
            **given,
            "client_encoding": "UTF8",
        }
        connection: Connection = psycopg.connect(**settings, autocommit=True, cursor_factory=psycopg.RawCursor)
    except psycopg.Error as error:
        words = "invalid" if isinstance(error, psycopg.ProgrammingError) else str(error)
        fault = next((text for sign, text in _FAULTS.items() if sign in words), "the server cannot be reached")
    else:
        # With its type stated, a parameter that a statement turns out not to need is no error.
        connection.adapters.register_dumper(str, StrDumper)
        info = connection.info
        if info.server_version >= _OLDEST * 10_000 and info.parameter_status("server_encoding") == "UTF8":
            return connection
        connection.close()
        # In another encoding, one row's text could fail to convert.
        fault = f"it must be version {_OLDEST} or newer, and the database's encoding UTF8"
    raise DataError(f"Cannot use PostgreSQL: {fault}. Check the url under [source].")


class Postgres(Remote):
    dialect = PostgresDialect

    def __init__(self, policy: Policy) -> None:
        self._connection: ContextVar[Connection | None] = ContextVar("connection", default=None)
        if filed := [name for name, table in policy.tables.items() if table.path]:
            raise PolicyError(f"Table {filed[0]} has a `path`, but the source is PostgreSQL. Load it there.")
        super().__init__(policy)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._connection.get() is not None:
            yield
            return
        with closing(connected(self._policy.source)) as connection:
            token = self._connection.set(connection)
            try:
                self._rows(_BEGIN)
                yield
            finally:
                self._connection.reset(token)

    def _rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        connection = self._connection.get()
        assert connection is not None
        try:
            cursor = connection.execute(sql.encode(), parameters or None, prepare=False)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            self._log.write(f"{self._policy.source.hidden(str(error))}\n{sql}")
        raise self._log.failure()

    def _fetch(self, sql: str, parameters: Sequence[object]) -> list[pa.Array | pa.ChunkedArray]:
        with self.snapshot():
            if (seconds := seconds_left(self._policy.source.timeout)) is not None:
                self._rows(f"SET LOCAL statement_timeout = {min(max(1, round(seconds * 1000)), 2**31 - 1)}")
            rows = self._rows(sql, *parameters)
        return [pa.array(column) for column in zip(*rows, strict=True)]

    def _describe(self) -> Mapping[str, Stored]:
        with self.snapshot():
            return {name: self._find(table) for name, table in self._policy.tables.items()}

    def _find(self, table: Table) -> Stored:
        *schema, name = table.source_path
        found = self._rows(_TABLES, name, schema[-1] if schema else "")
        if not found:
            raise DataError(
                f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].'
            )
        number, *path = found[0]
        if not (names := dict(self._rows(_COLUMNS, number))):
            raise DataError(f"The database user may not read {table.source_name}. Grant it USAGE and SELECT.")
        if len({column.lower() for column in names}) < len(names):
            raise DataError(f"Two columns of {table.source_name} differ only in case. Rename one in a view.")
        sql = ".".join(map(PostgresDialect().quoted, path))
        return Stored(table, sql, names, {column: stored_type(kind) for column, kind in names.items()})
