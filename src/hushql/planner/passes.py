"""The passes that turn queries into a finished plan. Each takes a plan and returns one."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from hushql.core.units.ownership import is_public
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.collect import collect
from hushql.planner.plan import Plan, PublicData
from hushql.planner.records import check_delta
from hushql.planner.reliance import reliance_notes
from hushql.planner.rewrites.completed import with_small_groups_kept
from hushql.planner.rewrites.key_filters import with_key_filters
from hushql.planner.rewrites.preserved import with_public_rows_kept
from hushql.planner.rewrites.set_operations import with_sides_alike
from hushql.planner.rewrites.tiles import with_cuts
from hushql.planner.separate import separate
from hushql.planner.shares import allocate
from hushql.planner.work import AMPLE_EPSILON, Work


def rewrite(plan: Plan, public: PublicData) -> Plan:
    """Replaces ranks across people with cuts, and lets the strategy put each query in a form that it can bound."""
    outputs = []
    for output in plan.outputs:
        strategy = output.strategy
        query, notes = with_cuts(output.query, public, plan.epsilon >= AMPLE_EPSILON)
        made = strategy.rewritten(query, public.facts_for(strategy), plan.raw)
        if strategy.needs_delta and not plan.delta and not is_public(made.query.relation, public.facts.catalog):
            raise QueryRefused(f"{strategy.name} needs a delta above 0.", "Give one, if the policy's budget has any.")
        rewritten = replace(output, query=made.query, noise_factor=made.noise_factor, differences=(made.differs,))
        outputs.append(rewritten.noting(*notes, *made.notes))
    return replace(plan, outputs=tuple(outputs))


def reshape(plan: Plan, public: PublicData) -> Plan:
    """Puts each query in an equal form whose rows have owners where they had none, or whose releases are smaller."""
    outputs = []
    for output in plan.outputs:
        query, facts = output.query, public.facts
        work = Work(facts, public.fetch, plan.epsilon, plan.delta, plan.raw, output.strategy)
        if not output.strategy.mixes:
            query = with_sides_alike(with_public_rows_kept(query, work), facts)
            query = with_key_filters(with_small_groups_kept(query, facts), facts)
        outputs.append(replace(output, query=query).noting(*work.notes))
    return replace(plan, outputs=tuple(outputs))


def finish(plan: Plan, public: PublicData) -> Plan:
    """Settles the cost, and puts the warnings first among each output's notes."""
    check, outputs = None, []
    if any(each.cost.delta for each in plan.requests):
        check = check_delta(plan.delta, plan.requests, public.facts.catalog, public.fetch)
    for output in plan.outputs:
        warnings = []
        if output.differs:
            warnings.append(Note(f"This answers a different question: {output.differs}.", NoteKind.DIFFERENT_QUESTION))
        if check and output.requests:
            warnings.append(Note(str(check), NoteKind.DELTA))
        relied = reliance_notes((plan.requests[index].rows for index in output.requests), public.facts)
        outputs.append(replace(output, notes=tuple(dict.fromkeys([*warnings, *output.notes, *relied]))))
    return replace(
        plan,
        outputs=tuple(outputs),
        epsilon=plan.epsilon if any(each.cost.epsilon for each in plan.requests) else Decimal(0),
        delta=plan.delta if check else Decimal(0),
        delta_check=check,
    )


PASSES: tuple[Callable[[Plan, PublicData], Plan], ...] = (rewrite, reshape, separate, collect, allocate, finish)


def run_passes(plan: Plan, public: PublicData) -> Plan:
    for each in PASSES:
        plan = each(plan, public)
    return plan
