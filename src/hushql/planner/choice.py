"""Chooses among the strategies, by the error that public facts predict for each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_sharing
from hushql.core.certificate import certify, smoothing_for
from hushql.core.request import Cost, Request, Search
from hushql.core.units.methods import Units
from hushql.errors import PastLimit, QueryRefused
from hushql.planner.passes import run_passes
from hushql.planner.plan import Candidate, PilotTotal, Plan, PublicData
from hushql.planner.strategies import CAP, CLIP, STRATEGIES
from hushql.planner.strategies.cuts import Undeclared
from hushql.planner.strategies.strategy import Strategy

_LOST_GROUP = 20
"""An inner group of about this many noise scales can be missed or misjudged, and all its rows with it."""


@dataclass(frozen=True)
class _Option:
    plan: Plan
    error: float
    """The median noise on the noisiest value shown, taking a bound that is yet to be chosen as 1."""
    searches: bool

    @property
    def mixes(self) -> bool:
        return any(each.strategy.mixes for each in self.plan.outputs)

    @property
    def differs(self) -> str:
        return "; ".join(each.differs for each in self.plan.outputs if each.differs)


def choose_plan(wanted: Plan, is_free: bool, public: PublicData, compare: bool) -> Plan:
    """Runs the passes with the plan's strategy. If the choice `is_free` and that does badly, it tries the others.

    With `compare`, the plan lists every strategy as a candidate, even where the choice was plain.
    """

    @cache
    def attempt(strategy: Strategy) -> Plan | QueryRefused:
        outputs = tuple(replace(each, strategy=strategy) for each in wanted.outputs)
        try:
            return run_passes(replace(wanted, outputs=outputs), public)
        except QueryRefused as refusal:
            return refusal

    @cache
    def option(strategy: Strategy) -> _Option | QueryRefused:
        plan = attempt(strategy)
        try:
            return plan if isinstance(plan, QueryRefused) else _predicted(plan, public.mixing)
        except QueryRefused as refusal:
            return refusal

    chosen = attempt(wanted.outputs[0].strategy)
    if is_free and (isinstance(chosen, QueryRefused) or _releases_inner_groups(chosen)):
        chosen = _best(option)
    if isinstance(chosen, QueryRefused):
        raise QueryRefused(chosen.reason, chosen.advice, chosen.place)
    if compare and chosen.requests:
        return replace(chosen, candidates=tuple(_candidate(each, option(each)) for each in STRATEGIES.values()))
    return chosen


def _releases_inner_groups(plan: Plan) -> bool:
    """Whether groups are released only to be aggregated again. It is the one case where clipping can be beaten."""
    return any(plan.requests[index].keys for index in plan.inner)


def _best(option: Callable[[Strategy], _Option | QueryRefused]) -> Plan | QueryRefused:
    """The plan with the least predicted error that answers the question asked, or else the most useful refusal."""
    found = (option(each) for each in STRATEGIES.values() if each.reads_rows)
    faithful = [each for each in found if isinstance(each, _Option) and not each.differs]
    if faithful:
        # Among mixed rows a search needs many times more of them, so it is a last resort.
        return min(faithful, key=lambda each: (each.error == math.inf, each.searches and each.mixes, each.error)).plan
    refusal, capped = option(CLIP), option(CAP)
    assert isinstance(refusal, QueryRefused)
    if isinstance(capped, Undeclared):
        return QueryRefused(refusal.reason, f"{refusal.advice} {capped.advice}", refusal.place)
    return capped if isinstance(capped, PastLimit) else refusal


def _predicted(plan: Plan, facts: Analyzer) -> _Option:
    certificate = certify(plan.requests, Cost(Fraction(plan.epsilon), Fraction(plan.delta)), facts.catalog)
    shown, lost, searches = 0.0, 0.0, False
    for index, (request, units) in enumerate(zip(plan.requests, certificate.units, strict=True)):
        # A level that is added up from another has no epsilon, and no noise of its own.
        if units is None or not request.cost.epsilon or any(isinstance(total, PilotTotal) for total in request.totals):
            continue
        rows = _stability(request, units, facts)
        bounds = [1 if isinstance(total.bound, Search) else total.bound for total in request.totals]
        scales = [rows * float(bound / total.epsilon) for bound, total in zip(bounds, request.totals, strict=True)]
        scale = max(scales, default=rows / float(request.cost.epsilon))
        searches |= bool(request.quantiles) or any(isinstance(total.bound, Search) for total in request.totals)
        if index in plan.inner and request.keys:
            hopeless = most_sharing(request.rows, request.keys, facts) <= _LOST_GROUP * scale
            lost += math.inf if hopeless else _LOST_GROUP * scale
        else:
            shown = max(shown, math.log(2) * scale * max(each.noise_factor for each in plan.outputs))
    return _Option(plan, shown + lost, searches)


def _stability(request: Request, units: Units, facts: Analyzer) -> float:
    """How many rows one unit can change. The data's frequencies are private, so it uses the policy's, or else 1."""
    if units.elastic is None:
        return float(units.most)
    limits = {each: most_sharing(each[0].input, [each[1]], facts) for each in units.elastic.questions}
    guessed = {question: int(limit) if limit < math.inf else 1 for question, limit in limits.items()}
    return 2 * units.elastic.smoothed(guessed, smoothing_for(request))


def _candidate(strategy: Strategy, option: _Option | QueryRefused) -> Candidate:
    name = strategy.name
    if isinstance(option, QueryRefused):
        return Candidate(name, refused=f"{option.reason} {option.advice}".strip())
    if option.error == math.inf:
        return Candidate(name, refused="the policy's limits make every inner group too small to be released.")
    error = option.error if strategy.reads_rows else None
    return Candidate(name, error, option.searches and strategy.reads_rows, option.differs)
