"""Reads nothing and reports zero: the answer that any other must beat."""

from hushql.algebra.relations import Relation
from hushql.facts import Reasoner
from hushql.planner.domains import Fetch
from hushql.planner.strategy import Bounded, Strategy


class Zero(Strategy):
    name = "zero"

    def bounded(self, rows: Relation, facts: Reasoner, fetch: Fetch) -> Bounded:
        return Bounded(rows, "zero", differs="no private row is read, and every count and sum is reported as 0")
