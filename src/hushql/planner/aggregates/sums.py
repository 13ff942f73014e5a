"""Sums of values that the fixed point, with its steps of 2^-30 and its limit of 2^60, would not hold as they are."""

import math
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.build import all_of, call, cast, when
from hushql.algebra.expressions import Expression
from hushql.algebra.operators import FRACTION_BITS
from hushql.algebra.types import FLOAT
from hushql.core.request import Search
from hushql.planner.aggregates.measures import Estimate, Measures, without_float_cast
from hushql.planner.plan import InternalTotal

_SMALL, _LARGE = Fraction(1, 2**10), Fraction(2**50)
"""Values whose range ends outside these sizes are measured in a unit that is near the size of that end."""
_FINE_UNIT = 2.0**-50
_FINE_REACH = 2.0**58 * _FINE_UNIT
"""An owner who adds less than this is within the fixed point's limit in the fine unit too."""
_FINE_WEIGHT = Fraction(1, 10)
_FEW_PLACES = 4
"""A decimal with no more places than this is a multiple of a step that is far larger than the fixed point's."""


@dataclass(frozen=True)
class Sum:
    """A noisy sum, the scale of its noise and its bound on one owner, all in the values' own unit."""

    value: Expression
    noise: Expression
    bound: Expression
    measured: Estimate


def plan_sum(argument: Expression, purpose: str, measures: Measures, finely: bool) -> Sum:
    """Plans a noisy sum. With `finely` it is also measured in a tiny unit, for when every contribution is tiny.

    That pays only where the noise could be smaller than the fixed point's step.
    """
    argument = without_float_cast(argument)
    if unit := unit_for(argument, measures):
        return _in_unit(unit, argument, purpose, measures, Fraction(1))
    plain = measures.sum(argument, purpose)
    total = plain.total
    coarse = Sum(plain.value, total.noise_column, total.bound_column, plain)
    may_be_tiny = argument.type == FLOAT or argument.type.scale > _FEW_PLACES
    if not (finely and may_be_tiny and isinstance(total.bound, Search)):
        return coarse
    fine = _in_unit(_FINE_UNIT, argument, f"the small digits of {purpose}", measures, _FINE_WEIGHT)
    # The coarse sum is off by the fixed point's rounding, besides its noise.
    coarse_error = call("add", coarse.noise, 2.0**-FRACTION_BITS)
    is_tiny = all_of([call("lt", coarse.bound, _FINE_REACH), call("lt", fine.noise, coarse_error)])
    value, noise = when(is_tiny, fine.value, coarse.value), when(is_tiny, fine.noise, coarse.noise)
    return Sum(value, noise, coarse.bound, plain)


def unit_for(argument: Expression, measures: Measures) -> float | None:
    """The unit in which to measure values whose range is too small or too large for the fixed point."""
    ends = measures.range(argument).ends
    largest = max(map(abs, ends)) if ends else 0
    is_extreme = 0 < largest < _SMALL or (largest > _LARGE and measures.is_proven(argument))
    return 2.0 ** math.floor(math.log2(largest)) if is_extreme else None


def _in_unit(unit: float, argument: Expression, purpose: str, measures: Measures, weight: Fraction) -> Sum:
    scaled = measures.sum(call("divide", cast(argument, FLOAT), unit), purpose, weight, InternalTotal)
    total = scaled.total
    value, noise, bound = (
        call("multiply", each, unit) for each in (scaled.value, total.noise_column, total.bound_column)
    )
    return Sum(value, noise, bound, scaled)
