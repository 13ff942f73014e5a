"""An engine that runs in another process. What reads none of its tables is worked out here, by DuckDB."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Capped, Relation, Released, Scan, Values, keep, walk
from hushql.algebra.rewrite import pruned, with_inputs
from hushql.algebra.tables import arrow_type, table_of
from hushql.algebra.types import BOOLEAN, INTEGER, TEXT, TIMESTAMP, Meaning, Type
from hushql.engines.duckdb import DuckDB
from hushql.engines.engine import Finding, Log, Statement, unknown_zone
from hushql.engines.files.source import LeftOut
from hushql.engines.files.values import MONTHS
from hushql.engines.remote.dialect import Dialect
from hushql.engines.remote.scalars import RemoteScalars
from hushql.engines.remote.statement import RemoteRenderer
from hushql.engines.remote.tables import RemoteTable, RemoteTables
from hushql.errors import EngineError, Error, PolicyError
from hushql.policy import Layout, Policy, Source
from hushql.policy.catalog import Catalog

_MOST_SENT = 5_000


class Remote(ABC):
    dialect: type[Dialect]
    version = None
    """Nothing tells hushql when a remote table changes."""

    def __init__(self, policy: Policy) -> None:
        for table in policy.tables.values():
            allowed = Layout(partitions=table.layout.partitions if table.path else None)
            if table.layout != allowed or any(each.format for each in table.columns.values()):
                raise PolicyError(
                    f"Table {table.name} is on {self.dialect.name}, so it has no `layout` or `format`, except for the "
                    "`layout.partitions` of a `path`."
                )
        self._policy, self._log = policy, Log.beside(policy.ledger)
        self._known_zones: set[str] = set()
        self._newest = RemoteTables(policy, self._describe())
        self._local = DuckDB(
            replace(policy, tables={}, source=Source(timeout=policy.source.timeout, memory=policy.source.memory))
        )

    @abstractmethod
    def _describe(self) -> Mapping[str, RemoteTable]:
        """Asks the engine for the columns of each of the policy's tables. It reads no row."""

    @abstractmethod
    def _fetch(self, sql: str, parameters: Sequence[object]) -> list[pa.Array | pa.ChunkedArray]:
        """Runs a statement and gives its columns. If there are no rows, the list may be empty."""

    @property
    def _tables(self) -> RemoteTables:
        return self._newest

    @property
    def catalog(self) -> Catalog:
        return self._tables.catalog

    def keeping(self, relation: Relation) -> AbstractContextManager[None]:
        """Keeps nothing, since hushql never writes to a remote database."""
        return nullcontext()

    def sharing(self, relations: Sequence[Relation]) -> AbstractContextManager[None]:
        return nullcontext()

    def stored_as(self, table: str) -> str:
        """The table's name in a FROM clause."""
        return self._tables.stored[table].sql

    def steps_to(self, table: str, column: str) -> list[str]:
        """The stored column's name, and then those of the fields that lead into it if it is a struct."""
        name = self.catalog.fields[table][column].name
        return name.split(".") if name in self._tables.stored[table].parts else [name]

    def close(self) -> None:
        self._local.close()

    def render(self, relation: Relation) -> Statement:
        if _is_local(relation):
            return self._local.render(relation)
        dialect = self.dialect()
        sql = RemoteRenderer(dialect, self._tables).statement(relation)
        return Statement(sql, tuple(str(each)[:200] for each in dialect.parameters), {})

    def check(self, relation: Relation) -> None:
        self._local.check(relation)
        if _is_local(relation) or any(isinstance(node, Capped) for node in walk(relation)):
            return
        dialect = self.dialect()
        RemoteRenderer(dialect, self._tables).statement(relation)
        for pattern in dialect.patterns:
            probe = self.dialect()
            try:
                self._table(f"SELECT {probe.matches(probe.text('a'), pattern)} AS found", probe, [BOOLEAN])
            except EngineError:
                raise dialect.refusal("this pattern", "Simplify it.") from None
        for zone in dialect.zones - self._known_zones:
            probe = self.dialect()
            try:
                self._table(
                    f"SELECT {probe.in_zone('to_local', probe.cast('0', INTEGER), zone)} AS t", probe, [INTEGER]
                )
            except EngineError:
                raise unknown_zone(dialect.name, zone) from None
            self._known_zones.add(zone)

    def run(self, relation: Relation, released: Sequence[pa.Table] = (), order: tuple[SortKey, ...] = ()) -> pa.Table:
        carried = (node.rows if isinstance(node, Values) else released[node.index] for node in _carried(relation))
        is_public = all(self.catalog.tables[node.table].public for node in walk(relation) if isinstance(node, Scan))
        if is_public and sum(each.num_rows for each in carried) > _MOST_SENT:
            wanted = relation.columns
            relation = self._with_public_rows(keep(pruned(relation, wanted), wanted), {})
        if _is_local(relation):
            return self._local.run(relation, released, order)
        dialect = self.dialect()
        sql = RemoteRenderer(dialect, self._tables, released).statement(relation, order)
        return self._table(sql, dialect, [each.type for each in relation.columns])

    def _with_public_rows(self, node: Relation, done: dict[Relation, Relation]) -> Relation:
        """Replaces the public tables by their rows, which is cheaper than sending the many draws for intervals."""
        if node not in done and not _is_local(node):
            if any(_carried(node)):
                done[node] = with_inputs(node, [self._with_public_rows(each, done) for each in node.inputs])
            else:
                done[node] = Values(node.columns, self.run(node))
        return done.get(node, node)

    def advice(self, table: str) -> list[Finding]:
        return []

    def unread(self, table: str, column: str | None) -> LeftOut:
        if column is None or (field := self.catalog.fields[table][column]).type == TEXT:
            return LeftOut()
        scalars, stored = RemoteScalars(self.dialect()), self._tables.stored[table]
        found = f"count(*), min({stored.spelling(scalars, field)})"
        sql = f"SELECT {found} FROM {stored.sql} AS t WHERE {stored.is_misfit(scalars, field)}"
        if field.type.meaning is Meaning.DURATION:
            sql += f" OR {scalars.dialect.matches(stored.spelling(scalars, field), MONTHS)}"
        count, example = (each[0].as_py() for each in self._table(sql, scalars.dialect, [INTEGER, TEXT]).columns)
        return LeftOut(count, example or "")

    def _table(self, sql: str, dialect: Dialect, kinds: Sequence[Type]) -> pa.Table:
        try:
            arrays = self._fetch(sql, dialect.parameters) or [pa.nulls(0)] * max(len(kinds), 1)
            typed = [
                (array.cast(pa.int64()) if kind == TIMESTAMP else array).cast(arrow_type(kind))
                for array, kind in zip(arrays, kinds, strict=False)
            ]
            return table_of(typed, len(arrays[0]))
        except Error:
            raise
        except Exception as error:
            # Drivers raise many kinds, and any of them could quote a value.
            self._log.write(f"{self._policy.source.hidden(str(error))}\n{sql}")
        raise self._log.failure()


def _carried(relation: Relation) -> Iterator[Values | Released]:
    return (node for node in walk(relation) if isinstance(node, Values | Released))


def _is_local(relation: Relation) -> bool:
    return not any(isinstance(node, Scan) for node in walk(relation))
