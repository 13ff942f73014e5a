"""Proves, from their form alone, that conditions exclude each other. Finding no proof says nothing."""

import operator
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

from hushql.algebra.expressions import TRUE, Call, Column, Expression, Literal, calls_in
from hushql.analysis.conditions import needed_for

_MOST_OPERANDS = 1_000
"""The work grows with the square of the conditions' length, so no proof is sought for longer ones."""
_COMPARISONS: dict[str, Callable[..., bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "in": lambda value, *listed: value in listed,
}


def are_exclusive(conditions: Sequence[Expression]) -> bool:
    """Whether no row can meet two of the conditions."""
    operands = sum(1 + sum(len(part.arguments) for part in calls_in(each)) for each in conditions)
    is_short = len(conditions) < 2 or operands <= _MOST_OPERANDS
    return is_short and all(_exclude(*pair) for pair in combinations(conditions, 2))


def _exclude(one: Expression, other: Expression) -> bool:
    if _denies(one, other) or _denies(other, one):
        return True
    for connective, enough in (("or", all), ("and", any)):
        for first, second in ((one, other), (other, one)):
            if isinstance(first, Call) and first.operator == connective:
                return enough(_exclude(each, second) for each in first.arguments)
    return _share_no_value(one, other)


def _denies(one: Expression, other: Expression) -> bool:
    match one:
        case Call("not", (denied,)):
            return denied in (other, Call("same", (other, TRUE), other.type))
        case Call("is_null", (Column() as column,)):
            return column in needed_for(other)
    return False


def _share_no_value(one: Expression, other: Expression) -> bool:
    """Whether both compare the same thing with constants, and no value of it passes both.

    Only a value's place among the constants matters. So the constants are numbered 1, 3, 5 and so on, the even
    numbers stand for all that lies around them, and every number is tried.
    """
    operands, constants = [*_operands(one), *_operands(other)], set[Any]()
    constants.update(each.value for each in operands if isinstance(each, Literal))
    subjects = {each for each in operands if not isinstance(each, Literal)}
    if len(subjects) != 1 or len({each.type for each in operands}) != 1 or None in constants:
        return False
    places = {value: 2 * i + 1 for i, value in enumerate(sorted(constants))}

    def holds(condition: Expression, place: int) -> bool:
        match condition:
            case Call("not", (denied,)):
                return not holds(denied, place)
            case Call(name, compared) if name in _COMPARISONS:
                return _COMPARISONS[name](*(places[x.value] if isinstance(x, Literal) else place for x in compared))
        raise AssertionError("only comparisons have operands")

    both_compare = _operands(one) and _operands(other)
    return bool(both_compare) and not any(holds(one, i) and holds(other, i) for i in range(2 * len(places) + 1))


def _operands(condition: Expression) -> tuple[Expression, ...]:
    """What a comparison, or the denial of one, compares. Any other condition has no operands."""
    match condition:
        case Call("not", (denied,)):
            return _operands(denied)
        case Call(name, compared) if name in _COMPARISONS:
            return compared
    return ()
