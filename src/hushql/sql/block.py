"""Builds the relation of one SELECT, clause by clause."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sqlglot import exp

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import call
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Join, Relation, Window, extend, where
from hushql.algebra.types import TEXT
from hushql.errors import Place, QueryRefused
from hushql.sql.deferred import Deferred, Exists, Grouping, Ordering, Scalar, Shared, Summary
from hushql.sql.parse import place_of, refuse
from hushql.sql.scope import Context, check_readable
from hushql.sql.subqueries import Subqueries

MAX_STEPS = 1_500


def check_size(relation: Relation) -> None:
    if relation.size > MAX_STEPS:
        raise QueryRefused(f"the query is past the limit of {MAX_STEPS:,} steps.", "Split it into several.")


class Block:
    def __init__(self, relation: Relation, deferred: dict[Column, Deferred], context: Context) -> None:
        self.relation = relation
        self.windows_allowed = False
        self._deferred, self._context = deferred, context
        self._expanded: dict[Expression, Expression] = {}
        self._ungrouped: frozenset[Column] = frozenset()

    def aggregates(self) -> dict[Column, Summary]:
        parts = {column: part for column, (part, _) in self._deferred.items() if isinstance(part, Summary)}
        return {column: part for column, part in parts.items() if part.over is None}

    def groupings(self) -> dict[Column, tuple[Grouping, exp.Expr]]:
        return {column: (part, node) for column, (part, node) in self._deferred.items() if isinstance(part, Grouping)}

    def define(self, values: Mapping[Column, Expression]) -> None:
        """Gives deferred columns their values over the relation."""
        self._expanded.update(values.items())

    def summarizes(self, expression: Expression) -> bool:
        """Whether the expression holds an aggregate, a window function or GROUPING."""
        waiting = set(columns_of(expression))
        # A part reads only parts that were deferred before it.
        for column, (part, _) in reversed(self._deferred.items()):
            if column in waiting and isinstance(part, Summary | Grouping):
                return True
            if column in waiting and isinstance(part, Exists | Shared):
                waiting |= columns_of(part.test if isinstance(part, Exists) else part.value)
        return False

    def expand(self, expression: Expression, place: Place | None, null_is_false: bool = False) -> Expression:
        """Rewrites the expression over the relation's columns, adding the subqueries and windows that it needs.

        With `null_is_false`, the caller does not tell NULL from false, which allows a simpler join.
        """
        if expression in self._expanded:
            return self._expanded[expression]
        if isinstance(expression, Literal):
            return expression
        if isinstance(expression, Call):
            if expression.operator == "cast" and expression.arguments[0].type == expression.type != TEXT:
                # This cast only gave the value another meaning.
                return self.expand(expression.arguments[0], place)
            inner = null_is_false and expression.operator in ("and", "or")
            # A constant stays one even if it is also a group key, since the operator may need it to be.
            arguments = tuple(
                each if isinstance(each, Literal) else self.expand(each, place, inner) for each in expression.arguments
            )
            return expression if arguments == expression.arguments else replace(expression, arguments=arguments)
        if expression in self._ungrouped:
            raise _not_grouped(expression, place)
        if expression not in self._deferred:
            return expression
        part, node = self._deferred[expression]
        if isinstance(part, Grouping):
            raise refuse(
                node,
                "GROUPING needs the groups of its own SELECT, so it cannot stand in WHERE, ON, GROUP BY or an "
                "aggregate, nor in a SELECT that has no GROUP BY.",
                "Select it or use it in HAVING, beside GROUP BY ROLLUP (…). An outer query can read it by an alias.",
            )
        if isinstance(part, Summary):
            self._expanded[expression] = self._window(expression, part, node)
            return expression
        if isinstance(part, Shared):
            self._expanded[expression] = self.column(part.value, place, expression.label)
            check_size(self.relation)
            return self._expanded[expression]
        value = self._subquery(part, place_of(node), null_is_false)
        if not null_is_false:
            self._expanded[expression] = value
        return value

    def column(self, expression: Expression, place: Place | None, label: str = "") -> Column:
        return self.columns([(expression, place, label)])[0]

    def columns(self, items: Iterable[tuple[Expression, Place | None, str]]) -> list[Column]:
        """Takes expressions with their places and labels, and gives a column for each. New ones share one step."""
        values = [(self.expand(expression, place), expression.type, label) for expression, place, label in items]
        present = {column: column.type.meaning for column in self.relation.columns}
        found = [
            (value if isinstance(value, Column) and present.get(value) is kind.meaning else Column(kind, label), value)
            for value, kind, label in values
        ]
        self.relation = extend(self.relation, dict(found))
        return [column for column, _ in found]

    def sort_keys(self, order: Iterable[Ordering], place: Place | None) -> tuple[SortKey, ...]:
        keys = tuple(SortKey(self.column(each.value, place), each.descending, each.nulls_first) for each in order)
        check_readable((key.column for key in keys), place)
        return keys

    def filter(self, condition: Expression, place: Place | None) -> None:
        """Keeps the rows that meet the condition. Its plain parts go first, so that subqueries see fewer rows."""
        parts = conjuncts(condition)
        waiting = self._deferred.keys() - self._expanded.keys()
        plain = [part for part in parts if waiting.isdisjoint(columns_of(part))]
        expanded = [self.expand(part, place) for part in plain]
        self.relation = where(self.relation, expanded)
        done = set(plain)
        for part in (each for each in parts if each not in done):
            test, last = self.expand(part, place, null_is_false=True), self.relation
            if isinstance(last, Join) and last.mark and test in (last.mark, call("not", last.mark)):
                self._expanded = {old: new for old, new in self._expanded.items() if new is not last.mark}
                self.relation = replace(last, kind="semi" if test is last.mark else "anti", mark=None)
            else:
                self.relation = where(last, [test])

    def group(self, keys: dict[Expression, str], place: Place | None) -> dict[Expression, Column]:
        """Groups by the labelled expressions, and computes every aggregate. Gives the keys' columns."""
        columns = dict(zip(keys, self.columns((key, place, label) for key, label in keys.items()), strict=True))
        check_readable(columns.values(), place)
        items = {}
        for column, part in self.aggregates().items():
            items[column] = item = self._item(part, place_of(self._deferred[column][1]))
            reads = columns_of(*item.reads)
            if reads and reads.isdisjoint(self.relation.columns):
                raise refuse(self._deferred[column][1], "this aggregate reads only the outer query.", "Move it there.")
        distinct = tuple(dict.fromkeys(columns.values()))
        self._ungrouped = frozenset(self.relation.columns).difference(distinct)
        self._expanded = {**columns, **{column: column for column in items}}
        self.relation = Aggregate(self.relation, distinct, items, place=place)
        return columns

    def _item(self, part: Summary, place: Place | None) -> Aggregation:
        argument, partner = (each and self.expand(each, place) for each in (part.item.argument, part.item.partner))
        return replace(part.item, argument=argument, partner=partner, order=self.sort_keys(part.order, place))

    def _window(self, column: Column, part: Summary, node: exp.Expr) -> Column:
        if part.over is None:
            raise refuse(
                node,
                "an aggregate cannot stand in WHERE, ON, GROUP BY or another aggregate.",
                "Use HAVING, or compute it in a subquery first.",
            )
        if not self.windows_allowed:
            raise refuse(
                node,
                "a window function cannot stand here.",
                "Use QUALIFY, or compute it in a subquery first.",
            )
        place = place_of(node)
        partition = tuple(dict.fromkeys(self.column(each, place) for each in part.over.partition))
        item, order = self._item(part, place), self.sort_keys(part.over.order, place)
        self.relation = Window(self.relation, column, item, partition, order, part.over.frame, place=place)
        check_size(self.relation)
        return column

    def _subquery(self, part: Scalar | Exists, place: Place | None, null_is_false: bool) -> Expression:
        for column in part.query.relation.free & self._ungrouped:
            raise _not_grouped(column, place)
        test = self.expand(part.test, place) if isinstance(part, Exists) else None
        subqueries = Subqueries(self.relation, self._context, place)
        if isinstance(part, Exists) and test is not None:
            value = subqueries.exists(part.query, test, part.operands, null_is_false)
        else:
            value = subqueries.scalar(part.query)
        self.relation = subqueries.relation
        check_size(self.relation)
        return value


def _not_grouped(column: Column, place: Place | None) -> QueryRefused:
    return QueryRefused(
        f"{column.label or 'a column'} is neither grouped nor aggregated.",
        "Add it to GROUP BY, or put it inside an aggregate.",
        place,
    )
