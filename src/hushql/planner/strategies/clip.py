"""Each row has one owner, and each owner's total is clipped."""

from hushql.algebra.relations import Relation
from hushql.analysis.facts import Analyzer
from hushql.core.request import Method
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.strategy import BoundedRows, Strategy


class Clip(Strategy):
    name = "clip"
    mixes = False

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        return BoundedRows(rows, Method.CLIP)
