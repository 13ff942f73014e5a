"""Bounds how many rows of a relation one unit can add or remove, where rows mix several units' data.

A relation's *change* between neighbours is the size of the symmetric difference of its two bags of rows. A
*frequency* is the most rows that share given values, on both of the neighbours. Each rule bounds these from
the same bounds on the node's inputs, and infinity means that there is no bound.

Nothing here trusts the policy. A frequency comes from a grouping, from a `Capped` node, which is enforced,
or from the caller's own measurement of the data. Bounds may be arrays, to take many distances at once.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from typing import Any

import numpy as np

from hushql.algebra.expressions import Column, Expression, columns_of, conjuncts, equated
from hushql.algebra.relations import Aggregate, Capped, Filter, Join, Project, Relation, Scan, Union, Window, walk
from hushql.core.units.ownership import is_public
from hushql.policy.catalog import Catalog

Bound = Any
"""A float, or an array of them."""
Population = str | None
"""The `row_level` table whose rows are the units, or None for people."""
Pins = frozenset[tuple[Column, bool]]
"""Columns that are each held to one value, and whether that value may be NULL."""
Measure = Callable[[Capped, Column, bool], Bound]
"""Gives a column's greatest frequency in rows that are capped for each owner, with or without NULL as a value."""

MAX_JOINS = 12
"""The most joins that are analysed, since the work can double with each."""


def populations(relation: Relation, catalog: Catalog) -> list[Population]:
    tables = (node.table for node in walk(relation) if isinstance(node, Scan))
    return list(dict.fromkeys(catalog.population(name) for name in tables if not catalog.tables[name].public))


def matched(join: Join) -> list[tuple[Column, Column, bool]]:
    """The left and right columns that must be equal in a match, and whether NULL matches NULL."""
    parts, left, right = conjuncts(join.condition), set(join.left.columns), set(join.right.columns)
    pairs = ((a, b, operator == "same") for operator in ("eq", "same") for a, b in equated(parts, operator))
    return [(a, b, nulls) for a, b, nulls in pairs if a in left and b in right]


def join_keys(join: Join) -> tuple[tuple[Column, ...], tuple[Column, ...], bool]:
    """Those columns of the left and of the right, and whether any NULL matches."""
    pairs = matched(join)
    ours, theirs = dict.fromkeys(a for a, _, _ in pairs), dict.fromkeys(b for _, b, _ in pairs)
    return tuple(ours), tuple(theirs), any(nulls for _, _, nulls in pairs)


def _times(a: Bound, b: Bound) -> Bound:
    """The product of two bounds, in which 0 times infinity is 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where((a == 0) | (b == 0), 0.0, np.multiply(a, b))


def _least(*bounds: Bound) -> Bound:
    return reduce(np.minimum, bounds, math.inf)


def _moved(pins: Iterable[tuple[Column, bool]], names: Mapping[Column, Expression]) -> Pins:
    """The pins on an input's columns. A computed column is dropped, which can only raise a frequency."""
    return frozenset((old, nulls) for new, nulls in pins if isinstance(old := names.get(new), Column))


def _within(pins: Pins, columns: Iterable[Column]) -> Pins:
    return _moved(pins, {column: column for column in columns})


def numbers_copies(node: Window) -> bool:
    """Whether the window numbers equal rows. One more row then gets the next number, and no other changes."""
    return node.item.function == "row_number" and set(node.partition) == set(node.input.columns)


