"""What a total with many cells may do besides adding Laplace noise to each."""

from dataclasses import dataclass, replace
from fractions import Fraction

from hushql.core.request import GaussianOption, Margins, NoisySums, Pool, Search, Total
from hushql.planner.aggregates.measures import Measures
from hushql.planner.plan import InternalTotal
from hushql.planner.work import Work

_POOL_SHARE = Fraction(1, 16)
"""Of a total's noise share, for its sum over all cells."""
_MANY = 1 / _POOL_SHARE**2
"""With fewer cells, adding them up gives their sum as accurately."""
_TEST_SHARE = Fraction(1, 50)
_SPREAD = 32
"""Gaussian noise is less only if people spread over some twenty cells each, so it is not tried on fewer than this."""


@dataclass(frozen=True)
class Shape:
    listed_cells: int
    lists: int
    shown: bool
    """Whether the cells go to the answer, where they can be denoised."""
    is_tied: bool
    """Whether the query ties keys of different lists together, so that they cannot be independent."""


def equipped(total: NoisySums, shape: Shape, measures: Measures, work: Work) -> NoisySums:
    if isinstance(total, InternalTotal) or work.strategy.hides_noise:
        return total
    spreads = not measures.one_cell_each and shape.listed_cells >= _SPREAD
    if work.delta and isinstance(total, Total) and isinstance(total.bound, Search) and spreads:
        total = replace(total, gaussian=GaussianOption())
    if work.raw or not shape.shown or shape.listed_cells <= _MANY:
        return total
    is_two_way = shape.lists == 2 and not shape.is_tied
    if is_two_way and not work.strategy.weighs_rows and isinstance(total, Total) and _is_a_size(total, measures):
        test = Margins(sum(cost for _, cost in total.shares) * _TEST_SHARE)
        total = replace(total.scaled(1 - _TEST_SHARE), margins=test)
    pool = Pool(total.epsilon * _POOL_SHARE, tuple(part.twin() for part in total.parts))
    return replace(total, epsilon=total.epsilon - pool.epsilon, pool=pool)


def _is_a_size(total: Total, measures: Measures) -> bool:
    """Whether the total is never negative. Only such a table can be shared out in proportion to its margins."""
    (part, *others) = total.parts.values()
    least = measures.range(part.argument).low if part.function == "sum" and part.argument else 0
    return not others and least is not None and least >= 0
