"""Stability from the policy's `unique` and `max_frequency`, which are enforced by dropping rows."""

from hushql.algebra.relations import Relation
from hushql.analysis.facts import Analyzer
from hushql.core.request import Method
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.capping import declared_caps, fewest_caps, what_is_dropped
from hushql.planner.strategies.cuts import cut
from hushql.planner.strategies.strategy import BoundedRows, Strategy


class Cap(Strategy):
    name = "cap"

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        rows = cut(rows, facts, fetch)
        rows, caps = fewest_caps(rows, list(declared_caps(rows, facts)), facts)
        return BoundedRows(rows, Method.STABLE, what_is_dropped(rows, caps))
