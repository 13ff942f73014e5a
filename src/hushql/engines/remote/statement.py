"""A relation as one statement: a chain of common table expressions, one for each node."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Call, Column, Expression, Literal, calls_in, conjuncts, equated
from hushql.algebra.operators import CLIP_OPERATORS
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    OwnerJoin,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Values,
    Window,
    walk,
)
from hushql.algebra.tables import rows_of
from hushql.algebra.types import DATE, Kind
from hushql.engines.compiler.fences import fenced
from hushql.engines.compiler.ordering import order_by, ordering
from hushql.engines.compiler.owner_join import as_windows, lowered
from hushql.engines.remote.aggregates import Functions
from hushql.engines.remote.dialect import Dialect
from hushql.engines.remote.scalars import INFIX, RemoteScalars, spelt
from hushql.engines.remote.tables import RemoteTable
from hushql.policy.catalog import Catalog

_MOST_ROWS = 2**31 - 1


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "TRUE AS nothing"


class Renderer:
    """With no `released` tables, the nodes that stand for them have no rows."""

    def __init__(
        self, dialect: Dialect, catalog: Catalog, stored: Mapping[str, RemoteTable], released: Sequence[pa.Table] | None
    ) -> None:
        self._dialect, self._catalog, self._stored, self._released = dialect, catalog, stored, released
        self._sql = RemoteScalars(dialect)
        self._names: dict[Relation, str] = {}

    def statement(self, relation: Relation, order: tuple[SortKey, ...]) -> str:
        relation = lowered(relation, as_windows)
        nodes, sql = list(walk(relation)), self._sql
        uses = Counter(each for node in nodes for each in node.inputs)
        self._names = {node: f"r{i}" for i, node in enumerate(nodes, 1)}
        shared = {*self._dialect.computed_once([node for node in nodes if uses[node] > 1]), *fenced(nodes)}
        steps = [self._dialect.step(self._names[node], self._select(node), node in shared) for node in nodes]
        typed = (f"{self._dialect.cast(sql(each), each.type)} AS o{i}" for i, each in enumerate(relation.columns))
        last = f"SELECT {_listed(typed)} FROM {self._names[relation]}{order_by(ordering(sql, order))}"
        return "WITH " + ",\n".join(steps) + "\n" + last

    def _columns(self, chosen: Iterable[Column], *more: str) -> str:
        return _listed([*map(self._sql, chosen), *more])

    def _select(self, node: Relation) -> str:
        sql, source = self._sql, self._names[node.inputs[0]] if node.inputs else ""
        match node:
            case Scan():
                return self._scan(node, {})
            case Values() | Released():
                return self._rows(node)
            case Numbered():
                number = self._dialect.numbering(list(map(sql, node.input.columns)))
                return f"SELECT {self._columns(node.input.columns, f'{number} AS {sql(node.number)}')} FROM {source}"
            case Filter():
                return self._filter(node)
            case Project():
                items = (sql(new) if new is old else f"{sql(old)} AS {sql(new)}" for new, old in node.items.items())
                is_costly = any(use.operator in CLIP_OPERATORS for each in node.reads for use in calls_in(each))
                return f"SELECT {_listed(items)} FROM {source}{self._dialect.fence * is_costly}"
            case Join():
                return self._join(node, source, self._names[node.right])
            case Aggregate():
                functions = Functions(sql)
                calls = [f"{functions.aggregate(item)} AS {sql(column)}" for column, item in node.items.items()]
                grouping = f" GROUP BY {self._columns(node.keys)}" if node.keys else ""
                states = [f"{state} AS {name}" for state, name in functions.states.items()]
                inner = self._columns(node.keys, *states or ["count(*) AS s0"] * (not node.keys))
                # Without the fence, a group's values would be sorted again for each row that is joined to it.
                fence = self._dialect.fence * any(item.sorts for item in node.items.values())
                groups = f"(SELECT {inner} FROM {source}{grouping}) AS g"
                return f"SELECT {self._columns(node.keys, *calls)} FROM {groups}{fence}"
            case Window():
                functions = Functions(sql)
                outer = self._columns(node.input.columns, f"{functions.window(node)} AS {sql(node.column)}")
                inner = self._columns(node.input.columns, *(f"{s} AS {name}" for s, name in functions.states.items()))
                return f"SELECT {outer} FROM (SELECT {inner} FROM {source}) AS g"
            case Limit():
                offset = min(node.offset, _MOST_ROWS)
                count = "" if node.count is None else f" LIMIT {min(node.count, _MOST_ROWS - offset)}"
                keys = order_by(ordering(sql, node.order, node.columns))
                skip = f" OFFSET {offset}" * bool(offset)
                return f"SELECT {self._columns(node.columns)} FROM {source}{keys}{count}{skip}"
            case Capped() | OwnerJoin():
                raise AssertionError("this node is spelt out before it is run")
            case Union():
                selects = (
                    _listed(f"t.{sql(old)} AS {sql(new)}" for old, new in zip(each.columns, node.heading, strict=True))
                    + f" FROM {self._names[each]} AS t"
                    for each in node.branches
                )
                return " UNION ALL ".join(f"SELECT {select}" for select in selects)

    def _scan(self, node: Scan, raw: Mapping[Column, str]) -> str:
        stored, fields = self._stored[node.table], self._catalog.fields[node.table]
        items = [f"{stored.column(self._sql, fields[name])} AS {self._sql(c)}" for c, name in node.names.items()]
        items += [f"{stored.raw(self._sql, fields[node.names[column]])} AS {name}" for column, name in raw.items()]
        return f"SELECT {_listed(items)} FROM {stored.rows(self._sql, fields)}"

    def _filter(self, node: Filter) -> str:
        """Taming hides a column from statistics and indexes, so a plain comparison is made on what is stored.

        For a value that taming makes NULL both leave the row out, and no date is moved past a day inside the calendar.
        """
        sql, scan = self._sql, node.input
        if not isinstance(scan, Scan):
            return f"SELECT {self._columns(node.columns)} FROM {self._names[scan]} WHERE {sql(node.condition)}"
        raw, tests = dict[Column, str](), []
        for condition in conjuncts(node.condition):
            if isinstance(condition, Call) and (column := self._compared(condition, scan)):
                raw[column] = f"{sql(column)}_stored"
                sides = (raw[column] if each is column else sql(each) for each in condition.arguments)
                tests.append(f" {INFIX[condition.operator]} ".join(sides))
                tests += [f"{sql(column)} IS NOT NULL"] * (column.type != DATE)
            else:
                tests.append(sql(condition))
        condition_text = " AND ".join(dict.fromkeys(tests)) or "TRUE"
        return f"SELECT {self._columns(node.columns)} FROM ({self._scan(scan, raw)}) AS s WHERE {condition_text}"

    def _compared(self, condition: Call, scan: Scan) -> Column | None:
        sides: list[Expression] = sorted(condition.arguments, key=lambda each: isinstance(each, Literal))
        match condition.operator, sides:
            case "eq" | "lt" | "le", [Column() as column, Literal(value)] if value not in (None, date.min, date.max):
                field = self._catalog.fields[scan.table][scan.names[column]]
                is_stored = self._stored[scan.table].schema[field.name] == column.type
                return column if is_stored and column.type.kind in (Kind.DATE, Kind.DECIMAL) else None
        return None

    def _rows(self, node: Values | Released) -> str:
        table = node.rows if isinstance(node, Values) else self._released and self._released[node.index]
        rows = rows_of(table, node.heading) if isinstance(table, pa.Table) else []
        texts = [[spelt(row[i]) for row in rows] for i in range(len(node.heading))]
        items = (f"{self._dialect.cast(f't.c{i}', c.type)} AS {self._sql(c)}" for i, c in enumerate(node.heading))
        return f"SELECT {_listed(items)} FROM {self._dialect.rows(texts, len(rows))}"

    def _join(self, node: Join, left: str, right: str) -> str:
        sql, columns = self._sql, self._columns(node.columns)
        condition = sql(node.condition)
        found = f"EXISTS (SELECT 1 FROM {right} AS b WHERE {condition})"
        if node.mark:
            return f"SELECT {self._columns(node.left.columns, f'{found} AS {sql(node.mark)}')} FROM {left} AS a"
        if not node.pairs_rows:
            return f"SELECT {columns} FROM {left} AS a WHERE {'NOT ' * (node.kind == 'anti')}{found}"
        pairs = equated(conjuncts(node.condition), "eq")
        if node.kind != "full" or any(a in node.left.columns and b in node.right.columns for a, b in pairs):
            return f"SELECT {columns} FROM {left} AS a {node.kind.upper()} JOIN {right} AS b ON {condition}"
        # PostgreSQL has a full join only on an equality.
        padded = _listed(
            [*(self._dialect.cast("NULL", each.type) for each in node.left.columns), *map(sql, node.right.columns)]
        )
        alone = f"SELECT {padded} FROM {right} AS b WHERE NOT EXISTS (SELECT 1 FROM {left} AS a WHERE {condition})"
        return f"SELECT {columns} FROM {left} AS a LEFT JOIN {right} AS b ON {condition} UNION ALL {alone}"
