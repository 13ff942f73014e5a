"""A relation as one DuckDB statement: a SELECT for each node."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TypeGuard

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import all_of
from hushql.algebra.expressions import TRUE, Call, Column, Expression, Literal, conjuncts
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
from hushql.algebra.types import DATE, TIMESTAMP, Type
from hushql.engines.compiler.fences import fenced
from hushql.engines.compiler.ordering import order_by, ordering
from hushql.engines.compiler.owner_join import as_join, lowered
from hushql.engines.duckdb.aggregates import aggregate, window
from hushql.engines.duckdb.scalars import INFIX, DuckDBScalars, type_name
from hushql.engines.engine import Statement
from hushql.engines.files.values import quoted

_MOST_NESTED = 24
_CALENDAR: dict[Type, tuple[date, date]] = {DATE: (date.min, date.max), TIMESTAMP: (datetime.min, datetime.max)}


def render(relation: Relation, order: tuple[SortKey, ...] = (), kept: Mapping[Relation, str] = {}) -> Statement:
    """`kept` names the tables that already hold some nodes' rows.

    A node that is used twice is materialized, so both uses see the same rows and row numbers. The others are
    subqueries, which DuckDB binds ten times as fast as common table expressions.
    """
    relation = lowered(relation, as_join)
    sql, nodes = DuckDBScalars(), list(walk(relation, leaves=kept))
    uses = Counter(each for node in nodes if node not in kept for each in node.inputs)
    chained = {node.left for node in nodes if _is_inner(node) and _is_inner(node.left) and uses[node.left] == 1}
    fences = fenced(nodes)
    chained -= fences
    names, depths, steps, supplied = dict[Relation, str](), Counter[Relation](), [], {}
    for number, node in enumerate(nodes, 1):
        depths[node] = 1 + max((depths[each] for each in node.inputs), default=0)
        if node in kept:
            items = (f"o{i} AS {sql(column)}" for i, column in enumerate(node.columns))
            select = f"SELECT {_listed(items)} FROM {kept[node]}"
        elif node in chained:
            continue
        else:
            if isinstance(node, Values | Released) and node.heading:
                names[node] = f"r{number}_rows"
                supplied[names[node]] = node
            select = _select(sql, node, names)
        select = f"SELECT * FROM ({select}) OFFSET 0" if node in fences else select
        names[node] = f"(\n{select})"
        if uses[node] > 1 or depths[node] > _MOST_NESTED:
            steps.append(f"r{number} AS {'' if uses[node] > 1 else 'NOT '}MATERIALIZED ({select})")
            names[node], depths[node] = f"r{number}", 0
    typed = (f"{sql(column)}::{type_name(column.type)} AS o{i}" for i, column in enumerate(relation.columns))
    last = f"SELECT {_listed(typed)} FROM {names[relation]}{order_by(ordering(sql, order))}"
    return Statement(("WITH " + ",\n".join(steps) + "\n") * bool(steps) + last, tuple(sql.parameters), supplied)


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "TRUE AS nothing"


def _is_inner(node: Relation) -> TypeGuard[Join]:
    return isinstance(node, Join) and node.kind == "inner"


def _joined(sql: DuckDBScalars, node: Join, names: Mapping[Relation, str]) -> str:
    """A chain of inner joins is one FROM, since DuckDB does not reorder joins across SELECTs."""
    left = _joined(sql, node.left, names) if _is_inner(node.left) and node.left not in names else names[node.left]
    right = f"{names[node.right]} AS j{node.size}"
    if node.kind == "inner" and node.condition == TRUE:
        return f"{left} CROSS JOIN {right}"
    return f"{left} {node.kind.upper()} JOIN {right} ON {sql(node.condition)}"


def _scan(sql: DuckDBScalars, node: Scan, conditions: Sequence[Expression] = ()) -> str:
    items = (f"{_sanitized(f't.{quoted(name)}', column.type)} AS {sql(column)}" for column, name in node.names.items())
    tests = []
    for condition in conditions:
        assert isinstance(condition, Call)
        sides = (
            f"t.{quoted(node.names[each])}" if isinstance(each, Column) else sql(each) for each in condition.arguments
        )
        tests.append(f" {INFIX[condition.operator]} ".join(sides))
    where = f" WHERE {' AND '.join(tests)}" if tests else ""
    return f"SELECT {_listed(items)} FROM policy.{quoted(node.table)} AS t{where}"


def _sanitized(sql: str, kind: Type) -> str:
    """The views leave this to the scan, since it hides a column from a file's statistics."""
    if not kind.temporal:
        return sql
    low, high = (f"{type_name(kind)} '{end}'" for end in _CALENDAR[kind])
    return f"CASE WHEN {sql} < {low} THEN {low} WHEN {sql} > {high} THEN {high} ELSE {sql} END"


def _holds_unsanitized(condition: Expression) -> bool:
    """Taming moves no date past a day inside the calendar, so a comparison with one can be made before it."""
    if not (isinstance(condition, Call) and condition.operator in ("eq", "lt", "le")):
        return False
    match sorted(condition.arguments, key=lambda each: isinstance(each, Literal)):
        case [Column(kind), Literal(value)] if kind.temporal:
            return value not in _CALENDAR[kind]
    return False


def _select(sql: DuckDBScalars, node: Relation, names: Mapping[Relation, str]) -> str:
    def columns(chosen: Iterable[Column], *more: str) -> str:
        return _listed([*map(sql, chosen), *more])

    source = names.get(node.inputs[0], "") if node.inputs else ""
    match node:
        case Scan():
            return _scan(sql, node)
        case Values(heading=()):
            return f"SELECT TRUE AS nothing FROM range({node.rows.num_rows})"
        case Values() | Released():
            items = (
                f"TRY_CAST(t.c{i} AS {type_name(each.type)}) AS {sql(each)}" for i, each in enumerate(node.heading)
            )
            return f"SELECT {_listed(items)} FROM {names[node]} AS t"
        case Numbered():
            return f"SELECT {columns(node.input.columns, f'row_number() OVER () AS {sql(node.number)}')} FROM {source}"
        case Filter(Scan() as scan) if not node.free:
            early = list(filter(_holds_unsanitized, conditions := conjuncts(node.condition)))
            rest = all_of(each for each in conditions if each not in early)
            return f"SELECT * FROM ({_scan(sql, scan, early)}) WHERE {sql(rest)}"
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
        case Capped() | OwnerJoin():
            raise AssertionError("this node is spelt out before it is run")
        case Union():
            selects = (
                _listed(f"t.{sql(old)} AS {sql(new)}" for old, new in zip(branch.columns, node.heading, strict=True))
                + f" FROM {names[branch]} AS t"
                for branch in node.branches
            )
            return " UNION ALL ".join(f"SELECT {select}" for select in selects)
