"""Each row has one owner, and each owner's total is clipped."""

from hushql.algebra.relations import Relation
from hushql.facts import Reasoner
from hushql.planner.domains import Fetch
from hushql.planner.strategy import Bounded, Strategy


class Clip(Strategy):
    name = "clip"
    mixes = False

    def bounded(self, rows: Relation, facts: Reasoner, fetch: Fetch) -> Bounded:
        return Bounded(rows, "clip")
