"""Parts of an expression that need a node of their own. A column stands in for each until `Block` adds the node."""

from dataclasses import dataclass

from sqlglot import exp

from hushql.algebra.aggregates import Aggregation, Frame
from hushql.algebra.expressions import Expression
from hushql.algebra.relations import Query


@dataclass(frozen=True)
class Ordering:
    value: Expression
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Over:
    partition: tuple[Expression, ...]
    order: tuple[Ordering, ...]
    frame: Frame


@dataclass(frozen=True)
class Summary:
    """An aggregate or, with `over`, a window function."""

    item: Aggregation
    order: tuple[Ordering, ...] = ()
    over: Over | None = None


@dataclass(frozen=True, eq=False)
class Scalar:
    query: Query


@dataclass(frozen=True, eq=False)
class Exists:
    """Whether the query has a row that meets the test, which reads its outputs and the `operands`.

    With no operands this is EXISTS. With them it is IN or ANY, which is NULL when no row meets the test
    but one might.
    """

    query: Query
    test: Expression
    operands: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Shared:
    """A long expression that is used more than once. It is computed once, as a column."""

    value: Expression


@dataclass(frozen=True)
class Grouping:
    """A call of GROUPING, which says which of these keys a row is a total over."""

    arguments: tuple[Expression, ...]


Part = Summary | Scalar | Exists | Shared | Grouping
Deferred = tuple[Part, exp.Expr]
"""A part, and the syntax node that it came from."""
