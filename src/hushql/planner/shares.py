"""Turns the requests' weights into shares of the query's epsilon."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from hushql.privacy.certificate import MAX_EPSILON
from hushql.privacy.request import Request, Search


def scaled(requests: Sequence[Request], epsilon: Fraction) -> tuple[Request, ...]:
    weight = sum(cost for request in requests for _, cost in request.costs)
    return (
        tuple(_times(request, min(epsilon, MAX_EPSILON) / weight) for request in requests)
        if weight
        else tuple(requests)
    )


def _times(request: Request, factor: Fraction) -> Request:
    totals = {
        total: replace(
            total,
            epsilon=total.epsilon * factor,
            bound=replace(total.bound, epsilon=total.bound.epsilon * factor)
            if isinstance(total.bound, Search)
            else total.bound,
        )
        for total in request.totals
    }
    quantiles = tuple(
        replace(
            each,
            rows=totals[each.rows],
            picks=tuple(replace(pick, epsilon=pick.epsilon * factor) for pick in each.picks),
        )
        for each in request.quantiles
    )
    discovery = request.discovery and replace(request.discovery, epsilon=request.discovery.epsilon * factor)
    return replace(request, totals=tuple(totals.values()), quantiles=quantiles, discovery=discovery)
