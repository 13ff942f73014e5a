"""Later releases over the same groups, whose rows use values that earlier ones gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Column, Expression, substitute
from hushql.algebra.relations import Aggregate, Join, Relation, Released, keep
from hushql.algebra.rewrite import copied
from hushql.core.request import KeyList, NoisySums, Quantile
from hushql.planner.work import Work


class FollowUps:
    """Plans later releases over the first one's cells. `cells` has a row for each, with every release's columns."""

    def __init__(self, first: Released, rows: Relation, work: Work) -> None:
        self.cells: Relation = first
        self._first, self._rows, self._work = first, rows, work
        self.keys = first.heading[: first.key_count]

    def rows_with(self, given: Mapping[Column, Expression]) -> Relation:
        """The private rows, each with the `given` values of its cell. Those are expressions over `cells`."""
        source, names = copied(self.cells)
        # Each cell is a group of one row. Grouping keeps an engine from working the values out again for each row.
        items = {new: Aggregation("min", substitute(old, names)) for new, old in given.items()}
        cells = Aggregate(source, tuple(names[key] for key in self.keys), items)
        return Join(self._rows, cells, "inner", self._same_cell(names))

    def request(self, rows: Relation, totals: Sequence[NoisySums], quantiles: Sequence[Quantile] = ()) -> None:
        """Ask for another release, and add its columns to `cells`."""
        source, names = copied(self._first)
        lists = [KeyList(self.keys, keep(source, [names[key] for key in self.keys]))] if self.keys else []
        released = self._work.request(rows, lists, totals, quantiles)
        names = {key: key.twin() for key in self.keys}
        renamed = replace(released, heading=tuple(names.get(column, column) for column in released.heading))
        self.cells = Join(self.cells, renamed, "inner", self._same_cell(names))

    def _same_cell(self, names: Mapping[Column, Column]) -> Expression:
        return all_of(call("same", key, names[key]) for key in self.keys)
