"""Tells groups that hold rows from public keys that may have none, by the released values and their noise.

Plain SQL has no row for an empty group. A release has one for every public key, and such rows must not fill a
LIMIT or find a match in a join.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, call, literal, when
from hushql.algebra.expressions import Call, Column, Expression, can_inline, substitute
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Project,
    Relation,
    Union,
    Window,
    extend,
    keep,
    where,
)
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER
from hushql.core.request import Margins, NoisySums
from hushql.planner.plan import margins_of

BEYOND_CHANCE = 30.0
"""Noise exceeds this many of its scales about once in 10^13 times."""
NULL_IS_CLEAR = math.log(10_000)
"""A listed NULL key is shown if its cell is this many scales of noise from zero. Chance does that once in 10,000."""
_EXACT = 1e-3
"""With less noise than this on a count, a group in which nothing stands out is taken to be empty for certain."""
_ODDS = 200
"""Some empty group passes for one with rows in about one answer out of this many."""
_ORDINARY = 3.0
"""Noise stays within this many of its scales 95% of the time."""

_CLEAR, _LIKELY, _DOUBTFUL = range(3)
"""Grades of doubt that a group holds rows. `_LIKELY` is a cell of a sparse table whose two margins both stand out."""


class Doubtful(IntEnum):
    """What a query needs done with the groups that cannot be told from empty. Each is stricter than the last."""

    SHOWN = 0
    GRADED = 1
    """They are left out only if the noise is too small to hide a row. Otherwise a LIMIT takes them last."""
    LEFT_OUT = 2
    """They are left out, unless no group at all stands out: a noisy answer then says more than an empty one."""


@dataclass(frozen=True)
class Graded:
    """A release's cells with two more columns."""

    relation: Relation
    doubt: Column
    """Lower where it is more certain that the group holds rows."""
    any_clear: Column

    def computing(self, outputs: Mapping[Column, Expression]) -> "Graded":
        """With these outputs in place of the released columns."""
        items = {**outputs, self.doubt: self.doubt, self.any_clear: self.any_clear}
        return replace(self, relation=Project(self.relation, items))

    def rows(self, doubtful: Doubtful) -> Relation:
        """The cells that such a use keeps."""
        kept = any_of([call("lt", self.doubt, _DOUBTFUL), call("not", self.any_clear)])
        return where(self.relation, [kept] if doubtful is Doubtful.LEFT_OUT else [])


def graded(cells: Relation, release: Relation, totals: Sequence[NoisySums], presence: NoisySums) -> Graded:
    """Grades `cells`, which have the columns of `release`. `presence` is a total that is zero only in empty cells.

    A cell is clear if any of its values is further from zero than noise would put any of the empty cells. Those are
    reckoned by counting the cells that look empty, so in a table with none, even small groups are clear.
    """
    sizes = [
        call("divide", call("abs", column) if part.function == "sum" else column, total.noise_column)
        for total in totals
        for column, part in total.parts.items()
    ]
    strength = call("greatest", *sizes, 0.0)
    looks_empty = call("lt", strength, _ORDINARY + math.log(len(sizes)))
    empty, strongest, level, highest = Column(INTEGER), Column(FLOAT), Column(FLOAT), Column(FLOAT)
    whole = Aggregate(
        release, (), {empty: Aggregation("count", when(looks_empty, True)), strongest: Aggregation("max", strength)}
    )
    by_chance = call("ln", call("add", call("multiply", empty, float(_ODDS * len(sizes))), 1))
    summary = Project(whole, {level: call("shown", by_chance), highest: call("shown", strongest)})
    is_exact = call("lt", presence.noise_column, _EXACT)
    possible = where(cells, [any_of([call("not", is_exact), call("lt", BEYOND_CHANCE, strength)])])
    otherwise = when(
        any_of(_margins_stand_out(each, level) for each in map(margins_of, totals) if each), _LIKELY, _DOUBTFUL
    )
    doubt, any_clear = Column(INTEGER), Column(BOOLEAN)
    grade = when(call("le", level, strength), _CLEAR, otherwise)
    return Graded(
        extend(Join(possible, summary), {doubt: grade, any_clear: call("le", level, highest)}), doubt, any_clear
    )


def _margins_stand_out(margins: Margins, level: Column) -> Expression:
    sides = ((margins.row_column, margins.row_noise_column), (margins.column_column, margins.column_noise_column))
    return all_of(call("lt", call("multiply", noise, level), value) for value, noise in sides)


def ignores_empty_groups(window: Window) -> bool:
    """Whether empty groups leave a window unchanged: it adds counts or sums, and its frame has no offset."""
    value, node = window.item.argument, window.input
    while value is not None and isinstance(node, Project | Filter | Window):
        if isinstance(node, Project) and not can_inline(node.items, value):
            return False
        value, node = substitute(value, node.items) if isinstance(node, Project) else value, node.input
    totals = node.items.items() if isinstance(node, Aggregate) else ()
    zeros = {column for column, item in totals if item.function in ("count", "sum")}
    while isinstance(value, Call) and value.operator == "cast":
        value = value.arguments[0]
    return window.item.function == "sum" and value in zeros and not (window.frame.start or window.frame.end)


class Doubts:
    """Carries the columns that grade groups from their releases up to a LIMIT."""

    def __init__(self) -> None:
        self._columns: set[Column] = set()

    def of(self, relation: Relation) -> list[Column]:
        return [column for column in relation.columns if column in self._columns]

    def worst(self, relation: Relation) -> Expression:
        """The grade of a row: that of the most doubtful group that went into it."""
        own = self.of(relation)
        return call("greatest", *own, _CLEAR) if own else literal(_CLEAR)

    def new(self) -> Column:
        self._columns.add(column := Column(INTEGER))
        return column

    def united(self, union: Union, branches: Sequence[Relation]) -> Union:
        """The union of these in place of its own branches, with a grade for each row if any of them has one."""
        if not any(map(self.of, branches)):
            return Union(union.heading, tuple(branches), place=union.place)
        with_grades = []
        for branch in branches:
            grade, own = Column(INTEGER), [each for each in branch.columns if each not in self._columns]
            with_grades.append(keep(extend(branch, {grade: self.worst(branch)}), [*own, grade]))
        return Union((*union.heading, self.new()), tuple(with_grades), place=union.place)
