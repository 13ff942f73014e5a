"""Applies DuckDB's implicit conversions, and computes constant expressions while the query is bound."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from hushql.algebra.build import Operand, call, cast, literal
from hushql.algebra.expressions import Call, Expression, Literal, TypeMismatch, columns_of
from hushql.algebra.operators import OPERATORS
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, UNTYPED, Type, Value, decimal
from hushql.sql.parse import only, refuse
from hushql.sql.zones import in_utc, split_zone

_OF_ONE_TYPE = ("eq", "ne", "lt", "le", "same", "in", "coalesce", "least", "greatest")
_NAMED_TYPES = {
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR", "BPCHAR"), TEXT),
    **dict.fromkeys(("FLOAT", "DOUBLE"), FLOAT),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), TIMESTAMP),
    **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), INTEGER),
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
}
_INTEGER_BITS = {"TINYINT": 7, "SMALLINT": 15, "INT": 31}


@dataclass(frozen=True)
class Typer:
    evaluate: Callable[[Expression], Value]
    shared: Callable[[Expression], Expression]
    """Takes a value that is about to be used twice, and gives what to use in its place."""
    has_zone: Callable[[Expression], bool]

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
        text, zone = split_zone(expression.value) if kind == TIMESTAMP else (expression.value, "")
        if zone and has_zone is None and zone.upper() not in ("Z", "UTC", "+00", "+00:00"):
            raise TypeMismatch(f"the zone of {expression.value!r} would be lost here. Write the time in UTC")
        adopted = self.folded(cast(text if has_zone else expression, kind))
        if zone and has_zone and isinstance(adopted, Literal) and isinstance(adopted.value, datetime):
            return Literal(in_utc(adopted.value, zone), kind)
        if adopted == Literal(None, kind):
            raise TypeMismatch(f"{expression.value!r} is not a valid {kind}" + " such as '2025-01-31'" * kind.temporal)
        return adopted

    def unify(self, expressions: list[Expression], equality: bool = False) -> list[Expression]:
        """Converts values that must share a type: quoted text to the others' type, and booleans to numbers."""
        typed = [each.type for each in expressions if each.type not in (TEXT, UNTYPED)]
        if not typed:
            return expressions
        kind = next((each for each in typed if each != BOOLEAN), BOOLEAN)
        has_zone = any(map(self.has_zone, expressions))
        found = [self.coerce(each, TIMESTAMP if has_zone else kind, has_zone) for each in expressions]
        if has_zone and equality and any(each.type == TEXT for each in found):
            raise TypeMismatch("a cast would drop the time zone of the text. Compare with quoted timestamps")
        found = [cast(each, kind) if equality and each.type == TEXT else each for each in found]
        return [cast(each, INTEGER) if each.type == BOOLEAN and kind.numeric else each for each in found]

    def call(self, operator: str, *operands: Operand) -> Expression:
        arguments = [each if isinstance(each, Expression) else literal(each) for each in operands]
        if columns_of(*arguments) or arguments[OPERATORS[operator].constants]:
            arguments = [self.folded(each) for each in arguments]
        if operator in _OF_ONE_TYPE:
            arguments = self.unify(arguments, equality=operator in ("eq", "ne", "same", "in"))
        return call(operator, *arguments)

    def condition(self, expression: Expression) -> Expression:
        expression = self.coerce(expression, BOOLEAN)
        if expression.type == TEXT or expression.type.temporal:
            raise TypeMismatch(f"a condition must be true or false, not {expression.type}")
        return cast(expression, BOOLEAN)

    def case(self, branches: list[tuple[Expression, Expression]], otherwise: Expression) -> Expression:
        *values, last = self.unify([*(value for _, value in branches), otherwise])
        tests = (self.condition(test) for test, _ in branches)
        return self.call("case", *(each for pair in zip(tests, values, strict=True) for each in pair), last)

    def cast(self, expression: Expression, target: exp.DataType, lenient: bool) -> Expression:
        only(target, "this", "expressions")
        name = getattr(target.this, "name", "")
        sizes = [int(each.name) for each in target.expressions if each.name.isdigit()]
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
                "Use INTEGER, BIGINT, DOUBLE, DECIMAL, VARCHAR, BOOLEAN, DATE or TIMESTAMP.",
            )
        if kind == TIMESTAMP and self.has_zone(expression):
            # The cast changes no value. It is kept to show that the result has no zone.
            return Call("cast", (expression,), kind)
        result = cast(expression if lenient else self.coerce(expression, kind, has_zone=False), kind)
        if name in _INTEGER_BITS and expression.type != BOOLEAN:
            return self.call("within", result, -(2 ** _INTEGER_BITS[name]), 2 ** _INTEGER_BITS[name] - 1)
        return result
