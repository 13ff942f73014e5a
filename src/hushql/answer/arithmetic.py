"""The algebra's operators on numbers and truth values, over NumPy arrays of floats.

NaN stands for NULL, which is free since the algebra's floats are finite. True is 1, and a decimal is held as a whole
number of its smallest steps.
"""

from collections.abc import Callable, Container
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER, WIDE, Kind, Type, Value
from hushql.answer.denoise import Floats

_WHOLE = 2**53
"""From here on, a float cannot hold every whole number."""


class NeedsEngine(Exception):
    """The work cannot be done on arrays of floats, or not exactly."""


def _rounded(values: Floats) -> Floats:
    """Rounds halves away from zero, as SQL does."""
    whole = np.trunc(values)
    return whole + np.trunc(2 * (values - whole))


def _shifted(values: Floats, places: int) -> Floats:
    return values * 10.0**places if places >= 0 else values / 10.0**-places


def _strict(function: np.ufunc) -> Callable[[Floats, Floats], Floats]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, function(a, b))


def _case(*arguments: Floats) -> Floats:
    *branches, found = arguments
    for test, value in zip(branches[-2::-2], branches[::-2], strict=True):
        found = np.where(test == 1, value, found)
    return found


_ON_ANY: dict[str, Callable[..., Any]] = {
    "and": lambda *each: reduce(lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b), each),
    "or": lambda *each: reduce(lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b), each),
    "not": lambda a: 1 - a,
    "is_null": lambda a: np.isnan(a) * 1.0,
    "eq": _strict(np.equal),
    "ne": _strict(np.not_equal),
    "lt": _strict(np.less),
    "le": _strict(np.less_equal),
    "same": lambda a, b: ((a == b) | np.isnan(a) & np.isnan(b)) * 1.0,
    "case": _case,
    "coalesce": lambda *each: reduce(lambda a, b: np.where(np.isnan(a), b, a), each),
    "least": lambda *each: reduce(np.fmin, each),
    "greatest": lambda *each: reduce(np.fmax, each),
    "abs": np.abs,
    "sign": np.sign,
    "shown": lambda a: a,
}
_LEAVING_THE_TYPE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "quotient": lambda a, b: (a - np.fmod(a, b)) / b,
    "power": _strict(np.float_power),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
}
_TO_WHOLE = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}


class Calculator:
    """Works out expressions, each part once.

    `column` gives a column's values, and `nulls` where it is NULL, which is known for any type. Those in `noisy` have
    noise.
    """

    def __init__(
        self, column: Callable[[Column], Floats], noisy: Container[Column], nulls: Callable[[Column], Floats]
    ) -> None:
        self._column, self._noisy, self._nulls = column, noisy, nulls
        self._known: dict[Expression, Floats] = {}

    def __call__(self, expression: Expression) -> Floats:
        if isinstance(expression, Literal):
            return _constant(expression)
        if (found := self._known.get(expression)) is None:
            found = self._column(expression) if isinstance(expression, Column) else self._call(expression)
            self._known[expression] = found
        return found

    def _call(self, call: Call) -> Floats:
        operator, first, kind = call.operator, call.arguments[0], call.type
        if operator == "is_null" and isinstance(first, Column):
            return self._nulls(first)
        if operator in _ON_ANY:
            return np.asarray(_ON_ANY[operator](*map(self, call.arguments)))
        if not (first.type.numeric and kind.numeric):
            raise NeedsEngine
        if operator in _LEAVING_THE_TYPE:
            return _fitted(self._checked(call, _LEAVING_THE_TYPE[operator](*map(self, call.arguments))), kind)
        match operator, call.arguments:
            case "cast", _ if first.type == FLOAT and kind.kind is Kind.INTEGER:
                return _fitted(np.rint(self(first)), kind)
            case "cast", _ if first.type == FLOAT and kind.kind is Kind.DECIMAL:
                return _fitted(_rounded(_shifted(self(first), kind.scale)), kind)
            case "cast", _:
                values = _shifted(self(first), kind.scale - first.type.scale)
                return _fitted(self._checked(call, _rounded(values)), kind) if kind.exact else values
            case "round", (_, Literal(0)) if kind == FLOAT:
                return _rounded(self(first))
            case "round", (_, Literal(int(places))) if kind.exact:
                dropped = max(kind.scale - places, 0)
                return _fitted(self._checked(call, _shifted(_rounded(_shifted(self(first), -dropped)), dropped)), kind)
            case "round", (_, Literal(int(places))) if places > 0:
                values = _shifted(_rounded(_shifted(self(first), places)), -places)
                return np.where(np.isfinite(values), values, self(first))
            case "floor" | "ceil" | "trunc", _ if kind == FLOAT:
                return np.asarray(_TO_WHOLE[operator](self(first)))
        raise NeedsEngine

    def _checked(self, call: Call, values: Floats) -> Floats:
        """An exact value must not lose a digit. A noisy decimal may, since it is given as a float in the end."""
        may_round = call.type == FLOAT or (
            call.type.kind is Kind.DECIMAL and any(c in self._noisy for c in call.columns)
        )
        if not may_round and (np.abs(values) >= _WHOLE).any():
            raise NeedsEngine
        return values


def _fitted(values: Floats, kind: Type) -> Floats:
    """The values, with NULL for those that the type cannot hold."""
    limit = np.inf if kind == FLOAT else 2.0**63 if kind == INTEGER else 10.0**kind.digits
    return np.where(np.abs(values) < limit, values, np.nan)


def _constant(literal: Literal) -> Floats:
    value = literal.value
    if isinstance(value, Decimal):
        top, bottom = value.as_integer_ratio()
        value = top * 10**literal.type.scale // bottom
    if not (literal.type.numeric or literal.type == BOOLEAN) or (isinstance(value, int) and abs(value) >= _WHOLE):
        raise NeedsEngine
    return np.array(value, dtype=np.float64)


def as_floats(array: pa.ChunkedArray, kind: Type) -> Floats:
    """A column of a released table, for arithmetic."""
    if kind not in (FLOAT, INTEGER, BOOLEAN):
        raise NeedsEngine
    try:
        return np.asarray(array.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        raise NeedsEngine from None


def as_values(numbers: Floats, kind: Type) -> list[Value]:
    """Python's values for the numbers. A decimal becomes a float."""
    is_null = np.isnan(numbers)
    # Adding zero turns -0.0, which no exact type has, into 0.0.
    floats = numbers if kind == FLOAT else _shifted(np.where(is_null, 0, numbers), -kind.scale) + 0.0
    values: list[Value]
    if kind == WIDE:
        values = list(map(int, floats.tolist()))
    else:
        values = floats.astype({BOOLEAN: np.bool_, INTEGER: np.int64}.get(kind, np.float64), copy=False).tolist()
    for place in np.flatnonzero(is_null).tolist():
        values[place] = None
    return values
