"""Builds the statement that clipping reads: each total's sums by cell, and by the bucket of the owners' norms.

An owner's *norm* is the sum of the absolute values that they add to all cells and parts of a total, in
exact fixed-point integers. The engine sorts owners into buckets by an edge at or above their norm, and
returns for each bucket, cell and sign the exact sum and the sum of the owners' shares of their norms.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_of, any_of, call, cast, literal, present, when
from hushql.algebra.expressions import TRUE, Column, Expression, Literal
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Numbered,
    OwnerJoin,
    Project,
    Relation,
    Union,
    Window,
    extend,
    walk,
)
from hushql.algebra.tables import values
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE
from hushql.core.bounding.cells import KeySlots
from hushql.core.bounding.clip import HEADING, OWNERS, STEPS, Norm, Sums
from hushql.core.request import Selection
from hushql.core.units.ownership import by_owner

_FINE = 2**26
"""A Euclidean norm divides values into this many steps, so that their squares add up within 64 bits."""
_BATCH = 32
"""The most addends that share one pass over the rows. The work of a pass grows with the square of their number."""


@dataclass(frozen=True)
class _Addend:
    """What a row of one owner and cell adds to the sums of one part, the norm that it is clipped by, and its bucket."""

    total: int
    part: int
    cell: Expression
    value: Expression
    norm: Expression
    edge: Expression


class Contributions:
    """Works out, in `rows`, what each owner adds to each part under each combination of keys that they have."""

    def __init__(self, rows: Relation, owner: Column, keys: Sequence[Column], totals: Sequence[Sums]) -> None:
        self._source, self._owner, self._totals = rows, owner, totals
        self._plain = {number: total for number, total in enumerate(totals) if not total.is_distinct}
        self._parts = {part: Column(part.type) for total in self._plain.values() for part in total.parts}
        self._one_row_each = _is_row_number(rows, owner)
        if self._one_row_each:
            self.rows = extend(rows, {new: of_one_row(old) for old, new in self._parts.items()})
            return
        arguments = {part.argument: Column(part.argument.type) for part in self._parts if part.argument}
        calls = {
            column: Aggregation(part.function, part.argument and arguments[part.argument], part.distinct)
            for part, column in self._parts.items()
        }
        self.rows = by_owner(extend(rows, {new: old for old, new in arguments.items()}), owner, keys, calls)

    def bucket_sums(self, cells: KeySlots) -> Relation:
        """The one statement that measures all the totals. Its rows are sums over buckets, and name no owner."""
        branches = []
        if self._plain:
            rows, addends = self._addends(cells)
            branches = [self._bucketed(rows, addends[i : i + _BATCH]) for i in range(0, len(addends), _BATCH)]
        for number, total in enumerate(self._totals):
            if total.is_distinct:
                branches.append(_distinct(*cells.assign(self._source), self._owner, number, total))
        return Union(tuple(map(Column, HEADING.values())), tuple(branches))

    def _addends(self, cells: KeySlots) -> tuple[Relation, list[_Addend]]:
        """The rows with each owner's norms, and what they add. An owner is counted once, in their first cell."""
        owner, (rows, cell) = self._owner, cells.assign(self.rows, once=self._one_row_each)
        fixed = {
            number: {Column(WIDE): self._fixed(total, part) for part in total.parts}
            for number, total in self._plain.items()
        }
        items: dict[Column, Expression] = {cell: cell} if self._one_row_each else {owner: owner, cell: cell}
        rows = Project(rows, items | {column: value for each in fixed.values() for column, value in each.items()})
        sizes, norms = {number: call("norm", *each) for number, each in fixed.items()}, {n: Column(WIDE) for n in fixed}
        is_first: Expression = TRUE
        edges: dict[Expression, Column] = {}
        if self._one_row_each or not cells.lists:
            rows = extend(rows, {norms[number]: size for number, size in sizes.items()})
        else:
            first = Column(INTEGER)
            calls = {
                norms[number]: Aggregation("max" if self._plain[number].norm is Norm.MAX else "clip_sum", size)
                for number, size in sizes.items()
            }
            edges = {self._edge(number, norm): Column(WIDE) for number, norm in norms.items()}
            derived = {column: edge for edge, column in edges.items()}
            rows = OwnerJoin(rows, owner, {**calls, first: Aggregation("min", cell)}, derived)
            is_first = call("eq", cell, first)
        addends = []
        for number, total in self._plain.items():
            norm = norms[number]
            if total.norm is Norm.EUCLID and not self._one_row_each:
                rows, norm = _euclidean(rows, owner, list(fixed[number]), norm)
            if total.norm is not Norm.SUM and total.fixed_bound is None:
                counted = cast(when(all_of([is_first, call("lt", 0, norm)]), 1), WIDE)
                edge = self._edge(number, norm)
                addends.append(_Addend(number, OWNERS, literal(0), counted, norm, edges.get(edge, edge)))
            clipped_by = sizes[number] if total.norm is Norm.MAX else norm
            edge = self._edge(number, clipped_by)
            edge = edges.get(edge, edge)
            addends += [_Addend(number, i, cell, value, clipped_by, edge) for i, value in enumerate(fixed[number])]
        return rows, addends

    def _edge(self, number: int, norm: Expression) -> Expression:
        """The bucket of that norm in a total. With a fixed bound there are two: within it, and past it."""
        bound = self._plain[number].fixed_bound
        return call("edge", norm) if bound is None else cast(when(call("le", norm, bound), bound, bound + 1), WIDE)

    def _fixed(self, total: Sums, part: Aggregation) -> Expression:
        kind = WIDE if total.resolution == 1 else FLOAT
        if part.function == "count" and kind == WIDE:
            # A count is never NULL, negative or past the fixed point's limit.
            return cast(self._parts[part], WIDE)
        exact = call("fixed_point", call("coalesce", cast(self._parts[part], kind), 0))
        is_floored = isinstance(total.measurement, Selection) and total.measurement.floored
        return call("greatest", exact, 0) if is_floored else exact

    def _bucketed(self, rows: Relation, addends: list[_Addend]) -> Relation:
        """Sums the addends by cell and bucket. Each row is repeated for each addend, so one pass serves them all."""
        which, value, norm = Column(INTEGER), Column(WIDE), Column(WIDE)
        if len(addends) > 1:
            rows = Join(rows, values([which], [(i,) for i in range(len(addends))]))

        def each_own(choices: Sequence[Expression]) -> Expression:
            places = defaultdict(list)
            for place, choice in enumerate(choices):
                places[choice].append(place)
            *others, last = places
            tests = (any_of(call("eq", which, place) for place in places[choice]) for choice in others)
            branches = [each for pair in zip(tests, others, strict=True) for each in pair]
            return call("case", *branches, last) if others else last

        spread = [(literal(x.total), literal(x.part), x.cell, x.edge, x.value, x.norm) for x in addends]
        *keys, own_value, own_norm = map(each_own, zip(*spread, strict=True))
        bounds = [self._plain[each.total].fixed_bound for each in addends]
        share = call("share", value, norm, each_own([literal(min(bound or STEPS, STEPS)) for bound in bounds]))
        rows = Filter(extend(rows, {value: own_value, norm: own_norm}), call("ne", value, 0))
        return _summed(rows, [*keys, call("lt", value, 0)], [value, share])


