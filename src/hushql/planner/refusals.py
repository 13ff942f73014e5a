"""Refuses what would show or compare individuals' rows, and says how to ask instead."""

from hushql.algebra.relations import Aggregate, Join, Limit, Relation, Union, Window
from hushql.analysis.facts import Analyzer
from hushql.analysis.subtotals import flags_among
from hushql.core.units.stability import numbers_copies
from hushql.errors import QueryRefused


def lists_individuals(relation: Relation, facts: Analyzer) -> QueryRefused:
    while not isinstance(relation, Aggregate | Join) and relation.inputs:
        relation = relation.inputs[0]
    if not isinstance(relation, Aggregate):
        return QueryRefused(
            "this lists individuals' rows, and hushql releases only aggregates of many people.",
            "Select COUNT, SUM, AVG or another aggregate, with GROUP BY for the detail that you need.",
            relation.place,
        )
    names = min(", ".join(c.label for c in columns) for _, columns in facts(relation.input).identifying(relation.keys))
    return QueryRefused(
        f"this lists individuals: each value of {names} belongs to one person, so no group could be shown.",
        f"Leave out {names}, or put this in a subquery and aggregate its rows, for example with AVG or COUNT.",
        relation.place,
    )


def check_confined(node: Relation, is_result: bool, facts: Analyzer) -> None:
    """Refuses a union, a window or a limit of private rows, unless each row still depends on one unit alone."""
    parts = [facts(each) for each in node.inputs]
    if not any(part.private for part in parts):
        return
    if isinstance(node, Union):
        if facts.mixing or all(part.private and part.population == parts[0].population for part in parts):
            return
        refusal = (
            "this combines rows that are protected in different ways.",
            "Aggregate each side first, then combine the results.",
        )
        if flags_among(node.heading):
            refusal = (
                "some of these grouping sets have a row for each person, and others add up many people.",
                "Put the person's key in every set, as in GROUP BY id, ROLLUP (…), or in none.",
            )
    elif isinstance(node, Window):
        if (facts.mixing and numbers_copies(node)) or (parts[0].identifying(node.partition) and not parts[0].mixed):
            return
        refusal = (
            "this ranks or compares rows of different people, so one person could change everyone's result.",
            "PARTITION BY the person's key too. To place people among the others, use ntile, percent_rank or cume_dist "
            "with an ORDER BY, or compare with a threshold such as (SELECT median(x) FROM …).",
        )
    else:
        assert isinstance(node, Limit)
        refusal = (
            "LIMIT picks among different people's rows, so one person could push others out.",
            "Filter by a threshold, or keep each person's first rows with row_number() OVER (PARTITION BY …).",
        )
    if is_result:
        raise lists_individuals(next(each for each in node.inputs if facts(each).private), facts)
    raise QueryRefused(*refusal, node.place)
