"""What PostgreSQL and Spark spell in their own way when a relation is rendered."""

from collections.abc import Sequence

import pyarrow as pa

from hushql.algebra.expressions import Column, calls_in, conjuncts, equated
from hushql.algebra.operators import CLIP_OPERATORS
from hushql.algebra.relations import Aggregate, Join, Project, Relation, Released, Scan, Values, Window
from hushql.algebra.tables import rows_of
from hushql.algebra.types import Kind, Type
from hushql.engines.compiler.owner_join import as_windows
from hushql.engines.compiler.renderer import Renderer, select_list
from hushql.engines.remote.aggregates import Functions
from hushql.engines.remote.dialect import Dialect
from hushql.engines.remote.scalars import RemoteScalars, spelt
from hushql.engines.remote.tables import RemoteTables

_MOST_ROWS = 2**31 - 1


class RemoteRenderer(Renderer):
    """Gives each node a common table expression. With no `released` tables, their nodes have no rows."""

    def __init__(self, dialect: Dialect, tables: RemoteTables, released: Sequence[pa.Table] | None = None) -> None:
        self._dialect, self._scalars, self._released = dialect, RemoteScalars(dialect), released
        self._stored, self._fields = tables.stored, tables.catalog.fields
        super().__init__(self._scalars, as_windows)

    def _steps(self, nodes: list[Relation], shared: list[Relation], fences: set[Relation]) -> list[str]:
        self._names = {node: f"r{number}" for number, node in enumerate(nodes, 1)}
        dialect, once = self._dialect, self._dialect.computed_once(shared)
        return [
            dialect.step(name, self._select(node) + dialect.fence * _is_costly(node), node in once, node in fences)
            for node, name in self._names.items()
        ]

    def _table(self, scan: Scan) -> tuple[str, list[str]]:
        stored = self._stored[scan.table]
        return stored.sql, stored.identifier_tests(self._scalars, self._fields[scan.table])

    def _sanitized(self, scan: Scan, column: Column) -> str:
        return self._stored[scan.table].column(self._scalars, self._fields[scan.table][scan.names[column]])

    def _comparable(self, scan: Scan, column: Column) -> str | None:
        stored, field = self._stored[scan.table], self._fields[scan.table][scan.names[column]]
        is_comparable = stored.schema[field.name] == column.type and column.type.kind in (Kind.DATE, Kind.DECIMAL)
        return stored.raw(self._scalars, field) if is_comparable else None

    def _supplied_rows(self, node: Values | Released) -> str:
        table = node.rows if isinstance(node, Values) else self._released and self._released[node.index]
        rows = rows_of(table, node.heading) if isinstance(table, pa.Table) else []
        texts = [[spelt(row[i]) for row in rows] for i in range(len(node.heading))]
        items = (f"{self._cast(f't.c{i}', c.type)} AS {self._sql(c)}" for i, c in enumerate(node.heading))
        return f"SELECT {select_list(items)} FROM {self._dialect.rows(texts, len(rows))}"

    def _row_number(self, columns: Sequence[Column]) -> str:
        return self._dialect.numbering(list(map(self._sql, columns)))

    def _join(self, node: Join) -> str:
        left, right = f"{self._names[node.left]} AS a", f"{self._names[node.right]} AS b"
        if not node.pairs_rows:
            return f"{left} WHERE {'NOT ' * (node.kind == 'anti')}{self._exists(node.right, node.condition)}"
        condition, pairs = self._sql(node.condition), equated(conjuncts(node.condition), "eq")
        if node.kind != "full" or any(a in node.left.columns and b in node.right.columns for a, b in pairs):
            return f"{left} {node.kind.upper()} JOIN {right} ON {condition}"
        # PostgreSQL has a full join only on an equality, so this adds the unmatched right rows to a left join.
        nulls = (self._cast("NULL", each.type) for each in node.left.columns)
        padded = select_list([*nulls, *map(self._sql, node.right.columns)])
        unmatched = f"SELECT {padded} FROM {right} WHERE NOT EXISTS (SELECT 1 FROM {left} WHERE {condition})"
        return f"{left} LEFT JOIN {right} ON {condition} UNION ALL {unmatched}"

    def _aggregate(self, node: Aggregate, source: str) -> str:
        functions = Functions(self._scalars)
        calls = [f"{functions.aggregate(item)} AS {self._sql(column)}" for column, item in node.items.items()]
        grouping = f" GROUP BY {self._columns(node.keys)}" if node.keys else ""
        # With neither keys nor an aggregate, the SELECT would give every row rather than one.
        inner = self._columns(node.keys, *functions.states or ([] if node.keys else ["count(*) AS s0"]))
        return f"SELECT {self._columns(node.keys, *calls)} FROM (SELECT {inner} FROM {source}{grouping}) AS g"

    def _window(self, node: Window, source: str) -> str:
        functions = Functions(self._scalars)
        outer = self._columns(node.input.columns, f"{functions.window(node)} AS {self._sql(node.column)}")
        if functions.earlier:
            source = f"(SELECT {self._columns(node.input.columns, *functions.earlier)} FROM {source}) AS e"
        return f"SELECT {outer} FROM (SELECT {self._columns(node.input.columns, *functions.states)} FROM {source}) AS g"

    def _limit(self, count: int | None, offset: int) -> str:
        offset = min(offset, _MOST_ROWS)
        limit = "" if count is None else f" LIMIT {min(count, _MOST_ROWS - offset)}"
        return f"{limit} OFFSET {offset}" if offset else limit

    def _cast(self, sql: str, kind: Type) -> str:
        return self._dialect.cast(sql, kind)


def _is_costly(node: Relation) -> bool:
    """Whether the node clips or sorts values, which the engine must not do again at each use of its columns."""
    if isinstance(node, Project):
        return any(call.operator in CLIP_OPERATORS for each in node.reads for call in calls_in(each))
    return isinstance(node, Aggregate) and any(item.sorts for item in node.items.values())
