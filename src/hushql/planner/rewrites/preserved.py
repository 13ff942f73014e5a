"""Answers queries that keep a public table's rows whether or not private rows match them.

Such a row has no owner, since anybody could take it away by matching it. So the query is put in a form in which
private rows are only in inner joins, and the public rows meet them after they are released.
"""

from collections.abc import Mapping
from dataclasses import replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast, when
from hushql.algebra.expressions import Column, Expression, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Project, Query, Relation, keep, walk
from hushql.algebra.rewrite import copied, pruned, rebuilt, with_inputs
from hushql.algebra.types import FLOAT, INTEGER
from hushql.display.notes import NoteKind
from hushql.errors import QueryRefused
from hushql.planner.keys.domains import row_count
from hushql.planner.rewrites.completed import Completed
from hushql.planner.rewrites.cutoffs import cutoff_of
from hushql.planner.rewrites.unmatched import Split, looked_up, split
from hushql.planner.work import Work

_COUNT = Aggregation("count")
_UNMATCHED = (
    "A public row counts as having no match if its matches cannot be told from noise. So rows with few matches are "
    "among those, and the intervals do not allow for it."
)


def with_public_rows_kept(query: Query, work: Work) -> Query:
    """The query without the joins of that kind, as far as it has such a form. The others are refused later."""
    if not any(_keeps_public_rows(node, work) for node in walk(query.relation)):
        return query
    needed = {column for node in walk(pruned(query.relation, query.wanted)) for column in node.columns}
    limits = (cutoff_of(node, query) for node in walk(query.relation) if isinstance(node, Limit))
    # Empty groups come last among the largest anyway, and the inner join can use a selection.
    tops = set() if work.has_ample_epsilon else {each.groups for each in limits if each}

    def rule(old: Relation, inputs: list[Relation]) -> Relation:
        node = with_inputs(old, inputs)
        if isinstance(node, Aggregate) and (rows := split(node.input, work.facts)):
            own = replace(node, items={column: item for column, item in node.items.items() if column in needed})
            if not work.facts(replace(own, input=rows.matched)).private:
                return _Groups(own, rows, work).relation(old in tops)
        return _tested(node, work) if isinstance(node, Filter | Join) else node

    return replace(query, relation=rebuilt(query.relation, rule))


def _keeps_public_rows(node: Relation, work: Work) -> bool:
    if not isinstance(node, Join) or node.kind == "inner":
        return False
    return work.facts(node.right).private and not work.facts(node.left).private


def _tested(node: Filter | Join, work: Work) -> Relation:
    """A filter or a join that leaves only one kind of row, over rows of just that kind."""
    facts = work.facts
    if isinstance(node, Filter) or node.kind in ("inner", "semi"):
        parts = [(each, split(each, facts)) for each in node.inputs]
        if any(rows and rows.drops_padded(node.condition) for _, rows in parts):
            inner = (rows.matched if rows and rows.drops_padded(node.condition) else each for each, rows in parts)
            return with_inputs(node, [keep(new, old.columns) for new, old in zip(inner, node.inputs, strict=True)])
    found: Relation | None = None
    if isinstance(node, Filter):
        if (rows := split(node.input, facts)) and rows.drops_matched(node.condition, facts):
            found = (unmatched := rows.unmatched(facts)) and replace(node, input=keep(unmatched, node.columns))
    elif not node.pairs_rows and _keeps_public_rows(node, work):
        found = looked_up(node, facts)
    if found:
        work.note(NoteKind.APPROXIMATE, _UNMATCHED)
    return found or node


