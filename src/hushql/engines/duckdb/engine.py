"""A locked-down DuckDB that can read the policy's tables and nothing else."""

import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Call, Expression, Literal, calls_in
from hushql.algebra.relations import Relation, Values, walk
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import TIMESTAMP
from hushql.catalog import build_catalog
from hushql.engines.duckdb.scalars import Scalars
from hushql.engines.duckdb.sources import Source, open_source, text, view
from hushql.engines.duckdb.statement import Statement, render
from hushql.errors import DataError, EngineError, QueryRefused
from hushql.files.locate import Csv, Parquet, locate
from hushql.policy import Policy, Table

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Without it, a sorted result of several thousand rows reaches Arrow with its chunks shuffled.
    "preserve_insertion_order": True,
    "max_expression_depth": 10_000,
}
_START = "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true; CREATE SCHEMA policy"

# The route that this warning recommends binds each statement twice, which costs more than the copy that it saves.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)


class DuckDB:
    def __init__(self, policy: Policy) -> None:
        self._log = Path(f"{policy.ledger}.log")
        files = {name: locate(name, table.path) for name, table in policy.tables.items() if table.path}
        self._paths = [path for each in files.values() for path in each.paths]
        self._spill = tempfile.TemporaryDirectory(prefix="hushql-")
        self._connection = duckdb.connect(config={**_SETTINGS, "temp_directory": self._spill.name})
        try:
            self._connection.execute(_START)
            self._attach(policy.database)
            sources = {name: self._open(table, files.get(name)) for name, table in policy.tables.items()}
            self.catalog = build_catalog(policy, {name: source.schema for name, source in sources.items()})
            for name, source in sources.items():
                self._connection.execute(view(policy.tables[name], source, self.catalog.fields[name]))
            self._lock()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()

    def render(self, relation: Relation) -> Statement:
        return render(relation)

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        """The relation's rows. `released` holds the tables that its `Released` nodes stand for."""
        statement = render(relation, order)
        try:
            with self._connection.cursor() as cursor:
                for name, node in statement.supplied.items():
                    _supply(cursor, name, node.rows if isinstance(node, Values) else released[node.index])
                table: pa.Table = cursor.execute(statement.sql, statement.parameters).to_arrow_table()
                return table if relation.columns else table.select([])
        except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            self._write_log(f"{error}\n{statement.sql}")
        # Raised out here so that the engine's error, which may quote a value, is not its context.
        raise EngineError(f"The engine failed. The data's owner can read why in {self._log.name}, beside the ledger.")

    def check_ready(self) -> None:
        """Fail now, rather than after a charge, if a file has gone or the engine has stopped working."""
        for path in self._paths:
            if not Path(path).is_file():
                raise DataError(f"{path} is no longer there. Put it back, or correct the policy and connect again.")
        self.run(ONE_ROW)

    def check(self, relation: Relation) -> None:
        """Refuse a pattern or format that DuckDB rejects, which it might otherwise do only when a row reaches it."""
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
            self._write_log(str(error))
            raise DataError(
                f"{database} cannot be opened. It must be a DuckDB file that no other program is writing."
            ) from None

    def _open(self, table: Table, files: Parquet | Csv | None) -> Source:
        if files is None and table.source_name is None:
            raise DataError(f"Table {table.name} has no data. Give it a path, or give the policy a [source].")
        try:
            return open_source(self._connection, table, files)
        except duckdb.Error as error:
            self._write_log(str(error))
        if files is None:
            raise DataError(
                f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].'
            )
        kind = type(files).__name__
        raise DataError(f"{table.path} cannot be read as {kind}. The reason is in {self._log.name}, beside the ledger.")

    def _lock(self) -> None:
        self._connection.execute(
            f"SET allowed_paths = [{', '.join(map(text, self._paths))}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def _write_log(self, message: str) -> None:
        with suppress(OSError):
            self._log.touch(mode=0o600)
            with self._log.open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {message}\n\n")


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
