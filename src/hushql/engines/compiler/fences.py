"""Where an engine must be kept from writing one step's expressions into the next.

Optimisers replace a computed column by its definition. Along a chain of steps that each use the last one's column
twice, that doubles the expression at every step, and planning never ends.
"""

from collections import Counter
from collections.abc import Iterable

from hushql.algebra.expressions import Column, calls_in, size_of
from hushql.algebra.relations import Aggregate, Project, Relation, Union

_MOST_INLINED = 2_000
"""Operators that a step may gain from the steps below it."""
_GUARDS = 3
"""An operator's guard repeats its argument about this often."""


def fenced(nodes: Iterable[Relation]) -> set[Relation]:
    """Takes nodes with inputs first, and gives those whose columns the engine must compute before it goes on."""
    found: set[Relation] = set()
    sizes: dict[Relation, Counter[Column]] = {}
    for node in nodes:
        below: Counter[Column] = Counter()
        for each in node.inputs:
            below.update(sizes.get(each, ()))
        gains = {
            read: _GUARDS
            * sum(below[part] for call in calls_in(read) for part in call.arguments if isinstance(part, Column))
            for read in (node.reads if below else ())
        }
        if max(gains.values(), default=0) > _MOST_INLINED:
            found.update(node.inputs)
            below, gains = Counter(), {}
        if isinstance(node, Project):
            below = Counter(
                {
                    new: below[old] if isinstance(old, Column) else size_of(old) + gains.get(old, 0)
                    for new, old in node.items.items()
                }
            )
        elif isinstance(node, Union):
            below = Counter(
                {new: max(below[each.columns[i]] for each in node.branches) for i, new in enumerate(node.heading)}
            )
        elif isinstance(node, Aggregate):
            below = Counter({key: below[key] for key in node.keys})
        sizes[node] = +below
    return found
