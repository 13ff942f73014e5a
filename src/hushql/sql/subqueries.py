"""Turns the subqueries in expressions into joins, so that the ownership rules for joins cover them too."""

from dataclasses import dataclass

from hushql.algebra.build import all_of, any_of, call, cast, present, when
from hushql.algebra.expressions import TRUE, Call, Column, Expression, can_inline, columns_of, conjuncts, substitute
from hushql.algebra.relations import Aggregate, Filter, Join, JoinKind, Limit, Project, Query, Relation, extend, where
from hushql.algebra.types import BOOLEAN
from hushql.analysis.conditions import never_null
from hushql.errors import Place
from hushql.sql.decorrelate import decorrelated
from hushql.sql.one_row import check_one_row
from hushql.sql.scope import Context

_NULL_INSIDE = (
    "if this subquery gave one NULL, which any one person's row could, the test would change for everyone.",
    "Use NOT EXISTS with an equality on the person's key, or add IS NOT NULL inside the subquery.",
)
_NULL_OUTSIDE = (
    "for a NULL, this test depends on whether the subquery is empty, which any one person could change.",
    "Use NOT EXISTS with an equality on the person's key, or first filter with IS NOT NULL.",
)


@dataclass(frozen=True)
class _Joinable:
    """A subquery with its top projections taken off, ready to join to the outer relation."""

    rows: Relation
    ties: list[Expression]
    values: dict[Column, Expression]
    """Each of its outputs, in terms of `rows` and the outer relation."""
    total: Expression | None
    """If it is an aggregate without keys, the HAVING condition on its one row. Otherwise None."""
    limited: bool


class Subqueries:
    """Joins subqueries on to `relation`, one after another."""

    def __init__(self, relation: Relation, context: Context, place: Place | None) -> None:
        self.relation, self._context, self._facts, self._place = relation, context, context.facts, place

    def scalar(self, query: Query) -> Expression:
        joinable = self._joinable(query)
        (value,) = joinable.values.values()
        if joinable.total is not None:
            return when(joinable.total, value)
        condition = all_of(joinable.ties)
        if not joinable.limited:
            check_one_row(joinable.rows, condition, self._context, self._place)
        matched = Column(BOOLEAN)
        self.relation = Join(
            self.relation, extend(joinable.rows, {matched: TRUE}), "left", condition, place=self._place
        )
        return value if value in joinable.rows.columns else when(present(matched), value)

    def lateral(self, query: Query, kind: JoinKind, condition: Expression) -> None:
        """Joins on a derived table that reads the row beside it, keeping the table's own columns."""
        joinable = self._joinable(query)
        condition, values = substitute(condition, joinable.values), joinable.values
        if joinable.total is not None:
            matches = all_of([joinable.total, condition])
            if kind != "left":
                kept = call("not", call("same", matches, True)) if kind == "anti" else matches
                self.relation, matches = where(self.relation, [kept]), TRUE
        else:
            matched = Column(BOOLEAN)
            rows = extend(joinable.rows, {matched: TRUE}) if kind == "left" else joinable.rows
            self.relation = Join(self.relation, rows, kind, all_of([*joinable.ties, condition]), place=self._place)
            matches = present(matched) if kind == "left" else TRUE
        if kind in ("inner", "left"):
            # Where a left join finds no row, the joined columns are NULL already.
            plain = set(joinable.rows.columns) if joinable.total is None else set()
            padded = {column: value if value in plain else when(matches, value) for column, value in values.items()}
            self.relation = extend(self.relation, padded)

    def exists(
        self, query: Query, test: Expression, operands: tuple[Expression, ...], null_is_false: bool
    ) -> Expression:
        """Joins on an EXISTS, IN or ANY, and gives its value. With `null_is_false`, false may stand for NULL."""
        joinable = self._joinable(query)
        test = substitute(test, joinable.values)
        if joinable.total is not None:
            return when(call("same", joinable.total, True), test, False)
        found = self._mark(joinable, test)
        unknown = [] if null_is_false or not operands else self._unknown(joinable, test)
        return call("case", found, True, any_of(unknown), None, False) if unknown else found

    def _unknown(self, joinable: _Joinable, test: Expression) -> list[Expression]:
        """Gives the conditions under which some row of the subquery makes the test NULL."""
        outer, inner = self._facts(self.relation), self._facts(joinable.rows)
        required = outer.required | inner.required
        if never_null(test, required):
            return []
        if not isinstance(test, Call) or len(conjuncts(test)) > 1:
            return [self._mark(joinable, call("is_null", test), _NULL_INSIDE)]
        found: list[Expression] = []
        for side in (each for each in test.arguments if not never_null(each, required)):
            if columns_of(side) & set(joinable.rows.columns):
                found.append(self._mark(joinable, call("is_null", side), _NULL_INSIDE))
            elif inner.private and not joinable.ties and isinstance(side, Column) and frozenset([side]) in outer.keys:
                # A unique key should never be NULL. Should one be, the subquery is taken to have rows.
                found.append(call("is_null", side))
            else:
                found.append(all_of([call("is_null", side), self._mark(joinable, TRUE, _NULL_OUTSIDE)]))
        return found

    def _mark(self, joinable: _Joinable, test: Expression, objection: tuple[str, str] | None = None) -> Column:
        mark = Column(BOOLEAN)
        condition = all_of([*joinable.ties, test])
        self.relation = Join(self.relation, joinable.rows, "mark", condition, mark, objection, place=self._place)
        return mark

    def _joinable(self, query: Query) -> _Joinable:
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
            return _Joinable(rows, ties, values, substitute(all_of(kept), zeros), True)
        self.relation, rows, ties = decorrelated(self.relation, Filter(node, all_of(kept)) if kept else node)
        return _Joinable(rows, ties, values, None, isinstance(node, Limit) and node.count in (0, 1))
