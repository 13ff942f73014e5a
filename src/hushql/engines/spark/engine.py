"""Runs statements on a Spark session, and changes none of its settings. Noise is drawn here, never in a task."""

import os
import secrets
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from hushql.algebra.types import TIMESTAMP, WRITTEN
from hushql.deadline import stopping
from hushql.engines.files.locate import KINDS, FileKind, suffix
from hushql.engines.remote.engine import Remote
from hushql.engines.remote.tables import RemoteTable, RemoteTables
from hushql.engines.spark.dialect import SparkDialect, stored_collation, stored_type
from hushql.engines.spark.paths import ParquetPaths, names_of, parts_of
from hushql.errors import DataError, Error, PolicyError, not_installed
from hushql.policy import Policy, Source, Table

_OLDEST = 4
LOCAL = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    # The default of 1 GB fills up over many queries: each small broadcast table takes a whole page, and plans are kept.
    "spark.driver.memory": "4g",
    "spark.buffer.pageSize": "2m",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.ui.retainedJobs": "100",
    "spark.ui.retainedStages": "100",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # A failed task's message could quote a value.
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}


def session_for(source: Source) -> Any:
    """Gives a Spark session. For `spark://local`, it takes the process's running session as it is, if there is one."""
    try:
        if source.url.startswith("sc://"):
            address = urlsplit(source.url.partition("/;")[0])
            # Spark Connect would retry for ten minutes.
            socket.create_connection((address.hostname, address.port or 15002), timeout=10).close()
            from pyspark.sql.connect.session import SparkSession as Connected

            return Connected(source.url)
        if running := SparkSession.getActiveSession() or SparkSession._instantiatedSession:
            return running
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        return SparkSession.builder.master("local[*]").appName("hushql").config(map=dict(LOCAL)).getOrCreate()
    except ImportError:
        raise not_installed("the Spark Connect client", "hushql[spark]") from None
    except Exception:
        advice = "Check the url under [source]" if source.url.startswith("sc://") else "It needs Java 17 or newer"
    raise DataError(f"Spark cannot be reached or started. {advice}.")


_ours: ContextVar[bool] = ContextVar("ours", default=False)
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    PySparkLogger.getLogger(_name).addFilter(lambda _: not _ours.get())


@contextmanager
def _quiet() -> Iterator[None]:
    """Stops PySpark printing hushql's errors, which could quote a value. The caller's own are still printed."""
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


class Spark(Remote):
    dialect = SparkDialect

    def __init__(self, policy: Policy, session: Any) -> None:
        if session is not None and not hasattr(session, "sql"):
            raise Error(f"spark must be a SparkSession, not {type(session).__name__}.")
        self._session = session or session_for(policy.source)
        self._paths = ParquetPaths(self._session, policy.source.time_zone)
        self._in_snapshot: ContextVar[RemoteTables | None] = ContextVar("spark", default=None)
        try:
            super().__init__(policy)
        except BaseException:
            self._paths.close()
            raise

    @property
    def _tables(self) -> RemoteTables:
        return self._in_snapshot.get() or self._newest

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Takes up any change to the tables' files and columns. Inside the block, this thread keeps to those."""
        if self._in_snapshot.get():
            yield
            return
        newest = self._newest
        if (stored := self._describe()) != newest.stored:
            newest = self._newest = RemoteTables(self._policy, stored)
        token = self._in_snapshot.set(newest)
        try:
            yield
        finally:
            self._in_snapshot.reset(token)

    def check_ready(self) -> None:
        """A snapshot starts by reading every table's schema, which shows that Spark and the files are there."""
        with self.snapshot():
            pass

    def close(self) -> None:
        self._paths.close()
        super().close()

    def _fetch(self, sql: str, parameters: Sequence[object]) -> list[pa.Array | pa.ChunkedArray]:
        """Runs the statement under a tag of its own, by which a timeout cancels it and no other job."""
        session, tag = self._session, f"hushql-{secrets.token_hex(8)}"
        # A classic session's own tags cannot be cancelled from another thread.
        add, cancel, remove = (
            (session.sparkContext.addJobTag, session.sparkContext.cancelJobsWithTag, session.sparkContext.removeJobTag)
            if hasattr(session, "_jsparkSession")
            else (session.addTag, session.interruptTag, session.removeTag)
        )
        add(tag)
        try:
            with _quiet(), stopping(partial(cancel, tag), self._policy.source.timeout):
                return list(session.sql(sql).toArrow().columns)
        finally:
            remove(tag)

    def _describe(self) -> Mapping[str, RemoteTable]:
        return {name: self._find(table) for name, table in self._policy.tables.items()}

    def _find(self, table: Table) -> RemoteTable:
        quoted = SparkDialect().quoted
        if table.path and KINDS.get(suffix(table.path), FileKind.PARQUET) is not FileKind.PARQUET:
            raise PolicyError(f"On Spark a `path` must be Parquet, and that of {table.name} is not.")
        try:
            with _quiet():
                if table.path:
                    sql, names, zoned, parts = self._paths.find(table, table.path)
                else:
                    sql = ".".join(map(quoted, table.source_path))
                    frame = self._session.sql(f"SELECT * FROM {sql}")
                    names, zoned, parts = names_of(frame), set(), parts_of(frame, table)
                names |= parts
                version = int(self._session.version.partition(".")[0])
        except Error:
            raise
        except Exception as error:
            self._log.write(self._policy.source.hidden(str(error)))
        else:
            if version < _OLDEST:
                raise DataError(f"hushql needs Spark {_OLDEST} or newer.")
            types = {column: stored_type(kind) for column, kind in names.items()}
            if table.path and table.layout.partitions is not None:
                types = {column: WRITTEN if kind == TIMESTAMP else kind for column, kind in types.items()}
            collations = {column: each for column, kind in names.items() if (each := stored_collation(kind))}
            local = {
                column for column, kind in names.items() if kind == "timestamp_ntz" and column.lower() not in zoned
            }
            return RemoteTable(table, types, collations, local, sql, names, set(parts))
        raise self._log.unreadable(
            f"Spark cannot read {table.path or table.source_name}, for table {table.name}. Check its `path` or `name`, "
            "and that Spark is running."
        )
