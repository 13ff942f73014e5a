"""Combines the rounds' measurements of each total, before the rest of the query is run on them.

Ratios, subtotals, filters and orders are then all computed from one set of values, and so agree with one another.
A round's weight is the square of its epsilon, which is the inverse of its noise's variance. Weights that followed the
intervals would favour the rounds that happened to miss the heaviest people.

With a proven bound the rounds' errors are independent, and the combined noise is smaller. Rounds of the ladder all fail
to see the same few heavy people, so their errors are not independent. Such a total gets the combined value, but its
interval stays as wide as the latest round's. That slack offsets the luck of stopping at the first narrow interval.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Released, walk
from hushql.answer.denoise import Floats
from hushql.answer.draws import REACH, ReleasedTable
from hushql.core.bounding.rounds import Releases
from hushql.core.request import KeyCount, NoisySums, Request, Search
from hushql.planner.plan import Plan

_Earlier = Sequence[tuple[float, ReleasedTable]]
"""A table from each earlier round, with that round's epsilon over the latest's."""


def combined(plan: Plan, rounds: Sequence[tuple[float, Releases]]) -> Releases:
    """The latest round's tables, with the earlier rounds worked in. Each round comes with its epsilon."""
    (epsilon, latest), found = rounds[-1], Releases()
    found.findings, linked = latest.findings, set(_linked(plan.requests))
    for index, request in enumerate(plan.requests):
        *earlier, (_, table) = ((own / epsilon, ReleasedTable(request, e[index], e.findings)) for own, e in rounds)
        rows = table.rows
        for total in request.totals if index not in linked and table.cells else ():
            for column, values in _averaged(total, table, earlier):
                place = request.heading.index(column)
                rows = rows.set_column(place, rows.column_names[place], pa.array(values))
        found.append(rows)
    return found


def _linked(requests: Sequence[Request]) -> Iterator[int]:
    """The requests whose rows read another, as a residual reads its pilot, and those that they read.

    Each round of the first kind measures a different quantity, and the second must stay as the first saw it.
    """
    for index, request in enumerate(requests):
        for node in walk(request.rows):
            if isinstance(node, Released):
                yield from (index, node.index)


def _averaged(total: NoisySums, latest: ReleasedTable, earlier: _Earlier) -> Iterator[tuple[Column, Floats]]:
    """The total's new columns. Cells are matched by their keys, and one that a round lacks gets nothing from it."""
    earlier = [(share, table) for share, table in earlier if table.cells and _is_comparable(total, table)]
    if not earlier or not _is_comparable(total, latest):
        return
    keys, scale, has_tail = latest.keys(latest.request.keys), latest[total.noise_column], latest.has_tail(total)
    weights, squares, moves = np.ones(latest.cells), scale**2, {part: np.zeros(latest.cells) for part in total.parts}
    for share, table in earlier:
        known = {key: place for place, key in enumerate(table.keys(table.request.keys))}
        places = np.array([known.get(key, -1) for key in keys])
        weight = share**2 * (places >= 0)
        weights, squares = weights + weight, squares + (weight * table[total.noise_column][places]) ** 2
        # A small round of the ladder can mistake noise for a crowd, and be wrong by any amount.
        limit = REACH * scale / share if has_tail else np.inf
        for part in total.parts:
            moves[part] += weight * np.clip(table[part][places] - latest[part], -limit, limit)
    yield from ((part, latest[part] + move / weights) for part, move in moves.items())
    if not has_tail:
        # A sum of Laplace draws has lighter tails than one draw of the same variance, so its interval errs wide.
        yield total.noise_column, np.sqrt(squares) / weights


def _is_comparable(total: NoisySums, table: ReleasedTable) -> bool:
    """Whether the round estimated the whole total, and not what a bound of its own left of it.

    A count that discovered its keys is known only where it came out high, so an average of such counts would be too.
    """
    if isinstance(total, KeyCount) or table.is_sparse(total) or table.has_too_few_people(total):
        return False
    return table.has_tail(total) or not isinstance(total.bound, Search)