class Stability:
    def __init__(self, catalog: Catalog, measure: Measure | None = None) -> None:
        self._catalog, self._measure = catalog, measure
        self.change, self.frequency = cache(self._change), cache(self._frequency)

    def of(self, relation: Relation) -> dict[Population, Bound]:
        return {each: self.change(relation, each, None) for each in populations(relation, self._catalog)}

    def _change(self, node: Relation, unit: Population, keys: frozenset[Column] | None) -> Bound:
        """The changed rows; or, given keys, how many different values of the keys those rows have."""
        if unit not in populations(node, self._catalog):
            return 0.0
        if keys is None:
            return self._changed(node, unit, None)
        return _least(self.change(node, unit, None), self._changed(node, unit, keys) if keys else 1.0)

    def _changed(self, node: Relation, unit: Population, keys: frozenset[Column] | None) -> Bound:
        def below(columns: Iterable[Column] | None) -> Bound:
            return self.change(node.inputs[0], unit, None if columns is None else frozenset(columns))

        match node:
            case Capped(keys=None):
                # The ownership rules make sure that only the unit's own rows come or go.
                return float(node.limit)
            case Capped(keys=tuple(capped)) if keys is None:
                # One more row can push another out. At a limit of 1 it does so only by staying out itself.
                return _times(below(None), 1 if node.limit == 1 else 2)
            case Capped(keys=tuple(capped)) if keys is not None and keys <= set(capped):
                return below(keys)
            case Filter():
                return below(keys)
            case Project():
                return below(None if keys is None else columns_of(*map(node.items.__getitem__, keys)))
            case Aggregate() if keys is None:
                # A group's old row goes and its new one comes, unless the row is nothing but its keys.
                return _times(below(node.keys), 2 if node.items else 1)
            case Aggregate() if keys is not None and keys <= set(node.keys):
                return below(keys)
            case Window() if numbers_copies(node):
                return below(None if keys is None or node.column in keys else keys)
            case Union():
                names = (dict(zip(node.heading, branch.columns, strict=True)) for branch in node.branches)
                return sum(
                    self.change(branch, unit, keys and frozenset(map(own.__getitem__, keys)))
                    for branch, own in zip(node.branches, names, strict=True)
                )
            case Join():
                # Change the left input first and then the right. Frequencies hold at both steps.
                return self._joined(node, unit, keys, True) + self._joined(node, unit, keys, False)
        return math.inf

    def _joined(self, node: Join, unit: Population, keys: frozenset[Column] | None, from_left: bool) -> Bound:
        """What changes in a join when one input does."""
        own, other = node.inputs if from_left else node.inputs[::-1]
        pairs = [(a, b, nulls) if from_left else (b, a, nulls) for a, b, nulls in matched(node)]
        changed = self.change(own, unit, None)
        if from_left and not node.pairs_rows:
            return self.change(own, unit, keys) if keys is None or keys <= set(own.columns) else changed
        matches = self.frequency(other, frozenset((b, nulls) for _, b, nulls in pairs))
        # The other side's rows that have a changed row's key. These may gain their first match or lose their last.
        reached = _times(self.change(own, unit, frozenset(a for a, _, _ in pairs)), matches)
        keeps_own = node.kind == "full" or (node.kind == "left" and from_left)
        if keys is None:
            if not node.pairs_rows:
                return _times(reached, 2 if node.mark else 1)
            padding = reached if node.kind == "full" or (node.kind == "left" and not from_left) else 0.0
            return _times(changed, np.maximum(matches, 1) if keeps_own else matches) + padding
        options = []
        # Padding puts NULL in place of a side's columns, and so breaks both their values and the equalities.
        if node.kind == "inner" or (node.kind == "left" and from_left):
            options += [self.change(own, unit, keys)] if keys <= set(own.columns) else []
        if not keeps_own and keys <= set(other.columns):
            equal = {b: a for a, b, _ in pairs}
            options.append(reached)
            options += [self.change(own, unit, frozenset(equal[key] for key in keys))] if keys <= equal.keys() else []
        return _least(*options)

    def _frequency(self, node: Relation, pins: Pins) -> Bound:
        held = {column for column, _ in pins}
        match node:
            case Capped(keys=None):
                measure = self._measure
                return _least(*(measure(node, column, nulls) for column, nulls in pins if measure))
            case Capped(keys=tuple(keys)) if all((key, False) in pins or (node.nulls and key in held) for key in keys):
                return 1.0 if node.limit == 1 else _least(float(node.limit), self.frequency(node.input, pins))
            case Capped() | Filter():
                return self.frequency(node.input, pins)
            case Project():
                return self.frequency(node.input, _moved(pins, node.items))
            case Aggregate():
                return 1.0 if held >= set(node.keys) else self.frequency(node.input, _within(pins, node.keys))
            case Window():
                apart = numbers_copies(node) and held >= set(node.columns)
                return 1.0 if apart else self.frequency(node.input, _within(pins, node.input.columns))
            case Union():
                names = (dict(zip(node.heading, branch.columns, strict=True)) for branch in node.branches)
                return sum(
                    self.frequency(branch, _moved(pins, own)) for branch, own in zip(node.branches, names, strict=True)
                )
            case Join() if not node.pairs_rows:
                return self.frequency(node.left, _within(pins, node.left.columns))
            case Join() if not is_public(node, self._catalog):
                return _least(self._paired(node, pins, True), self._paired(node, pins, False))
        return math.inf

    def _paired(self, node: Join, pins: Pins, from_left: bool) -> Bound:
        """One side's rows with the held values, times the matches of each."""
        own, other = node.inputs if from_left else node.inputs[::-1]
        pairs = [(a, b, nulls) if from_left else (b, a, nulls) for a, b, nulls in matched(node)]
        ours, theirs = _within(pins, own.columns), _within(pins, other.columns)
        if node.kind == "inner":
            ours |= _moved(theirs, {b: a for a, b, _ in pairs})
        elif (node.kind == "full" or not from_left) and all(nulls for _, nulls in ours):
            # Rows in which this side is padding would have the held values too.
            return math.inf
        matches = self.frequency(other, theirs | {(b, nulls) for _, b, nulls in pairs})
        return _times(self.frequency(own, ours), matches if node.kind == "inner" else np.maximum(matches, 1))
