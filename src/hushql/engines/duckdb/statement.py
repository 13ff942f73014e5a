"""What DuckDB spells in its own way when a relation is rendered."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime
from typing import TypeGuard

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import TRUE, Column
from hushql.algebra.relations import Aggregate, Join, Relation, Released, Scan, Values, Window
from hushql.algebra.types import DATE, Type
from hushql.engines.compiler.owner_join import as_join
from hushql.engines.compiler.renderer import Renderer, select_list
from hushql.engines.duckdb.aggregates import aggregate, window
from hushql.engines.duckdb.lookups import with_narrow_lookups
from hushql.engines.duckdb.owned_scans import OwnedScan
from hushql.engines.duckdb.scalars import DuckDBScalars, type_name
from hushql.engines.engine import Statement
from hushql.engines.files.values import quoted

_MOST_NESTED = 24


def render(relation: Relation, order: tuple[SortKey, ...] = (), kept: Mapping[Relation, str] = {}) -> Statement:
    """Gives the statement for the relation's rows. `kept` names the tables that already hold some nodes' rows."""
    renderer = DuckDBRenderer(kept)
    sql = renderer.statement(with_narrow_lookups(relation, kept), order)
    return Statement(sql, tuple(renderer.scalars.parameters), renderer.supplied)


class DuckDBRenderer(Renderer):
    def __init__(self, kept: Mapping[Relation, str]) -> None:
        self.scalars = DuckDBScalars()
        self.supplied: dict[str, Values | Released] = {}
        super().__init__(self.scalars, as_join, kept)

    def _steps(self, nodes: list[Relation], shared: list[Relation], fences: set[Relation]) -> list[str]:
        """Materializes each shared node, so that all its uses see the same rows and row numbers.

        The others are subqueries, which DuckDB binds ten times as fast as common table expressions. A chain of inner
        joins is one FROM clause, since DuckDB does not reorder joins across SELECTs.
        """
        chained = {node.left for node in nodes if _is_inner(node) and _is_inner(node.left)}
        chained -= {*shared, *fences, *self._kept}
        depths, steps = Counter[Relation](), []
        for number, node in enumerate(nodes, 1):
            depths[node] = 1 + max((depths[each] for each in node.inputs), default=0)
            if node in chained:
                continue
            select = f"SELECT * FROM ({self._select(node)}) OFFSET 0" if node in fences else self._select(node)
            self._names[node] = f"(\n{select})"
            if node in shared or depths[node] > _MOST_NESTED:
                steps.append(f"r{number} AS {'' if node in shared else 'NOT '}MATERIALIZED ({select})")
                self._names[node], depths[node] = f"r{number}", 0
        return steps

    def _table(self, scan: Scan) -> tuple[str, list[str]]:
        return f"{'owned' if isinstance(scan, OwnedScan) else 'policy'}.{quoted(scan.table)}", []

    def _sanitized(self, scan: Scan, column: Column) -> str:
        """Moves a date or time into the calendar. The table's view has sanitized every other type."""
        sql = f"t.{quoted(scan.names[column])}"
        if not column.type.temporal:
            return sql
        ends = date if column.type == DATE else datetime
        low, high = (f"{type_name(column.type)} '{end}'" for end in (ends.min, ends.max))
        return f"CASE WHEN {sql} < {low} THEN {low} WHEN {sql} > {high} THEN {high} ELSE {sql} END"

    def _comparable(self, scan: Scan, column: Column) -> str | None:
        return f"t.{quoted(scan.names[column])}" if column.type.temporal else None

    def _supplied_rows(self, node: Values | Released) -> str:
        if isinstance(node, Values) and not node.heading:
            return f"SELECT TRUE AS nothing FROM range({node.rows.num_rows})"
        name = f"supplied{len(self.supplied) + 1}"
        self.supplied[name] = node
        items = (f"TRY_CAST(t.c{i} AS {type_name(c.type)}) AS {self._sql(c)}" for i, c in enumerate(node.heading))
        return f"SELECT {select_list(items)} FROM {name} AS t"

    def _join(self, node: Join) -> str:
        left = (
            self._join(node.left) if _is_inner(node.left) and node.left not in self._names else self._names[node.left]
        )
        right = f"{self._names[node.right]} AS j{node.size}"
        if node.kind == "inner" and node.condition == TRUE:
            return f"{left} CROSS JOIN {right}"
        return f"{left} {node.kind.upper()} JOIN {right} ON {self._sql(node.condition)}"

    def _aggregate(self, node: Aggregate, source: str) -> str:
        calls = [f"{aggregate(self.scalars, item)} AS {self._sql(column)}" for column, item in node.items.items()]
        grouping = ", ".join(map(self._sql, node.keys)) or "()"
        return f"SELECT {self._columns(node.keys, *calls)} FROM {source} GROUP BY {grouping}"

    def _window(self, node: Window, source: str) -> str:
        call = f"{window(self.scalars, node)} AS {self._sql(node.column)}"
        return f"SELECT {self._columns(node.input.columns, call)} FROM {source}"

    def _cast(self, sql: str, kind: Type) -> str:
        return f"{sql}::{type_name(kind)}"


def _is_inner(node: Relation) -> TypeGuard[Join]:
    return isinstance(node, Join) and node.kind == "inner"
