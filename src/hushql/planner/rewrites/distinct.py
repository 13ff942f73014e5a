"""Counting the rows of a SELECT DISTINCT, as the COUNT(DISTINCT …) that it is."""

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Column, Expression, can_inline, substitute
from hushql.algebra.relations import Aggregate, Project, extend
from hushql.algebra.types import TEXT
from hushql.analysis.facts import Analyzer


def as_distinct_count(node: Aggregate, needed: set[Column], facts: Analyzer) -> Aggregate:
    """Rewrites a count of distinct rows as COUNT(DISTINCT …). Releasing the rows first would miss the rare ones."""
    inner, keys = node.input, dict[Column, Expression]({key: key for key in node.keys})
    while isinstance(inner, Project) and can_inline(inner.items, *keys.values()):
        keys = {key: substitute(value, inner.items) for key, value in keys.items()}
        inner = inner.input
    if (
        not isinstance(inner, Aggregate)
        or needed & set(inner.items)
        or facts(inner).private
        or not facts(inner.input).private
    ):
        return node
    if not (inner.keys and node.items) or any(item != Aggregation("count") for item in node.items.values()):
        return node
    texts = [cast(key, TEXT) for key in inner.keys]
    spelled = (call("coalesce", call("concat", cast(call("length", text), TEXT), ":", text), "-") for text in texts)
    count = Aggregation("count", call("concat", *spelled), distinct=True)
    return Aggregate(extend(inner.input, keys), node.keys, dict.fromkeys(node.items, count), place=node.place)
