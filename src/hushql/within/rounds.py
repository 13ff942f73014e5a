"""What each round of one query measures."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from hushql.core.request import Request, Search
from hushql.planner.plan import Plan
from hushql.within.census import census_of
from hushql.within.schedule import BOUNDED, UNEVEN
from hushql.within.target import judged_places

_CENSUS_SHARE = Fraction(1, 5)
"""Where keys are discovered, this share of each round counts the people whose groups were not found."""


class Rounds:
    """One plan at any epsilon. Every round measures the same things in the same columns, so they can be combined."""

    def __init__(self, first: Plan, within: float) -> None:
        """`first` is the first round's plan. It is refused if its answer would have no interval to judge."""
        self.first, self.within, self.places = first, within, judged_places(first)
        self.censuses = [each for index, request in enumerate(first.requests) if (each := census_of(request, index))]
        searches = any(isinstance(total.bound, Search) for request in first.requests for total in request.totals)
        self.trend = UNEVEN if searches or any(request.quantiles for request in first.requests) else BOUNDED

    def at(self, epsilon: Decimal) -> tuple[Plan, list[Request]]:
        """The plan for a round, and all that the round releases: the plan's requests, and then the censuses."""
        counting = Fraction(epsilon) * _CENSUS_SHARE * bool(self.censuses)
        factor = (Fraction(epsilon) - counting) / Fraction(self.first.epsilon)
        plan = replace(self.first, epsilon=epsilon, requests=tuple(each.scaled(factor) for each in self.first.requests))
        return plan, [*plan.requests, *(each.request.scaled(counting / len(self.censuses)) for each in self.censuses)]
