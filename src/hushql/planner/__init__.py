"""Decides what to measure and how to share epsilon. It sees the queries, the policy and public rows only."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from hushql.algebra.relations import Query
from hushql.algebra.rewrite import pruned
from hushql.planner.choice import choose_plan
from hushql.planner.effort import check_effort
from hushql.planner.keys.public import Sizes
from hushql.planner.passes import run_passes
from hushql.planner.plan import Output, Plan, PublicData
from hushql.planner.rewrites.fanout import with_bounded_fanout
from hushql.planner.rewrites.repeats import remembering
from hushql.planner.strategies import AUTO, CLIP, STRATEGIES


def make_plan(
    query: Query,
    epsilon: Decimal,
    delta: Decimal,
    mechanism: str,
    raw: bool,
    public: PublicData,
    compare: bool = False,
) -> Plan:
    """One finished plan for the query, which costs at most `epsilon` and `delta`."""
    check_effort(pruned(query.relation, query.relation.columns), public.facts)
    is_free = mechanism == AUTO
    output = Output(query, query, CLIP if is_free else STRATEGIES[mechanism])
    chosen = choose_plan(Plan((output,), epsilon, delta, raw), is_free, _limited(public), compare)
    # Guards on the engine's work do not bear on the choice of a strategy, so only the chosen plan gets them.
    return with_bounded_fanout(chosen, public.facts.catalog, public.fetch)


def join_plans(plans: Sequence[Plan], weights: Sequence[Fraction], public: PublicData) -> Plan:
    """One plan in place of several of one query each, at the cost of one. Each query keeps the strategy that it had."""
    alone = (output for plan in plans for output in plan.outputs)
    outputs = (
        Output(each.asked, each.asked, each.strategy, weight) for each, weight in zip(alone, weights, strict=True)
    )
    epsilon, delta = max(each.epsilon for each in plans), max(each.delta for each in plans)
    joined = run_passes(Plan(tuple(outputs), epsilon, delta, plans[0].raw), _limited(public))
    return with_bounded_fanout(joined, public.facts.catalog, public.fetch)


def _limited(public: PublicData) -> PublicData:
    return PublicData(public.facts, Sizes(public.facts, remembering(public.fetch)).fetch_within_limit)