def of_one_row(part: Aggregation) -> Expression:
    """A count, sum or maximum over a single row."""
    if part.argument is None:
        return literal(1)
    return when(present(part.argument), 1, 0) if part.function == "count" else cast(part.argument, part.type)


def _is_row_number(rows: Relation, owner: Column) -> bool:
    """Whether each row has an owner of its own, so that nothing need be grouped by owner."""
    source: Expression = owner
    while isinstance(rows, Filter | Project) and isinstance(source, Column):
        rows, source = rows.input, rows.items[source] if isinstance(rows, Project) else source
    return isinstance(rows, Numbered) and rows.number is source


def _euclidean(rows: Relation, owner: Column, parts: list[Column], total: Column) -> tuple[Relation, Column]:
    """The rows with a norm that is at least their owner's Euclidean length, or NULL if that is 0.

    A square of a value could overflow, so the squares are of its share of the owner's L1 norm, rounded up.
    """
    squares, norm = Column(WIDE), Column(WIDE)
    shares = [call("add", call("abs", call("share", value, total, _FINE)), 2) for value in parts]
    square = reduce(partial(call, "add"), (call("multiply", share, share) for share in shares))
    summed = OwnerJoin(rows, owner, {squares: Aggregation("clip_sum", cast(square, WIDE))})
    length = call("divide", call("multiply", cast(total, FLOAT), call("sqrt", cast(squares, FLOAT))), _FINE)
    return extend(summed, {norm: cast(call("ceil", call("multiply", length, 1 + 2**-40)), WIDE)}), norm


def _distinct(rows: Relation, cell: Column, owner: Column, number: int, total: Sums) -> Relation:
    """Counts (cell, value) pairs by the bucket of the best rank that any owner gives them among their own pairs.

    A pair counts if that rank is within the bound. So one owner adds at most `bound` pairs, and removes none.
    """
    (part,) = total.parts
    assert part.argument is not None
    value, shuffle, rank, best = (Column(kind) for kind in (part.argument.type, WIDE, INTEGER, INTEGER))
    pairs = by_owner(Filter(extend(rows, {value: part.argument}), present(value)), owner, (cell, value), {})
    # Any order made of the owner's own data will do, and one that differs between owners finds more values.
    # A row number is not the owner's own data: it depends on the rows before it.
    seeds = (cell, value) if any(isinstance(node, Numbered) for node in walk(rows)) else (cell, value, owner)
    scattered = extend(pairs, {shuffle: call("scramble", call("concat", *(cast(each, TEXT) for each in seeds)))})
    ranked = Window(scattered, rank, Aggregation("row_number"), (owner,), (SortKey(shuffle),))
    firsts = Aggregate(ranked, (cell, value), {best: Aggregation("min", rank)})
    keys: list[Expression] = [literal(number), literal(0), cell, call("edge", best), literal(False)]
    return _summed(firsts, keys, [literal(1), literal(0)])


def _summed(rows: Relation, keys: Sequence[Expression], amounts: Sequence[Expression]) -> Relation:
    """Constant keys are added after the grouping, which they would only slow down. The edge is never one."""
    named = {Column(key.type): key for key in keys}
    varying = {column: key for column, key in named.items() if not isinstance(key, Literal)}
    terms = {Column(amount.type): amount for amount in amounts}
    sums = {Column(WIDE): Aggregation("clip_sum", cast(term, WIDE)) for term in terms}
    summed = Aggregate(Project(rows, varying | terms), tuple(varying), sums)
    return Project(summed, named | {column: column for column in (*varying, *sums)})
