"""Joins of public tables while planning. The size of each is worked out before the engine is asked to build it.

Public tables' row counts are public, so a choice or a refusal that rests on them reveals nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Call, Column, Expression, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Relation, Scan, extend, walk, where
from hushql.algebra.types import FLOAT, INTEGER
from hushql.analysis.facts import Analyzer
from hushql.errors import PastLimit, QueryRefused
from hushql.planner.keys.domains import Fetch, row_count
from hushql.planner.rewrites.joins import factored

MAX_JOINED = 20_000_000
"""The most pairs of rows that a join may make while planning, unless one of its sides has more rows than that."""


def flattened(relations: Iterable[Relation]) -> tuple[list[Relation], list[Expression]]:
    """The inputs of the relations' inner joins, and the conditions of those joins and of the filters among them."""
    parts, conditions = [], []
    for relation in relations:
        if isinstance(relation, Filter) or (isinstance(relation, Join) and relation.kind == "inner"):
            below, tests = flattened(relation.inputs)
            parts += below
            conditions += [*tests, *(part for each in conjuncts(relation.condition) for part in factored(each))]
        else:
            parts.append(relation)
    return parts, conditions


def equalities(join: Join) -> list[tuple[str, Expression, Expression]]:
    return comparisons(join, "eq", "same")


def comparisons(join: Join, *operators: str) -> list[tuple[str, Expression, Expression]]:
    """Each such comparison between the join's two sides: its operator, the left side's value and the right side's."""
    left, right = set(join.left.columns), set(join.right.columns)
    return [
        (part.operator, ours, theirs)
        for part in conjuncts(join.condition)
        if isinstance(part, Call) and part.operator in operators
        for ours, theirs in (part.arguments, part.arguments[::-1])
        if frozenset() < columns_of(ours) <= left and frozenset() < columns_of(theirs) <= right
    ]


def residuals(join: Join) -> list[Expression]:
    """The conditions that must be tried on each pair of rows that the join's equalities let through."""
    return [
        part
        for part in conjuncts(join.condition)
        if not any(columns_of(part) <= set(side.columns) for side in join.inputs)
        and not equalities(replace(join, condition=part))
    ]


@dataclass(frozen=True)
class Sizes:
    """Decides which public joins are small enough to build."""

    facts: Analyzer
    fetch: Fetch

    def joined(
        self, parts: Sequence[Relation], conditions: Sequence[Expression], most: int, unrelated: bool = False
    ) -> list[Relation]:
        """The parts, each filtered, and joined wherever a condition ties two and that makes at most `most` pairs.

        Equalities go first. Parts that no condition ties are joined only with `unrelated`. A condition between
        parts that stay apart is not applied.
        """
        groups = [where(part, _within(conditions, part)) for part in parts]
        while True:
            joins = (Join(a, b, "inner", all_of(_between(conditions, a, b))) for a, b in combinations(groups, 2))
            tied = [join for join in joins if unrelated or conjuncts(join.condition)]
            tied.sort(key=lambda join: (not equalities(join), not conjuncts(join.condition)))
            if (join := next((each for each in tied if self.fits(each, most)), None)) is None:
                return groups
            groups = [join if each is join.left else each for each in groups if each is not join.right]

    def fits(self, join: Join, most: int) -> bool:
        """Whether the pairs of rows that meet the join's equalities are at most `most`, or no more than a side has."""
        if any(self.facts.matches_one(side, join.condition) for side in join.inputs):
            return True
        pairs = self._pairs(join)
        return pairs <= most or any(pairs <= row_count(side, self.fetch) for side in join.inputs)

    def _pairs(self, join: Join) -> int:
        """Counts each side's rows by the values that are equated, and adds up the products of matching counts."""
        if not (pairs := equalities(join)):
            return row_count(join.left, self.fetch) * row_count(join.right, self.fetch)
        operators, *values = zip(*pairs, strict=True)
        sides = []
        for side, own in zip(join.inputs, values, strict=True):
            keys = {Column(value.type): value for value in own}
            sides.append(Aggregate(extend(side, keys), tuple(keys), {Column(INTEGER): Aggregation("count")}))
        left, right = sides
        matched = Join(left, right, "inner", all_of(map(call, operators, left.keys, right.keys)))
        product = call("multiply", cast(left.columns[-1], FLOAT), cast(right.columns[-1], FLOAT))
        return row_count(matched, self.fetch, weight=product)

    def fetch_within_limit(self, relation: Relation) -> pa.Table:
        """The relation's rows. It is refused at once if one of its joins is past `MAX_JOINED`."""
        self.check(relation)
        return self.fetch(relation)

    def check(self, relation: Relation) -> None:
        """Refuses a public relation if one of its joins is past `MAX_JOINED`."""
        parts, conditions = flattened([relation])
        for part in parts:
            for each in part.inputs:
                self.check(each)
            # A join that only looks for a match is quick if it has an equality, however many rows match.
            compares = isinstance(part, Join) and (part.pairs_rows or not equalities(part))
            if isinstance(part, Join) and compares and not self.fits(part, MAX_JOINED):
                raise _too_large(part)
        if len(parts) > 1 and len(self.joined(parts, conditions, MAX_JOINED, unrelated=True)) > 1:
            raise _too_large(relation)


def _within(conditions: Iterable[Expression], *relations: Relation) -> list[Expression]:
    available = {column for relation in relations for column in relation.columns}
    return [each for each in conditions if columns_of(each) <= available]


def _between(conditions: Sequence[Expression], left: Relation, right: Relation) -> list[Expression]:
    applied = {*_within(conditions, left), *_within(conditions, right)}
    return [each for each in _within(conditions, left, right) if each not in applied]


def _too_large(relation: Relation) -> QueryRefused:
    names = ", ".join(dict.fromkeys(node.table for node in walk(relation) if isinstance(node, Scan))) or "values"
    return PastLimit(
        f"a join of public rows ({names}) is past the limit of {MAX_JOINED:,} pairs.",
        "Join them on equal keys, filter them first, or join each to the private rows by itself.",
        relation.place,
    )
