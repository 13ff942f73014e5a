"""What an expression says about its columns: which of them cannot be NULL, and which it fixes to one value."""

from collections.abc import Iterable

from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, conjuncts
from hushql.algebra.operators import OPERATORS
from hushql.algebra.types import FLOAT, TEXT, TIMESTAMP

Columns = frozenset[Column]


def never_null(expression: Expression, required: Columns) -> bool:
    match expression:
        case Column():
            return expression in required
        case Literal():
            return expression.value is not None
        case Call("is_null" | "same"):
            return True
        case Call("coalesce" | "least" | "greatest", arguments):
            return any(never_null(each, required) for each in arguments)
        case Call("case", arguments):
            return all(never_null(each, required) for each in (*arguments[1::2], arguments[-1]))
        case Call("cast", (source,)):
            total = expression.type == TEXT or (expression.type in (FLOAT, TIMESTAMP) and source.type != TEXT)
            return total and never_null(source, required)
    return OPERATORS[expression.operator].total and all(never_null(each, required) for each in expression.arguments)


def _needed_by(expression: Expression) -> Columns:
    """Gives the columns that cannot be NULL where the expression is not NULL."""
    if isinstance(expression, Call) and (expression.operator == "cast" or OPERATORS[expression.operator].strict):
        return frozenset().union(*map(_needed_by, expression.arguments))
    return frozenset([expression] if isinstance(expression, Column) else [])


def needed_for(condition: Expression) -> Columns:
    """Gives the columns that cannot be NULL where the condition is true."""
    match condition:
        case Call("not", (Call("is_null", (inner,)),)):
            return _needed_by(inner)
        case Call("and", parts):
            return frozenset().union(*map(needed_for, parts))
        case Call("or", parts):
            return frozenset.intersection(*map(needed_for, parts))
    return _needed_by(condition)


def fixed_by(condition: Expression, columns: Iterable[Column], given: Columns | None = None) -> Columns:
    """Gives those of `columns` that the condition equates with a value which reads none of them.

    If `given` is passed, that value must read only the given columns.
    """
    own, found = frozenset(columns), set()
    for part in conjuncts(condition):
        if isinstance(part, Call) and part.operator in ("eq", "same"):
            for column, value in (part.arguments, part.arguments[::-1]):
                reads = columns_of(value)
                if isinstance(column, Column) and own.isdisjoint(reads) and (given is None or reads <= given):
                    found.add(column)
    return own & found
