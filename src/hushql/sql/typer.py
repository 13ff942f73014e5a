"""Applies DuckDB's implicit conversions, and computes constant expressions while the query is bound."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from hushql.algebra.build import Operand, call, cast, literal, meant_as
from hushql.algebra.clock import read_time, seconds_of, time_text
from hushql.algebra.expressions import Call, Expression, Literal, TypeMismatch, columns_of
from hushql.algebra.operators import OPERATORS
from hushql.algebra.types import (
    BOOLEAN,
    DATE,
    DURATION,
    FLOAT,
    INTEGER,
    LOCAL,
    ROUGH_DURATION,
    TEXT,
    TIME,
    TIMESTAMP,
    UNTYPED,
    ZONED,
    Meaning,
    Type,
    Value,
    decimal,
)
from hushql.sql import durations, zones
from hushql.sql.parse import only, refuse
from hushql.sql.units import MONTHS, read_interval

_OF_ONE_TYPE = ("eq", "ne", "lt", "le", "same", "in", "coalesce", "least", "greatest")
_NAMED_TYPES = {
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR", "BPCHAR"), TEXT),
    **dict.fromkeys(("FLOAT", "DOUBLE"), FLOAT),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), TIMESTAMP),
    **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), INTEGER),
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
    "TIMESTAMPTZ": ZONED,
    "TIME": TIME,
    "INTERVAL": DURATION,
}
_ONLY_CONSTANTS = ("UUID", "INET", "CIDR", "MACADDR")
"""Columns of these types are read as text, and a constant that is compared with one is spelt as they are."""
_INTEGER_BITS = {"TINYINT": 7, "SMALLINT": 15, "INT": 31}


@dataclass(frozen=True)
class Typer:
    evaluate: Callable[[Expression], Value]
    shared: Callable[[Expression], Expression]
    """Takes a value that is about to be used twice, and gives what to use in its place."""
    zone: str
    """The policy's time zone."""
    now: Callable[[], datetime]

    def folded(self, expression: Expression) -> Expression:
        constant = isinstance(expression, Call) and not columns_of(expression)
        return Literal(self.evaluate(expression), expression.type) if constant else expression

    def constant(self, expression: Expression, what: str) -> Value:
        folded = self.folded(expression)
        if not isinstance(folded, Literal):
            raise TypeMismatch(f"{what} must be a constant")
        return folded.value

    def coerce(self, expression: Expression, kind: Type, has_zone: bool | None = None) -> Expression:
        """Converts a quoted literal to the type that its context needs. Any other expression is left as it is.

        `has_zone` says whether the context takes a timestamp with a time zone, and is None if that is not known.
        """
        if kind in (TEXT, UNTYPED) or not (isinstance(expression, Literal) and isinstance(expression.value, str)):
            return expression
        if kind.is_time:
            if (since_midnight := seconds_of(expression.value)) is None:
                raise TypeMismatch(f"{expression.value[:40]!r} is not a valid time such as '09:30:00'")
            return Literal(since_midnight, TIME)
        if kind.is_duration:
            terms = read_interval(expression.value)
            seconds = float(sum(amount * durations.UNIT_SECONDS[unit] for amount, unit in terms))
            return Literal(seconds, ROUGH_DURATION if any(unit in MONTHS for _, unit in terms) else DURATION)
        text, zone = zones.split_zone(expression.value) if kind == TIMESTAMP else (expression.value, "")
        if zone and has_zone is None and (self.zone != "UTC" or zone.upper() not in ("Z", "UTC", "+00", "+00:00")):
            raise TypeMismatch(f"the zone of {expression.value!r} would be lost here", "Put TIMESTAMPTZ before it.")
        adopted = self.folded(cast(text if has_zone else expression, kind))
        if not isinstance(adopted, Literal) or adopted.value is None:
            raise TypeMismatch(f"{expression.value!r} is not a valid {kind}" + " such as '2025-01-31'" * kind.temporal)
        if has_zone and isinstance(adopted.value, datetime):
            return Literal(zones.in_utc(adopted.value, zone), ZONED) if zone else Literal(adopted.value, LOCAL)
        return adopted

    def unify(self, expressions: list[Expression], equality: bool = False) -> list[Expression]:
        """Converts values that must share a type: quoted text to the others' type, and booleans to numbers."""
        return self._unified(expressions, equality)[0]

    def _unified(self, expressions: list[Expression], equality: bool = False) -> tuple[list[Expression], Type | None]:
        """Also gives the shared type, if the values are moments or durations."""
        typed = [each.type for each in expressions if each.type not in (TEXT, UNTYPED)]
        if not typed:
            return expressions, None
        if any(map(durations.is_duration, expressions)):
            found = [self.coerce(each, durations.shared_type(expressions)) for each in expressions]
            return durations.alike(found), durations.shared_type(found)
        if any(map(zones.is_moment, expressions)):
            found = [self.folded(self.coerce(each, TIMESTAMP, has_zone=True)) for each in expressions]
            if equality and any(each.type == TEXT for each in found):
                raise TypeMismatch("a cast would drop the time zone of the text", "CAST the text to TIMESTAMPTZ.")
            return zones.on_one_clock(found, self.zone)
        kind = next((each for each in typed if each != BOOLEAN), BOOLEAN)
        found = [self.coerce(each, kind, has_zone=False) for each in expressions]
        found = [cast(each, kind) if equality and each.type == TEXT else each for each in found]
        return [cast(each, INTEGER) if each.type == BOOLEAN and kind.numeric else each for each in found], None

    def call(self, operator: str, *operands: Operand) -> Expression:
        arguments = [each if isinstance(each, Expression) else literal(each) for each in operands]
        if columns_of(*arguments) or arguments[OPERATORS[operator].constants]:
            arguments = [self.folded(each) for each in arguments]
        if operator in _OF_ONE_TYPE:
            arguments, kind = self._unified(arguments, equality=operator in ("eq", "ne", "same", "in"))
            return _meaning(call(operator, *arguments), kind)
        if operator not in ("is_null", "case") and any(map(durations.is_duration, arguments)):
            return durations.arithmetic(operator, arguments)
        return call(operator, *arguments)

    def condition(self, expression: Expression) -> Expression:
        expression = self.coerce(expression, BOOLEAN)
        if expression.type == TEXT or expression.type.temporal or expression.type.is_duration:
            raise TypeMismatch(f"a condition must be true or false, not {expression.type.name}")
        return cast(expression, BOOLEAN)

    def case(self, branches: list[tuple[Expression, Expression]], otherwise: Expression) -> Expression:
        (*values, last), kind = self._unified([*(value for _, value in branches), otherwise])
        tests = (self.condition(test) for test, _ in branches)
        return _meaning(
            self.call("case", *(each for pair in zip(tests, values, strict=True) for each in pair), last), kind
        )

    def converted(self, value: Expression, kind: Type) -> Expression:
        """The value cast to the type, with the type's meaning. A moment passes through the policy's zone."""
        if value.type == UNTYPED or value.type.meaning is kind.meaning is not Meaning.PLAIN:
            return meant_as(cast(value, kind), kind)
        if value.type.is_time and kind == TEXT:
            return time_text(self.shared(value))
        if kind.is_time and value.type == TEXT:
            return read_time(self.shared(value))
        if kind.is_time and value.type == TIMESTAMP:
            return durations.time_of(self.shared(zones.local_time(value, self.zone)))
        if kind.is_time:
            raise TypeMismatch(f"{value.type.name} cannot be cast to time", "Add an interval to TIME '00:00'.")
        if value.type.is_time and kind.is_duration:
            return meant_as(value, DURATION)
        if value.type.is_duration != kind.is_duration:
            advice = durations.USE_SECONDS if value.type.is_duration else "Write INTERVAL (n) DAY, or another unit."
            raise TypeMismatch(f"{value.type.name} cannot be cast to {kind.name}", advice)
        if kind.is_duration:
            value = durations.comparable(value)
            return meant_as(value, durations.shared_type([value, Literal(None, kind)]))
        if kind.meaning not in (Meaning.ZONED, Meaning.WRITTEN):
            result = cast(zones.local_time(value, self.zone), kind)
            return meant_as(result, kind) if kind == TIMESTAMP else result
        if value.type == TEXT:
            return zones.read_moment(self.shared(value), self.zone)
        return meant_as(cast(zones.utc_time(cast(value, TIMESTAMP), self.zone), TIMESTAMP), kind)

    def cast(self, expression: Expression, target: exp.DataType, lenient: bool) -> Expression:
        only(target, "this", "expressions")
        name = getattr(target.this, "name", "")
        sizes = [int(each.name) for each in target.expressions if each.name.isdigit()]
        if target.sql("duckdb").upper() in _ONLY_CONSTANTS and isinstance(expression, Literal):
            return cast(expression, TEXT)
        if name == "DECIMAL" and len(sizes) == len(target.expressions) <= 2:
            digits, scale = (*sizes, 0)[:2] if sizes else (18, 3)
            if not (1 <= digits <= 38 and scale <= digits):
                raise TypeMismatch("a decimal has 1 to 38 digits, and no more places than digits")
            kind = decimal(digits, scale)
        elif name in _NAMED_TYPES and (not target.expressions or _NAMED_TYPES[name] == TEXT):
            kind = _NAMED_TYPES[name]
        else:
            raise refuse(
                target,
                f"the type {target.sql('duckdb')} is not supported.",
                "Use INTEGER, BIGINT, DOUBLE, DECIMAL, VARCHAR, BOOLEAN, DATE, TIME, TIMESTAMP[TZ] or INTERVAL.",
            )
        value = expression if lenient else self.coerce(expression, kind, has_zone=kind is ZONED)
        result = value if kind is ZONED and zones.is_moment(value) else self.converted(value, kind)
        if name in _INTEGER_BITS and expression.type != BOOLEAN:
            return self.call("within", result, -(2 ** _INTEGER_BITS[name]), 2 ** _INTEGER_BITS[name] - 1)
        return result


def _meaning(value: Expression, kind: Type | None) -> Expression:
    """The result of an operator on moments or durations of that type, if it is one of them."""
    return meant_as(value, kind) if kind and kind == value.type else value
