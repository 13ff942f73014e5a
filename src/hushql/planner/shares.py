"""Turns the requests' weights into shares of the query's epsilon and delta."""

from dataclasses import replace
from fractions import Fraction

from hushql.core.certificate import MAX_EPSILON
from hushql.core.request import Method, Request, Total
from hushql.planner.plan import Plan, PublicData


def allocate(plan: Plan, public: PublicData) -> Plan:
    """Epsilon is shared in proportion to the weights, and delta equally among the steps that can use it."""
    requests, epsilon, delta = plan.requests, Fraction(plan.epsilon), Fraction(plan.delta)
    weight = sum(each.cost.epsilon for each in requests)
    factor = min(epsilon, MAX_EPSILON) / weight if weight else Fraction(1)
    users = sum(_with_delta(each, delta).cost.delta for each in requests) / delta if delta else 0
    return replace(plan, requests=tuple(_with_delta(each, delta / (users or 1)).scaled(factor) for each in requests))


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
