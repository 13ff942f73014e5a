"""Weighted rows, as in wPINQ (Proserpio, Goldberg and McSherry), for joins that have no stability otherwise.

The distance between two weighted relations is the sum, over all values of a row, of the difference in the total
weight of rows with that value. A join gives a pair the weight a b / (A + B), where A and B are the total weights
of the key on each side, and so moves by no more than its inputs do together. Here that weight is doubled, and
the stability with it, so that a one-to-one match counts as one row. No weight exceeds one.

Weights are integers, and add exactly. Each step rounds a weight by at most 2^-49 of a row, so with under 2^37
rows it is within 2^-12 of its exact result on each neighbour. `_ROUNDING` adds that at every step.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, literal
from hushql.algebra.expressions import Column, Expression, columns_of
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, Union, Window, extend, keep
from hushql.algebra.types import FLOAT, INTEGER, WIDE
from hushql.core.bounding.buckets import of_one_row
from hushql.core.bounding.cells import KeySlots
from hushql.core.bounding.clip import STEPS, Sums
from hushql.core.units.caps import enforced
from hushql.core.units.ownership import is_public
from hushql.core.units.stability import Population, Stability, join_keys, matched
from hushql.errors import QueryRefused
from hushql.policy.catalog import Catalog

ONE = 2**52
"""The weight of a whole row."""
_ROUNDING = 2.0**-11


@dataclass(frozen=True)
class Weighted:
    relation: Relation
    weight: Column
    stability: dict[Population, float]


def weighted(node: Relation, catalog: Catalog) -> Weighted:
    """The rows with their weights. The stability includes the rounding that `weighted_sums` will add."""
    rows = _WeightRules(catalog).weighted(node)
    return replace(rows, stability=_combined([rows], 1))


def _combined(inputs: Sequence[Weighted], factor: float) -> dict[Population, float]:
    total: dict[Population, float] = defaultdict(float)
    for each in inputs:
        for unit, stability in each.stability.items():
            total[unit] += stability
    return {unit: stability * factor + _ROUNDING for unit, stability in total.items()}


class _WeightRules:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._plain = catalog, Stability(catalog)

    def weighted(self, node: Relation) -> Weighted:
        stability = {unit: float(bound) for unit, bound in self._plain.of(node).items()}
        if math.inf not in stability.values():
            weight = Column(INTEGER)
            return Weighted(extend(enforced(node, self._catalog), {weight: literal(ONE)}), weight, stability)
        match node:
            case Filter():
                below = self.weighted(node.input)
                return replace(below, relation=Filter(below.relation, node.condition))
            case Project():
                below = self.weighted(node.input)
                return replace(below, relation=Project(below.relation, {**node.items, below.weight: below.weight}))
            case Aggregate() if node.keys and not node.items:
                return _distinct(self.weighted(node.input), node.keys)
            case Union():
                parts, weight = [self.weighted(branch) for branch in node.branches], Column(INTEGER)
                branches = (
                    keep(new.relation, (*old.columns, new.weight))
                    for old, new in zip(node.branches, parts, strict=True)
                )
                return Weighted(Union((*node.heading, weight), tuple(branches)), weight, _combined(parts, 1))
            case Join() if found := self._join(node):
                return found
        raise QueryRefused(
            "rows can be weighted only through inner joins and EXISTS on equalities, DISTINCT and UNION.",
            'Use the mechanism "cap".',
            node.place,
        )

    def _join(self, node: Join) -> Weighted | None:
        if node.kind == "inner" and is_public(node.left, self._catalog):
            node = replace(node, left=node.right, right=node.left)
        pairs, (ours, theirs, _) = matched(node), join_keys(node)
        if is_public(node.right, self._catalog) and node.kind != "full":
            # Each row keeps its weight, in as many copies as it has matches.
            matches = self._plain.frequency(node.right, frozenset((b, nulls) for _, b, nulls in pairs))
            left, copies = self.weighted(node.left), max(float(matches), 1) if node.pairs_rows else 1
            joined = replace(node, left=left.relation, right=enforced(node.right, self._catalog))
            return Weighted(joined, left.weight, _combined([left], copies)) if copies < math.inf else None
        on_keys = columns_of(node.condition) <= {*node.left.columns, *theirs}
        if not pairs or not (node.kind == "inner" or (node.kind == "semi" and on_keys)):
            return None
        left, right = self.weighted(node.left), self.weighted(node.right)
        right = right if node.kind == "inner" else _distinct(right, theirs)
        totals = Column(WIDE), Column(WIDE)
        sides = (
            Window(side.relation, total, Aggregation("sum", side.weight), keys)
            for side, total, keys in zip((left, right), totals, (ours, theirs), strict=True)
        )
        a, b, all_a, all_b = (cast(each, FLOAT) for each in (left.weight, right.weight, *totals))
        exact = call("divide", call("multiply", call("multiply", a, b), 2), call("add", all_a, all_b))
        weight = Column(INTEGER)
        rows = extend(Join(next(sides), next(sides), "inner", node.condition), {weight: _whole(exact)})
        return Weighted(keep(rows, (*node.columns, weight)), weight, _combined([left, right], 2))


def _whole(weight: Expression) -> Expression:
    return call("coalesce", cast(weight, INTEGER), 0)


def _distinct(rows: Weighted, keys: tuple[Column, ...]) -> Weighted:
    """One row for each value of the keys, of weight at most one. That brings two relations no further apart."""
    total, weight = Column(WIDE), Column(INTEGER)
    grouped = Aggregate(rows.relation, keys, {total: Aggregation("sum", rows.weight)})
    items: dict[Column, Expression] = {**{key: key for key in keys}, weight: _whole(call("least", total, ONE))}
    return Weighted(Project(grouped, items), weight, rows.stability)


def weighted_sums(rows: Weighted, cells: KeySlots, totals: Sequence[Sums]) -> Relation:
    """Each cell, and for each part the sum of weight times the row's value as a share of the total's bound.

    A row's shares of one total add up to at most 1, so the sums move by no more than the weights do.
    """
    assigned, cell = cells.assign(rows.relation, once=True)
    sums = {}
    for total in totals:
        values = [call("coalesce", cast(of_one_row(part), FLOAT), 0) for part in total.parts]
        norm = call("abs", values[0])
        for value in values[1:]:
            norm = call("add", norm, call("abs", value))
        bound = float((total.fixed_bound or 1) * total.resolution)
        # A norm that overflows is NULL, and leaves the row out.
        scale = call("case", call("le", norm, bound), bound, norm)
        for value in values:
            share = call("divide", value, scale)
            sums[Column(WIDE)] = Aggregation("sum", _whole(call("multiply", share, cast(rows.weight, FLOAT))))
    return Aggregate(assigned, (cell,), sums)


@dataclass(frozen=True)
class WeightedSums:
    """What the engine returned for one total, by part and then by cell. It is exact, so it stays in the core."""

    sums: Sums
    cells: int
    values: list[int]

    def clipped(self, _: int) -> tuple[list[int], int, int]:
        """As `Buckets.clipped`, with the sensitivity of one row's weight. Rounding adds a step for each sum."""
        return [each * STEPS // ONE for each in self.values], STEPS, STEPS + len(self.values)


def read_sums(totals: Sequence[Sums], cells: int, table: pa.Table) -> list[WeightedSums]:
    numbers, *parts = table.to_pydict().values()
    by_cell = (dict(zip(numbers, part, strict=True)) for part in parts)
    return [
        WeightedSums(
            total,
            cells,
            [int(part.get(cell, 0)) for part in islice(by_cell, len(total.parts)) for cell in range(cells)],
        )
        for total in totals
    ]
