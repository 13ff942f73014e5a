"""PostgreSQL's arithmetic, where it is not DuckDB's.

It divides integers to a whole number, and rounds a float's halves to the even side. Neither holds for its type
`numeric`, which some values have that are integers or floats here. Those are marked with `Meaning.NUMERIC`.
"""

from dataclasses import replace

from sqlglot import exp

from hushql.algebra.build import cast, meant_as
from hushql.algebra.expressions import Column, Expression, Literal
from hushql.algebra.types import FLOAT, INTEGER, TEXT, UNTYPED, WIDE, Kind, Meaning
from hushql.sql.deferred import Summary
from hushql.sql.expressions import Binder

_OPERATORS = {exp.Add: "add", exp.Sub: "subtract", exp.Mul: "multiply", exp.Div: "divide", exp.Mod: "remainder"}
_NARROW_FUNCTIONS = ("length", "char_length", "strpos")


def marked(value: Expression, is_numeric: bool = True) -> Expression:
    if value.type.kind not in (Kind.INTEGER, Kind.FLOAT) or value.type.is_duration:
        return value
    return meant_as(value, replace(value.type, meaning=Meaning.NUMERIC if is_numeric else Meaning.PLAIN))


def is_numeric(value: Expression, node: exp.Expr, binder: Binder) -> bool:
    """Whether PostgreSQL would hold the value as `numeric`. Every stored integer counts as a `bigint`."""
    if value.type.meaning is Meaning.NUMERIC or value.type.kind is Kind.DECIMAL:
        return True
    if value.type == WIDE:
        return not _is_narrow_sum(node)
    part = binder.deferred[value][0] if isinstance(value, Column) and value in binder.deferred else None
    argument = part.item.argument if isinstance(part, Summary) and part.item.function == "avg" else None
    return bool(argument and argument.type.exact)


def _is_narrow_sum(node: exp.Expr) -> bool:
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
        case exp.Anonymous():
            return node.name.lower() in _NARROW_FUNCTIONS
    return isinstance(node, exp.Null) or (isinstance(node, exp.Literal) and node.is_int and len(node.name) < 10)


def arithmetic(
    node: exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod, sides: list[Expression], binder: Binder
) -> Expression:
    """Applies the operator to two numbers, of which one may be quoted."""
    typer = binder.typer
    left, right = (typer.coerce(own, other.type) for own, other in (sides, sides[::-1]))
    numeric = [is_numeric(left, node.this, binder), is_numeric(right, node.expression, binder)]
    is_whole = not any(numeric) and {left.type.kind, right.type.kind} <= {Kind.INTEGER, Kind.NULL}
    has_float = any(each.type == FLOAT and not own for each, own in zip((left, right), numeric, strict=True))
    operator = "quotient" if is_whole and isinstance(node, exp.Div) else _OPERATORS[type(node)]
    return marked(typer.call(operator, left, right), any(numeric) and not has_float)


def are_numbers(sides: list[Expression]) -> bool:
    def fits(each: Expression) -> bool:
        is_quoted = isinstance(each, Literal) and each.type == TEXT
        return is_quoted or each.type == UNTYPED or (each.type.numeric and not each.type.is_duration)

    return all(map(fits, sides))


def rounded_to_even(value: Expression, binder: Binder) -> Expression:
    """A float that no integer can hold is whole already."""
    value = binder.typer.shared(value)
    return binder.typer.call("coalesce", cast(cast(value, INTEGER), FLOAT), value)
