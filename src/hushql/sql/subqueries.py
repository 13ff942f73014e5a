"""Subqueries in expressions, as joins. Written as joins, none can slip past the ownership rules."""

from dataclasses import dataclass

from hushql.algebra.build import all_of, any_of, call, cast, present, when
from hushql.algebra.expressions import TRUE, Call, Column, Expression, can_inline, columns_of, conjuncts, substitute
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Project, Query, Relation, extend
from hushql.algebra.types import BOOLEAN
from hushql.analysis.conditions import never_null
from hushql.analysis.facts import Analyzer
from hushql.errors import Place, QueryRefused
from hushql.sql.decorrelate import decorrelated

_NULL_INSIDE = (
    "if this subquery gave one NULL, which any one person's row could, the test would change for everyone.",
    "Use NOT EXISTS with an equality on the person's key, or add IS NOT NULL inside the subquery.",
)
_NULL_OUTSIDE = (
    "for a NULL, this test depends on whether the subquery is empty, which any one person could change.",
    "Use NOT EXISTS with an equality on the person's key, or first filter with IS NOT NULL.",
)


@dataclass(frozen=True)
class _Opened:
    """A subquery with its top projections taken off, ready to join to `outer`."""

    outer: Relation
    rows: Relation
    ties: list[Expression]
    values: dict[Column, Expression]
    """Each of its outputs, in terms of `rows` and `outer`."""
    total: Expression | None
    """For an aggregate without keys, which has exactly one row: whether HAVING keeps that row."""
    limited: bool


class Subqueries:
    """Joins subqueries on to `relation`, one after another."""

    def __init__(self, relation: Relation, facts: Analyzer, place: Place | None) -> None:
        self.relation, self._facts, self._place = relation, facts, place

    def scalar(self, query: Query) -> Expression:
        opened = self._open(query)
        (value,) = opened.values.values()
        if opened.total is not None:
            return when(opened.total, value)
        condition = all_of(opened.ties)
        if not opened.limited and not self._facts.matches_one(opened.rows, condition):
            raise QueryRefused(
                "this subquery could give more than one row, and the error would reveal who has several.",
                "Aggregate it (for example with MAX), add ORDER BY … LIMIT 1, or match on a unique key.",
                self._place,
            )
        matched = Column(BOOLEAN)
        self.relation = Join(opened.outer, extend(opened.rows, {matched: TRUE}), "left", condition, place=self._place)
        return value if value in opened.rows.columns else when(present(matched), value)

    def exists(self, query: Query, test: Expression, operands: tuple[Expression, ...], truth: bool) -> Expression:
        """With `truth`, the caller treats NULL as false, so the two need not be told apart."""
        opened = self._open(query)
        test = substitute(test, opened.values)
        if opened.total is not None:
            return when(call("same", opened.total, True), test, False)
        self.relation = opened.outer
        found = self._mark(opened, test)
        unknown = [] if truth or not operands else self._unknown(opened, test)
        return call("case", found, True, any_of(unknown), None, False) if unknown else found

    def _unknown(self, opened: _Opened, test: Expression) -> list[Expression]:
        """Conditions under which some row of the subquery makes the test NULL."""
        outer, inner = self._facts(self.relation), self._facts(opened.rows)
        required = outer.required | inner.required
        if never_null(test, required):
            return []
        if not isinstance(test, Call) or len(conjuncts(test)) > 1:
            return [self._mark(opened, call("is_null", test), _NULL_INSIDE)]
        found: list[Expression] = []
        for side in (each for each in test.arguments if not never_null(each, required)):
            if columns_of(side) & set(opened.rows.columns):
                found.append(self._mark(opened, call("is_null", side), _NULL_INSIDE))
            elif inner.private and not opened.ties and isinstance(side, Column) and frozenset([side]) in outer.keys:
                # A unique key should never be NULL. Should one be, the subquery is taken to have rows.
                found.append(call("is_null", side))
            else:
                found.append(all_of([call("is_null", side), self._mark(opened, TRUE, _NULL_OUTSIDE)]))
        return found

    def _mark(self, opened: _Opened, test: Expression, objection: tuple[str, str] | None = None) -> Column:
        mark = Column(BOOLEAN)
        condition = all_of([*opened.ties, test])
        self.relation = Join(self.relation, opened.rows, "mark", condition, mark, objection, place=self._place)
        return mark

    def _open(self, query: Query) -> _Opened:
        values: dict[Column, Expression] = {column: column for _, column in query.outputs}
        node, kept = query.relation, list[Expression]()
        while isinstance(node, Project | Filter):
            if isinstance(node, Project):
                if not can_inline(node.items, *values.values(), *kept):
                    break
                values = {column: substitute(value, node.items) for column, value in values.items()}
                kept = [substitute(each, node.items) for each in kept]
            else:
                kept.append(node.condition)
            node = node.input
        if isinstance(node, Aggregate) and not node.keys:
            outer, rows, ties = decorrelated(self.relation, node)
            self.relation = Join(outer, rows, "left" if ties else "inner", all_of(ties), place=self._place)
            counts = [column for column, item in node.items.items() if item.function == "count" and ties]
            zeros = {column: call("coalesce", column, cast(0, column.type)) for column in counts}
            values = {column: substitute(value, zeros) for column, value in values.items()}
            return _Opened(self.relation, rows, ties, values, substitute(all_of(kept), zeros), True)
        outer, rows, ties = decorrelated(self.relation, Filter(node, all_of(kept)) if kept else node)
        return _Opened(outer, rows, ties, values, None, isinstance(node, Limit) and node.count in (0, 1))
