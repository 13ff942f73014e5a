"""Sweeney's heuristic: raise the column with the most different values until few enough rows are left over."""

from collections.abc import Sequence

from hushql.owner.anonymity.lattice import Lattice, Levels, Suppressed


def datafly(lattice: Lattice, limit: Suppressed, priority: Sequence[int]) -> Levels:
    """The first levels that suppress no more than `limit`. Of columns that tie, the first in `priority` is raised."""
    levels = [0] * len(lattice.top)
    while not lattice.evaluate(tuple(levels))[0].within(limit):
        open_columns = (i for i in priority if levels[i] < lattice.top[i])
        levels[max(open_columns, key=lambda i: len(lattice.hierarchies[i].levels[levels[i]].labels))] += 1
    return tuple(levels)
