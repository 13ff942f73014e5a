"""Limits the size of an exact answer on the server, where one forgotten join condition could take all the memory."""

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Limit, Query, keep
from hushql.algebra.types import INTEGER, TEXT, WIDE
from hushql.errors import PastLimit
from hushql.planner.keys.domains import Fetch

MAX_CELLS = 10_000_000
MAX_CHARACTERS = 250_000_000


def check_size(query: Query, fetch: Fetch) -> None:
    """Has the engine measure the answer to a query of public tables, before any of it is fetched."""
    columns = [column for _, column in query.outputs]
    rows = Limit(keep(query.relation, columns), (), MAX_CELLS // len(columns) + 1)
    lengths = {Column(WIDE): Aggregation("sum", call("length", each)) for each in columns if each.type == TEXT}
    sizes = Aggregate(rows, (), {Column(INTEGER): Aggregation("count"), **lengths})
    count, *characters = (each[0].as_py() or 0 for each in fetch(sizes).columns)
    if count * len(columns) > MAX_CELLS or sum(characters) > MAX_CHARACTERS:
        raise PastLimit(
            f"the answer is past the limit of {MAX_CELLS:,} cells, or {MAX_CHARACTERS:,} characters.",
            "Check that each join has its condition, or add a LIMIT.",
        )
