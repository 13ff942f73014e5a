"""Scalar expressions. Building one with the wrong types raises `TypeMismatch`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import count

from hushql.algebra.operators import OPERATORS, can_cast
from hushql.algebra.types import BOOLEAN, INTEGER, Kind, Type, Value
from hushql.deadline import check_time
from hushql.errors import PastLimit

MAX_DEPTH = 250
MAX_OPERATORS = 10_000
_MOST_INLINED = 2_000

_ids = count(1)


class TypeMismatch(ValueError):
    """An operator was given arguments that it does not take."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = advice


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a relation. Columns are compared by identity, so no name or alias can pass for another column."""

    type: Type
    label: str = ""
    """The name by which messages refer to the column."""
    id: int = field(default_factory=_ids.__next__, init=False)

    def twin(self) -> Column:
        return Column(self.type, self.label)


@dataclass(frozen=True)
class Literal:
    value: Value
    type: Type

    def __post_init__(self) -> None:
        if self.value is not None and not holds(self.type, self.value):
            raise TypeMismatch(f"{self.value!r} is not a valid {self.type}")


@dataclass(frozen=True)
class Call:
    """An operator applied to arguments. The operator `cast` converts its one argument to `type`."""

    operator: str
    arguments: tuple[Expression, ...]
    type: Type

    def __post_init__(self) -> None:
        check_time()
        if self.depth > MAX_DEPTH or self.size > MAX_OPERATORS:
            raise PastLimit(
                f"an expression is past the limit of {MAX_DEPTH} operators deep or {MAX_OPERATORS:,} in all.",
                "Shorten it, or compute part of it in a derived table.",
            )
        types = tuple(argument.type for argument in self.arguments)
        if self.operator == "cast":
            if len(types) != 1 or not can_cast(types[0], self.type):
                raise TypeMismatch(f"{types[0]} cannot be cast to {self.type}")
            return
        operator = OPERATORS[self.operator]
        if operator.signature(types) != (types, self.type):
            raise TypeMismatch(f"it does not take ({', '.join(map(str, types))})")
        constants = [each.value if isinstance(each, Literal) else None for each in self.arguments[operator.constants]]
        if None in constants:
            raise TypeMismatch("its pattern, unit or setting must be a constant")
        if problem := operator.check(*constants):
            raise TypeMismatch(problem)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.operator, self.arguments, self.type))

    @cached_property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.arguments if isinstance(each, Call)), default=0)

    @cached_property
    def size(self) -> int:
        """The number of operators, counting a repeated part at each use."""
        return 1 + sum(map(size_of, self.arguments))

    @cached_property
    def columns(self) -> frozenset[Column]:
        return columns_of(*self.arguments)


Expression = Column | Literal | Call


def size_of(expression: Expression) -> int:
    return expression.size if isinstance(expression, Call) else 0


def holds(kind: Type, value: Value) -> bool:
    """Whether the value is a sanitized member of the type (see `types.py`). NULL is not."""
    match kind.kind:
        case Kind.BOOLEAN:
            return type(value) is bool
        case Kind.INTEGER:
            return type(value) is int and (-(2**63) <= value < 2**63 if kind == INTEGER else abs(value) < 10**38)
        case Kind.DECIMAL:
            if not isinstance(value, Decimal) or not value.is_finite():
                return False
            top, bottom = value.as_integer_ratio()
            return bool(10**kind.scale % bottom == 0 and abs(top) * 10**kind.scale < bottom * 10**kind.digits)
        case Kind.FLOAT:
            return type(value) is float and math.isfinite(value)
        case Kind.TEXT:
            return type(value) is str and value.encode(errors="replace").decode() == value
        case Kind.DATE:
            return type(value) is date
        case Kind.TIMESTAMP:
            return type(value) is datetime and value.tzinfo is None
        case Kind.NULL:
            return False


TRUE = Literal(True, BOOLEAN)
FALSE = Literal(False, BOOLEAN)


def columns_of(*expressions: Expression) -> frozenset[Column]:
    found: set[Column] = set()
    for each in expressions:
        if isinstance(each, Column):
            found.add(each)
        elif isinstance(each, Call):
            found |= each.columns
    return frozenset(found)


def in_order(columns: Iterable[Column]) -> tuple[Column, ...]:
    """Sorts the columns by when they were made, so that plans do not vary from run to run."""
    return tuple(sorted(columns, key=lambda column: column.id))


def calls_in(expression: Expression) -> Iterator[Call]:
    waiting = [expression]
    while waiting:
        if isinstance(each := waiting.pop(), Call):
            yield each
            waiting += each.arguments[::-1]


def substitute(expression: Expression, replacements: Mapping[Column, Expression]) -> Expression:
    """Replaces columns in the expression. A subexpression that occurs several times is rebuilt only once."""
    done: dict[int, Expression] = {}

    def visit(part: Expression) -> Expression:
        if isinstance(part, Column):
            return replacements.get(part, part)
        if isinstance(part, Literal) or not any(column in replacements for column in part.columns):
            return part
        if id(part) not in done:
            done[id(part)] = Call(part.operator, tuple(map(visit, part.arguments)), part.type)
        return done[id(part)]

    return visit(expression)


def can_inline(definitions: Mapping[Column, Expression], *expressions: Expression) -> bool:
    """Whether the expressions stay short with the definitions written into them.

    Along a chain of definitions that each use the last one twice, they would double at every step.
    """
    for expression in expressions:
        longest = max((size_of(definitions.get(each, each)) for each in columns_of(expression)), default=0)
        if longest * size_of(expression) > _MOST_INLINED:
            return False
    return True


def conjuncts(condition: Expression) -> list[Expression]:
    """Splits a condition at its ANDs, into the parts that must all be true."""
    if isinstance(condition, Call) and condition.operator == "and":
        return [part for argument in condition.arguments for part in conjuncts(argument)]
    return [] if condition == TRUE else [condition]


def equated(conditions: Iterable[Expression], *operators: str) -> Iterator[tuple[Column, Column]]:
    """Yields each pair of columns that a condition compares with one of the operators, in both orders."""
    for condition in conditions:
        match condition:
            case Call(operator, (Column() as a, Column() as b)) if operator in operators:
                yield a, b
                yield b, a
