"""Turns the requests' weights into shares of the plan's epsilon and delta."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from fractions import Fraction

from hushql.algebra.relations import Values
from hushql.core.certificate import MAX_EPSILON
from hushql.core.request import Bounded, Discovery, KeyCount, Method, Quantile, Request, Search, Total
from hushql.planner.aggregates.family import MOST_ADDED_UNBOUNDED
from hushql.planner.breakdowns import Breakdown
from hushql.planner.keys.lists import LIKELY_FOUND, size
from hushql.planner.plan import Output, Plan, PublicData

_Step = Bounded | Quantile | Discovery

_ASSURED = 2 / 3
"""This part of epsilon is shared by the queries' weights alone, since public facts predict errors only roughly."""
_UNBOUNDED = 4
"""With no known bound, or for a quantile, the relative error is taken to be this many times that of a plain count."""
_TO_COARSEST = 0.6
"""A ladder gives up to this part of its share to a coarser one, which sees the heaviest people better and corrects it.
It keeps at least what one of its queries would have given it alone."""
_MANY_CELLS = 100
"""A table with more cells than this is mostly small groups, and must not starve the other queries."""


def allocate(plan: Plan, public: PublicData) -> Plan:
    """Epsilon is shared in proportion to the weights, and delta equally among the steps that can use it."""
    requests, epsilon, delta = plan.requests, Fraction(plan.epsilon), Fraction(plan.delta)
    if len(plan.outputs) > 1:
        factors = _factors(plan)
        requests = tuple(_rescaled(each, factors) for each in requests)
    weight = sum(each.cost.epsilon for each in requests)
    factor = min(epsilon, MAX_EPSILON) / weight if weight else Fraction(1)
    users = sum(_with_delta(each, delta).cost.delta for each in requests) / delta if delta else 0
    return replace(plan, requests=tuple(_with_delta(each, delta / (users or 1)).scaled(factor) for each in requests))


def _factors(plan: Plan) -> dict[_Step, Fraction]:
    """What to multiply each step's weight by, for several queries.

    Alone, a query would give each of its steps the share s. Its relative error is taken to be its difficulty times the
    sum of s² / epsilon over those steps, which is least at just those shares. The weighted sum of all the queries'
    errors is then least where each step's epsilon is in proportion to the root of all that is divided by it.
    """
    fair, divided = defaultdict[_Step, list[float]](list), defaultdict[_Step, float](float)
    difficulties = {step: _difficulty(step, request) for request in plan.requests for step in _steps(request)}
    whole = sum(each.weight for each in plan.outputs if each.requests)
    for output in plan.outputs:
        claims, weight = _claims(output, plan), float(output.weight / (whole or 1))
        shares = {step: float(claim / sum(claims.values())) for step, claim in claims.items()}
        difficulty = sum(share * difficulties[step] for step, share in shares.items())
        for step, share in shares.items():
            fair[step].append(weight * share)
            divided[step] += weight * difficulty * share**2
    roots = sum(map(math.sqrt, divided.values()))
    found = {
        step: _ASSURED * sum(own) + (1 - _ASSURED) * math.sqrt(divided[step]) / roots for step, own in fair.items()
    }
    for step, coarsest in _coarsest(plan).items():
        moved = max(0, min(found[step] * _TO_COARSEST, found[step] - max(fair[step])))
        found[step], found[coarsest] = found[step] - moved, found[coarsest] + moved
    return {step: Fraction(f"{share / _weight(step):.4g}") for step, share in found.items()}


def _coarsest(plan: Plan) -> dict[_Step, _Step]:
    """For each ladder of a breakdown, the one that measures the same with the fewest cells, if they are far fewer."""
    fewest, found = dict[Hashable, tuple[_Step, int]](), dict[_Step, _Step]()
    for request in sorted((each for each in plan.requests if isinstance(each, Breakdown)), key=_likely_cells):
        ladders = {part: each for each in request.totals if isinstance(each.bound, Search) for part in each.parts}
        for name, quantity in request.quantities.items():
            if ladder := ladders.get(quantity.parts[0]):
                coarsest, cells = fewest.setdefault((request.layout.rows, name), (ladder, _likely_cells(request)))
                found |= {ladder: coarsest} if _likely_cells(request) > MOST_ADDED_UNBOUNDED * cells else {}
    return found


def _likely_cells(request: Request) -> int:
    unlisted = sum(not isinstance(each.source, Values) for each in request.lists) + bool(request.discovery)
    return int(min(_MANY_CELLS, max(1, size(request.lists)) * LIKELY_FOUND**unlisted))


def _steps(request: Request) -> list[_Step]:
    """The steps that spend epsilon. A count of keys is part of their discovery."""
    steps: list[_Step | None] = [*request.measurements, request.discovery]
    return [each for each in steps if each and not isinstance(each, KeyCount) and request.method is not Method.ZERO]


def _weight(step: _Step) -> Fraction:
    if isinstance(step, Discovery):
        return step.epsilon + (step.popular.epsilon if step.popular else 0)
    return sum((share for _, share in step.shares), Fraction())


def _claims(output: Output, plan: Plan) -> dict[_Step, Fraction]:
    """The weight of each step that the query needs. Of a discovery, it needs the part that goes with its own totals."""
    claims: dict[_Step, Fraction] = {}
    for index in (each for each in output.requests if plan.requests[each].method is not Method.ZERO):
        request = plan.requests[index]
        read = {column for place, column in enumerate(request.heading) if (index, place) in output.reads}
        own = [each for each in request.measurements if each is request.selection or not read.isdisjoint(each.heading)]
        claims |= {each: _weight(each) for each in own if not isinstance(each, KeyCount)}
        if request.discovery:
            is_whole = not own or any(isinstance(each, KeyCount) for each in own)
            part = 1 if is_whole else Fraction(sum(map(_weight, own)), sum(map(_weight, request.measurements)))
            claims[request.discovery] = _weight(request.discovery) * part
    return claims


def _difficulty(step: _Step, request: Request) -> float:
    """The step's relative error beside that of one count of people. Each of n cells holds an n-th of the whole."""
    is_bounded = isinstance(step, Bounded) and not isinstance(step.bound, Search)
    return _likely_cells(request) * (1 if is_bounded else _UNBOUNDED)


def _rescaled(request: Request, factors: Mapping[_Step, Fraction]) -> Request:
    """The request with each step's weight multiplied by its own factor."""
    if request.method is Method.ZERO:
        return request
    found = request.discovery
    totals = {
        each: each.scaled(factors[found if found and isinstance(each, KeyCount) else each]) for each in request.totals
    }
    quantiles = (
        replace(
            each,
            rows=totals[each.rows],
            picks=tuple(replace(pick, epsilon=pick.epsilon * factors[each]) for pick in each.picks),
        )
        for each in request.quantiles
    )
    return replace(
        request,
        totals=tuple(totals.values()),
        quantiles=tuple(quantiles),
        discovery=found and found.scaled(factors[found]),
        selection=request.selection and request.selection.scaled(factors[request.selection]),
    )


def _with_delta(request: Request, delta: Fraction) -> Request:
    """The request with that delta for each of its steps that can use one."""
    if request.method is Method.ELASTIC:
        return replace(request, delta=delta)
    totals = tuple(
        replace(each, gaussian=replace(each.gaussian, delta=delta))
        if isinstance(each, Total) and each.gaussian
        else each
        for each in request.totals
    )
    if request.discovery and request.method is Method.CLIP:
        return replace(request, totals=totals, discovery=replace(request.discovery, delta=delta))
    return replace(request, totals=totals)
