"""Tells whether a round has discovered all of a query's groups, by counting the people outside those that it found.

A small round finds only the largest groups. Their intervals may be narrow, but they are not the answer.
"""

from dataclasses import dataclass
from fractions import Fraction

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, when
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Join, Released
from hushql.algebra.types import BOOLEAN, FLOAT
from hushql.answer.draws import REACH
from hushql.core.request import Request, Total
from hushql.planner.keys.discovered import TopKeys

_UNSEEN = 0.02
"""The groups count as all found only once noise could hide no more than this share of the people."""


@dataclass(frozen=True)
class Census:
    """A count of the people inside and outside the groups that one request discovers."""

    request: Request
    """The count, at an epsilon of 1."""
    index: int
    """The place of the request that discovers."""
    enough: int | None
    """How many groups the query wants, if it wants only the top few."""

    def finds_all(self, groups: pa.Table, counts: pa.Table) -> bool:
        """Given the two requests' released tables, whether no group is missing that the count could notice."""
        if self.enough is not None and groups.num_rows >= self.enough:
            return True
        inside, outside, scale = (float(column[0].as_py()) for column in counts.columns[:3])
        return outside <= REACH * scale <= _UNSEEN * inside


def census_of(request: Request, index: int) -> Census | None:
    """The count for the request at that place in its plan, or None if its keys are all listed."""
    if request.discovery is None:
        return None
    twins, is_found = {column: column.twin() for column in request.heading}, Column(BOOLEAN)
    same = all_of(call("same", key, twins[key]) for key in request.discovery.columns)
    rows = Join(request.rows, Released(tuple(twins.values()), index, len(request.keys)), "mark", same, is_found)
    # The two parts share a bound of 1, so someone with rows on both sides counts half on each.
    parts = {Column(FLOAT): Aggregation("max", when(side, 1)) for side in (is_found, call("not", is_found))}
    total = Total("the people outside the groups that were found", parts, Fraction(1), Fraction(1))
    top = request.discovery.popular
    enough = top.wanted if isinstance(top, TopKeys) else None
    return Census(Request(rows, (), None, (total,), method=request.method), index, enough)
