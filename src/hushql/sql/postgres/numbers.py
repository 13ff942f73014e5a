"""PostgreSQL's arithmetic, where it is not DuckDB's.

It divides integers to a whole number, and rounds a float's halves to the even side. Neither holds for its type
`numeric`, which some values have that are integers or floats here. Those are marked with `Meaning.NUMERIC`.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from hushql.algebra.build import cast, meant_as
from hushql.algebra.expressions import Column, Expression, Literal
from hushql.algebra.types import FLOAT, INTEGER, MAX_DIGITS, TEXT, UNTYPED, WIDE, Kind, Meaning, Type
from hushql.sql.deferred import Summary
from hushql.sql.expressions import Binder

_OPERATORS = {exp.Add: "add", exp.Sub: "subtract", exp.Mul: "multiply", exp.Div: "divide", exp.Mod: "remainder"}
CHOICES = ("coalesce", "nullif", "least", "greatest")
_NARROW_FUNCTIONS = ("length", "char_length", "strpos")


def marked(value: Expression, is_numeric: bool = True) -> Expression:
    return meant_as(value, _marked_type(value.type, is_numeric))


def _marked_type(kind: Type, is_numeric: bool) -> Type:
    if kind.kind not in (Kind.INTEGER, Kind.FLOAT) or kind.is_duration:
        return kind
    if kind == WIDE:
        return replace(kind, meaning=Meaning.PLAIN if is_numeric else Meaning.BIGINT)
    return replace(kind, meaning=Meaning.NUMERIC if is_numeric else Meaning.PLAIN)


def _is_numeric_type(kind: Type) -> bool:
    """Every stored integer counts as a `bigint`, whose sum is `numeric`."""
    is_wide = kind == WIDE and kind.meaning is not Meaning.BIGINT
    return is_wide or kind.meaning is Meaning.NUMERIC or kind.kind is Kind.DECIMAL


def mixed_type(kind: Type, of: Sequence[Type]) -> Type:
    """The type of a mixture of values, with its mark. It is `numeric` if one of them is, and none is a true float."""
    has_float = any(each == FLOAT and not _is_numeric_type(each) for each in of)
    return _marked_type(kind, any(map(_is_numeric_type, of)) and not has_float)


def mixed(result: Expression, of: Sequence[Expression], binder: Binder) -> Expression:
    """Marks the result of choosing among those values, or of computing with them."""
    kinds = [_marked_type(each.type, is_numeric(each, binder)) for each in of]
    return meant_as(result, mixed_type(result.type, kinds))


def is_numeric(value: Expression, binder: Binder) -> bool:
    """Whether PostgreSQL would hold the value as `numeric`."""
    if _is_numeric_type(value.type):
        return True
    part = binder.deferred[value][0] if isinstance(value, Column) and value in binder.deferred else None
    argument = part.item.argument if isinstance(part, Summary) and part.item.function == "avg" else None
    return bool(argument and argument.type.exact)


def is_narrow_sum(node: exp.Expr) -> bool:
    while isinstance(node, exp.Paren | exp.Filter | exp.Window):
        node = node.this
    return isinstance(node, exp.Anonymous) and node.name.lower() == "sum" and all(map(_is_narrow, node.expressions))


def _is_narrow(node: exp.Expr) -> bool:
    """Whether the text shows an integer of 32 bits, whose sum is a `bigint`."""
    match node:
        case exp.Paren() | exp.Neg() | exp.Add() | exp.Sub() | exp.Mul():
            return all(map(_is_narrow, node.iter_expressions()))
        case exp.Case():
            branches = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default") or exp.Null()]
            return all(map(_is_narrow, branches))
        case exp.Cast():
            return node.to.is_type("int", "smallint")
        case exp.Anonymous() if node.name.lower() in CHOICES:
            return all(map(_is_narrow, node.expressions))
        case exp.Anonymous():
            return node.name.lower() in _NARROW_FUNCTIONS
    return isinstance(node, exp.Null) or (isinstance(node, exp.Literal) and node.is_int and len(node.name) < 10)


def arithmetic(
    node: exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod, sides: list[Expression], binder: Binder
) -> Expression:
    """Applies the operator to two numbers, of which one may be quoted."""
    typer = binder.typer
    left, right = (typer.coerce(own, other.type) for own, other in (sides, sides[::-1]))
    operator, operands = _OPERATORS[type(node)], [left, right]
    if operator == "divide":
        if all(each.type.kind in (Kind.INTEGER, Kind.NULL) and not is_numeric(each, binder) for each in operands):
            operator = "quotient"
        elif left.type.exact and _has_fraction(right) and max(left.type.digits, right.type.digits) < MAX_DIGITS:
            # Decimals are divided as floats, in which 0.3 / 0.1 is just under 3 but 3 / 1 is not.
            operands = [typer.call("multiply", each, Decimal(10**right.type.scale)) for each in operands]
    return mixed(typer.call(operator, *operands), [left, right], binder)


def _has_fraction(value: Expression) -> bool:
    is_whole = isinstance(value, Literal) and isinstance(value.value, Decimal) and value.value == int(value.value)
    return value.type.scale > 0 and not is_whole


def are_numbers(sides: list[Expression]) -> bool:
    def fits(each: Expression) -> bool:
        is_quoted = isinstance(each, Literal) and each.type == TEXT
        return is_quoted or each.type == UNTYPED or (each.type.numeric and not each.type.is_duration)

    return all(map(fits, sides))


def rounded_to_even(value: Expression, binder: Binder) -> Expression:
    """A float that no integer can hold is whole already."""
    value = binder.typer.shared(value)
    return binder.typer.call("coalesce", cast(cast(value, INTEGER), FLOAT), value)
