"""Sums in which no owner counts for more than a bound, for every possible bound at once.

An owner's *norm* is the sum of the absolute values that they add to all cells and parts of a total, in
exact fixed-point integers. The engine sorts owners into buckets by an edge at or above their norm, and
returns for each bucket and cell the exact sum and the sum of the owners' shares of their norms. Given a
bound, buckets up to it count exactly, and owners above it count as their shares of the bound.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial, reduce
from math import ceil, isqrt

import pyarrow as pa
import pyarrow.compute as pc

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import call, cast, literal, present, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.operators import FIXED_POINT_LIMIT, FRACTION_BITS
from hushql.algebra.relations import Aggregate, Filter, Join, Numbered, Project, Relation, Union, Window, extend, walk
from hushql.algebra.tables import arrow_type
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, Kind
from hushql.privacy.cells import MAX_CELLS, Cells
from hushql.privacy.ownership import by_owner
from hushql.privacy.request import Search, Total

STEPS = 2**30
"""The most steps into which a bound is divided."""

_FINE = 2**26
"""Shares in this many steps have squares that add up within 64 bits."""
_OWNERS = -1
"""In place of a part's number: the row counts a bucket's owners."""
_HEADING = {"total": INTEGER, "part": INTEGER, "cell": INTEGER, "edge": WIDE, "exact": WIDE, "shares": WIDE}


def resolution(total: Total) -> Fraction:
    whole = total.distinct or all(part.type.kind is Kind.INTEGER for part in total.parts.values())
    return Fraction(1, 1 if whole else 2**FRACTION_BITS)


def fixed_bound(total: Total) -> int | None:
    """The plan's own bound in fixed point. It needs no proof, since the clip enforces it."""
    if isinstance(total.bound, Search):
        return None
    return min(max(1, ceil(total.bound / resolution(total))), FIXED_POINT_LIMIT)


