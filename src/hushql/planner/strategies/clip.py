"""Each row has one owner, and each owner's total is clipped."""

from hushql.algebra.relations import Relation
from hushql.analysis.facts import Analyzer
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.strategy import Bounded, Strategy


class Clip(Strategy):
    name = "clip"
    mixes = False

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> Bounded:
        return Bounded(rows, "clip")
