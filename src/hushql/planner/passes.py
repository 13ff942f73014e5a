"""The passes that turn queries into a finished plan, for one strategy. Each takes a plan and returns one."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from hushql.algebra.rewrite import pruned
from hushql.core.units.ownership import is_public
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.plan import Output, Plan, PublicData
from hushql.planner.records import check_delta
from hushql.planner.requested import collect
from hushql.planner.separate import separate
from hushql.planner.shares import allocate


def rewrite(plan: Plan, public: PublicData) -> Plan:
    """Lets the strategy put each query in a form that it can bound."""
    strategy, outputs = plan.strategy, []
    for output in plan.outputs:
        made = strategy.rewritten(output.query, public.facts, plan.raw)
        if strategy.needs_delta and not plan.delta and not is_public(made.query.relation, public.facts.catalog):
            raise QueryRefused(f"{strategy.name} needs a delta above 0.", "Give one, if the policy's budget has any.")
        outputs.append(Output(output.asked, made.query, made.noise_factor))
        plan = replace(plan, notes=(*plan.notes, *made.notes), differences=(*plan.differences, made.differs))
    return replace(plan, outputs=tuple(outputs))


def finish(plan: Plan, public: PublicData) -> Plan:
    """Drops the work that no output needs, settles the cost, and puts the warnings first among the notes."""
    outputs = tuple(
        replace(each, query=replace(each.query, relation=pruned(each.query.relation, each.query.wanted)))
        for each in plan.outputs
    )
    warnings, check = [], None
    if plan.differs:
        warnings.append(Note(f"This answers a different question: {plan.differs}.", NoteKind.DIFFERENT_QUESTION))
    if any(each.cost.delta for each in plan.requests):
        check = check_delta(plan.delta, plan.requests, public.facts.catalog, public.fetch)
        warnings.append(Note(str(check), NoteKind.DELTA))
    return replace(
        plan,
        outputs=outputs,
        epsilon=plan.epsilon if any(each.cost.epsilon for each in plan.requests) else Decimal(0),
        delta=plan.delta if check else Decimal(0),
        notes=tuple(dict.fromkeys([*warnings, *plan.notes])),
        delta_check=check,
    )


PASSES: tuple[Callable[[Plan, PublicData], Plan], ...] = (rewrite, separate, collect, allocate, finish)


def run_passes(plan: Plan, public: PublicData) -> Plan:
    for each in PASSES:
        plan = each(plan, public)
    return plan