@dataclass(frozen=True)
class Buckets:
    """What the engine returned for one total. Exact, and so never to leave the trusted code."""

    total: Total
    cells: int
    rows: pa.Table
    _known: dict[int, tuple[list[int], int, int]] = field(default_factory=dict)
    """The owner's tools draw many times from the same sums."""

    @cached_property
    def owners(self) -> Counter[int]:
        counts = self.rows.filter(pc.equal(self.rows["part"], _OWNERS))
        return Counter(dict(zip(_integers(counts["edge"]), _integers(counts["exact"]), strict=True)))

    def within(self, bound: int) -> int:
        """The sum over all cells of the buckets up to the bound."""
        kept = pc.and_(pc.not_equal(self.rows["part"], _OWNERS), self._up_to(self.rows, bound))
        return int(pc.sum(self.rows["exact"].filter(kept), min_count=0).as_py())

    @staticmethod
    def _up_to(rows: pa.Table, bound: int) -> pa.ChunkedArray:
        return pc.less_equal(rows["edge"], pa.scalar(bound, arrow_type(WIDE)))

    def clipped(self, bound: int) -> tuple[list[int], int, int]:
        """The sums in steps of the bound, the number of those steps, and the sensitivity in steps, in the total's norm.

        An owner up to the bound adds at most `steps` in all, and so do the shares of one above it. Where a
        step is not one fixed-point unit, rounding down can move each sum by one step more.
        """
        if bound not in self._known:
            if len(self._known) * self.cells > MAX_CELLS:
                self._known.clear()
            self._known[bound] = self._clipped(bound)
        return self._known[bound]

    def _clipped(self, bound: int) -> tuple[list[int], int, int]:
        whole = self.total.distinct or fixed_bound(self.total) is not None
        steps = min(bound, STEPS) if whole else STEPS
        rows = self.rows.filter(pc.not_equal(self.rows["part"], _OWNERS))
        within = self._up_to(rows, bound)
        exact, shares = self._sums(rows.filter(within), "exact"), self._sums(rows.filter(pc.invert(within)), "shares")
        sums = [low * steps // bound + high for low, high in zip(exact, shares, strict=True)]
        rounded = {"sum": len(sums), "max": 1, "euclid": isqrt(len(sums)) + 1}[self.total.norm]
        return sums, steps, steps if steps == bound else steps + rounded

    def _sums(self, rows: pa.Table, name: str) -> list[int]:
        """By part, then by cell."""
        found = rows.group_by(["part", "cell"], use_threads=False).aggregate([(name, "sum")])
        sums = [0] * (self.cells * len(self.total.parts))
        for part, cell, value in zip(
            *(_integers(found[each]) for each in ("part", "cell", f"{name}_sum")), strict=True
        ):
            sums[part * self.cells + cell] = value
        return sums


def _integers(array: pa.ChunkedArray) -> list[int]:
    return [int(text) for text in array.cast(pa.string()).to_pylist()]


def read_buckets(totals: Sequence[Total], cells: int, table: pa.Table) -> list[Buckets]:
    table = table.rename_columns(list(_HEADING))
    return [Buckets(total, cells, table.filter(pc.equal(table["total"], i))) for i, total in enumerate(totals)]


def bucket_sums(rows: Relation, owner: Column, cells: Cells, totals: Sequence[Total]) -> Relation:
    """The one statement that measures all the totals. It returns no row about a single owner as such."""
    plain = {number: total for number, total in enumerate(totals) if not total.distinct}
    branches = _plain(rows, owner, cells, plain) if plain else []
    for number, total in enumerate(totals):
        if total.distinct:
            branches.append(_distinct(*cells.assign(rows), owner, number, total))
    return Union(tuple(map(Column, _HEADING.values())), tuple(branches))


def with_norms(values: Relation, owner: Column, norms: dict[Column, Expression]) -> Relation:
    """Each row with its owner's sums of the given sizes."""
    again = owner.twin()
    sums = Aggregate(values, (owner,), {norm: Aggregation("clip_sum", size) for norm, size in norms.items()})
    return Join(
        values,
        Project(sums, {again: owner, **{norm: norm for norm in norms}}),
        "inner",
        call("eq", owner, again),
    )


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


def _plain(rows: Relation, owner: Column, cells: Cells, totals: dict[int, Total]) -> list[Relation]:
    parts = {part: Column(part.type) for total in totals.values() for part in total.parts.values()}
    arguments = {part.argument: Column(part.argument.type) for part in parts if part.argument}
    calls = {
        column: Aggregation(part.function, part.argument and arguments[part.argument], part.distinct)
        for part, column in parts.items()
    }
    alone = _is_row_number(rows, owner)
    if alone:
        grouped, cell = cells.assign(extend(rows, {new: of_one_row(old) for old, new in parts.items()}), once=True)
    else:
        rows = extend(rows, {new: old for old, new in arguments.items()})
        grouped, cell = cells.assign(by_owner(rows, owner, cells.columns, calls))
    fixed = {number: [Column(WIDE) for _ in total.parts] for number, total in totals.items()}
    items: dict[Column, Expression] = {cell: cell} if alone else {owner: owner, cell: cell}
    for number, total in totals.items():
        kind = WIDE if resolution(total) == 1 else FLOAT
        for value, part in zip(fixed[number], total.parts.values(), strict=True):
            exact = call("fixed_point", call("coalesce", cast(parts[part], kind), 0))
            items[value] = call("greatest", exact, 0) if total.floored else exact
    values = Project(grouped, items)
    norms = {number: Column(WIDE) for number in totals}
    sizes = {norms[number]: call("norm", *fixed[number]) for number in totals}
    if alone or not cells.lists:
        owners = both = extend(values, sizes)
    else:
        both = with_norms(values, owner, sizes)
        owners = both.inputs[1]
    branches = []
    for number, total in totals.items():
        norm, bound, sized, counted = norms[number], fixed_bound(total), both, owners
        if total.norm != "sum" and not alone:
            sized, counted, norm = (_each_cell if total.norm == "max" else _euclidean)(both, owner, fixed[number], norm)
        edge = call("edge", norm) if bound is None else when(call("le", norm, bound), bound, bound + 1)
        if bound is None:
            branches.append(
                _summed(Filter(counted, call("lt", 0, norm)), number, _OWNERS, literal(0), edge, literal(1))
            )
        for part_number, value in enumerate(fixed[number]):
            share = call("share", value, norm, min(bound or STEPS, STEPS))
            branches.append(_summed(Filter(sized, call("ne", value, 0)), number, part_number, cell, edge, value, share))
    return branches


def _each_cell(rows: Relation, owner: Column, values: list[Column], _: Column) -> tuple[Relation, Relation, Column]:
    """Rows in which each cell is clipped by itself; each owner with their largest cell; and that norm's column."""
    norm, size = Column(WIDE), call("norm", *values)
    return extend(rows, {norm: size}), Aggregate(rows, (owner,), {norm: Aggregation("max", size)}), norm


def _euclidean(rows: Relation, owner: Column, values: list[Column], total: Column) -> tuple[Relation, Relation, Column]:
    """The same for a norm that is at least each owner's Euclidean length.

    A square of a value could overflow, so the squares are of its share of the owner's L1 norm, rounded up.
    """
    squares, norm = Column(WIDE), Column(WIDE)
    shares = [call("add", call("abs", call("share", value, total, _FINE)), 2) for value in values]
    square = reduce(partial(call, "add"), (call("multiply", share, share) for share in shares))
    summed = with_norms(Filter(rows, call("lt", 0, total)), owner, {squares: cast(square, WIDE)})
    length = call("divide", call("multiply", cast(total, FLOAT), call("sqrt", cast(squares, FLOAT))), _FINE)
    sized = extend(summed, {norm: cast(call("ceil", call("multiply", length, 1 + 2**-40)), WIDE)})
    return sized, Aggregate(sized, (owner, norm), {}), norm


def _distinct(rows: Relation, cell: Column, owner: Column, number: int, total: Total) -> Relation:
    """Each owner ranks their own (cell, value) pairs, and a pair counts if anyone ranks it within the bound.

    So the bound comes first and duplicates go second: one owner adds at most `bound` pairs, and removes none.
    """
    (part,) = total.parts.values()
    assert part.argument is not None
    value, luck, rank, best = (Column(kind) for kind in (part.argument.type, WIDE, INTEGER, INTEGER))
    pairs = by_owner(Filter(extend(rows, {value: part.argument}), present(value)), owner, (cell, value), {})
    # Any order made of the owner's own data will do, and one that differs between owners finds more values.
    # A row number is not the owner's own data: it depends on the rows before it.
    seeds = (cell, value) if any(isinstance(node, Numbered) for node in walk(rows)) else (cell, value, owner)
    scattered = extend(pairs, {luck: call("scramble", call("concat", *(cast(each, TEXT) for each in seeds)))})
    ranked = Window(scattered, rank, Aggregation("row_number"), (owner,), (SortKey(luck),))
    firsts = Aggregate(ranked, (cell, value), {best: Aggregation("min", rank)})
    return _summed(firsts, number, 0, cell, call("edge", best), literal(1))


def _summed(
    rows: Relation, number: int, part: int, cell: Expression, edge: Expression, *values: Expression
) -> Relation:
    keys = {Column(INTEGER): cell, Column(WIDE): cast(edge, WIDE)}
    sums = {Column(WIDE): Aggregation("clip_sum", cast(value, WIDE)) for value in values}
    outputs: list[Expression] = [literal(number), literal(part), *keys, *sums, cast(0, WIDE)]
    return Project(Aggregate(extend(rows, keys), tuple(keys), sums), {Column(each.type): each for each in outputs[:6]})
