"""Decides what to measure and how to share epsilon. It sees the queries, the policy and public rows only."""

from collections.abc import Sequence
from decimal import Decimal

from hushql.algebra.relations import Query
from hushql.algebra.rewrite import pruned
from hushql.planner.choice import choose_plan
from hushql.planner.effort import check_effort
from hushql.planner.keys.public import Sizes
from hushql.planner.plan import Output, Plan, PublicData
from hushql.planner.rewrites.fanout import with_bounded_fanout
from hushql.planner.rewrites.repeats import remembering
from hushql.planner.strategies import AUTO, CLIP, STRATEGIES


def make_plan(
    queries: Sequence[Query],
    epsilon: Decimal,
    delta: Decimal,
    mechanism: str,
    raw: bool,
    public: PublicData,
    compare: bool = False,
) -> Plan:
    """One finished plan for all the queries, which costs at most `epsilon` and `delta`."""
    for query in queries:
        check_effort(pruned(query.relation, query.relation.columns), public.facts)
    is_free = mechanism == AUTO
    outputs = tuple(Output(each, each) for each in queries)
    wanted = Plan(outputs, CLIP if is_free else STRATEGIES[mechanism], epsilon, delta, raw)
    limited = PublicData(public.facts, Sizes(public.facts, remembering(public.fetch)).fetch_within_limit)
    # Guards on the engine's work do not bear on the choice of a strategy, so only the chosen plan gets them.
    return with_bounded_fanout(choose_plan(wanted, is_free, limited, compare), public.facts.catalog, public.fetch)
