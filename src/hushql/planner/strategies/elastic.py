"""Flex's elastic sensitivity: unique keys are enforced, and other frequencies are read from the data."""

from hushql.algebra.relations import Relation
from hushql.analysis.facts import Analyzer
from hushql.core.request import Method
from hushql.display.notes import Note, NoteKind
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.capping import declared_caps, fewest_caps, what_is_dropped
from hushql.planner.strategies.cuts import cut
from hushql.planner.strategies.strategy import BoundedRows, Strategy

_SMOOTHED = 1_000.0
"""Stands for a frequency after smoothing, when deciding which unique keys are worth enforcing."""
_NOTE = "The size of elastic's noise depends on the data and is private, so there are no intervals or marks."


class Elastic(Strategy):
    name = "elastic"
    needs_delta = True
    hides_noise = True

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        rows = cut(rows, facts, fetch)
        unique = [cap for cap in declared_caps(rows, facts) if cap.limit == 1]
        rows, caps = fewest_caps(rows, unique, facts, lambda *_: _SMOOTHED)
        return BoundedRows(rows, Method.ELASTIC, [Note(_NOTE, NoteKind.APPROXIMATE), *what_is_dropped(rows, caps)])
