"""Shorthand for making expressions, with the casts that their operators need."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Context, Decimal

from hushql.algebra.expressions import FALSE, TRUE, Call, Column, Expression, Literal, TypeMismatch, holds
from hushql.algebra.operators import OPERATORS
from hushql.algebra.types import (
    BOOLEAN,
    DATE,
    FLOAT,
    INTEGER,
    MAX_DIGITS,
    TEXT,
    TIMESTAMP,
    UNTYPED,
    WIDE,
    Kind,
    Type,
    Value,
    decimal,
)

Operand = Expression | Value

_TYPES = {bool: BOOLEAN, float: FLOAT, str: TEXT, date: DATE, datetime: TIMESTAMP, type(None): UNTYPED}
_COMPARISONS = ("eq", "ne", "lt", "le", "same", "in")


def literal(value: Value) -> Literal:
    """Gives the value as a literal of the narrowest type that holds it."""
    if isinstance(value, Decimal):
        scale = max(0, -int(value.as_tuple().exponent))
        digits = max(value.adjusted() + 1, 1) + scale
        kind = decimal(digits, scale) if digits <= MAX_DIGITS else FLOAT
        return Literal(float(value) if kind == FLOAT else value, kind)
    if type(value) is int:
        return Literal(value, INTEGER if holds(INTEGER, value) else WIDE)
    return Literal(value, _TYPES[type(value)])


def convert(value: Value, target: Type) -> Value:
    """Converts a value to the target type, or gives None if that type cannot hold it."""
    result = value
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str) and target.temporal:
            value = result = datetime.fromisoformat(value)
        if isinstance(value, int | float | Decimal) and target.numeric:
            number = Decimal(repr(value)) if isinstance(value, float) else Decimal(value)
            if target == FLOAT:
                result = float(number)
            elif target.kind is Kind.DECIMAL:
                result = number.normalize(Context(prec=400))
            else:
                result = int(number) if number == int(number) else None
        elif isinstance(value, datetime):
            result = value.date() if target == DATE and value.timetz() == time() else value
        elif isinstance(value, date) and target == TIMESTAMP:
            result = datetime.combine(value, time())
    return result if holds(target, result) else None


def _expression(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else literal(operand)


def cast(operand: Operand, target: Type) -> Expression:
    expression = _expression(operand)
    if expression.type == target:
        return expression
    if isinstance(expression, Literal):
        value = convert(expression.value, target)
        if value is not None or expression.value is None:
            return Literal(value, target)
    return Call("cast", (expression,), target)


def call(operator: str, *operands: Operand) -> Expression:
    arguments = _fit_literals(operator, [_expression(operand) for operand in operands])
    types = tuple(argument.type for argument in arguments)
    signature = OPERATORS[operator].signature(types)
    if signature is None:
        raise TypeMismatch(f"it does not take ({', '.join(map(str, types))})")
    takes, gives = signature
    return Call(operator, tuple(map(cast, arguments, takes)), gives)


def _fit_literals(operator: str, arguments: list[Expression]) -> list[Expression]:
    """Gives literals the type of the other arguments where that loses nothing, so that no column needs a cast."""
    others = {argument.type for argument in arguments if not isinstance(argument, Literal)}
    if operator in _COMPARISONS and len(others) == 1:
        (target,) = others
        return [
            Literal(value, target)
            if isinstance(each, Literal)
            and each.type.numeric == target.numeric
            and (value := convert(each.value, target)) is not None
            else each
            for each in arguments
        ]
    if operator in ("add", "subtract", "multiply") and any(each.type.kind is Kind.DECIMAL for each in arguments):
        return [
            literal(Decimal(each.value)) if isinstance(each, Literal) and type(each.value) is int else each
            for each in arguments
        ]
    return arguments


def meant_as(expression: Expression, kind: Type) -> Expression:
    """The same value with the meaning of `kind`, which must equal its type."""
    if expression.type.meaning is kind.meaning:
        return expression
    return Call("cast", (expression,), kind) if isinstance(expression, Column) else replace(expression, type=kind)


def all_of(conditions: Iterable[Expression]) -> Expression:
    parts = [each for each in dict.fromkeys(conditions) if each != TRUE]
    return call("and", *parts) if len(parts) > 1 else parts[0] if parts else TRUE


def all_equal(ours: Iterable[Column], theirs: Iterable[Column]) -> Expression:
    """The condition that two values of one key are equal, column by column."""
    return all_of(call("eq", a, b) for a, b in zip(ours, theirs, strict=True))


def any_of(conditions: Iterable[Expression]) -> Expression:
    parts = [each for each in dict.fromkeys(conditions) if each != FALSE]
    return call("or", *parts) if len(parts) > 1 else parts[0] if parts else FALSE


def present(expression: Expression) -> Expression:
    return call("not", call("is_null", expression))


def when(condition: Expression, then: Operand, otherwise: Operand = None) -> Expression:
    return _expression(then) if condition == TRUE else call("case", condition, then, otherwise)


def clamp(expression: Expression, low: Value, high: Value) -> Expression:
    """Clamps the expression between `low` and `high`, either of which may be None for no limit. NULL stays NULL."""
    branches: list[Operand] = []
    if low is not None:
        branches += [call("lt", expression, low), low]
    if high is not None:
        branches += [call("lt", high, expression), high]
    return call("case", *branches, expression) if branches else expression


def as_quantile_of(kind: Type, between: Expression) -> Expression:
    """Converts an interpolated quantile from a float to a decimal type, dropping extra places as DuckDB does."""
    per_unit = 10.0**kind.scale
    return cast(call("divide", call("trunc", call("round", call("multiply", between, per_unit), 4)), per_unit), kind)
