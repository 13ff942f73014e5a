"""A relation as one DuckDB statement: a chain of common table expressions, one for each node."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeGuard

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Values,
    Window,
    walk,
)
from hushql.engines.duckdb.aggregates import aggregate, window
from hushql.engines.duckdb.scalars import Scalars, type_name
from hushql.engines.engine import Statement
from hushql.engines.ordering import order_by, ordering
from hushql.files.values import quoted


def render(relation: Relation, order: tuple[SortKey, ...] = ()) -> Statement:
    """A node that is used twice is materialized, so both uses see the same rows and row numbers."""
    sql, nodes = Scalars(), list(walk(relation))
    uses = Counter(each for node in nodes for each in node.inputs)
    chained = {node.left for node in nodes if _is_inner(node) and _is_inner(node.left) and uses[node.left] == 1}
    nodes = [node for node in nodes if node not in chained]
    names = {node: f"r{i}" for i, node in enumerate(nodes, 1)}
    steps = [
        f"{names[node]} AS {'' if uses[node] > 1 else 'NOT '}MATERIALIZED ({_select(sql, node, names)})"
        for node in nodes
    ]
    typed = (f"{sql(column)}::{type_name(column.type)} AS o{i}" for i, column in enumerate(relation.columns))
    last = f"SELECT {_listed(typed)} FROM {names[relation]}{order_by(ordering(sql, order))}"
    supplied = {f"{names[node]}_rows": node for node in nodes if isinstance(node, Values | Released) and node.heading}
    return Statement("WITH " + ",\n".join(steps) + "\n" + last, tuple(sql.parameters), supplied)


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "TRUE AS nothing"


def _is_inner(node: Relation) -> TypeGuard[Join]:
    return isinstance(node, Join) and node.kind == "inner"


def _joined(sql: Scalars, node: Join, names: Mapping[Relation, str]) -> str:
    """A chain of inner joins is one FROM, since DuckDB does not reorder joins across SELECTs."""
    left = _joined(sql, node.left, names) if _is_inner(node.left) and node.left not in names else names[node.left]
    return f"{left} {node.kind.upper()} JOIN {names[node.right]} AS j{node.size} ON {sql(node.condition)}"


def _select(sql: Scalars, node: Relation, names: Mapping[Relation, str]) -> str:
    def columns(chosen: Iterable[Column], *more: str) -> str:
        return _listed([*map(sql, chosen), *more])

    source = names.get(node.inputs[0], "") if node.inputs else ""
    match node:
        case Scan():
            items = (f"t.{quoted(name)} AS {sql(column)}" for column, name in node.names.items())
            return f"SELECT {_listed(items)} FROM policy.{quoted(node.table)} AS t"
        case Values(heading=()):
            return f"SELECT TRUE AS nothing FROM range({node.rows.num_rows})"
        case Values() | Released():
            items = (
                f"TRY_CAST(t.c{i} AS {type_name(each.type)}) AS {sql(each)}" for i, each in enumerate(node.heading)
            )
            return f"SELECT {_listed(items)} FROM {names[node]}_rows AS t"
        case Numbered():
            return f"SELECT {columns(node.input.columns, f'row_number() OVER () AS {sql(node.number)}')} FROM {source}"
        case Filter():
            return f"SELECT * FROM {source} WHERE {sql(node.condition)}"
        case Project():
            items = (sql(new) if new is old else f"{sql(old)} AS {sql(new)}" for new, old in node.items.items())
            return f"SELECT {_listed(items)} FROM {source}"
        case Join(mark=Column() as mark):
            match = f"EXISTS (SELECT 1 FROM {names[node.right]} WHERE {sql(node.condition)}) AS {sql(mark)}"
            return f"SELECT {columns(node.left.columns, match)} FROM {source}"
        case Join():
            return f"SELECT {columns(node.columns)} FROM {_joined(sql, node, names)}"
        case Aggregate():
            calls = [f"{aggregate(sql, item)} AS {sql(column)}" for column, item in node.items.items()]
            grouping = ", ".join(map(sql, node.keys)) or "()"
            return f"SELECT {columns(node.keys, *calls)} FROM {source} GROUP BY {grouping}"
        case Window():
            return f"SELECT {columns(node.input.columns, f'{window(sql, node)} AS {sql(node.column)}')} FROM {source}"
        case Limit():
            keys = order_by(ordering(sql, node.order, node.columns))
            count = "ALL" if node.count is None else int(node.count)
            return f"SELECT * FROM {source}{keys} LIMIT {count} OFFSET {int(node.offset)}"
        case Capped():
            raise AssertionError("a cap is spelt out before it is run")
        case Union():
            selects = (
                _listed(f"t.{sql(old)} AS {sql(new)}" for old, new in zip(branch.columns, node.heading, strict=True))
                + f" FROM {names[branch]} AS t"
                for branch in node.branches
            )
            return " UNION ALL ".join(f"SELECT {select}" for select in selects)
