"""Reads nothing and reports zero: the answer that any other must beat."""

from hushql.algebra.relations import Relation
from hushql.analysis.facts import Analyzer
from hushql.core.request import Method
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.strategy import BoundedRows, Strategy


class Zero(Strategy):
    name = "zero"
    reads_rows = False

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        return BoundedRows(
            rows, Method.ZERO, differs="no private row is read, and every count and sum is reported as 0"
        )
