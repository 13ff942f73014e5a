"""Counts, or sums of one value, under several conditions, as the parts of one total.

All the parts of a total share one bound on what an owner adds, and so one share of epsilon. A row that is in several
parts uses more of that bound, which costs noise and nothing else.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.build import all_of, any_of, call, cast, literal, when
from hushql.algebra.expressions import TRUE, Call, Expression, Literal, conjuncts
from hushql.algebra.types import BOOLEAN, FLOAT
from hushql.analysis.exclusion import are_exclusive

_FEW_FILTERS = 2
"""With more filters than this, so few rows pass them all that a part for those rows only adds noise."""


@dataclass(frozen=True)
class Split:
    """The parts into which the rows that meet some conditions are divided."""

    parts: Sequence[Expression]
    """The condition for a row to be in each part."""
    places: dict[Expression, tuple[int, ...]]
    """For each condition that was asked about, the parts that add up to it."""
    most: int
    """The most parts that one row can be in."""

    def weight(self, apart: int) -> Fraction:
        """The total's claim on epsilon, if the conditions would claim `apart` when measured one by one.

        Where no row is in two parts, the root of their number leaves even their whole with no more noise than that.
        """
        return Fraction(min(apart, math.ceil(math.sqrt(len(self.parts)))) if self.most == 1 else apart)


def split(tests: Sequence[Expression]) -> Split:
    """Divides rows so that each of the conditions is a sum of parts, and a row is in as few parts as can be shown."""
    wholes = (test for test in tests if all(set(conjuncts(test)) <= set(conjuncts(each)) for each in tests))
    whole = next(wholes, None) if len(tests) > 1 else None
    shares = [test for test in tests if test != whole]
    if are_exclusive(shares):
        places: dict[Expression, tuple[int, ...]] = {test: (i,) for i, test in enumerate(shares)}
        if whole is None:
            return Split(shares, places, 1)
        rest = all_of([whole, _fails(any_of(shares))])
        return Split([*shares, rest], places | {whole: tuple(range(len(tests)))}, 1)
    if sum(map(is_filter, tests)) > _FEW_FILTERS:
        return Split(tests, {test: (i,) for i, test in enumerate(tests)}, len(tests))
    # The first part has the rows that meet every condition. Any other row fails at least one.
    every = all_of(tests)
    others = {test: all_of([test, _fails(every)]) for test in tests if test != every}
    places = dict.fromkeys(tests, (0,)) | {test: (0, i) for i, test in enumerate(others, 1)}
    return Split([every, *others.values()], places, len(tests) - 1)


def is_filter(test: Expression) -> bool:
    """Whether the condition does more than leave out NULLs, which are rare in most columns."""
    match test:
        case Call("not", (Call("is_null"),)):
            return False
        case Call("and", parts):
            return any(map(is_filter, parts))
    return test != TRUE


def conditional(argument: Expression) -> tuple[Expression, Expression]:
    """A condition and a value, such that summing the argument is summing that value where the condition holds."""
    match argument:
        case Call("case", (test, value, Literal(None | 0))):
            inner, value = conditional(value)
            return all_of([test, inner]), value
        case Call("case", (test, Literal(None | 0), value)):
            inner, value = conditional(value)
            return all_of([_fails(test), inner]), value
        case Call("cast", (source,)) if source.type == BOOLEAN:
            return source, cast(literal(1), argument.type)
        case Call("cast", (source,)) if argument.type == FLOAT and source.type.numeric:
            return conditional(source)
    return TRUE, argument


def as_counted(argument: Expression) -> Expression | None:
    """What to count in place of summing the argument, if it is 1 in some rows and adds nothing in the rest."""
    test, value = conditional(argument)
    return when(test, True) if isinstance(value, Literal) and value.value == 1 else None


def _fails(test: Expression) -> Expression:
    """Whether the condition is false or NULL."""
    return call("not", call("same", test, True))
