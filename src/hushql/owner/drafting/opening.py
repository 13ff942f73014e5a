"""Opens a draft's tables in an engine, and leaves out those that cannot be read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate
from hushql.algebra.types import INTEGER
from hushql.engines import Engine
from hushql.engines.engine import Finding, Log
from hushql.engines.opening import open_engine
from hushql.errors import DataError, Error
from hushql.owner.drafting.draft import Draft
from hushql.policy import ColumnPolicy, Policy, Source, Table
from hushql.policy.loading import path_from


@contextmanager
def opened(draft: Draft, source: Source, frames: Mapping[str, pa.Table], folder: Path) -> Iterator[Engine]:
    """An engine over the draft's readable tables, with each row as its own unit.

    The draft gets a note for each piece of the engine's advice about a database's table, such as that row-level
    security hides rows from the user.

    The engine's log is in a folder that is deleted afterwards, so an error gives the log's words in place of its name.
    """
    with TemporaryDirectory() as scratch:
        ledger = Path(scratch) / "ledger"
        log, advice = Log.beside(ledger).path, dict[str, list[Finding]]()

        def open_tables(names: Iterable[str]) -> Engine:
            tables = {name: _row_level_table(draft, name, folder) for name in names}
            policy = Policy(tables, source, Decimal(1), Decimal(0), ledger)
            engine = open_engine(policy, {name: rows for name, rows in frames.items() if name in tables})
            try:
                for name, table in tables.items():
                    _read_every_value(engine, table)
                    advice[name] = engine.advice(name) if table.source_name else []
            except BaseException:
                engine.close()
                raise
            return engine

        try:
            try:
                engine = open_tables(draft.tables)
            except Error:
                for name in list(draft.tables):
                    log.unlink(missing_ok=True)
                    try:
                        open_tables([name]).close()
                    except Error as error:
                        draft.leave_out(name, _first_logged(log) or str(error))
                log.unlink(missing_ok=True)
                engine = open_tables(draft.tables)
            with closing(engine):
                if not draft.tables:
                    raise DataError(" ".join(f"{name} cannot be read: {why}" for name, why in draft.unreadable.items()))
                for name in draft.tables:
                    draft.notes += [f"{name}: {each.problem}. {each.fix}" for each in advice[name]]
                yield engine
        except Error as error:
            if not error.cites_log:
                raise
            raise DataError(f"The data cannot be read: {_first_logged(log)} Nothing was written.") from None


def _row_level_table(draft: Draft, name: str, folder: Path) -> Table:
    table = draft.tables[name]
    columns = {own.lower(): ColumnPolicy(each.type, format=each.format, name=own) for own, each in table.types.items()}
    path = table.path and path_from(folder, table.path)
    return Table(name, path, table.source_name, row_level=True, columns=columns, layout=table.layout)


def _read_every_value(engine: Engine, table: Table) -> None:
    """Reads every value, since a view or a damaged file can fail at any row. A text file has been read already."""
    if table.source_name or not table.columns:
        scan, columns = engine.catalog.scan(table.name, *engine.catalog.fields[table.name])
        counts = [Aggregation("count"), *(Aggregation("count", column) for column in columns)]
        engine.run(Aggregate(scan, (), {Column(INTEGER): count for count in counts}))


def _first_logged(log: Path) -> str:
    """The first line of the log's first entry, without its time."""
    found = re.match(r"\S+ \S+ (.*)", log.read_text(encoding="utf-8")) if log.exists() else None
    return f"{found[1].rstrip('.!')}." if found else ""
