"""Turns a subquery that reads its outer row into a relation that does not, and conditions to join it on."""

from dataclasses import replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import TRUE, Call, Column, Expression, columns_of, conjuncts, in_order, substitute
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Relation,
    Union,
    Window,
    extend,
    keep,
    where,
)
from hushql.algebra.rewrite import copied, renamed
from hushql.algebra.types import BOOLEAN, INTEGER
from hushql.errors import QueryRefused

Lifted = tuple[Relation, list[Expression]]


class _CannotLift(Exception):
    """A correlated part cannot move up past this node."""


def decorrelated(outer: Relation, subquery: Relation) -> tuple[Relation, Relation, list[Expression]]:
    """Gives the outer relation, the subquery without its outer references, and the conditions that join them.

    The outer relation may gain a column. An aggregate without keys at the top of the subquery gains keys, so it has no
    row for an outer row that matches nothing.
    """
    try:
        return outer, *_lift(subquery, top=True)
    except _CannotLift:
        marker = Column(BOOLEAN)
        outer = extend(outer, {marker: call("owner", TRUE)})
        read = (*in_order(subquery.free & set(outer.columns)), marker)
        relation, names = _Domain(outer, read).push(subquery, top=True)
        ties = {column for part in _equalities(subquery) for column in part.columns}
        conditions = [call("eq" if each in ties or each is marker else "same", each, names[each]) for each in read]
        return outer, relation, conditions


def _equalities(node: Relation) -> list[Call]:
    """Gives the equalities of two columns that are in a filter above all of the relation's joins and unions."""
    own = conjuncts(node.condition) if isinstance(node, Filter) else []
    found = [part for part in own if isinstance(part, Call) and part.operator == "eq"]
    plain = [part for part in found if all(isinstance(each, Column) for each in part.arguments)]
    return plain + (_equalities(node.inputs[0]) if len(node.inputs) == 1 else [])


def _lift(node: Relation, top: bool = False) -> Lifted:
    """Lifts the correlated conditions out, so that the subquery is computed once for all outer rows."""
    if not node.free:
        return node, []
    local = {column for each in node.inputs for column in each.columns}
    reads_outer = not columns_of(*node.reads) <= local
    parts = conjuncts(node.condition) if isinstance(node, Filter | Join) else []
    stay = [part for part in parts if columns_of(part) <= local]
    correlated = [part for part in parts if part not in stay]
    match node:
        case Filter():
            below, lifted = _lift(node.input)
            return where(below, stay), lifted + correlated
        case Project() if not reads_outer:
            below, lifted = _lift(node.input)
            needed = in_order(columns_of(*lifted) & set(below.columns))
            return Project(below, {**node.items, **{column: column for column in needed}}), lifted
        case Join(kind="inner"):
            (left, ours), (right, theirs) = _lift(node.left), _lift(node.right)
            joined = replace(node, left=left, right=right, condition=all_of(stay))
            return joined, ours + theirs + correlated
        case Join() if node.kind != "full" and not reads_outer and not node.right.free:
            left, lifted = _lift(node.left)
            return replace(node, left=left), lifted
        case Aggregate() | Window() | Limit() if not reads_outer:
            below, keys, lifted = _as_keys(*_lift(node.input))
            return _partitioned(node, below, keys, top), lifted
    raise _CannotLift


def _as_keys(below: Relation, lifted: list[Expression]) -> tuple[Relation, list[Column], list[Expression]]:
    """Lifts conditions past a grouping. Each must be an equality, whose inner side becomes a group key."""
    own, keys, passed = frozenset(below.columns), dict[Column, Expression](), []
    for part in lifted:
        if own.isdisjoint(columns_of(part)):
            passed.append(part)
            continue
        if not (isinstance(part, Call) and part.operator in ("eq", "same")):
            raise _CannotLift
        inner, outer = sorted(part.arguments, key=lambda side: own.isdisjoint(columns_of(side)))
        if not columns_of(inner) <= own or columns_of(outer) & own:
            raise _CannotLift
        key = inner if isinstance(inner, Column) else Column(inner.type, "the correlated value")
        keys[key] = inner
        passed.append(call(part.operator, key, outer))
    return extend(below, keys), list(keys), passed


def _partitioned(node: Aggregate | Window | Limit, below: Relation, keys: list[Column], top: bool) -> Relation:
    if isinstance(node, Aggregate):
        if not node.keys and not top:
            raise QueryRefused(
                "an aggregate this deep in a subquery cannot read the outer query's columns.",
                "Group it by the shared columns in a WITH query, and join that.",
                node.place,
            )
        return replace(node, input=below, keys=tuple(dict.fromkeys((*node.keys, *keys))))
    if isinstance(node, Window):
        return replace(node, input=below, partition=tuple(dict.fromkeys((*node.partition, *keys))))
    number = Column(INTEGER)
    ranked = Window(below, number, Aggregation("row_number"), tuple(keys), node.order, place=node.place)
    last = [] if node.count is None else [call("le", number, node.offset + node.count)]
    return where(ranked, [call("lt", node.offset, number), *last])


class _Domain:
    """Computes the subquery once for each distinct combination of the outer columns that it reads."""

    def __init__(self, outer: Relation, read: tuple[Column, ...]) -> None:
        self._outer, self._read = outer, read

    def push(self, node: Relation, top: bool = False) -> tuple[Relation, dict[Column, Column]]:
        """Adds a copy of each of those outer columns to the node. Gives the node, and a map to the copies."""
        if node.free.isdisjoint(self._read):
            copy, names = copied(self._outer)
            names = {column: names[column] for column in self._read}
            return Join(Aggregate(copy, tuple(names.values()), {}), node, place=node.place), names
        if isinstance(node, Union):
            names = {column: column.twin() for column in self._read}
            pushed = [(each, *self.push(each)) for each in node.branches]
            branches = tuple(keep(new, (*old.columns, *own.values())) for old, new, own in pushed)
            return replace(node, heading=(*node.heading, *names.values()), branches=branches), names
        if isinstance(node, Join):
            return self._join(node)
        below, names = self.push(node.inputs[0])
        match node:
            case Filter():
                return replace(node, input=below, condition=substitute(node.condition, names)), names
            case Project():
                items = {column: substitute(value, names) for column, value in node.items.items()}
                return Project(below, items | {column: column for column in names.values()}), names
            case Aggregate() | Window() | Limit():
                return renamed(_partitioned(node, below, list(names.values()), top), names), names
        raise AssertionError(node)

    def _join(self, node: Join) -> tuple[Relation, dict[Column, Column]]:
        if node.kind == "full":
            raise QueryRefused(
                "a FULL JOIN cannot read the outer query's columns.", "Move it to a WITH query.", node.place
            )
        left, names = self.push(node.left)
        right, conditions = node.right, [substitute(node.condition, names)]
        if not right.free.isdisjoint(self._read):
            right, theirs = self.push(right)
            conditions += [call("same", names[column], theirs[column]) for column in self._read]
        return replace(node, left=left, right=right, condition=all_of(conditions)), names
