"""Chooses among the strategies, by the error that public facts predict for each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache

from hushql.algebra.relations import Query
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_sharing
from hushql.core.certificate import certify, smoothing_for
from hushql.core.request import Cost, Request, Search
from hushql.core.units.methods import Units
from hushql.errors import QueryRefused
from hushql.planner.keys.domains import Fetch
from hushql.planner.keys.public import Sizes
from hushql.planner.plan import Candidate, Plan
from hushql.planner.rewrites.repeats import remembering
from hushql.planner.separate import plan_with
from hushql.planner.strategies import STRATEGIES
from hushql.planner.strategies.cuts import Undeclared

_LOST_GROUP = 20
"""An inner group of about this many noise scales can be missed or misjudged, and all its rows with it."""


@dataclass(frozen=True)
class _Option:
    plan: Plan
    error: float
    """The median noise on the noisiest value shown, taking a bound that is yet to be chosen as 1."""
    searches: bool


def make_plan(
    query: Query,
    epsilon: Decimal,
    delta: Decimal,
    mechanism: str,
    raw: bool,
    facts: Analyzer,
    fetch: Fetch,
    compare: bool = False,
) -> Plan:
    """With `compare`, the plan lists every strategy as a candidate, even where the choice was plain."""
    mixing, fetch = Analyzer(facts.catalog, mixing=True), Sizes(facts, remembering(fetch)).fetch_within_limit

    @cache
    def attempt(name: str) -> Plan | QueryRefused:
        strategy = STRATEGIES[name]
        try:
            return plan_with(strategy, query, epsilon, delta, raw, mixing if strategy.mixes else facts, fetch)
        except QueryRefused as refusal:
            return refusal

    @cache
    def option(name: str) -> _Option | QueryRefused:
        plan = attempt(name)
        try:
            return plan if isinstance(plan, QueryRefused) else _predicted(plan, mixing)
        except QueryRefused as refusal:
            return refusal

    chosen = attempt("clip" if mechanism == "auto" else mechanism)
    if mechanism == "auto" and (isinstance(chosen, QueryRefused) or _releases_inner_groups(chosen)):
        chosen = _best(option)
    if isinstance(chosen, QueryRefused):
        raise QueryRefused(chosen.reason, chosen.advice, chosen.place)
    if compare and chosen.requests:
        return replace(chosen, candidates=tuple(_candidate(name, option(name)) for name in STRATEGIES))
    return chosen


def _releases_inner_groups(plan: Plan) -> bool:
    """Otherwise a plan that clips has no noise to spare: it takes the least bound that it can find."""
    return any(plan.requests[index].keys for index in plan.inner)


def _best(option: Callable[[str], _Option | QueryRefused]) -> Plan | QueryRefused:
    found = (option(name) for name in STRATEGIES if name != "zero")
    faithful = [each for each in found if isinstance(each, _Option) and not each.plan.differs]
    if faithful:
        # Among mixed rows a search needs many times more of them, so it is a last resort.
        return min(
            faithful,
            key=lambda each: (each.error == math.inf, each.searches and each.plan.mechanism != "clip", each.error),
        ).plan
    refusal, capped = option("clip"), option("cap")
    assert isinstance(refusal, QueryRefused)
    if isinstance(capped, Undeclared):
        return QueryRefused(refusal.reason, f"{refusal.advice} {capped.advice}", refusal.place)
    return capped if isinstance(capped, QueryRefused) and "limit of" in capped.reason else refusal


def _predicted(plan: Plan, facts: Analyzer) -> _Option:
    certificate = certify(plan.requests, Cost(Fraction(plan.epsilon), Fraction(plan.delta)), facts.catalog)
    shown, lost, searches = 0.0, 0.0, False
    for index, (request, units) in enumerate(zip(plan.requests, certificate.units, strict=True)):
        if units is None:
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
            shown = max(shown, math.log(2) * scale * plan.noise_factor)
    return _Option(plan, shown + lost, searches)


def _stability(request: Request, units: Units, facts: Analyzer) -> float:
    """The data's own frequencies are private, so the policy's stand in for them, or failing that 1."""
    if units.elastic is None:
        return float(units.most)
    limits = {each: most_sharing(each[0].input, [each[1]], facts) for each in units.elastic.questions}
    guessed = {question: int(limit) if limit < math.inf else 1 for question, limit in limits.items()}
    return 2 * units.elastic.smoothed(guessed, smoothing_for(request))


def _candidate(name: str, option: _Option | QueryRefused) -> Candidate:
    if isinstance(option, QueryRefused):
        return Candidate(name, refused=f"{option.reason} {option.advice}".strip())
    if option.error == math.inf:
        return Candidate(name, refused="the policy's limits make every inner group too small to be released.")
    error = None if name == "zero" else option.error
    return Candidate(name, error, option.searches and name != "zero", option.plan.differs)
