"""Means that use a known range, so that their noise follows the values' spread and not their distance from zero."""

from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, clamp
from hushql.algebra.expressions import Expression
from hushql.algebra.types import FLOAT
from hushql.planner.aggregates.measures import Estimate, Measures, make_total

_LARGEST = 10**300
"""A range that reaches further could have a width that no float holds."""


def is_centred(argument: Expression, measures: Measures) -> bool:
    """Whether to measure a mean within the argument's range. A range may be far too wide, so it must add no noise."""
    ends = measures.range(argument).ends
    if ends is None or not 0 < ends[1] - ends[0] <= max(map(abs, ends)) * 2 < _LARGEST:
        return False
    return measures.is_proven(argument) or ends[1] - ends[0] <= 3 * min(map(abs, ends)) * (ends[0] * ends[1] > 0)


def is_far_from_zero(argument: Expression, measures: Measures) -> bool:
    """Whether a known range is so narrow beside its distance from zero that a mean must be centred to be of use."""
    ends = measures.range(argument).ends
    return ends is not None and is_centred(argument, measures) and 2 * (ends[1] - ends[0]) <= min(map(abs, ends))


def centred_mean(argument: Expression, label: str, measures: Measures) -> tuple[Expression, Estimate]:
    """The mean and the count, both from the sums of the values' distances to the two ends of their range.

    The two distances always add up to the same.
    So one total measures both sums for the price of one, they give the count too, and clipping scales them alike.
    This is the transformed Laplace mechanism of Kulesza, Suresh and Wang.
    """
    low, high = map(float, measures.range(argument).ends or ())
    share = call("divide", call("subtract", clamp(cast(argument, FLOAT), low, high), low), high - low)
    parts = [Aggregation("sum", share), Aggregation("sum", call("subtract", 1.0, share))]
    bound = Fraction(1) if measures.facts.single else measures.search_rows()
    count = measures.once("mean", argument, make_total(f"the rows behind {label}", parts, bound, Fraction(3, 2)))
    place = call("divide", count.parts[0], call("greatest", count.value, 1))
    return call("add", low, call("multiply", place, high - low)), count
