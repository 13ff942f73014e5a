"""Stability from the policy's `unique` and `max_frequency`, which are enforced by dropping rows."""

from hushql.algebra.relations import Relation
from hushql.facts import Reasoner
from hushql.planner.capping import declared_caps, fewest_caps, what_is_dropped
from hushql.planner.cuts import cut
from hushql.planner.domains import Fetch
from hushql.planner.strategy import Bounded, Strategy


class Cap(Strategy):
    name = "cap"

    def bounded(self, rows: Relation, facts: Reasoner, fetch: Fetch) -> Bounded:
        rows = cut(rows, facts, fetch)
        rows, caps = fewest_caps(rows, list(declared_caps(rows, facts)), facts)
        return Bounded(rows, "stable", what_is_dropped(rows, caps))
