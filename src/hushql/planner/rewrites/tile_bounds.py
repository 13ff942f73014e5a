"""Holds a tile's mean, extremes and quantiles between the tile's own cuts.

All of a tile's values lie between two released numbers. That says more than a noisy sum does about the small values,
whose noise is scaled to the large ones. It is post-processing, and narrows the intervals too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hushql.algebra.build import call, cast, present, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Join, Project, Relation, extend, keep, walk
from hushql.algebra.rewrite import copied
from hushql.algebra.types import FLOAT
from hushql.planner.aggregates.grids import Grid
from hushql.planner.aggregates.measures import without_float_cast

MOST_CUTS = 19
"""The bounds' expressions grow with the square of the number of cuts."""
_FAR = 1_000
"""A cut is far from the rows if it is this many times the middle one."""
_AMONG_THE_VALUES = ("avg", "min", "max", "quantile_cont", "quantile_disc")


@dataclass(frozen=True)
class Tiling:
    """An `ntile` across all people, and the aggregate that releases its cuts as positions on the grid."""

    tile: Column
    ordered_by: Column
    is_descending: bool
    cuts: Aggregate
    grid: Grid

    def bounded(self, node: Aggregate) -> Relation | None:
        """The aggregate with its values held to the cuts, or None unless it groups by tile and reads their values."""
        tiles, values = (_copies_of(each, node.input) for each in (self.tile, self.ordered_by))
        tile = next((key for key in node.keys if key in tiles), None)
        held = [
            column
            for column, item in node.items.items()
            if item.function in _AMONG_THE_VALUES and without_float_cast(item.reads[0]) in values
        ]
        if tile is None or not held:
            return None
        # A copy of an aggregate is answered from the same release.
        cuts, _ = copied(self.cuts)
        free = {column: column.twin() if column in held else column for column in node.items}
        rows: Relation = Join(replace(node, items={free[old]: item for old, item in node.items.items()}), cuts)
        middle = cuts.columns[len(cuts.columns) // 2]
        positions = {Column(end.type): end for end in self._ends(tile, cuts.columns)}
        low, high = (Column(FLOAT) for _ in positions)
        rows = extend(
            extend(rows, positions),
            dict(zip((low, high), map(self._value, positions, [middle] * 2, (-1, 1)), strict=True)),
        )
        inside = {
            column: when(
                present(free[column]), cast(call("least", call("greatest", free[column], low), high), column.type)
            )
            for column in held
        }
        return keep(extend(rows, inside), node.columns)

    def _ends(self, tile: Column, cuts: Sequence[Column]) -> list[Expression]:
        """The least and the greatest position of the tile's values, or NULL at an end that is open.

        Noisy cuts may be out of order. A row that is past k cuts is still past one that is not among the first k - 1.
        """
        numbers = range(1, len(cuts) + 1)
        after = (each for k in numbers for each in (call("eq", tile, k + 1), call("least", *cuts[k - 1 :])))
        up_to = (each for k in numbers for each in (call("eq", tile, k), call("greatest", *cuts[:k])))
        ends = [call("case", *after, None), call("case", *up_to, None)]
        return [call("subtract", 0, each) for each in reversed(ends)] if self.is_descending else ends

    def _value(self, position: Column, middle: Column, outwards: int) -> Expression:
        """The bound at a position. It is NULL if it lies far inwards, since noise has then put a cut among no rows."""
        value = call("add", self.grid.value(position), call("multiply", self.grid.rounding(position), outwards))
        reach = call("multiply", call("abs", self.grid.value(middle)), _FAR)
        return call("shown", when(call("le", call("multiply", value, -outwards), reach), value))


def _copies_of(column: Column, relation: Relation) -> set[Column]:
    found = {column}
    for node in walk(relation):
        if isinstance(node, Project):
            found |= {new for new, old in node.items.items() if old in found}
    return found