class _Groups:
    """Puts an aggregate together from those of the matched rows, of the padded rows, and of the unmatched ones."""

    def __init__(self, node: Aggregate, rows: Split, work: Work) -> None:
        self._node, self._rows, self._work = node, rows, work
        self._is_steady = rows.is_steady and rows.varying.isdisjoint(node.keys)
        """Whether the groups are the padded rows' groups, whatever has a match."""
        self._matched: dict[Aggregation, Column] = {}
        self._padded: dict[Aggregation, Column] = {}
        self._unmatched: dict[Aggregation, Column] = {}

    def relation(self, wants_largest: bool) -> Relation:
        """With `wants_largest`, the inner join will do if it has the same public keys and the same values."""
        node, rows = self._node, self._rows
        narrows = any(columns_of(part) <= set(rows.join.left.columns) for part in conjuncts(rows.join.condition))
        is_inner = wants_largest and not narrows and not any(map(self._counts_padding, node.items.values()))
        if is_inner or not row_count(rows.padded, self._work.fetch):
            return replace(node, input=rows.matched)
        values = {column: self._value(column.label, item) for column, item in node.items.items()}
        if self._is_steady:
            groups, keys = self._grouped(rows.padded, self._padded)
            sides = [self._grouped(rows.matched, self._matched)] if self._matched else []
            sides += [self._grouped(self._unmatched_rows(), self._unmatched)] if self._unmatched else []
            for side, own in sides:
                groups = Completed(groups, side, "left", _same(keys, own))
        else:
            matched, ours = self._grouped(rows.matched, self._matched)
            unmatched, theirs = self._grouped(self._unmatched_rows(), self._unmatched)
            groups = Join(matched, unmatched, "full" if node.keys else "inner", _same(ours, theirs))
            keys = {key: call("coalesce", ours[key], theirs[key]) for key in node.keys}
        return Project(groups, {**keys, **{column: cast(value, column.type) for column, value in values.items()}})

    def _grouped(
        self, rows: Relation, items: Mapping[Aggregation, Column]
    ) -> tuple[Relation, dict[Column, Expression]]:
        """The items over a copy of the rows, and the column that stands for each key."""
        copy, names = copied(rows)
        keys = [names[key] for key in self._node.keys]
        renamed = {column: item.renamed(names) for item, column in items.items()}
        return Aggregate(copy, tuple(keys), renamed, place=self._node.place), dict(
            zip(self._node.keys, keys, strict=True)
        )

    def _unmatched_rows(self) -> Relation:
        if (rows := self._rows.unmatched(self._work.facts)) is None:
            raise self._refusal("this")
        self._work.note(NoteKind.APPROXIMATE, _UNMATCHED)
        return rows

    def _refusal(self, what: str) -> QueryRefused:
        return QueryRefused(
            f"{what} depends on which public rows have no match, which one person could change.",
            "GROUP BY the public table's columns and aggregate the private table's, or use a plain JOIN.",
            self._node.place,
        )

    def _counts_padding(self, item: Aggregation) -> bool:
        """Whether a padded row would change the aggregate, other than by turning a sum from NULL to 0."""
        if item.argument is None:
            return True
        value = when(call("ne", item.argument, 0), True) if item.function == "sum" else item.argument
        count = Column(INTEGER)
        counted = Aggregate(self._rows.padded, (), {count: Aggregation("count", value)})
        return bool(self._work.fetch(pruned(counted, [count]))[0][0].as_py())

    def _value(self, label: str, item: Aggregation) -> Expression:
        def over(columns: dict[Aggregation, Column], wanted: Aggregation = item) -> Expression:
            column = columns.setdefault(wanted, Column(wanted.type, label))
            return call("coalesce", column, 0) if wanted.function == "count" else column

        ignores_repeats = item.distinct or item.function in ("min", "max")
        if self._is_steady and ignores_repeats and self._rows.varying.isdisjoint(columns_of(*item.reads)):
            return over(self._padded)
        if not self._counts_padding(item):
            if item.function != "sum":
                return over(self._matched)
            return call("coalesce", over(self._matched), over(self._padded if self._is_steady else self._unmatched))
        if item.function == "avg" and item.reads[0].type.numeric:
            total, count = (self._value(label, replace(item, function=each)) for each in ("sum", "count"))
            return call("divide", cast(total, FLOAT), count)
        if item.distinct or item.function not in ("count", "sum", "min", "max"):
            raise self._refusal(label)
        if self._is_steady and self._has_one_row_each():
            # The group's count of matches then tells whether its public row has any.
            rest = when(call("lt", over(self._matched, _COUNT), 1), over(self._padded), _zero_or_null(item))
        else:
            rest = over(self._unmatched)
        if item.function in ("min", "max"):
            return call("least" if item.function == "min" else "greatest", over(self._matched), rest)
        both = call("add", over(self._matched), rest)
        return both if item.function == "count" else call("coalesce", both, over(self._matched), rest)

    def _has_one_row_each(self) -> bool:
        padded, fetch = self._rows.padded, self._work.fetch
        return row_count(padded, fetch) == row_count(Aggregate(padded, self._node.keys, {}), fetch)


def _zero_or_null(item: Aggregation) -> Expression:
    """The aggregate of no rows."""
    return cast(0 if item.function == "count" else None, item.type)


def _same(ours: Mapping[Column, Expression], theirs: Mapping[Column, Expression]) -> Expression:
    return all_of(call("same", ours[key], theirs[key]) for key in ours)
